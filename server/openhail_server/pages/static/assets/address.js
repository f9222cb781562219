// What a page shows is in its address, so that it can be shared.
import { link } from "./api.js";
import { takeToken } from "./sign-in.js";

// Whoever sees a page is signed in already.
takeToken();
addEventListener("hashchange", takeToken);

const fragment = () => new URLSearchParams(location.hash.slice(1));

/** The query's keys, and those after the #, since people add a key to the end of an address. */
export function readAddress() {
  return Object.fromEntries([...new URLSearchParams(location.search), ...fragment()]);
}

/** Change these keys without a reload; null removes one. Browsers limit the rate: not per frame. */
export function writeAddress(changes) {
  const query = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
  const rest = fragment();
  for (const key of Object.keys(changes)) rest.delete(key);
  history.replaceState(null, "", link(location.pathname, query) + (rest.size ? `#${rest}` : ""));
}
