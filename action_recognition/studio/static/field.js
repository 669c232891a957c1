// Draws the two objects and their trails.

import { byId } from "./dom.js";
import { Frame, ROLES } from "./frame.js";

const [WIDTH, HEIGHT] = [800, 500];
const MAX_TRAIL = 900;
export const DESK = new Frame(WIDTH, HEIGHT, [0.4, 0.25], 1000); // 0.8 by 0.5 metres

let frame = DESK;
let positions = null;
let trails = [[], []];
let isOver = true; // the trails are those of an ended episode, and stay until the next motion

export function place(both) {
  positions = both.map((position) => [...position]);
}

export function move(both) {
  if (String(both) === String(positions)) return;
  if (isOver) trails = (positions ?? both).map((position) => [position]);
  isOver = false;
  place(both);
  trails = trails.map((trail, role) => [...trail, positions[role]].slice(-MAX_TRAIL));
}

export function endTrails() {
  isOver = true;
}

export function clearTrails() {
  trails = [[], []];
  isOver = true;
}

// The view changes only when it must, since a restless one hides how the objects move.
export function fit() {
  if (!positions) return;
  const points = [...trails.flat(), ...positions];
  const snug = Frame.around(points, WIDTH, HEIGHT, 120);
  const isTooWide = isOver && snug.scale > 2 * frame.scale;
  if (frame === DESK || isTooWide || !points.every((point) => frame.holds(point, 55))) {
    frame = snug;
    drawGrid();
  }
}

export function draw() {
  byId("field").classList.toggle("over", isOver);
  ROLES.forEach((name, role) => {
    byId(`${name}-trail`).setAttribute("points", frame.line(trails[role]));
    if (!positions) return;
    byId(name).setAttribute("transform", `translate(${frame.draw(positions[role])})`);
    byId(name).removeAttribute("visibility");
  });
}

export function showDesk() {
  frame = DESK;
  drawGrid();
}

function drawGrid() {
  const least = 70 / frame.scale;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  const gap = step * frame.scale;
  const [left, top] = frame.draw([0, 0]).map((origin) => ((origin % gap) + gap) % gap);
  let path = "";
  for (let x = left; x <= WIDTH; x += gap) path += `M${x} 0V${HEIGHT}`;
  for (let y = top; y <= HEIGHT; y += gap) path += `M0 ${y}H${WIDTH}`;
  byId("grid").setAttribute("d", path);
  byId("scale").textContent = `grid ${Number(step.toPrecision(1))}${frame === DESK ? " m" : ""}`;
}
