// What the main map and the two of a comparison share: a north-up MapLibre map with imagery, evidence and roads.

import { LngLatBounds, Map } from "./vendor/maplibre-gl.mjs";
import { address, authorization, base } from "./server.mjs";
import { state } from "./state.mjs";

export const GROUND = "#12161c";
export const collection = (features) => ({ type: "FeatureCollection", features });
export const feature = (geometry, properties = {}) => ({ type: "Feature", geometry, properties });
export const boundsOf = (coordinates) =>
  coordinates.reduce((bounds, point) => bounds.extend(point), new LngLatBounds());

export function frame(map, bounds) {
  const { clientWidth, clientHeight } = map.getContainer();
  map.fitBounds(bounds, { padding: Math.min(clientWidth, clientHeight) / 4, maxZoom: 17, animate: false });
}

export function line(id, source, paint, more = {}) {
  return { id, type: "line", source, layout: { "line-cap": "round", "line-join": "round" }, paint, ...more };
}

// Tile sources, with the path of their tiles. Evidence has a pixel a metre, so closer tiles would add nothing.
const TILES = {
  imagery: ["imagery/{z}/{x}/{y}", { type: "raster", tileSize: 256, minzoom: 12, maxzoom: 20 }],
  evidence: ["evidence/{z}/{x}/{y}", { type: "raster", tileSize: 256, minzoom: 12, maxzoom: 17 }],
  roadstream: ["tiles/{z}/{x}/{y}.mvt", { type: "vector", maxzoom: 20 }],
};

// A request with a token would bypass a CDN.
const isOpen = (url) => !state.privateReads && url.startsWith(`${base}tiles/`);

// `layers` lie over the imagery. They may draw "roadstream", or any other source as GeoJSON.
export async function createMap(container, layers, options = {}) {
  const raster = (id) => ({ id, type: "raster", source: id, paint: { "raster-fade-duration": 0 } });
  const all = [raster("imagery"), raster("evidence"), ...layers];
  const source = (name) =>
    name in TILES ? { ...TILES[name][1], tiles: [] } : { type: "geojson", data: collection([]) };
  const hidden = (layer) => ({ ...layer, layout: { ...layer.layout, visibility: "none" } });
  const map = new Map({
    container,
    style: {
      version: 8,
      transition: { duration: 0 }, // no fades: they blend two dates, and draw many frames where one will do
      sources: Object.fromEntries(all.map((layer) => [layer.source, source(layer.source)])),
      layers: [{ id: "ground", type: "background", paint: { "background-color": GROUND } }, ...all.map(hidden)],
    },
    attributionControl: false,
    fadeDuration: 0,
    dragRotate: false,
    maxPitch: 0,
    transformRequest: (url) => ({ url, headers: isOpen(url) ? {} : authorization() }),
    ...options,
  });
  map.touchZoomRotate.disableRotation();
  map.keyboard.disableRotation();
  await map.once("load");

  const urls = {};
  function show(name, visible) {
    const visibility = visible ? "visible" : "none";
    for (const layer of all) if (layer.source === name) map.setLayoutProperty(layer.id, "visibility", visibility);
  }
  return {
    map,
    // Show a tile source with this query, or without one hide it.
    tiles(name, query) {
      const url = query && address(TILES[name][0], query);
      if (url && url !== urls[name]) map.getSource(name).setTiles([(urls[name] = url)]);
      show(name, query);
    },
    draw(name, features) {
      map.getSource(name).setData(collection(features));
      show(name, features.length);
    },
  };
}
