// The token: whether this tab has it, and asking for it.

import { element } from "./dom.mjs";
import { authorization, get } from "./server.mjs";
import { state, update } from "./state.mjs";

// Try a token, or with none the one that this tab has kept. Returns whether it is right.
export async function useToken(offered) {
  const token = offered ?? sessionStorage.getItem("token");
  const sendable = /^[\x20-\xff]+$/.test(token ?? ""); // anything else would make fetch() throw
  const { token: right, open } = await get("imagery/access", {}, sendable ? authorization(token) : {});
  if (right) sessionStorage.setItem("token", token);
  else if (offered && state.hasToken) return false;
  element("unlock").hidden = right || open === "all";
  update({ hasToken: right, seesImagery: right || open !== "none" });
  return right;
}

// Resolves to whether the tab has the token, after asking for it if need be.
export async function requireToken() {
  if (!state.hasToken) {
    element("sign-in").showModal();
    await new Promise((resolve) => (element("sign-in").onclose = resolve));
  }
  return state.hasToken;
}

export function startAccess() {
  element("unlock").querySelector("button").onclick = requireToken;
  element("sign-in").onsubmit = async (event) => {
    event.preventDefault();
    const right = await useToken(element("token").value.trim());
    element("token").value = "";
    element("wrong-token").hidden = right;
    if (right) element("sign-in").close();
  };
}
