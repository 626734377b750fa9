// Keyboard shortcuts. Each presses a control that is on show, so a key can do nothing that a click cannot.

import { element } from "./dom.mjs";
import { step } from "./selection.mjs";

const CONTROLS = {
  c: ["confirm"],
  r: ["reject"],
  u: ["undo"],
  l: ["compare-lines"],
  p: ["compare-evidence", "show-evidence"],
  escape: ["close-compare", "close-road"],
};
const STEPS = { j: true, k: false };

export function startKeys() {
  addEventListener("keydown", (event) => {
    // A key that is held down must not give verdict after verdict.
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]"))
      return;
    const key = event.key.toLowerCase();
    const control = CONTROLS[key]?.map(element).find((each) => each.getClientRects().length);
    if (!control && !(key in STEPS)) return;
    event.preventDefault(); // or the letter would land in a dialog that this opens
    if (control) control.click();
    else step(STEPS[key]);
  });
}
