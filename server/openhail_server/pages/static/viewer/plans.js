// What both views of a plan share: choosing the task and the plan, and its address and grade.
import { readAddress, writeAddress } from "/assets/address.js";
import { getJson, link, postJson } from "/assets/api.js";
import { el, errorState, field, figures, load, select, show } from "/assets/dom.js";
import { clock, number } from "/assets/format.js";
import { setCredits } from "/assets/frame.js";

export const minute = (time_min) => clock(time_min * 60);

// A pasted plan follows the #, where its length is no matter to a server or a proxy.
const pastedPlan = () => new URLSearchParams(location.hash.slice(1)).get("plan");

/** Fill the page. `draw(replay)` returns the view; `other` is the `[path, title]` of its sibling. */
export function showPlanPage({ title, other, draw }) {
  const content = el("div", { class: "stack" });
  show(document.querySelector("main"), el("h1", {}, title), content);
  const catalogue = getJson("/api/rail/tasks");

  async function build() {
    const { tasks, credits } = await catalogue;
    setCredits(credits);
    const address = readAddress();
    const task = address.task ?? tasks[0]?.task_id;
    const entrants = tasks.find((each) => each.task_id === task)?.entrants ?? [];
    const plan = pastedPlan() ?? address.plan;
    const entrant = plan ? null : (address.task ? address.entrant : (address.entrant ?? entrants[0]));
    writeAddress({ task, entrant });
    const request = plan
      ? postJson("/api/rail/replay", { task, plan })
      : getJson("/api/rail/replay", { task, entrant });
    const replay = await request.catch((error) => error);
    const failed = replay instanceof Error;
    const sibling = link(other[0], { task, entrant, plan: address.plan }) + location.hash;
    const text = plan ?? (failed ? "[]" : planText(replay.plan));
    return [
      el(
        "div",
        { class: "card" },
        el(
          "div",
          { class: "row fields plan-choice" },
          field("Task", taskChoice(tasks, task, entrant)),
          field("Plan", planChoice(entrants, task, entrant, plan)),
          el("a", { class: "button", href: sibling }, other[1]),
        ),
        pasteForm(task, text, Boolean(plan) && failed),
      ),
      failed ? errorState(replay, "This plan cannot be shown") : await draw(replay),
    ];
  }

  function go(query, plan) {
    const hash = plan ? `#plan=${encodeURIComponent(plan)}` : "";
    history.pushState(null, "", link(location.pathname, query) + hash);
    load(content, build);
  }

  function taskChoice(tasks, chosen, entrant) {
    const options = tasks.map((task) => [task.task_id, `${task.split} ${task.index} · ${task.description}`]);
    if (!tasks.some((task) => task.task_id === chosen)) options.unshift([chosen, "Choose a task"]);
    const onchange = ({ target: { value } }) => {
      const { entrants } = tasks.find((task) => task.task_id === value);
      go({ task: value, entrant: entrants.includes(entrant) ? entrant : null });
    };
    return select(options, chosen, { onchange });
  }

  function planChoice(entrants, task, entrant, plan) {
    const options = [...entrants.entries(), ["none", "No change"], ...(plan ? [["own", "Pasted"]] : [])];
    const chosen = plan ? "own" : entrants.includes(entrant) ? entrants.indexOf(entrant) : "none";
    return select(options, chosen, { onchange: ({ target }) => go({ task, entrant: entrants[target.value] }) });
  }

  function pasteForm(task, text, open) {
    const area = el("textarea", { rows: 6, spellcheck: "false", "aria-label": "Plan as JSON" }, text);
    const button = el("button", { class: "primary", onclick: () => go({ task }, area.value.trim() || "[]") }, "Show this plan");
    const form = el("div", { class: "stack" }, area, el("div", {}, button));
    return el("details", { class: "paste", open }, el("summary", {}, "Paste or edit a plan"), form);
  }

  addEventListener("popstate", () => load(content, build));
  load(content, build);
}

function planText(plan) {
  return plan.length ? `[\n${plan.map((entry) => `  ${JSON.stringify(entry)}`).join(",\n")}\n]` : "[]";
}

/** The grade's figures, under the task that it is for. */
export function gradeCard({ task, grade, broken_rules }) {
  const count = broken_rules.length;
  const verdict = grade.legal ? "Legal" : `${count} broken ${count === 1 ? "rule" : "rules"}`;
  return el(
    "section",
    { class: "card", "aria-label": "Grade" },
    el("h2", {}, task.description),
    figures([
      ["Plan", el("span", { class: grade.legal ? "verdict" : "verdict illegal" }, verdict)],
      ["Reward", number(grade.reward, 3)],
      ["Graded cost", number(grade.cost)],
      ["Optimum", number(grade.optimum)],
    ]),
    el(
      "p",
      { class: "muted small" },
      `Costs are in stop-minutes. The disruption was recorded on ${task.recorded_on}, and is replayed on a `,
      `${task.day_type.replace(/^s/, "S")} timetable; its closure and the train sets are modelled.`,
    ),
  );
}

/** Numbered as on the graph. */
export function brokenRules({ broken_rules }) {
  if (!broken_rules.length) return null;
  const items = broken_rules.map((rule) => el("li", {}, rule.message));
  return el("section", { class: "card" }, el("h2", {}, "Broken rules"), el("ol", { class: "findings" }, items));
}
