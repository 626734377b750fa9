// The selected change: before and after side by side, its evidence, and the verdict.

import { element } from "./dom.mjs";
import { describeChange } from "./evidence.mjs";
import { createPanes } from "./panes.mjs";
import { around, deselect, step } from "./selection.mjs";
import { features, get } from "./server.mjs";
import { follow, state, update, watch } from "./state.mjs";
import { offerVerdicts, standing } from "./verdicts.mjs";

let panes; // made at first use, since a map is costly
let subject = null;

export function startCompare() {
  element("close-compare").onclick = deselect;
  element("previous").onclick = () => step(false);
  element("next").onclick = () => step(true);
  element("open-road").onclick = () => update({ change: null, road: subject.roadId });
  element("compare-lines").onchange = element("compare-evidence").onchange = draw;
  watch(["change", "road"], () => {
    // A key that is pressed before the next change shows must not decide on it, or on the last.
    offerVerdicts(null);
    element("compare").ariaBusy = true;
    element("compare").hidden = state.change === null;
    element("overview").inert = state.change !== null;
  });
  watch(["change", "road", "area"], showPosition);
  follow(["change", "road", "seesImagery", "hasToken"], load, show);
}

async function load({ change: id, road: chosen, seesImagery }) {
  if (id === null) return null;
  const change = await get(`collections/changes/items/${id}`).catch((error) => {
    if (state.change === id) deselect();
    throw error;
  });
  const roadId = chosen ?? change.properties.road;
  const [evidence, [road], made] = await Promise.all([
    seesImagery ? get(`changes/${id}/evidence`) : null,
    features("roads", { id: roadId }),
    (panes ??= createPanes()),
  ]);
  // The outline shows what a verdict would touch, which after a split is only a part of the change.
  const after = roadId !== change.properties.road && road ? road.geometry : change.geometry;
  return { change, evidence, road, roadId, lines: { before: change.properties.before ?? after, after }, panes: made };
}

function show(loaded) {
  const isAnother = loaded?.change.id !== subject?.change.id || loaded?.roadId !== subject?.roadId;
  if (!(subject = loaded)) return;
  describeChange(subject);
  element("open-road").textContent = `Road ${subject.roadId}`;
  element("standing").textContent = standing(subject.road);
  if (isAnother) subject.panes.frame(subject);
  draw();
  offerVerdicts(subject.road);
  element("compare").ariaBusy = false;
}

function draw() {
  subject?.panes.draw(subject, {
    lines: element("compare-lines").checked,
    evidence: element("compare-evidence").checked,
  });
}

function showPosition() {
  const { index, total, earlier, later } = around();
  element("position").textContent = index < 0 ? "" : `${index + 1} of ${total}`;
  element("previous").disabled = !earlier.length;
  element("next").disabled = !later.length;
}
