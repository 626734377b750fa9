// The sources' credits, which their licences ask for. The server escapes them, since MapLibre shows them as HTML.

import { AttributionControl } from "./vendor/maplibre-gl.mjs";
import { get } from "./server.mjs";
import { watch } from "./state.mjs";

export function keepCredits(map) {
  let control, shown;
  watch(["imageryVersion"], async () => {
    const { attribution } = await get("tiles.json");
    if (attribution === shown) return;
    if (control) map.removeControl(control);
    control = new AttributionControl({ compact: false, customAttribution: (shown = attribution) || undefined });
    map.addControl(control);
  });
}
