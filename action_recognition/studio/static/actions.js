// The list of actions, newest first. A revision or a final event takes the place of its early one.

import { byId, html, percent } from "./dom.js";
import { UNKNOWN } from "./labels.js";
import { on } from "./link.js";
import { nameOf } from "./tracked.js";

const MAX_ITEMS = 100;

function show(action) {
  const list = byId("actions");
  const isKnown = action.label !== UNKNOWN;
  const remarks = [
    isKnown ? percent(action.confidence) : action.best && `nearest: ${action.best}`,
    action.final ? `${action.duration.toFixed(1)} s` : "under way",
    nameOf(action.stream),
    new Date().toLocaleTimeString([], { hourCycle: "h23" }),
  ];
  const item = html(
    "li",
    { class: `${action.final ? "final" : "early"} ${isKnown ? "known" : "unknown"}`, "data-key": action.key },
    html("strong", {}, action.label),
    html("span", {}, remarks.filter(Boolean).join(" · ")),
  );
  [...list.querySelectorAll(".early")].find((early) => early.dataset.key === action.key)?.remove();
  list.prepend(item);
  list.children[MAX_ITEMS]?.remove();
}

export function showActions() {
  on("action", show);
}
