// The history list. Whatever the server says goes in as text, never as markup.

import { COLOURS } from "./map.mjs";

const clone = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const REASONS = { new: "new road", unmapped: "first mapped", junction: "by a new junction" };

export function listSurveys(surveys, { open, moment, changes, truncated }, on) {
  document.getElementById("surveys").replaceChildren(
    ...surveys.map((survey) => {
      const item = clone("survey");
      const heading = item.querySelector(".heading");
      const mapped = `mapped ${new Date(survey.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`;
      heading.querySelector("strong").textContent = survey.name;
      heading.querySelector(".when").textContent = survey.captured ? `captured ${survey.captured}, ${mapped}` : mapped;
      heading.ariaExpanded = survey === open;
      heading.onclick = () => on.open(survey === open ? null : survey);
      for (const button of item.querySelectorAll("[data-moment]")) {
        button.ariaPressed = button.dataset.moment === moment;
        button.onclick = () => on.moment(button.dataset.moment);
      }
      if (survey === open) {
        item.querySelector(".changes").append(...changes.features.map((change) => changeItem(change, on)));
        item.querySelector(".more").hidden = !truncated;
      }
      return item;
    }),
  );
}

function changeItem(change, on) {
  const { kind, reason, road, length_m } = change.properties;
  const item = clone("change");
  item.querySelector("i").style.background = COLOURS[kind] ?? COLOURS.other;
  item.querySelector("b").textContent = kind;
  item.querySelector(".what").textContent = REASONS[reason] ?? reason;
  item.querySelector(".length").textContent = `${Math.round(length_m)} m`;
  item.querySelector("button").title = `Road ${road}`;
  item.querySelector("button").onclick = () => on.change(change);
  return item;
}
