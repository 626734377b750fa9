// Keeps the map and the history list in step with the server and with each other.

import { get } from "./server.mjs";
import { createMap } from "./map.mjs";
import { listSurveys } from "./panel.mjs";

const POLL_MS = 2000;
const MOST_CHANGES = 2000;
const element = (id) => document.getElementById(id);

const view = await createMap();
window.map = view.map; // for the browser's console
const state = { head: null, chosen: undefined, moment: "now", imageryAllowed: false }; // chosen: undefined is the latest
let turn = 0;

function bySurvey(changesets) {
  const surveys = new Map();
  for (const { id, survey, action, time, captured } of changesets) {
    const name = survey ?? `${action} ${id}`;
    surveys.set(name, { name, survey, time, captured, last: id, ...surveys.get(name), first: id });
  }
  return [...surveys.values()];
}

async function refresh() {
  const mine = ++turn;
  const bbox = view.bbox();
  const surveys = bySurvey((await get("changesets", { bbox, newest: true })).changesets);
  const open = state.chosen === undefined ? surveys[0] : surveys.find(({ name }) => name === state.chosen);
  const range = open && { since: open.first - 1, until: open.last, ...(open.survey && { survey: open.survey }) };
  const changes = open && (await get("changes", { bbox, ...range, limit: MOST_CHANGES }));
  if (mine !== turn) return;

  changes?.features.sort((a, b) => (a.properties.kind === "split") - (b.properties.kind === "split"));
  const moment = open ? state.moment : "now";
  view.draw({
    at: { before: open?.first - 1, after: open?.last, now: null }[moment],
    version: state.head,
    // The first survey of an area added everything, and colouring all of it would say nothing.
    changes: moment === "before" || (open === surveys.at(-1) && state.chosen === undefined) ? null : changes,
    imagery: state.imageryAllowed && element("show-imagery").checked,
    roads: element("show-roads").checked,
  });
  listSurveys(surveys, { open, moment, changes, truncated: changes?.features.length === MOST_CHANGES }, {
    open: (survey) => change({ chosen: survey?.name ?? null, moment: "now" }),
    moment: (moment) => change({ chosen: open.name, moment }),
    change: (feature) => view.zoomTo(feature.geometry.coordinates),
  });
  element("nothing").hidden = surveys.length > 0;
  element("nothing").textContent = state.head
    ? "Nothing has been mapped here."
    : "The map is empty. Add imagery with: roadstream ingest FILE";
}

function change(fields) {
  Object.assign(state, fields);
  return refresh();
}

async function checkAccess() {
  const { token, open } = await get("imagery/access");
  element("unlock").hidden = token || open === "all";
  state.imageryAllowed = token || open !== "none";
}

async function poll() {
  try {
    const { changeset } = await get("healthz");
    element("state").textContent = `changeset ${changeset}`;
    if (changeset !== state.head) {
      if (state.head === 0 && changeset > 0) {
        const { center, zoom } = await get("style.json");
        view.map.jumpTo({ center, zoom });
      }
      await checkAccess();
      await change({ head: changeset });
    }
  } catch {
    element("state").textContent = "reconnecting…";
  }
  setTimeout(poll, POLL_MS);
}

view.map.on("moveend", refresh);
element("show-imagery").onchange = element("show-roads").onchange = refresh;
element("unlock").onsubmit = async (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", element("token").value.trim());
  await checkAccess();
  if (element("unlock").hidden) return location.reload();
  element("token").value = "";
  element("token").placeholder = "That is not the token";
};
await poll();
