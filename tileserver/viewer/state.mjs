// What the page shows. Each part watches the fields that it draws, and no part calls another to redraw.

export const FIRST_ROWS = 1000;

export const state = {
  head: 0, // the latest changeset
  connected: false,
  imageryVersion: 0, // rises when there may be new imagery, evidence or credits
  privateReads: false,
  hasToken: false,
  role: null, // of the token
  seesImagery: false,
  bbox: null, // of the main map
  area: null, // its steps, and the items that are listed
  most: FIRST_ROWS, // how many items to list
  hovered: null, // a listed item

  // A link holds these.
  map: null, // zoom/latitude/longitude
  at: null, // a changeset, or null for the live map
  survey: null, // the name of the open step: null for the latest, and "" for none
  tab: null, // "review", or null for the history
  change: null, // the one that is shown before and after
  road: null, // the one that is inspected, or with a change, the one to decide on
};

const watchers = [];

export function update(fields) {
  const changed = Object.keys(fields).filter((key) => state[key] !== fields[key]);
  Object.assign(state, fields);
  for (const { keys, react } of watchers) if (keys.some((key) => changed.includes(key))) react();
}

export function watch(keys, react) {
  watchers.push({ keys, react });
  react();
}

// Keep something loaded while `keys` or the map's data change, one request at a time.
// A reply that only a new changeset has overtaken is still shown, or a busy map would show nothing.
export function follow(keys, load, show) {
  let running = false;
  let again = false;
  watch([...keys, "head", "connected"], async function run() {
    if ((again = running)) return;
    running = true;
    try {
      const asked = { ...state };
      const result = await load(asked);
      if (keys.every((key) => state[key] === asked[key])) show(result);
    } finally {
      running = false;
      if (again) run();
    }
  });
}
