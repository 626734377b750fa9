// Building the page. Whatever the server says goes in as text, never as markup.

export const element = (id) => document.getElementById(id);

// A copy of a template, with the text for each selector.
export function clone(template, texts = {}) {
  const copy = element(template).content.firstElementChild.cloneNode(true);
  for (const [selector, text] of Object.entries(texts)) copy.querySelector(selector).textContent = text ?? "";
  return copy;
}

export const make = (tag, textContent = "") => Object.assign(document.createElement(tag), { textContent });

// Fill a <dl> from pairs of name and value, leaving out those that have no value.
export function listFacts(id, facts) {
  const known = facts.filter(([, value]) => (value ?? "") !== "");
  element(id).replaceChildren(...known.flatMap(([name, value]) => [make("dt", name), make("dd", value)]));
}
