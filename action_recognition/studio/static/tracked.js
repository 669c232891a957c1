// Shows the objects that the nodes track, and lets the user choose among several pairs.

import { byId, html } from "./dom.js";
import * as field from "./field.js";
import { on, send } from "./link.js";

let episode = null;
let offered = "";

export function nameOf([pair, track]) {
  return [pair, track && `track ${track}`].filter(Boolean).join(", ");
}

function showState(state) {
  if (state.episode !== episode) {
    episode = state.episode;
    field.clearTrails();
    field.place(state.positions);
  }
  field.move(state.positions);
  if (state.ended) field.endTrails();
}

function showPairs({ streams, chosen, capture }) {
  const select = byId("pair");
  const all = chosen && !streams.some((x) => String(x) === String(chosen)) ? [chosen, ...streams] : streams;
  if (JSON.stringify(all) !== offered) {
    offered = JSON.stringify(all);
    const option = (stream, text) => html("option", { value: JSON.stringify(stream) }, text);
    const named = all.map((stream) => option(stream, nameOf(stream) || "the unnamed pair"));
    select.replaceChildren(option([], "whichever pair moves"), ...named);
  }
  select.value = JSON.stringify(chosen ?? []);
  select.disabled = Boolean(capture);
  byId("pairs").hidden = all.length < 2;
}

export function showTracked(status) {
  document.body.classList.add("attached");
  byId("pair").addEventListener("change", (event) => {
    send("follow", { stream: JSON.parse(event.target.value) });
  });
  on("status", showPairs);
  on("state", showState);
  on("batch", () => {
    field.fit();
    field.draw();
  });
  showPairs(status);
}
