// Lets mouse and fingers move the objects, and sends their positions on the page's own clock.

import { byId } from "./dom.js";
import * as field from "./field.js";
import { ROLES } from "./frame.js";
import { on, send } from "./link.js";

const PERIOD_MS = 25;
const LEAD_IN = 20; // samples of the rest before a grab, which a velocity needs
const RESET_AFTER_MS = 1500;
const EDGE = 28; // in drawing units
const CONTACT = 0.051; // metres between the centres of objects that touch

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
  const before = positions[grip.role];
  put(grip.role, field.DESK.locate(pointed(event).map((value, axis) => value + grip.offset[axis])));
  if (byId("solid").checked && grips.size === 1 && !grip.isArranging) shove(grip.role, before);
  if (grip.isArranging) {
    start = structuredClone(positions);
    field.place(positions);
  } else {
    field.move(positions);
  }
  [movedAt, hasEnded] = [performance.now(), false];
  field.draw();
}

function put(role, position) {
  const limits = [field.DESK.width, field.DESK.height];
  const within = (value, axis) => Math.min(Math.max(value, EDGE), limits[axis] - EDGE);
  const kept = field.DESK.locate(field.DESK.draw(position).map(within));
  positions[role] = kept.map((value) => Number(value.toFixed(5)));
}

// Lets one mouse push. The other object goes the same way, since it would slip off a round one.
function shove(role, before) {
  const [own, other] = [positions[role], positions[1 - role]];
  const step = own.map((value, axis) => value - before[axis]);
  const length = Math.hypot(...step);
  if (!length) return;
  const [x, y] = other.map((value, axis) => value - before[axis]);
  const ahead = (x * step[0] + y * step[1]) / length;
  const aside = (x * step[1] - y * step[0]) / length;
  if (ahead <= 0 || Math.abs(aside) >= CONTACT) return;
  const overlap = length - Math.max(0, ahead - Math.sqrt(CONTACT ** 2 - aside ** 2));
  if (overlap > 0) put(1 - role, other.map((value, axis) => value + (step[axis] * overlap) / length));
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
  on("reset", () => {
    field.clearTrails();
    goToStart();
  });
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
