// Two maps that move together: the ground before a change, and after it.

import { ScaleControl } from "./vendor/maplibre-gl.mjs";
import { keepCredits } from "./credits.mjs";
import { element } from "./dom.mjs";
import { GROUND, boundsOf, createMap, feature, frame, line } from "./maps.mjs";
import { ROAD_COLOUR, colourOf } from "./words.mjs";

const SIDES = ["before", "after"];
const OUTLINE_M = 20; // wider than a street, so that the ground in question stays uncovered
const EQUATOR_M_PER_PX = 78271.5; // at zoom 0

const context = (layer) =>
  line(
    layer,
    "roadstream",
    { "line-color": ROAD_COLOUR, "line-width": 2, "line-opacity": 0.85 },
    { "source-layer": layer },
  );
const LAYERS = [
  context("roads"),
  context("proposed"),
  line("outline-casing", "outline", { "line-color": GROUND, "line-width": 4, "line-opacity": 0.5 }),
  line("outline", "outline", { "line-color": ["get", "colour"], "line-width": 2 }),
];

export async function createPanes() {
  const views = await Promise.all(SIDES.map((side) => createMap(element(side).firstElementChild, LAYERS)));
  const maps = views.map((view) => view.map);
  keepCredits(maps[0]);
  maps[1].addControl(new ScaleControl());
  let syncing = false;
  maps.forEach((map, index) =>
    map.on("move", () => {
      if (syncing) return;
      syncing = true;
      maps[1 - index].jumpTo({ center: map.getCenter(), zoom: map.getZoom() });
      syncing = false;
    }),
  );

  return {
    frame({ lines }) {
      for (const map of maps) map.resize();
      frame(maps[0], boundsOf(SIDES.flatMap((side) => lines[side].coordinates)));
    },
    draw(subject, shown) {
      SIDES.forEach((side, index) => drawSide(views[index], side, subject, shown));
    },
  };
}

function drawSide(view, side, { change, evidence, lines, roadId }, shown) {
  const { kind, changeset, road } = change.properties;
  const seen = evidence?.[side];
  const captures = seen?.captures.length > 0 && { captures: seen.captures.join() };
  view.tiles("imagery", seen?.has_imagery && captures);
  view.tiles("evidence", (shown.evidence || !seen?.has_imagery) && captures);
  view.tiles("roadstream", shown.lines && { at: side === "before" ? changeset - 1 : changeset });
  for (const layer of ["roads", "proposed"])
    view.map.setFilter(layer, ["!", ["in", ["id"], ["literal", [road, roadId]]]]);

  const latitude = lines[side].coordinates[0][1];
  const gap = (zoom) => (OUTLINE_M * 2 ** zoom) / (EQUATOR_M_PER_PX * Math.cos((latitude * Math.PI) / 180));
  const gapWidth = (less) => ["interpolate", ["exponential", 2], ["zoom"], 15, gap(15) - less, 22, gap(22) - less];
  view.map.setPaintProperty("outline", "line-gap-width", gapWidth(0));
  view.map.setPaintProperty("outline-casing", "line-gap-width", gapWidth(2));
  const colour = side === "before" ? "#fff" : colourOf(kind);
  view.draw("outline", shown.lines ? [feature(lines[side], { colour })] : []);
}
