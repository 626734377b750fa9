// The time slider. It stops before the visible area's first step, and after each one; the last stop is live.

import { element, make } from "./dom.mjs";
import { state, update, watch } from "./state.mjs";
import { stepTitle, time } from "./words.mjs";

const MOST_TICKS = 40;

export function startTimeline() {
  element("time").oninput = ({ target }) => {
    const { steps } = state.area;
    const stop = target.valueAsNumber;
    if (stop >= steps.length) update({ at: null, survey: null });
    else if (stop === 0) update({ at: Math.min(...steps.map((step) => step.first)) - 1, survey: null });
    else update({ at: steps[stop - 1].last, survey: steps[stop - 1].name });
  };
  watch(["area", "at", "head"], draw);
}

function draw() {
  const { at } = state;
  const steps = state.area?.steps ?? [];
  const stop = steps.filter((step) => at === null || step.last <= at).length;
  const [title, detail] = describe(steps[stop - 1], at);
  const max = Math.max(steps.length, 1);
  const value = at === null ? max : stop;
  const slider = element("time");
  // It stays where nothing is mapped: hiding it would widen the view, which might bring it back.
  element("timeline").hidden = !state.head;
  element("timeline").classList.toggle("past", at !== null);
  Object.assign(slider, { max, value, ariaValueText: `${title}, ${detail}` });
  slider.style.setProperty("--done", value / max);
  element("moment").textContent = title;
  element("moment-detail").textContent = detail;
  element("ticks").replaceChildren(
    ...Array.from({ length: steps.length < MOST_TICKS ? steps.length + 1 : 0 }, () => make("i")),
  );
}

function describe(step, at) {
  if (at === null) return ["Now", "drag to go back in time"];
  if (!step) return ["Earlier", `changeset ${at}`];
  return [step.captured ?? time(step.time), `after ${stepTitle(step)}`];
}
