// Requests to the HTTP API. Paths are relative, so they hold under any mount.

import { parse } from "./json.js";
import { session } from "./session.js";

const PATIENCE = 30_000;
// The server writes at least every 15 seconds.
const LONGEST_SILENCE = 40_000;

/** The server's own "no". Any other error means that it was not reached. */
export class Refusal extends Error {
  constructor(status, { code, message }) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export function runPath(id, what) {
  return `v1/runs/${encodeURIComponent(id)}${what ? `/${what}` : ""}`;
}

export async function get(path, query, signal) {
  const patience = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]);
  const response = await send(path, query, { signal: patience });
  return parse(await response.text());
}

/** Tells a run something. Gives the run as it then is. */
export async function tell(id, what, body = {}) {
  const signal = AbortSignal.timeout(PATIENCE);
  const options = { method: "POST", body: JSON.stringify(body), signal };
  const response = await send(runPath(id, what), { attempts: false }, options);
  return parse(await response.text());
}

export async function tryToken(token) {
  await send("v1/runs", { limit: 1 }, { signal: AbortSignal.timeout(PATIENCE) }, token);
}

/** A run's events, in the batches that they arrive in. `EventSource` could not send the token. */
export async function* events(id, after, signal) {
  const silence = new AbortController();
  const options = { signal: AbortSignal.any([signal, silence.signal]) };
  const response = await send(runPath(id, "events"), { after }, options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const timer = setTimeout(() => silence.abort(), LONGEST_SILENCE);
    const { value, done } = await reader.read().finally(() => clearTimeout(timer));
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    yield lines.filter((line) => line.startsWith("data: ")).map((line) => parse(line.slice(6)));
  }
}

/** A key that makes an answer safe to send twice. */
export function newKey() {
  return `console-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`;
}

export function queryText(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => ((value ?? "") === "" ? [] : [[name, value]])),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

async function send(path, query, options, token = session.token) {
  const headers = options.body ? { "content-type": "application/json" } : {};
  // A header holds bytes, and the server reads the token's as UTF-8.
  if (token)
    headers.authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  const response = await fetch(path + queryText(query), { ...options, headers });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  if (error?.code === "unauthorized") session.refuse(token);
  const message = `the server answered with status ${response.status}`;
  throw new Refusal(response.status, error?.message ? error : { message });
}
