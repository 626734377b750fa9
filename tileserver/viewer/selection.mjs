// Which listed item is shown before and after.

import { features } from "./server.mjs";
import { state, update } from "./state.mjs";

export function isSelected(item) {
  return state.change !== null && (item.change === null ? item.road === state.road : item.change === state.change);
}

export async function select(item) {
  // Naming the open step keeps it open when a newer one arrives.
  if (item.change !== null) return update({ change: item.change, road: null, survey: state.area.open.name });
  // A road that awaits review is shown by the change that made it so. It may have been split since.
  const history = await features(`roads/${item.road}/history`);
  const kind = item.kind === "proposed" ? "added" : "doubted";
  const cause = history.findLast(({ properties }) => properties.kind === kind && properties.capture !== null);
  update({ change: (cause ?? history.at(-1)).id, road: item.road });
}

export const deselect = () => update({ change: null, road: null });

// The listed items before and after the selected one. If it is not listed, they all come after.
export function around() {
  const items = state.area?.items ?? [];
  const index = items.findIndex(isSelected);
  return { index, total: items.length, earlier: items.slice(0, Math.max(index, 0)), later: items.slice(index + 1) };
}

export function step(forward) {
  const { earlier, later } = around();
  const item = forward ? later[0] : earlier.at(-1);
  return item && select(item);
}
