// The rail leaderboard, and each entrant's plan on each task.
import { readAddress } from "/assets/address.js";
import { getJson, link } from "/assets/api.js";
import { el, emptyState, svg, table } from "/assets/dom.js";
import { colour, number } from "/assets/format.js";
import { setCredits } from "/assets/frame.js";

/** The mean and its interval on a scale from 0 to 1. */
function intervalBar({ mean_reward, reward_low, reward_high }) {
  const at = (reward) => `${4 + 92 * (reward ?? mean_reward)}%`;
  const rule = (from, to, stroke, width) =>
    svg("line", { x1: at(from), x2: at(to), y1: 9, y2: 9, stroke, "stroke-width": width });
  return svg(
    "svg",
    { height: 18, "aria-hidden": "true", style: { width: "clamp(0px, 45vw - 14rem, 24rem)", maxWidth: "none" } },
    svg("title", {}, "From 0 to 1"),
    rule(0, 1, colour("line"), 2),
    rule(reward_low, reward_high, colour("sky"), 8),
    svg("circle", { cx: at(mean_reward), cy: 9, r: 4, fill: colour("ink") }),
  );
}

function standings(entrants) {
  const figure = (title, text) => ({ title, number: true, cell: ({ standing }) => text(standing) });
  const interval = (s) => s.reward_low !== null && `${number(s.reward_low, 3)}–${number(s.reward_high, 3)}`;
  const named = ({ entrant, description }) =>
    el("div", { style: { minWidth: "6rem", overflowWrap: "anywhere" } }, el("strong", {}, entrant), el("div", { class: "muted small roomy" }, description));
  const columns = [
    { title: "Entrant", cell: named },
    figure("Mean reward", (s) => [el("strong", {}, number(s.mean_reward, 3)), el("div", { class: "small" }, interval(s))]),
    { title: "", cell: ({ standing }) => intervalBar(standing) },
    figure("Legal", (s) => `${s.legal}/${s.tasks}`),
    figure("Optimal", (s) => `${s.at_optimum}/${s.tasks}`),
  ];
  return table(columns, entrants);
}

function attemptCell({ entrant, attempts }, task) {
  const attempt = attempts.find((each) => each.task_id === task);
  if (!attempt?.grade) return el("span", { class: "muted", title: attempt?.note }, attempt ? "0, no plan" : "not run");
  const view = (path, text) => el("a", { href: link(path, { task, entrant }) }, text);
  const { legal, cost } = attempt.grade;
  return [
    el("strong", {}, number(attempt.reward, 3)),
    el("div", { class: "muted small" }, legal ? `cost ${number(cost)}` : "illegal"),
    el("div", { class: "small" }, view("/viewer/", "graph"), " · ", view("/twin/", "3D")),
  ];
}

function plans(entrants, tasks) {
  const described = ({ task_id, description }) =>
    el("div", {}, el("div", { class: "roomy" }, description), el("div", { class: "muted small" }, task_id));
  const column = (results) => ({ title: results.entrant, number: true, cell: (task) => attemptCell(results, task.task_id) });
  return table([{ title: "Task", cell: described }, ...entrants.map(column)], tasks);
}

export async function build() {
  const [results, { tasks, line, credits }] = await Promise.all(["leaderboard", "tasks"].map((name) => getJson(`/api/rail/${name}`)));
  setCredits(credits);
  const splits = [...new Set(results.map((each) => each.split))].sort();
  const split = readAddress().split ?? splits[0];
  const entrants = results.filter((each) => each.split === split);
  if (!entrants.length) {
    const command = (text) => el("code", {}, text);
    return emptyState("No results yet", "Write some with ", command("openhail rail eval --out DIR"), ", and serve them with ", command("openhail serve --rail-results DIR"), ".");
  }
  const others = splits.filter((name) => name !== split).map((name) => el("a", { href: link("./", { split: name }) }, `Show ${name}`));
  const about = "A plan at the proven optimum scores 1, and one that breaks a rule under 0.2. Under each mean is its 95% interval over tasks (Student’s t).";
  return [
    el(
      "section",
      { class: "card", "aria-label": "Leaderboard" },
      el("div", { class: "row apart" }, el("h2", {}, `Leaderboard: ${line}, ${split} tasks`), others),
      el("p", { class: "muted small" }, about),
      standings(entrants),
    ),
    el(
      "section",
      { class: "card", "aria-label": "Plans" },
      el("h2", {}, "Each plan’s reward"),
      plans(entrants, tasks.filter((task) => task.split === split)),
    ),
  ];
}
