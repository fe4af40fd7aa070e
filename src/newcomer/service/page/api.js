// Talking to the service.

import { released } from "./dom.js";

let key = "";

export function useKey(given) {
  // No service has such a key, and a browser would refuse to send it.
  const [odd] = given.trim().match(/[^ -~]/u) ?? [];
  if (odd) {
    const code = odd.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
    throw new Error(`A key has only plain characters, and this one has ${odd} (U+${code}). Copy it again, with no quotes around it.`);
  }
  key = given.trim();
}

/** The answer waits for a click that has begun, since the page is drawn again with it. */
export async function post(route, body = {}) {
  const headers = { "Content-Type": "application/json" };
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(route, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => null);
  const answer = await response?.json().catch(() => undefined);
  await released;
  if (response?.ok && answer !== undefined) return answer;
  const message = answer?.error ?? "The service is not answering. Is it still running?";
  throw Object.assign(new Error(message), { status: response?.status });
}

/** Like `post`, but a call that a later one has overtaken never settles. */
export function latestOnly() {
  let calls = 0;
  return (route, body) => {
    const call = ++calls;
    return new Promise((resolve, reject) => {
      const ifLatest = (settle) => (outcome) => call === calls && settle(outcome);
      post(route, body).then(ifLatest(resolve), ifLatest(reject));
    });
  };
}

/** The same request for a POSIX shell. The key is left to the environment. */
export function asCurl(route, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const lines = [
    `curl ${quoted(new URL(route, location.href).href)}`,
    "-H 'Content-Type: application/json'",
    ...(key ? ['-H "Authorization: Bearer $NEWCOMER_API_KEY"'] : []),
    `-d ${quoted(JSON.stringify(body))}`,
  ];
  return lines.join(" \\\n  ");
}
