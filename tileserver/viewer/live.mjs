// Hear of each changeset from /events.

import { element } from "./dom.mjs";
import { events } from "./server.mjs";
import { state, update, watch } from "./state.mjs";

const RETRY_MS = 2000;
const GATHER_MS = 300;
const gathered = [];
let stream, retry;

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
async function connect() {
  clearTimeout(retry);
  stream?.abort();
  if (document.hidden) return;
  const { signal } = (stream = new AbortController());
  try {
    for await (const { event, data } of events("events", { after: state.head }, signal)) {
      update({ connected: true });
      if (event === "reset") location.reload(); // a restore has replaced the history
      else if (data) gather(JSON.parse(data));
    }
  } catch {
    // However the stream ends, the cure is the same.
  }
  if (signal.aborted) return;
  retry = setTimeout(connect, RETRY_MS);
  showState("Reconnecting…");
  state.connected = false; // without telling the watchers: they could load nothing now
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
