// One change, or one road, in a list.

import { clone } from "./dom.mjs";
import { update } from "./state.mjs";
import { colourOf } from "./words.mjs";

export function row(item, amount, onClick) {
  const copy = clone("change", { b: item.kind, ".what": item.what, ".badge": item.badge, ".amount": amount });
  const button = copy.firstElementChild;
  button.style.setProperty("--kind", colourOf(item.kind));
  button.dataset.badge = item.badge ?? "";
  button.title = `Road ${item.road}: ${item.what}`;
  button.onclick = onClick;
  button.onpointerenter = () => update({ hovered: item });
  button.onpointerleave = () => update({ hovered: null });
  return copy;
}
