// The token: what this tab's may do, and asking for one that may do more.

import { element } from "./dom.mjs";
import { authorization, get } from "./server.mjs";
import { state, update } from "./state.mjs";

const ROLES = ["read", "review", "write"];
const PURPOSES = { review: "A verdict needs a review or write token.", write: "An upload needs a write token." };
const may = (needed) => ROLES.indexOf(state.role) >= ROLES.indexOf(needed);

// Try a token, or with none the one that this tab has kept. Returns whether it is right.
export async function useToken(offered) {
  const token = offered ?? sessionStorage.getItem("token");
  const sendable = /^[\x20-\xff]+$/.test(token ?? ""); // anything else would make fetch() throw
  const { role, open, private_reads } = await get("imagery/access", {}, sendable ? authorization(token) : {});
  const right = role !== null;
  if (right) sessionStorage.setItem("token", token);
  else if (offered && state.hasToken) return false;
  element("unlock").hidden = right || open === "all";
  update({ role, hasToken: right, seesImagery: right || open !== "none", privateReads: private_reads });
  return right;
}

// Resolves to whether the tab has a token with this role or a higher one, after asking for one if need be.
export async function requireToken(needed) {
  if (may(needed)) return true;
  const toRead = state.privateReads ? "This map needs a token." : "Stored imagery needs a token.";
  element("purpose").textContent = PURPOSES[needed] ?? toRead;
  element("wrong-token").hidden = true;
  element("sign-in").onsubmit = async (event) => {
    event.preventDefault();
    const right = await useToken(element("token").value.trim());
    element("token").value = "";
    element("wrong-token").textContent = right ? `That is a ${state.role} token.` : "That is not a valid token.";
    element("wrong-token").hidden = right && may(needed);
    if (right && may(needed)) element("sign-in").close();
  };
  element("sign-in").showModal();
  await new Promise((resolve) => (element("sign-in").onclose = resolve));
  return may(needed);
}

// With private reads, the page has nothing to show until it has a token.
export async function admitted() {
  while (state.privateReads && !state.hasToken) await requireToken("read");
}

export function startAccess() {
  element("unlock").querySelector("button").onclick = () => requireToken("read");
}
