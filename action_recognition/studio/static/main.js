// Puts the page together.

import { showActions } from "./actions.js";
import { showBeliefs, showVerdict } from "./beliefs.js";
import { byId } from "./dom.js";
import { enableDragging } from "./dragging.js";
import { enableExperiments } from "./experiment.js";
import { showLibrary } from "./library.js";
import { connect, on } from "./link.js";
import { say, showNotices } from "./notices.js";
import { showStates } from "./qtc.js";
import { enableTeaching } from "./teaching.js";
import { showTracked } from "./tracked.js";

let isAttached = null;

on("status", (status) => {
  byId("source").textContent = status.title;
  if (isAttached === null) {
    isAttached = status.attached;
    (isAttached ? showTracked : enableDragging)(status);
    showVerdict(isAttached ? "Waiting for the tracked objects to move" : "Drag the objects");
    say("Type a name, press “Teach the next”, and perform the action once.");
  } else if (isAttached !== status.attached) {
    location.reload(); // another kind of studio now has this port
  }
});
on("open", () => document.body.classList.remove("offline"));
on("closed", () => document.body.classList.add("offline"));

showNotices();
showStates();
showBeliefs();
showActions();
showLibrary();
enableTeaching();
enableExperiments();
connect();
