// One road: its facts and history beside the map, and its Bézier handles on it.

import { changeItem } from "./area.mjs";
import { element, listFacts } from "./dom.mjs";
import { boundsOf, feature, frame } from "./maps.mjs";
import { row } from "./row.mjs";
import { features } from "./server.mjs";
import { follow, state, update } from "./state.mjs";
import { length, percent } from "./words.mjs";

export function startRoad(view) {
  element("close-road").onclick = () => update({ road: null });
  let shown = null;
  let wantsCloseUp = false; // after a comparison, the main map may be anywhere
  element("open-road").addEventListener("click", () => (wantsCloseUp = true));
  follow(["road", "change", "at"], load, (found) => {
    element("road").hidden = !found;
    element("area").hidden = Boolean(found);
    const road = found?.road;
    view.draw("curve", road ? [road] : []);
    view.draw("handles", road ? handles(road.properties.control_points) : []);
    if (found) describe(found);
    if (road && road.id !== shown) {
      const bounds = boundsOf(road.geometry.coordinates);
      if (wantsCloseUp || !view.map.getBounds().intersects(bounds)) frame(view.map, bounds);
    }
    [shown, wantsCloseUp] = [road?.id, false];
  });
}

async function load({ road: id, change, at }) {
  if (id === null || change !== null) return null;
  const [[road], history] = await Promise.all([features("roads", { id, at }), features(`roads/${id}/history`)]);
  return { id, road, history };
}

function handles(points) {
  const arms = [points.slice(0, 2), points.slice(2)].map((coordinates) => feature({ type: "LineString", coordinates }));
  return [
    ...arms,
    ...points.map((coordinates, index) => feature({ type: "Point", coordinates }, { end: index % 3 === 0 })),
  ];
}

function facts({ id, properties }) {
  const { name, status, locked, origin, length_m, width_m, confidence, ...rest } = properties;
  const { from_node, to_node, changeset, parents, control_points, ...imported } = rest;
  const text = (value) => (value instanceof Object ? JSON.stringify(value) : value);
  return [
    ["Road", name && id],
    ["Status", locked ? `${status}, locked` : status],
    ["From", origin],
    ["Length", length(length_m)],
    ["Width", width_m && `${width_m.toFixed(1)} m`],
    ["Confidence", percent(confidence)],
    ...Object.entries(imported).map(([field, value]) => [field, text(value)]),
  ];
}

function describe({ id, road, history }) {
  const absence = state.at === null ? "no longer in the map" : "not in the map at this time";
  element("road-name").textContent = road?.properties.name ?? `Road ${id}`;
  listFacts("road-facts", road ? facts(road) : [["Status", absence]]);
  const rows = history.map((change) => {
    const { captured, time, road: own } = change.properties;
    const item = changeItem(change);
    if (own !== id) item.what += `, as road ${own}`;
    return row(item, captured ?? time.slice(0, 10), () => update({ change: change.id }));
  });
  element("road-history").replaceChildren(...rows.reverse());
}
