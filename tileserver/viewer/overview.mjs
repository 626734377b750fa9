// The main map: roads over their imagery, the listed changes in colour, and the inspected road's curve.

import { NavigationControl, ScaleControl } from "./vendor/maplibre-gl.mjs";
import { requireToken } from "./access.mjs";
import { keepCredits } from "./credits.mjs";
import { element, make } from "./dom.mjs";
import { MARKS, roadLayers } from "./layers.mjs";
import { createMap, feature } from "./maps.mjs";
import { select } from "./selection.mjs";
import { get } from "./server.mjs";
import { state, update, watch } from "./state.mjs";
import { COLOURS, ROAD_COLOUR, colourOf } from "./words.mjs";

const ROAD_IDS_FROM_ZOOM = 13;
const REACH_PX = 7; // of a click
const STYLE_VIEW_PX = 700; // the style's zoom fits the latest work into about this much
const LEGEND = { road: ROAD_COLOUR, proposed: COLOURS.proposed, doubtful: COLOURS.doubtful };

export async function startOverview() {
  const style = await get("style.json", { names: true });
  const names = style.layers.filter((layer) => layer.type === "symbol");
  for (const { layout } of names) layout["text-offset"] = [0, -1]; // beside the line, which is too thin to hold them
  const view = await createMap("map", [...roadLayers(style.metadata["roadstream:rank"]), ...MARKS, ...names]);
  const { map } = view;
  map.addControl(new NavigationControl({ showCompass: false })).addControl(new ScaleControl());
  keepPlace(map, style);
  keepCredits(map);
  keepLayers(view);
  handleClicks(map);
  for (const [name, colour] of Object.entries(LEGEND)) {
    element("legend").appendChild(make("li", name)).style.setProperty("--kind", colour);
  }
  return view;
}

function keepPlace(map, style) {
  function place() {
    const { lng, lat } = map.getCenter().wrap();
    return [map.getZoom().toFixed(2), lat.toFixed(6), lng.toFixed(6)].map(Number).join("/");
  }
  function followLink() {
    const [zoom, lat, lng] = state.map?.split("/").map(Number) ?? [];
    const valid = Number.isFinite(zoom + lng) && Math.abs(lat) <= 90;
    if (valid && state.map !== place()) map.jumpTo({ zoom, center: [lng, lat] });
    return valid;
  }
  function showLatest({ center, zoom }) {
    const room = Math.min(map.getContainer().clientWidth, map.getContainer().clientHeight);
    if (center) map.jumpTo({ center, zoom: zoom + Math.min(0, Math.log2(room / STYLE_VIEW_PX)) });
  }
  // An empty map has no place worth keeping.
  const report = () => update({ bbox: bboxOf(map.getBounds()), ...(state.head && { map: place() }) });

  if (!followLink()) showLatest(style);
  report();
  map.on("moveend", report);
  watch(["map"], () => followLink() || report());
  element("show-latest").onclick = async () => showLatest(await get("style.json"));
  watch(["head"], () => {
    if (state.head && !element("empty").hidden) element("show-latest").onclick();
    element("empty").hidden = state.head > 0;
  });
}

function bboxOf(bounds) {
  const whole = bounds.getEast() - bounds.getWest() >= 360;
  const [west, east] = whole ? [-180, 180] : [bounds.getSouthWest().wrap().lng, bounds.getNorthEast().wrap().lng];
  return [west, bounds.getSouth(), east, bounds.getNorth()].map((degrees) => degrees.toFixed(7)).join();
}

function keepLayers(view) {
  const ticked = (name) => element(`show-${name}`).checked;
  function draw() {
    const { at, head, area, seesImagery, imageryVersion, hasToken, road } = state;
    // `v` makes MapLibre ask again, and gets past a cache that has not been purged yet.
    view.tiles("roadstream", ticked("roads") && (at === null ? { v: head } : { at }));
    for (const name of ["imagery", "evidence"]) {
      view.tiles(name, seesImagery && ticked(name) && { at, v: imageryVersion + hasToken });
    }
    const items = ticked("roads") && area?.coloured && road === null ? area.items : [];
    const drawn = (item, index) => feature(item.geometry, { index, colour: colourOf(item.kind) });
    view.draw(
      "changes",
      items.flatMap((item, index) => (item.minor ? [] : [drawn(item, index)])),
    );
  }
  watch(["at", "head", "area", "seesImagery", "imageryVersion", "hasToken", "road"], draw);
  watch(["hovered"], () => view.draw("hovered", state.hovered ? [feature(state.hovered.geometry)] : []));
  element("layers").onchange = async ({ target }) => {
    if (target.checked && target.id !== "show-roads" && !state.seesImagery) target.checked = await requireToken();
    draw();
  };
}

function handleClicks(map) {
  function under({ x, y }) {
    const box = [
      [x - REACH_PX, y - REACH_PX],
      [x + REACH_PX, y + REACH_PX],
    ];
    return map.queryRenderedFeatures(box, { layers: ["changes", "roads", "proposed"] })[0];
  }
  map.on("mousemove", ({ point }) => (map.getCanvas().style.cursor = under(point) ? "pointer" : ""));
  map.on("click", ({ point, lngLat }) => {
    const found = under(point);
    if (!found) update({ road: null });
    else if (found.source === "changes") select(state.area.items[found.properties.index]);
    else if (map.getZoom() >= ROAD_IDS_FROM_ZOOM) update({ road: found.id });
    else map.easeTo({ center: lngLat, zoom: ROAD_IDS_FROM_ZOOM + 2 });
  });
}
