// What the cards beside the map share.
import { el } from "/assets/dom.js";
import { localClock } from "./fleet.js";

/** Leaves unchanged text alone, which saves a layout. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const textButton = (text, onclick) => el("button", { class: "plain", onclick }, text);

/** Buttons that go to a time, or choose a vehicle, a rider or a station. `titled` adds the side. */
export function linksOf(stage, { choose, seek }, titled) {
  return {
    titled,
    time: (time_s, withSeconds) =>
      textButton(localClock(stage, time_s, withSeconds), () => seek(time_s)),
    to: (kind, id, text = String(id)) => textButton(text, () => choose({ kind, id })),
    close: () =>
      el("button", { class: "close", "aria-label": "Close", onclick: () => choose(null) }, "✕"),
  };
}

export function chosenCard(kind, title, links, ...content) {
  const heading = el("div", { class: "row apart" }, el("h2", {}, links.titled(title)), links.close());
  return el("section", { class: `card chosen ${kind}` }, heading, content);
}

export const muted = (...text) => el("p", { class: "muted small" }, text);

/** From `[title, value]` pairs. Those without a value are left out. */
export function facts(pairs) {
  const fact = ([title, value]) => (value ? [el("dt", {}, title), el("dd", {}, value)] : null);
  return el("dl", { class: "facts" }, pairs.map(fact));
}
