// The benchmark: on each task, the shipped baselines and the results in the server's folder.
import { getJson } from "/assets/api.js";
import { el, table } from "/assets/dom.js";
import { colour, number, percent } from "/assets/format.js";
import { setCredits } from "/assets/frame.js";
import { intervalColumn, margin, signed } from "./intervals.js";

const HUES = { result: "orange", baseline: "blue", bound: "grey" };

const end = (centre, half, side) => (half === null ? null : centre + side * half);

function difference({ is_best, apart, difference, difference_margin: half }) {
  if (apart) return "set apart";
  if (is_best) return "best";
  if (difference === null) return "–";
  const isClear = half !== null && Math.abs(difference) > half;
  return [
    el(isClear ? "strong" : "span", {}, signed(difference, number)),
    margin(difference, end(difference, half, 1), number),
  ];
}

function taskCard(task, description, { lines, sources }) {
  const rows = lines
    .filter((line) => line.task === task && !(line.kind === "baseline" && line.reason))
    .map((line) => ({
      ...line,
      mean: line.reward,
      low: end(line.reward, line.reward_margin, -1),
      high: end(line.reward, line.reward_margin, 1),
    }))
    .sort((a, b) => Boolean(a.apart) - Boolean(b.apart) || (b.mean ?? -Number.MAX_VALUE) - (a.mean ?? -Number.MAX_VALUE));
  const figure = (title, cell) => ({ title, cell, number: true });
  const columns = [
    { title: "Controller", cell: (row) => row.label },
    sources.length > 0 && { title: "From", cell: (row) => sources[row.source] ?? "shipped" },
    figure("Reward", ({ mean, high }) => [number(mean), margin(mean, high, number)]),
    intervalColumn(rows, (row) => colour(HUES[row.kind])),
    figure("To the best baseline", difference),
    figure("Served", (row) => percent(row.service_rate)),
    figure("Wait (s)", (row) => number(row.mean_wait_s)),
    figure("Decision (ms)", (row) => number(row.decision_ms, 3)),
  ];
  const reason = (row) => el("p", { class: "muted small" }, `${row.label}: ${row.reason ?? row.apart}`);
  return el(
    "section",
    { class: "card" },
    el("h2", {}, task),
    el("p", { class: "muted" }, description),
    rows.length ? table(columns.filter(Boolean), rows) : el("p", {}, "No result yet."),
    rows.filter((row) => row.reason || row.apart).map(reason),
  );
}

export async function build() {
  const benchmark = await getJson("/api/benchmark");
  setCredits(benchmark.credits.map((credit) => `Data: ${credit}`));
  const leftOut = ({ name, reason }) =>
    el("p", { class: "notice", role: "status" }, `${name} is left out. ${reason}`);
  const about = [
    "Means over the test seeds ± their 95% intervals. Differences are paired by seed, and are bold ",
    "where the interval leaves out zero. To add a controller, run ",
    el("code", {}, "openhail benchmark --controller NAME --out DIR/NAME.json"),
    " and ",
    el("code", {}, "openhail serve --results DIR"),
    ".",
  ];
  return [
    el("p", { class: "muted" }, about),
    benchmark.left_out.map(leftOut),
    Object.entries(benchmark.descriptions).map(([task, text]) => taskCard(task, text, benchmark)),
  ];
}
