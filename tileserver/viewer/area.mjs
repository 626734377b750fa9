// Load the visible area's history, and the items to list: one step's changes, or the roads that await review.

import { features, get } from "./server.mjs";
import { follow, update } from "./state.mjs";
import { percent, reason } from "./words.mjs";

const BOOKKEEPING = ["split", "merged"]; // nothing changed on the ground
const DECIDABLE = ["added", "doubted", "reshaped"];

export const startArea = () => follow(["bbox", "at", "survey", "tab", "most"], load, (area) => update({ area }));

async function load({ bbox, at, survey, tab, most }) {
  const [{ steps }, waiting] = await Promise.all([
    get("timeline", { bbox }),
    features("review", { bbox, limit: most }),
  ]);
  for (const step of steps) step.name = step.survey ?? `${step.action} ${step.first}`;
  const past = steps.filter((step) => at === null || step.first <= at);
  const latest = past.findLast((step) => step.survey) ?? past.at(-1);
  const open = survey === "" ? undefined : (steps.find((step) => step.name === survey) ?? latest);
  const within = { bbox, limit: most };
  const items = tab === "review" ? waiting.map(roadItem) : open ? await changeItems(within, open, steps, waiting) : [];
  // The first survey of an area added everything, and colouring all of it would say nothing.
  const coloured = tab === "review" ? at === null : past.includes(open) && (open !== steps[0] || survey !== null);
  return { steps, open, tab, items, coloured, waiting: waiting.length, truncated: items.length === most };
}

async function changeItems(within, step, steps, waiting) {
  const reviewed = steps.some((other) => other.action === "review" && other.last > step.last);
  const [changes, later] = await Promise.all([
    features("changes", { ...within, since: step.first - 1, until: step.last, survey: step.survey }),
    reviewed ? features("changes", { ...within, since: step.last, newest: true }) : [],
  ]);
  const lastChange = new Map(later.reverse().map(({ properties }) => [properties.road, properties]));
  const awaited = new Set(waiting.map((road) => road.id));
  const items = changes.map((change) => {
    const { kind, road } = change.properties;
    const verdict = lastChange.get(road)?.reason === "review" ? lastChange.get(road).kind : null;
    const decidable = DECIDABLE.includes(kind) && !verdict;
    return {
      ...changeItem(change),
      decidable,
      badge: verdict ?? (decidable && awaited.has(road) ? "to review" : null),
    };
  });
  // Verdicts leave this order as it is, so that "next" stays put.
  return items.sort((a, b) => a.minor - b.minor || b.length_m - a.length_m);
}

export function changeItem({ id, geometry, properties }) {
  const { kind, road, length_m } = properties;
  return {
    change: id,
    road,
    kind,
    what: reason(properties.reason),
    length_m,
    geometry,
    minor: BOOKKEEPING.includes(kind),
  };
}

function roadItem({ id, geometry, properties: { status, name, confidence, length_m } }) {
  const what = name ?? `confidence ${percent(confidence)}`;
  return { change: null, road: id, kind: status, what, length_m, geometry, decidable: true };
}
