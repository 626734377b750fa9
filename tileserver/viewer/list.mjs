// The list beside the map: the visible area's surveys with their changes, or its roads that await review.

import { clone, element } from "./dom.mjs";
import { row } from "./row.mjs";
import { around, select } from "./selection.mjs";
import { FIRST_ROWS, state, update, watch } from "./state.mjs";
import { length, stepTitle, time } from "./words.mjs";

const MOST_ROWS = 32_000;

export function startList() {
  element("show-more").onclick = () => update({ most: 2 * state.most });
  watch(["bbox"], () => update({ most: FIRST_ROWS }));
  element("tab-history").onclick = () => update({ tab: null });
  element("tab-review").onclick = () => update({ tab: "review", at: null });
  watch(["area"], () => state.area && list(state.area));
  watch(["area", "change", "road"], markSelected);
}

function list({ steps, open, tab, items, waiting, truncated }) {
  const reviewing = tab === "review";
  const rows = items.map((item) => row(item, length(item.length_m), () => select(item)));
  const cards = reviewing ? [] : steps.map((step) => card(step, step === open ? rows : null)).reverse();
  keepingFocus(() => {
    element("surveys").replaceChildren(...cards);
    element("queue").replaceChildren(...(reviewing ? rows : []));
  });
  element("tab-history").ariaPressed = !reviewing;
  element("tab-review").ariaPressed = reviewing;
  Object.assign(element("waiting"), { textContent: waiting > 999 ? "999+" : waiting, hidden: !waiting });
  element("more").hidden = !truncated;
  element("show-more").hidden = state.most >= MOST_ROWS;
  element("nothing").hidden = (reviewing ? items : steps).length > 0;
  element("nothing").textContent = reviewing ? "No road here awaits review." : "Nothing has been mapped here.";
  element("show-latest").hidden = steps.length > 0 || !state.head;
  update({ hovered: null }); // a row that is replaced is never left
}

// `rows` is null for a closed card.
function card(step, rows) {
  const dates = [step.captured && `captured ${step.captured}`, `mapped ${time(step.time)}`];
  const copy = clone("survey", { strong: stepTitle(step), ".when": dates.filter(Boolean).join("\n") });
  const heading = copy.querySelector(".heading");
  heading.ariaExpanded = rows !== null;
  heading.onclick = () => update({ survey: rows ? "" : step.name, at: null });
  for (const button of copy.querySelectorAll("[data-moment]")) {
    const at = { before: step.first - 1, after: step.last, now: null }[button.dataset.moment];
    button.ariaPressed = at === state.at;
    button.onclick = () => update({ survey: step.name, at });
  }
  copy.querySelector(".changes").append(...(rows ?? []));
  return copy;
}

// A live update must not throw someone who uses the keyboard back to the top of the page.
function keepingFocus(rebuild) {
  const buttons = () => [...element("area").querySelectorAll("button")];
  const index = buttons().indexOf(document.activeElement);
  rebuild();
  buttons()[index]?.focus({ preventScroll: true });
}

let marked = -1;

function markSelected() {
  const { index } = around();
  const rows = element("area").querySelectorAll(".change");
  rows.forEach((button, at) => (button.ariaCurrent = at === index));
  if (index !== marked) rows[index]?.scrollIntoView({ block: "nearest" });
  marked = index;
}
