// Talking to Roadstream. Paths are relative to the page, so that it works under a prefix.

export const base = new URL(".", location).href;

// The token arrives in the fragment, which no server sees. Take it out, so that a shared link does not hold it.
const fragment = new URLSearchParams(location.hash.slice(1));
if (fragment.has("token")) {
  sessionStorage.setItem("token", fragment.get("token"));
  fragment.delete("token");
  history.replaceState(null, "", `#${decodeURIComponent(fragment)}`);
}

export function authorization() {
  const token = sessionStorage.getItem("token");
  return token ? { Authorization: `Bearer ${token}` } : {};
}

export async function get(path, query = {}) {
  const response = await fetch(`${base}${path}?${new URLSearchParams(query)}`, { headers: authorization() });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}
