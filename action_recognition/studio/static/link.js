// The connection to the studio. It comes back by itself, and reports "open" and "closed" too.

const RETRY_MS = 1000;
const listeners = new Map();
let socket;

export function on(type, listener) {
  listeners.set(type, [...(listeners.get(type) ?? []), listener]);
}

export function send(what, fields = {}) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ do: what, ...fields }));
}

export function connect() {
  socket = new WebSocket(`ws://${location.host}/socket`);
  socket.onopen = () => tell({ type: "open" });
  socket.onmessage = (event) => {
    JSON.parse(event.data).forEach(tell);
    tell({ type: "batch" }); // the moment to draw what changes often
  };
  socket.onclose = () => {
    tell({ type: "closed" });
    setTimeout(connect, RETRY_MS);
  };
}

function tell(message) {
  for (const listener of listeners.get(message.type) ?? []) listener(message);
}
