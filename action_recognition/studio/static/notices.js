// The line that says what came of the last request, and the banner for lasting problems.

import { byId } from "./dom.js";
import { on } from "./link.js";

const problems = { status: [], state: [], link: [] };

export function say(text, isError = false) {
  byId("notice").textContent = text;
  byId("notice").classList.toggle("error", isError);
}

function report(source, texts) {
  problems[source] = texts.filter(Boolean);
  const all = [...new Set(Object.values(problems).flat())];
  byId("problems").textContent = all.join("\n");
  byId("problems").hidden = !all.length;
}

export function showNotices() {
  on("notice", ({ text, error }) => say(text, error));
  on("status", (status) => report("status", status.problems));
  // Only at an episode's end, since the banner shifts the field.
  on("state", ({ ended, problem }) => ended && report("state", [problem]));
  on("open", () => report("link", []));
  on("closed", () => report("link", ["The studio does not answer. Start it again, and this page carries on."]));
}
