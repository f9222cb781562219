// What a page shows is in its query, so that its address can be shared.
import { link } from "./api.js";

export function readAddress() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

/** Change these keys without a reload; null removes one. Browsers limit the rate: not per frame. */
export function writeAddress(changes) {
  const address = link(location.pathname, { ...readAddress(), ...changes });
  history.replaceState(null, "", address + location.hash);
}
