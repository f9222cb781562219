// The results of ride-hailing experiments: one metric at a time, with its intervals.
import { readAddress, writeAddress } from "/assets/address.js";
import { getJson } from "/assets/api.js";
import { el, emptyState, field, load, select, show, svg, table } from "/assets/dom.js";
import { number, percent, SERIES } from "/assets/format.js";
import { setCredits } from "/assets/frame.js";
import { ticks, tickText } from "/assets/ticks.js";

const SHARES = ["service_rate", "bound_share"];
const MOST_FAILURES = 20;

function nothingHere(hasFolder) {
  const code = (text) => el("code", {}, text);
  const make = ["Run ", code("openhail experiment CONFIG --out DIR/NAME")];
  if (hasFolder)
    return emptyState("The results folder holds no experiment yet", make, " and reload.");
  return emptyState(
    "This server was given no results folder",
    make,
    ", then ",
    code("openhail serve --results DIR"),
    ".",
  );
}

function formatOf(metric, lines) {
  if (SHARES.includes(metric)) return percent;
  const largest = Math.max(...lines.map(({ mean }) => Math.abs(mean)));
  return (value) => number(value, largest >= 1000 ? 0 : largest >= 10 ? 1 : 3);
}

const margin = (centre, high, format) =>
  high !== null && el("span", { class: "muted" }, ` ± ${format(high - centre)}`);

/** A column of dots with whiskers, all on one axis, which the column's title draws. */
function intervalColumn(results, metric, lines) {
  const ends = lines.flatMap(({ mean, low, high }) => [low ?? mean, high ?? mean]);
  const levels = ticks(Math.min(...ends), Math.max(...ends), 4);
  const x = (value) => `${8 + (84 * (value - levels[0])) / (levels.at(-1) - levels[0])}%`;
  const strip = (...marks) =>
    svg(
      "svg",
      { width: "100%", height: 20, "aria-hidden": "true", style: { minWidth: "15rem" } },
      marks,
    );
  const label = (level) =>
    SHARES.includes(metric) ? `${tickText(100 * level)}%` : tickText(level);
  const cell = ({ controller, mean, low, high }) => {
    const hue = SERIES[results.controllers.indexOf(controller) % SERIES.length];
    return strip(
      levels.map((level) =>
        svg("line", { x1: x(level), x2: x(level), y1: 0, y2: 20, stroke: "var(--line)" }),
      ),
      low !== null &&
        svg("line", { x1: x(low), x2: x(high), y1: 10, y2: 10, stroke: hue, "stroke-width": 3 }),
      svg("circle", { cx: x(mean), cy: 10, r: 4.5, fill: hue }),
    );
  };
  const title = strip(
    levels.map((level) =>
      svg(
        "text",
        { x: x(level), y: 15, "text-anchor": "middle", fill: "currentColor" },
        label(level),
      ),
    ),
  );
  return { title, cell };
}

function difference(line, format) {
  if (line.difference === null) return "–";
  const signed = (value, format) => `${value > 0 ? "+" : ""}${format(value)}`;
  const isClear = line.difference_low !== null && line.difference_low * line.difference_high > 0;
  return [
    el(isClear ? "strong" : "span", {}, signed(line.difference, format)),
    margin(line.difference, line.difference_high, format),
    line.relative !== null && ` (${signed(line.relative, percent)})`,
  ];
}

function metricTable(results, metric) {
  const lines = results.summary.filter((line) => line.metric === metric);
  const format = formatOf(metric, lines);
  const opens = (line) => lines[lines.indexOf(line) - 1]?.variation !== line.variation;
  const columns = [
    results.variations.length > 1 && {
      title: "Variation",
      cell: (line) => opens(line) && line.variation,
    },
    { title: "Controller", cell: (line) => line.controller },
    {
      title: "Mean",
      number: true,
      cell: ({ mean, high }) => [format(mean), margin(mean, high, format)],
    },
    intervalColumn(results, metric, lines),
    {
      title: `Difference from ${results.baseline}`,
      number: true,
      cell: (line) => difference(line, format),
    },
    { title: "Seeds", number: true, cell: (line) => line.episodes },
  ];
  return table(columns.filter(Boolean), lines);
}

function failureList({ failures }) {
  const columns = ["variation", "controller", "seed", "error"].map((key) => ({
    title: key[0].toUpperCase() + key.slice(1),
    cell: (failure) => failure[key],
  }));
  const title = `Failed episodes: ${number(failures.length)}, left out of the means`;
  return el(
    "section",
    { class: "card" },
    el("h2", {}, title),
    table(columns, failures.slice(0, MOST_FAILURES)),
  );
}

function metricView(results) {
  const known = Object.entries(results.metrics).filter(([name]) =>
    results.summary.some((line) => line.metric === name),
  );
  if (!known.length) return emptyState("No episode has finished");
  const place = el("div");
  const draw = () => show(place, metricTable(results, metric.value));
  const metric = select(known, readAddress().metric, {
    onchange: () => (writeAddress({ metric: metric.value }), draw()),
  });
  draw();
  const note =
    `Means over seeds ± their 95% intervals. Differences from ${results.baseline} are paired by seed, ` +
    "and bold where the interval leaves out zero.";
  return [
    el("div", { class: "row" }, field("Metric", metric)),
    place,
    el("p", { class: "muted small" }, note),
  ];
}

async function experimentView(name) {
  const results = await getJson("/api/experiment", { name });
  setCredits(results.credits.map((credit) => `Data: ${credit}`));
  const { episodes, episodes_planned: planned } = results;
  const extent =
    episodes < planned
      ? `Unfinished: ${number(episodes)} of ${number(planned)} episodes.`
      : `${number(episodes)} episodes.`;
  const about = el("p", { class: "muted" }, `${results.description} ${extent}`);
  return [
    el("section", { class: "card" }, el("h2", {}, results.name), about, metricView(results)),
    results.failures.length > 0 && failureList(results),
  ];
}

export async function build() {
  const { has_folder, names } = await getJson("/api/experiments");
  if (!names.length) return nothingHere(has_folder);
  const place = el("div", { class: "stack" });
  const open = (name) => load(place, () => experimentView(name));
  const chosen = readAddress().experiment ?? names[0];
  const options = names.map((name) => [name, name === "." ? "the folder itself" : name]);
  const picker = select(options, chosen, {
    onchange: () => (writeAddress({ experiment: picker.value }), open(picker.value)),
  });
  open(chosen);
  return [el("div", { class: "row" }, field("Experiment", picker)), place];
}
