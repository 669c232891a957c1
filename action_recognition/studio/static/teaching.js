// The controls that teach an action.

import { byId } from "./dom.js";
import { on, send } from "./link.js";
import { say } from "./notices.js";

const HINTS = {
  next: (label) => `Perform “${label}” once, then hold still.`,
  last: (label) => `Learning “${label}” once the objects rest…`,
  span: (label) => `Perform “${label}”, then press Stop.`,
};
let shown = "null";

function show(status) {
  const capture = status.experiment ? null : status.capture;
  for (const mode of Object.keys(HINTS)) byId(`teach-${mode}`).hidden = Boolean(capture);
  byId("teach-stop").hidden = capture?.mode !== "span";
  byId("teach-cancel").hidden = !capture;
  byId("label").disabled = Boolean(capture);
  byId("recording").hidden = !status.capture || status.capture.mode === "last";
  if (capture && JSON.stringify(capture) !== shown) say(HINTS[capture.mode](capture.label));
  shown = JSON.stringify(capture);
}

export function enableTeaching() {
  on("status", show);
  byId("teach").addEventListener("submit", (event) => {
    event.preventDefault();
    byId("arrange").checked = false; // or the performance would go unseen
    send("teach", { mode: event.submitter?.value ?? "next", label: byId("label").value });
  });
  byId("teach-stop").addEventListener("click", () => send("stop"));
  byId("teach-cancel").addEventListener("click", () => {
    send("cancel");
    say("Cancelled.");
  });
}
