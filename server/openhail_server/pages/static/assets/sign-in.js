// Signing in. The server writes this file into its sign-in page, so it imports nothing.

/** A token may itself hold a %, so a link's is tried both decoded and as it stands. */
function spellingsOf(token) {
  try {
    return [decodeURIComponent(token), token];
  } catch {
    return [token];
  }
}

/**
 * Take `#token=…` out of the address, which is meant to be shared, and return what it may be.
 * What looks like more keys after it stays, but may also be a part of the token.
 */
export function takeToken() {
  const [, before, token, after = ""] = location.hash.match(/^(.*?)[#&]token=(.*?)(&[a-z]+=.*)?$/) ?? [];
  if (token === undefined) return null;
  const rest = (before + after).replace(/^&/, "#");
  history.replaceState(null, "", location.pathname + location.search + rest);
  return new Set([token, token + after].flatMap(spellingsOf));
}

/** Return what went wrong, or null once signed in. */
async function signIn(tokens) {
  for (const token of tokens) {
    if (!/^[!-~]+$/.test(token)) continue; // No token has other characters, nor may a header.
    const headers = { Authorization: `Bearer ${token}` };
    const reply = await fetch("/v1/login", { method: "POST", headers }).catch(() => null);
    if (reply?.ok) return null;
    if (!reply || reply.status >= 500) return "The server did not answer. Is it still running?";
    if (reply.status !== 401) return `The server refused this page with status ${reply.status}.`;
  }
  return "The server did not accept that token.";
}

/** A form that takes the token from its field or from a link, and then calls `onSignedIn`. */
export function signInForm(title, onSignedIn) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const input = make("input", { type: "password", autocomplete: "current-password" });
  const label = make("label", { textContent: "Enter this server's token (OPENHAIL_TOKEN)." });
  const problem = make("p", { role: "alert" });
  const form = make("form", { method: "post", className: "sign-in" });
  input.required = input.autofocus = true;
  label.append(input);
  form.append(make("h1", { textContent: title }), label);
  form.append(make("button", { textContent: "Sign in" }), problem);

  async function submit(tokens) {
    problem.textContent = await signIn(tokens);
    if (problem.textContent) return;
    removeEventListener("hashchange", followLink, true);
    onSignedIn();
  }
  function followLink() {
    const tokens = takeToken();
    if (tokens) submit(tokens);
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit([input.value.trim()]);
  });
  // Capturing, so as to come before a page's own listener, which throws the token away.
  addEventListener("hashchange", followLink, true);
  followLink();
  return form;
}
