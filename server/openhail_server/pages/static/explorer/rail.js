// The rail leaderboard, and each entrant's plan on each task.
import { readAddress } from "/assets/address.js";
import { getJson, link } from "/assets/api.js";
import { el, emptyState, svg, table } from "/assets/dom.js";
import { colour, number } from "/assets/format.js";
import { setCredits } from "/assets/frame.js";
import { knownOr, noticeAbout } from "/assets/unknown.js";
import { transcriptPage, usageText } from "./transcript.js";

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

/** What a model's run used, and how often it was cut short. */
function usageLine({ usage, rollouts, context_overflows }) {
  const parts = [
    rollouts > 1 && `${rollouts} rollouts a task`,
    usage && usageText(usage),
    context_overflows > 0 && `context overflows: ${number(context_overflows)}`,
  ];
  return parts.filter(Boolean).join("; ");
}

function standings(entrants) {
  const figure = (title, text) => ({ title, number: true, cell: ({ standing }) => text(standing) });
  const interval = (s) => s.reward_low !== null && `${number(s.reward_low, 3)}–${number(s.reward_high, 3)}`;
  const named = ({ entrant, description, standing, reason }) =>
    el(
      "div",
      { style: { minWidth: "5.5rem", overflowWrap: "anywhere" } },
      el("strong", {}, entrant),
      el("div", { class: "small" }, reason),
      el("div", { class: "muted small roomy" }, description),
      el("div", { class: "muted small" }, usageLine(standing)),
    );
  const columns = [
    { title: "Entrant", cell: named },
    figure("Mean reward", (s) => [el("strong", {}, number(s.mean_reward, 3)), el("div", { class: "small" }, interval(s))]),
    { title: "", roomy: true, cell: ({ standing }) => intervalBar(standing) },
    figure("Legal", (s) => `${s.legal}/${s.tasks * s.rollouts}`),
    figure("Optimal", (s) => `${s.at_optimum}/${s.tasks * s.rollouts}`),
  ];
  return table(columns, entrants);
}

/** Each rollout of an entrant on a task. `replayable` is false for another pack's task. */
function attemptsCell({ entrant, run, attempts }, task, replayable) {
  const mine = attempts.filter((each) => each.task_id === task);
  if (!mine.length) return el("span", { class: "muted" }, "not run");
  // The run's name leads to its first plan, so a later rollout's link carries its own.
  const first = mine.find((each) => each.plan);
  return mine.map((attempt) => {
    const { grade, plan, rollout } = attempt;
    const address = (path) =>
      attempt === first ? link(path, { task, entrant, run }) : `${link(path, { task })}#plan=${encodeURIComponent(JSON.stringify(plan))}`;
    const links = [
      ...(plan && replayable ? [["graph", address("/viewer/")], ["3D", address("/twin/")]] : []),
      ...(attempt.transcript ? [["transcript", link("./", { task, entrant, run, rollout })]] : []),
    ];
    const noPlan = attempt.ending === "context_overflow" ? "0, context overflow" : "0, no plan";
    return el(
      "div",
      { title: attempt.note },
      grade ? el("strong", {}, number(attempt.reward, 3)) : el("span", { class: "muted" }, noPlan),
      grade && el("div", { class: "muted small" }, grade.legal ? `cost ${number(grade.cost)}` : "illegal"),
      el("div", { class: "small" }, links.map(([text, href], at) => [at > 0 && " · ", el("a", { href }, text)])),
    );
  });
}

function plans(entrants, tasks) {
  const described = ({ task_id, description }) =>
    el("div", {}, el("div", { class: "roomy" }, description), el("div", { class: "muted small" }, task_id));
  const column = (results) => ({
    title: results.entrant,
    number: true,
    cell: (task) => attemptsCell(results, task.task_id, task.entrants?.includes(results.entrant)),
  });
  return el("div", { class: "matrix" }, table([{ title: "Task", cell: described }, ...entrants.map(column)], tasks));
}

const card = (label, ...content) => el("section", { class: "card", "aria-label": label }, content);

function setApart(runs, tasks) {
  const played = new Set(runs.flatMap((run) => run.attempts.map((attempt) => attempt.task_id)));
  const rows = [...played].map((task_id) => tasks.find((task) => task.task_id === task_id) ?? { task_id });
  return card(
    "Set apart",
    el("h2", {}, "Set apart"),
    el("p", { class: "muted small" }, "These runs are not ranked, since they were not played on the same terms."),
    standings(runs.toSorted((a, b) => a.entrant.localeCompare(b.entrant))),
    plans(runs, rows),
  );
}

function skippedNotice(skipped) {
  const each = ({ reason }) => el("p", { class: "small" }, reason);
  return el("div", { class: "notice", role: "status" }, el("strong", {}, "Skipped files that hold no rail results"), skipped.map(each));
}

export async function build() {
  const address = readAddress();
  if (address.task && address.entrant) return transcriptPage(address);
  noticeAbout("task", (address.task || address.entrant) && "A transcript’s address needs both a task and an entrant, so this is the leaderboard.");
  const [ranked, { runs, skipped }, { tasks, line, credits }] = await Promise.all(
    ["leaderboard", "set-apart", "tasks"].map((name) => getJson(`/api/rail/${name}`)),
  );
  setCredits(credits);
  const unranked = runs.map(({ results, reason }) => ({ ...results, reason }));
  const splitsOf = (results) => results.map((each) => each.split).sort();
  const splits = [...new Set([...splitsOf(ranked), ...splitsOf(unranked)])];
  const split = knownOr("split", address.split, splits, splits[0]);
  const [entrants, apart] = [ranked, unranked].map((results) => results.filter((each) => each.split === split));
  const notice = skipped.length > 0 && skippedNotice(skipped);
  if (!entrants.length && !apart.length) {
    const command = (text) => el("code", {}, text);
    return [notice, emptyState("No results yet", "Write some with ", command("openhail rail eval --out DIR"), ", and serve them with ", command("openhail serve --rail-results DIR"), ".")];
  }
  const others = splits.filter((name) => name !== split).map((name) => el("a", { href: link("./", { split: name }) }, `Show ${name}`));
  const about = "A plan at the proven optimum scores 1, and one that breaks a rule under 0.2. Under each mean is its 95% interval (Student’s t, clustered by disruption).";
  return [
    notice,
    card(
      "Leaderboard",
      el("div", { class: "row apart" }, el("h2", {}, `Leaderboard: ${line}, ${split} tasks`), others),
      el("p", { class: "muted small" }, about),
      entrants.length ? standings(entrants) : el("p", {}, "No run has played all of these tasks."),
    ),
    apart.length > 0 && setApart(apart, tasks),
    entrants.length > 0 && card("Plans", el("h2", {}, "Each plan’s reward"), plans(entrants, tasks.filter((task) => task.split === split))),
  ];
}
