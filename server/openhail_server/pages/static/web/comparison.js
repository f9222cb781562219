// What differs between two recordings that are shown side by side.
import { el, table } from "/assets/dom.js";

const MOST_CHARACTERS = 80;
const MOST_OPEN_ROWS = 4;

/** `[dotted key, JSON]` for each value within nested settings. */
function flatten(settings, prefix = "") {
  return Object.entries(settings).flatMap(([key, value]) =>
    value?.constructor === Object
      ? flatten(value, `${prefix}${key}.`)
      : [[prefix + key, JSON.stringify(value)]],
  );
}

function cell(json = "null") {
  const text = json === "null" ? "not set" : json.replace(/^"(.*)"$/, "$1");
  return text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text;
}

/** The digest also differs for a part of the same day, and for requests snapped to streets. */
function haveSameRequests(days, differing) {
  if (days[0].demand === days[1].demand) return true;
  const [from_s, to_s] = [
    Math.max(days[0].start_s, days[1].start_s),
    Math.min(days[0].end_s, days[1].end_s),
  ];
  const [a, b] = days.map(({ requests }) =>
    requests.time_s.filter((time_s) => from_s < time_s && time_s < to_s).join(),
  );
  const isExplained = differing.some((key) => /^(horizon\.|travel\.streets)/.test(key));
  return isExplained && a === b && !differing.some((key) => /^(seed|city|demand)\b/.test(key));
}

export function comparison(days) {
  const [a, b] = days.map((day) => new Map(flatten(day.settings)));
  const differs = (key) =>
    key !== "description" && (a.get(key) ?? "null") !== (b.get(key) ?? "null");
  const keys = [...new Set([...a.keys(), ...b.keys()])].filter(differs);
  const columns = [
    { title: "Setting", cell: (key) => el("code", {}, key) },
    { title: "A", cell: (key) => cell(a.get(key)) },
    { title: "B", cell: (key) => cell(b.get(key)) },
  ];
  const summary = el(
    "summary",
    {},
    keys.length ? `Settings that differ: ${keys.length}` : "Their settings are the same",
  );
  const open = keys.length <= MOST_OPEN_ROWS;
  return [
    !haveSameRequests(days, keys) &&
      el(
        "p",
        { class: "notice error" },
        "These two had different requests, so they do not compare fairly.",
      ),
    el(
      "details",
      { class: "differences list small", open },
      summary,
      keys.length > 0 && table(columns, keys),
    ),
  ];
}
