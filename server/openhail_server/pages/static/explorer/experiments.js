// The results of ride-hailing experiments: one metric at a time, with its intervals.
import { readAddress, writeAddress } from "/assets/address.js";
import { getJson } from "/assets/api.js";
import { el, emptyState, field, longTable, select, show, table } from "/assets/dom.js";
import { number, percent, SERIES } from "/assets/format.js";
import { setCredits } from "/assets/frame.js";
import { tickText } from "/assets/ticks.js";
import { knownOr } from "/assets/unknown.js";
import { folderView } from "./folders.js";
import { intervalColumn, margin, signed } from "./intervals.js";

const MOST_FAILURES = 20;

function formatOf(isShare, lines) {
  if (isShare) return percent;
  const largest = Math.max(...lines.map(({ mean }) => Math.abs(mean)));
  return (value) => number(value, largest >= 1000 ? 0 : largest >= 10 ? 1 : 3);
}

function difference(line, format) {
  if (line.difference === null) return "–";
  const isClear = line.difference_low !== null && line.difference_low * line.difference_high > 0;
  return [
    el(isClear ? "strong" : "span", {}, signed(line.difference, format)),
    margin(line.difference, line.difference_high, format),
    line.relative !== null && ` (${signed(line.relative, percent)})`,
  ];
}

function metricTable(results, metric) {
  const lines = results.summary.filter((line) => line.metric === metric);
  const isShare = results.shares.includes(metric);
  const format = formatOf(isShare, lines);
  const opens = (line) => lines[lines.indexOf(line) - 1]?.variation !== line.variation;
  const hue = ({ controller }) => SERIES[results.controllers.indexOf(controller) % SERIES.length];
  const label = (level) => (isShare ? `${tickText(100 * level)}%` : tickText(level));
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
    intervalColumn(lines, hue, label),
    { title: "Seeds", number: true, cell: (line) => line.episodes },
    {
      title: `Difference from ${results.baseline}`,
      number: true,
      cell: (line) => difference(line, format),
    },
    {
      title: "Pairs",
      number: true,
      cell: (line) => (line.controller === results.baseline ? "–" : line.pairs),
    },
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
    longTable(columns, failures, MOST_FAILURES),
  );
}

function metricView(results) {
  const known = Object.entries(results.metrics).filter(([name]) =>
    results.summary.some((line) => line.metric === name),
  );
  if (!known.length) return emptyState("No episode has finished");
  const place = el("div");
  const draw = () => show(place, metricTable(results, metric.value));
  const names = known.map(([name]) => name);
  const metric = select(known, knownOr("metric", readAddress().metric, names, names[0]), {
    onchange: () => (writeAddress({ metric: metric.value }), draw()),
  });
  draw();
  const note =
    `Means over seeds ± their 95% intervals. Differences from ${results.baseline} rest on pairs: ` +
    "the seeds on which both finished. They are bold where the interval leaves out zero.";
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

export const build = () =>
  folderView("experiment", "openhail experiment CONFIG --out DIR/NAME", experimentView);
