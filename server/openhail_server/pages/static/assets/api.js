// Calls to this server. A refusal becomes an Error with the server's own message and code.
import { signInForm } from "./sign-in.js";

let signingIn = null;

export const isSignedOut = () => signingIn !== null;

/** Ask for the token without leaving the page, so that nothing on it is lost. */
function signInAgain() {
  signingIn ??= new Promise((resolve) => {
    const form = signInForm("Sign in to carry on", () => {
      form.remove();
      signingIn = null;
      resolve();
    });
    document.body.prepend(form);
  });
  return signingIn;
}

async function call(url, options = {}) {
  const reply = await fetch(url, options).catch(() => {
    const error = new Error("The server did not answer. Is it still running?");
    throw Object.assign(error, { mayPass: true });
  });
  if (reply.ok) return reply;
  // The server did nothing with the call, so it is safe to repeat.
  if (reply.status === 401) return signInAgain().then(() => call(url, options));
  const { error } = await reply.json().catch(() => ({}));
  const { status } = reply;
  const message = error?.message ?? `The server answered with status ${status}.`;
  throw Object.assign(new Error(message), { code: error?.code, status, mayPass: status >= 500 });
}

/** `name` is what a message calls the reply. */
export async function getJson(path, query = {}, name = "What the server sent") {
  return (await call(link(path, query))).json().catch(() => {
    throw new Error(`${name} is cut short or damaged.`);
  });
}

export async function postJson(path, body) {
  const headers = { "Content-Type": "application/json" };
  const reply = await call(path, { method: "POST", headers, body: JSON.stringify(body) });
  return reply.status === 204 ? null : reply.json();
}

/** An address with its query escaped. Null and undefined values are left out. */
export function link(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}
