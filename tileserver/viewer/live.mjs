// Hear of each changeset from /events.

import { element } from "./dom.mjs";
import { address } from "./server.mjs";
import { state, update, watch } from "./state.mjs";

const RETRY_MS = 2000;
const GATHER_MS = 300;
const gathered = [];
let source, retry;

export function heardOf(changeset, mayBringImagery = false) {
  update({ head: Math.max(state.head, changeset), imageryVersion: state.imageryVersion + mayBringImagery });
}

// A burst of changesets redraws the page once.
function gather(changeset) {
  if (gathered.push(changeset) > 1) return;
  setTimeout(() => {
    const burst = gathered.splice(0);
    const mayBringImagery = burst.some(({ action }) => action !== "review");
    heardOf(burst.at(-1).id, mayBringImagery);
  }, GATHER_MS);
}

// A hidden tab lets go of its stream, since a browser opens only six connections to a server.
function connect() {
  clearTimeout(retry);
  source?.close();
  if (document.hidden) return;
  source = new EventSource(address("events", { after: state.head }));
  source.onopen = () => update({ connected: true });
  source.onmessage = ({ data }) => gather(JSON.parse(data));
  source.addEventListener("reset", () => location.reload()); // a restore has replaced the history
  // By itself, EventSource would give up at a proxy's 502.
  source.onerror = () => {
    source.close();
    retry = setTimeout(connect, RETRY_MS);
    showState("Reconnecting…");
    state.connected = false; // without telling the watchers: they could load nothing now
  };
}

function showState(text) {
  element("state").textContent = text;
  element("state").classList.toggle("live", text.startsWith("Live"));
}

export function startLive() {
  watch(["head", "connected"], () => showState(state.connected ? `Live · changeset ${state.head}` : "Connecting…"));
  document.addEventListener("visibilitychange", connect);
  connect();
}
