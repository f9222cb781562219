// Calls to this server. A refusal becomes an Error with the server's own message and code.

export async function call(url, options = {}) {
  const reply = await fetch(url, options).catch(() => {
    throw new Error("The server did not answer. Is it still running?");
  });
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({}));
  const message = error?.message ?? `The server answered with status ${reply.status}.`;
  throw Object.assign(new Error(message), { code: error?.code, status: reply.status });
}

export async function getJson(path, query = {}) {
  return (await call(link(path, query))).json().catch(() => {
    throw new Error("What the server sent is cut short or damaged.");
  });
}

export async function postJson(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await call(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** An address with its query escaped. Null and undefined values are left out. */
export function link(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}
