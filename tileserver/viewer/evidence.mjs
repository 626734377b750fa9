// A change's evidence in words, and as a chart of the road probability along it.

import { element, listFacts } from "./dom.mjs";
import { colourOf, length, percent, reason, time } from "./words.mjs";

export function describeChange({ change: { properties }, evidence }) {
  element("compare").style.setProperty("--kind", colourOf(properties.kind));
  element("compare-kind").textContent = properties.kind;
  element("compare-reason").textContent = reason(properties.reason);
  listFacts("compare-facts", [
    ["Confidence", `${percent(properties.confidence)} it is a road`],
    ["Length", length(properties.length_m)],
    ["Survey", properties.survey],
    ["Mapped", time(properties.time)],
    ["By", properties.author],
  ]);
  element("profile").hidden = !evidence;
  for (const side of ["before", "after"]) {
    const seen = evidence?.[side];
    element(side).querySelector("figcaption span").textContent = caption(seen);
    if (!seen) continue;
    element(`mean-${side}`).textContent = `${side} ${seen.probability === null ? "unseen" : percent(seen.probability)}`;
    element(`profile-${side}`).setAttribute("d", path(seen.profile));
  }
}

function caption(seen) {
  if (!seen) return "imagery needs the token";
  if (seen.probability === null) return "no capture saw this road";
  const what = seen.has_imagery ? `${seen.resolution_m.toFixed(1)} m imagery` : "probabilities only";
  return `${seen.captured ?? "undated"} · ${what}`;
}

// The line breaks where the capture could not see.
function path(profile) {
  const point = (value, index) =>
    `${(profile[index - 1] ?? null) === null ? "M" : "L"}${index / (profile.length - 1)} ${1 - value}`;
  return profile.map((value, index) => (value === null ? "" : point(value, index))).join("");
}
