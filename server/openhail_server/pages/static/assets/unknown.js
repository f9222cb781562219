// Says so when an address names something that does not exist, since the page shows another.
import { el } from "./dom.js";

const notices = new Map();

/** Show or, with a null `text`, withdraw the notice about one key of the address. */
export function noticeAbout(key, text) {
  notices.get(key)?.remove();
  if (!text) return;
  const close = el("button", { onclick: () => noticeAbout(key, null) }, "Dismiss");
  const notice = el("p", { class: "address-notice", role: "status" }, el("span", {}, text), close);
  notices.set(key, notice);
  document.querySelector("main").before(notice);
}

/** Return the address's `value` for `key` if it is among the `known` ones, and else `usual`. */
export function knownOr(key, value, known, usual) {
  const isUnknown = value !== undefined && value !== "" && !known.includes(value);
  const instead = usual === undefined ? "" : `, so this page shows “${usual}”`;
  noticeAbout(key, isUnknown && `There is no ${key} “${value}” here${instead}.`);
  return known.includes(value) ? value : usual;
}

/** The address's time in seconds; NaN, which a player takes for its start, if it has none. */
export function timeOf({ t }) {
  const time_s = t ? Number(t) : NaN;
  noticeAbout("t", t && Number.isNaN(time_s) && `The time “${t}” is not a number of seconds.`);
  return time_s;
}
