// Lets mouse and fingers move the objects, and sends their positions on the page's own clock.

import { byId } from "./dom.js";
import * as field from "./field.js";
import { ROLES } from "./frame.js";
import { on, send } from "./link.js";

const PERIOD_MS = 25;
const LEAD_IN = 20; // samples of the rest before a grab, which a velocity needs
const RESET_AFTER_MS = 1500;
const EDGE = 28; // in drawing units

let start = [[0.2, 0.25], [0.45, 0.25]];
let positions = structuredClone(start);
const grips = new Map(); // by pointer: the role, where it is held, and whether it is being arranged
let timer = null; // runs while this page is the one that moves the objects
let movedAt = 0;
let hasEnded = false; // an episode has, since the objects last moved
let status = null;

function grab(role, event) {
  if (event.button !== 0 || [...grips.values()].some((grip) => grip.role === role)) return;
  const isArranging = !status.experiment && (event.shiftKey || byId("arrange").checked);
  if (isArranging) release();
  else if (timer === null) take();
  const offset = pointed(event).map((value, axis) => field.DESK.draw(positions[role])[axis] - value);
  grips.set(event.pointerId, { role, offset, isArranging });
  event.currentTarget.setPointerCapture(event.pointerId);
  showGrips();
}

function drag(event) {
  const grip = grips.get(event.pointerId);
  if (!grip) return;
  const limits = [field.DESK.width, field.DESK.height];
  const drawn = pointed(event).map((value, axis) =>
    Math.min(Math.max(value + grip.offset[axis], EDGE), limits[axis] - EDGE),
  );
  positions[grip.role] = field.DESK.locate(drawn).map((value) => Number(value.toFixed(5)));
  if (grip.isArranging) {
    start = structuredClone(positions);
    field.place(positions);
  } else {
    field.move(positions);
  }
  [movedAt, hasEnded] = [performance.now(), false];
  field.draw();
}

function drop(event) {
  grips.delete(event.pointerId);
  showGrips();
}

function pointed(event) {
  const toDrawing = byId("field").getScreenCTM().inverse();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toDrawing);
  return [x, y];
}

function showGrips() {
  const held = [...grips.values()].map((grip) => grip.role);
  ROLES.forEach((name, role) => byId(name).classList.toggle("held", held.includes(role)));
}

const sample = (agoMs) => [(performance.now() - agoMs) / 1000, ...positions.flat()];

function take() {
  send("take");
  const samples = Array.from({ length: LEAD_IN + 1 }, (_, n) => sample((LEAD_IN - n) * PERIOD_MS));
  send("move", { samples });
  hasEnded = false;
  timer = setInterval(tick, PERIOD_MS);
}

// Resting objects are sent too: only their rest can end an episode.
function tick() {
  send("move", { samples: [sample(0)] });
  const isLeft = hasEnded && !grips.size && performance.now() - movedAt > RESET_AFTER_MS;
  const isRecording = status.experiment || status.capture?.mode === "span";
  if (isLeft && !isRecording && byId("auto-reset").checked) reset();
}

function release() {
  if (timer !== null) send("release");
  clearInterval(timer);
  timer = null;
}

function letGo() {
  release();
  grips.clear();
  showGrips();
}

function goToStart() {
  letGo();
  positions = structuredClone(start);
  field.place(positions);
  field.endTrails();
  if (status.experiment) field.clearTrails();
  field.draw();
}

function reset() {
  goToStart();
  send("reset");
}

export function enableDragging(first) {
  status = first;
  ROLES.forEach((name, role) => {
    byId(name).addEventListener("pointerdown", (event) => grab(role, event));
    byId(name).addEventListener("pointermove", drag);
    byId(name).addEventListener("lostpointercapture", drop);
  });
  byId("field").addEventListener("contextmenu", (event) => event.preventDefault()); // a long press
  byId("reset").addEventListener("click", reset);
  // A hidden page's timers run too slowly to track anything.
  document.addEventListener("visibilitychange", letGo);
  on("status", (message) => (status = message));
  on("closed", letGo);
  on("let_go", letGo);
  on("reset", goToStart);
  on("state", ({ ended }) => {
    hasEnded = ended;
    if (ended) field.endTrails();
  });
  on("positions", (message) => {
    if (timer !== null || grips.size) return;
    positions = message.positions;
    field.move(positions);
  });
  on("batch", field.draw);
  field.showDesk();
  goToStart();
}
