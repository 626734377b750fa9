// Confirm or reject the road that is being compared, and move on to the next.

import { requireToken } from "./access.mjs";
import { element } from "./dom.mjs";
import { heardOf } from "./live.mjs";
import { notify } from "./notice.mjs";
import { around, deselect, select } from "./selection.mjs";
import { post } from "./server.mjs";
import { state, update } from "./state.mjs";

const STANDING = { present: "is in the map", proposed: "is proposed", doubtful: "is doubtful" };
let offered = null;
let busy = false;

// Without a road that can take one, no verdict is on offer.
export function offerVerdicts(road) {
  offered = road;
  for (const verdict of ["confirm", "reject"]) {
    element(verdict).disabled = busy || !road || road.properties.locked;
    element(verdict).onclick = () => decide(verdict, road);
  }
}

function setBusy(value) {
  busy = value;
  offerVerdicts(offered);
}

export function standing(road) {
  if (!road) return "is no longer in the map";
  return road.properties.locked ? "is locked" : STANDING[road.properties.status];
}

async function decide(verdict, road) {
  const selected = { change: state.change, road: state.road };
  if (!(await requireToken("review"))) return;
  // Chosen now, since the verdict may take this road off the list.
  const { earlier, later } = around();
  const next = later.find((item) => item.decidable) ?? (state.tab === "review" ? earlier[0] : undefined);
  setBusy(true);
  try {
    const { changeset } = await post(`roads/${road.id}/${verdict}`);
    const done = changeset === null ? `Road ${road.id} stays in the map.` : `Road ${road.id} ${verdict}ed.`;
    notify(next ? done : `${done} That was the last here.`, changeset && (() => undo(changeset, selected)));
    if (state.change === selected.change) await (next ? select(next) : deselect());
    heardOf(changeset ?? 0);
  } finally {
    setBusy(false);
  }
}

async function undo(verdict, selected) {
  const { changeset } = await post(`changesets/${verdict}/revert`);
  update(selected);
  heardOf(changeset ?? 0);
  notify("Undone.");
}
