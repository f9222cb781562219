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

// They shape what riders keep hidden, which no column of a recording shows.
const HIDDEN_TRAITS = /^demand\.(party_shares|patience_s|willingness|bookings)\b/;

/** How the demand of the two differs, in words; null if it does not. */
function demandDifference(days, differing) {
  const [a, b] = days.map((day) => day.requests);
  // One may have been saved before its episode's end.
  const shared = Math.min(a.time_s.length, b.time_s.length);
  const agree = (name) => a[name].slice(0, shared).every((value, row) => value === b[name][row]);
  if (days[0].demand !== days[1].demand) {
    if (differing.some((key) => /^horizon\.(start|end)_s/.test(key))) return "cover different hours";
    // The digest also differs for the same requests snapped to streets.
    const isSnapped =
      differing.includes("travel.streets") &&
      !differing.some((key) => /^(seed|city|demand)\b/.test(key));
    if (!isSnapped || !(a.fare_factor?.length || agree("time_s"))) return "have other times or places";
  }
  // Prices decide who asks, so the same people may then make other requests.
  if (!a.fare_factor?.length && !b.fare_factor?.length && !agree("party")) return "have other party sizes";
  const trait = differing.find((key) => HIDDEN_TRAITS.test(key));
  return trait ? `differ in ${trait}` : null;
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
  const difference = demandDifference(days, keys);
  const open = keys.length <= MOST_OPEN_ROWS;
  return [
    difference &&
      el(
        "p",
        { class: "notice error" },
        `These two had different requests, which ${difference}, so they do not compare fairly.`,
      ),
    el(
      "details",
      { class: "differences list small", open },
      summary,
      keys.length > 0 && table(columns, keys),
    ),
  ];
}
