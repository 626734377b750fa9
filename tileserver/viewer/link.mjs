// The view, in the address's fragment.

import { state, update, watch } from "./state.mjs";

const id = (text) => (/^\d{1,15}$/.test(text) ? Number(text) : null);
const FIELDS = {
  map: (text) => text,
  at: id,
  survey: (text) => text,
  tab: (text) => (text === "review" ? text : null),
  change: id,
  road: id,
};

function write() {
  const fragment = new URLSearchParams(
    Object.keys(FIELDS).flatMap((key) => (state[key] === null ? [] : [[key, state[key]]])),
  );
  history.replaceState(null, "", `#${fragment.toString().replaceAll("%2F", "/")}`);
}

// The token arrives in the fragment, which no server sees. It is never written back, so a shared link lacks it.
function read(useToken) {
  const fragment = new URLSearchParams(location.hash.slice(1));
  update(Object.fromEntries(Object.entries(FIELDS).map(([key, parse]) => [key, parse(fragment.get(key))])));
  write();
  return useToken(fragment.get("token"));
}

export function startLink(useToken) {
  const reading = read(useToken);
  watch(Object.keys(FIELDS), write);
  addEventListener("hashchange", () => read(useToken));
  return reading;
}
