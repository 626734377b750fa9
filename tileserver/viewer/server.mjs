// Talking to Roadstream. Paths are relative to this file, so that it works under a prefix.

import { state } from "./state.mjs";

export const base = new URL("..", import.meta.url).href;

// Its message is written for the user.
export class ServerError extends Error {}
const UNREACHABLE = "The server cannot be reached.";

export function authorization(token = sessionStorage.getItem("token")) {
  return token ? { Authorization: `Bearer ${token}` } : {};
}

export function address(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => (value ?? "") !== ""));
  return `${base}${path}${given.size ? "?" : ""}${given}`;
}

function refusal(status, body) {
  if (status === 401 && state.hasToken) location.reload(); // it has been revoked, so start again without it
  return new ServerError(typeof body?.detail === "string" ? body.detail : `The server answered ${status}.`);
}

async function request(method, url, headers) {
  const response = await fetch(url, { method, headers }).catch(() => Promise.reject(new ServerError(UNREACHABLE)));
  const body = await response.json().catch(() => null);
  if (!response.ok || body === null) throw refusal(response.status, body);
  return body;
}

export const get = (path, query, headers = authorization()) => request("GET", address(path, query), headers);
export const post = (path) => request("POST", address(path), authorization());
export const features = async (path, query) => (await get(path, query)).features;

// fetch() does not report an upload's progress.
export function send(path, query, file, onProgress) {
  return new Promise((resolve, reject) => {
    const upload = new XMLHttpRequest();
    upload.open("POST", address(path, query));
    upload.responseType = "json";
    for (const header of Object.entries(authorization())) upload.setRequestHeader(...header);
    upload.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 1);
    upload.onload = () =>
      upload.status < 300 ? resolve(upload.response) : reject(refusal(upload.status, upload.response));
    upload.onerror = () => reject(new ServerError(UNREACHABLE));
    upload.send(file);
  });
}

// Server-sent events, each as its fields. EventSource cannot send the token.
export async function* events(path, query, signal) {
  const response = await fetch(address(path, query), { headers: authorization(), signal, cache: "no-store" });
  if (!response.ok) throw refusal(response.status);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const blocks = (rest + part.value).split(/\r?\n\r?\n/);
    rest = blocks.pop();
    for (const block of blocks)
      yield Object.fromEntries(block.split(/\r?\n/).map((line) => line.match(/^([^:]*):? ?(.*)/s).slice(1)));
  }
}
