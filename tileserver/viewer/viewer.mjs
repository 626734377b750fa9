// Start each part of the page. They meet in state.mjs.

import { admitted, startAccess, useToken } from "./access.mjs";
import { startArea } from "./area.mjs";
import { startCompare } from "./compare.mjs";
import { startKeys } from "./keys.mjs";
import { startLink } from "./link.mjs";
import { startList } from "./list.mjs";
import { heardOf, startLive } from "./live.mjs";
import { startNotices } from "./notice.mjs";
import { startOverview } from "./overview.mjs";
import { startRoad } from "./road.mjs";
import { get } from "./server.mjs";
import { startTimeline } from "./timeline.mjs";
import { startUploads } from "./upload.mjs";

async function start() {
  await startLink(useToken);
  await admitted();
  heardOf((await get("healthz")).changeset);
  startTimeline(); // first, since the map gets the room that it leaves
  const view = await startOverview();
  window.map = view.map; // for the browser's console
  startArea();
  startList();
  startRoad(view);
  startCompare();
  startUploads(view.map);
  startKeys();
  startLive();
}

for (const button of document.querySelectorAll("[data-closes]"))
  button.onclick = () => button.closest("dialog").close();
startNotices();
startAccess();
start();
