// What each recognizer believes, and what their fusion says.

import { byId, html, percent } from "./dom.js";
import { UNKNOWN } from "./labels.js";
import { on } from "./link.js";

const MAX_ROWS = 6;
const FUSION = "fusion";

let columns = [];
let labels = [];
const shares = new Map(); // by column: label → probability
let episode = null;
let isStale = false;
let taught = Infinity; // demonstrations, at the last count

const titleOf = (name) => (name === FUSION ? "Fusion" : name.toUpperCase().replace("_", "-"));

function cell(name, label) {
  const belief = shares.get(name);
  if (!belief?.size) return html("td", { title: "It has no opinion yet" }, "–");
  const share = percent(belief.get(label) ?? 0);
  const element = html("td", {}, share);
  element.style.setProperty("--share", share);
  return element;
}

function draw() {
  if (!isStale) return;
  isStale = false;
  const fused = (label) => shares.get(FUSION)?.get(label) ?? 0;
  // The likeliest labels, in an order that does not change with the belief.
  const shown = [...labels].sort((a, b) => fused(b) - fused(a)).slice(0, MAX_ROWS).sort();
  const titles = columns.map((name) => html("th", { scope: "col" }, titleOf(name)));
  const rows = shown.map((label) =>
    html("tr", {}, html("th", { scope: "row", title: label }, label), ...columns.map((x) => cell(x, label))),
  );
  byId("beliefs").replaceChildren(...(rows.length ? [html("tr", {}, html("th"), ...titles), ...rows] : []));
}

function note(name, pairs) {
  shares.set(name, new Map(pairs));
  isStale = true;
}

export function showVerdict(text, isKnown = false) {
  byId("verdict").textContent = text;
  for (const id of ["verdict", "beliefs"]) byId(id).classList.toggle("known", isKnown);
}

export function showBeliefs() {
  on("library", ({ recognizers, demonstrations }) => {
    columns = [...recognizers, FUSION];
    labels = [...new Set(demonstrations.map((each) => each.label))].filter((label) => label !== UNKNOWN);
    isStale = true;
    if (demonstrations.length > taught) showVerdict("Learned. Perform it again");
    taught = demonstrations.length;
  });
  on("state", (state) => {
    if (state.episode !== episode) shares.clear();
    episode = state.episode;
  });
  on("belief", (belief) => note(belief.recognizer, belief.shares));
  on("fusion", ({ label, confidence, shares: fused }) => {
    note(FUSION, fused);
    if (label === UNKNOWN) showVerdict("Watching…");
    else showVerdict(`${label}? ${percent(confidence)}`, true);
  });
  on("action", ({ final, label, confidence, shown }) => {
    if (!final || !shown) return;
    if (label === UNKNOWN) showVerdict("Not a known action");
    else showVerdict(`${label} · ${percent(confidence)}`, true);
  });
  on("batch", draw);
}
