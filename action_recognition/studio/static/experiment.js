// Experiment mode. It shows no beliefs, which would steer the subject.

import { byId } from "./dom.js";
import { on, send } from "./link.js";
import { say } from "./notices.js";

const TABS = ["teach", "experiment"];

function openTab(name) {
  document.body.dataset.tab = name;
  for (const tab of TABS) byId(`tab-${tab}`).setAttribute("aria-pressed", tab === name);
}

function show({ experiment, capture, table }) {
  byId("table").textContent = table;
  byId("tab-teach").disabled = byId("plan-fields").disabled = Boolean(experiment);
  byId("field-tools").hidden = Boolean(experiment);
  byId("trial").hidden = byId("progress").hidden = byId("count").hidden = !experiment;
  if (!experiment) {
    byId("prompt").textContent = "Plan the trials, then press Begin";
    return;
  }
  const { subject, prompt, done, total } = experiment;
  openTab("experiment");
  byId("subject").value = subject;
  byId("prompt").textContent = byId("prompt").title = prompt ? `Perform: ${prompt}` : "All done. Thank you!";
  byId("count").textContent = `${done} of ${total} trials saved`;
  Object.assign(byId("progress"), { max: total, value: done });
  byId("record").hidden = !prompt || Boolean(capture);
  byId("done").hidden = capture?.mode !== "span";
  byId("again").hidden = !capture;
  byId("redo").disabled = !done;
}

export function enableExperiments() {
  on("status", show);
  for (const tab of TABS) {
    byId(`tab-${tab}`).addEventListener("click", () => {
      openTab(tab);
      say("");
    });
  }
  byId("plan").addEventListener("submit", (event) => {
    event.preventDefault();
    send("begin", {
      subject: byId("subject").value,
      actions: byId("prompts").value.split("\n"),
      repetitions: byId("repetitions").valueAsNumber,
      mode: byId("ending").value,
    });
    byId("stage").scrollIntoView({ block: "nearest" });
  });
  const orders = { record: "record", again: "record", done: "stop", redo: "redo", end: "end" };
  for (const [id, what] of Object.entries(orders)) byId(id).addEventListener("click", () => send(what));
}
