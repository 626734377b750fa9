// How the main map draws. Roads are thin and bright, since they lie over imagery that must stay readable.

import { GROUND, line } from "./maps.mjs";
import { COLOURS, ROAD_COLOUR } from "./words.mjs";

const HANDLE_COLOUR = "#ff5ce1";
const byZoom = (...stops) => ["interpolate", ["linear"], ["zoom"], ...stops];
const markWidth = (extra) => byZoom(10, 1.6 + extra / 2, 14, 3 + extra, 18, 5.5 + extra);
const of = (layer) => ({ "source-layer": layer });
const only = (type) => ({ filter: ["==", ["geometry-type"], type] });

const statusColour = ["match", ["get", "status"], "doubtful", COLOURS.doubtful, ROAD_COLOUR];

// `rank` is the style's expression for a road's importance, which holds in generalised tiles and in the others.
export function roadLayers(rank) {
  const byRank = (extra, most, usual, least) => [
    ...["interpolate", ["linear"], rank],
    ...[0, most + extra, 3, usual + extra, 5, least + extra],
  ];
  const width = (extra) =>
    byZoom(
      ...[6, byRank(0, 1.1, 0.6, 0.3)],
      ...[12, byRank(0, 2, 1.1, 0.45)],
      ...[14, byRank(extra / 2, 3, 1.5, 0.7)],
      ...[18, byRank(extra, 7, 4.5, 2.5)],
    );
  const casing = { "line-color": GROUND, "line-width": width(2.6), "line-opacity": 0.55 };
  const dashed = { "line-color": COLOURS.proposed, "line-width": width(0), "line-dasharray": [1.5, 2] };
  return [
    line("casing", "roadstream", casing, of("roads")),
    line("proposed-casing", "roadstream", casing, of("proposed")),
    line("roads", "roadstream", { "line-color": statusColour, "line-width": width(0) }, of("roads")),
    line("proposed", "roadstream", dashed, of("proposed")),
  ];
}

export const MARKS = [
  line("change-glow", "changes", {
    "line-color": ["get", "colour"],
    "line-width": markWidth(14),
    "line-blur": 8,
    "line-opacity": 0.55,
  }),
  line("hovered", "hovered", { "line-color": "#fff", "line-width": markWidth(8) }),
  line("change-casing", "changes", { "line-color": GROUND, "line-width": markWidth(2.5) }),
  line("changes", "changes", { "line-color": ["get", "colour"], "line-width": markWidth(0) }),
  line("curve-casing", "curve", { "line-color": GROUND, "line-width": markWidth(4) }),
  line("curve", "curve", { "line-color": "#fff", "line-width": markWidth(0.5) }),
  line("arm-casing", "handles", { "line-color": GROUND, "line-width": 4 }, only("LineString")),
  line("arms", "handles", { "line-color": HANDLE_COLOUR, "line-width": 2 }, only("LineString")),
  {
    id: "handles",
    type: "circle",
    source: "handles",
    ...only("Point"),
    paint: {
      "circle-color": ["case", ["get", "end"], "#fff", HANDLE_COLOUR],
      "circle-radius": 6,
      "circle-stroke-color": GROUND,
      "circle-stroke-width": 2,
    },
  },
];
