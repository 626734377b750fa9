// One line over the map: what was just done, or what failed.

import { element } from "./dom.mjs";
import { ServerError } from "./server.mjs";

const SHOWN_MS = 20_000;
let timer;

// `undo`, if given, is offered for as long as the notice shows.
export function notify(text, undo = null) {
  const notice = element("notice");
  notice.firstElementChild.textContent = text;
  notice.hidden = false;
  element("undo").hidden = !undo;
  element("undo").onclick = () => {
    notice.hidden = true;
    undo();
  };
  clearTimeout(timer);
  timer = setTimeout(() => (notice.hidden = true), SHOWN_MS);
}

export function startNotices() {
  addEventListener("unhandledrejection", (event) => {
    if (!(event.reason instanceof ServerError)) return;
    event.preventDefault();
    notify(event.reason.message);
  });
}
