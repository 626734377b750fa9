// The map: imagery, roads, and one survey's changes on top.

import { Map, NavigationControl, ScaleControl } from "./vendor/maplibre-gl.mjs";
import { authorization, base, get } from "./server.mjs";

export const COLOURS = { added: "#3df58f", removed: "#ff4d6d", reshaped: "#59c7ff", doubted: "#ff7a59", other: "#d3b5ff" };
const NO_FEATURES = { type: "FeatureCollection", features: [] };

export async function createMap() {
  const style = await get("style.json");
  const roadLayers = style.layers.slice(1).map((layer) => layer.id);
  style.sources.roadstream = { type: "vector", tiles: [`${base}tiles/{z}/{x}/{y}.mvt`], maxzoom: 20 };
  style.sources.imagery = { type: "raster", tiles: [], tileSize: 256, minzoom: 12, maxzoom: 19 };
  style.sources.changes = { type: "geojson", data: NO_FEATURES };
  style.layers.splice(1, 0, { id: "imagery", type: "raster", source: "imagery", layout: { visibility: "none" } });
  const { other, ...byKind } = COLOURS;
  style.layers.push({
    id: "changes",
    type: "line",
    source: "changes",
    filter: ["!=", ["get", "kind"], "split"], // nothing changed on the ground
    layout: { "line-cap": "round", "line-join": "round" },
    paint: {
      "line-color": ["match", ["get", "kind"], ...Object.entries(byKind).flat(), other],
      "line-width": ["interpolate", ["linear"], ["zoom"], 10, 1.2, 18, 5.5],
    },
  });

  const map = new Map({
    container: "map",
    style,
    hash: "map",
    attributionControl: { customAttribution: (await get("tiles.json")).attribution || undefined },
    transformRequest: (url) => ({ url, headers: url.startsWith(`${base}imagery/`) ? authorization() : {} }),
  });
  map.addControl(new NavigationControl()).addControl(new ScaleControl());
  await map.once("load");

  const shown = {};
  function point(source, url) {
    if (shown[source] !== url) map.getSource(source).setTiles([(shown[source] = url)]);
  }
  const show = (layer, visible) => map.setLayoutProperty(layer, "visibility", visible ? "visible" : "none");

  return {
    map,
    // `at` is a changeset, or null for the live map. `version` makes MapLibre ask again.
    draw({ at, version, changes, imagery, roads }) {
      const query = at === null ? `?v=${version}` : `?at=${at}`;
      point("roadstream", `${base}tiles/{z}/{x}/{y}.mvt${query}`);
      if (imagery) point("imagery", `${base}imagery/{z}/{x}/{y}${query}`);
      map.getSource("changes").setData(changes ?? NO_FEATURES);
      show("imagery", imagery);
      for (const layer of [...roadLayers, "changes"]) show(layer, roads);
    },
    bbox() {
      const bounds = map.getBounds();
      const whole = bounds.getEast() - bounds.getWest() >= 360;
      const [west, east] = whole ? [-180, 180] : [bounds.getSouthWest().wrap().lng, bounds.getNorthEast().wrap().lng];
      return [west, bounds.getSouth(), east, bounds.getNorth()].join();
    },
    zoomTo(coordinates) {
      const [xs, ys] = [0, 1].map((axis) => coordinates.map((point) => point[axis]));
      map.fitBounds([Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)], { padding: 80, maxZoom: 18 });
    },
  };
}
