// What both views of a plan share: choosing the task and the plan, and its address and grade.
import { readAddress, writeAddress } from "/assets/address.js";
import { getJson, link, postJson } from "/assets/api.js";
import { el, errorState, field, figures, load, select, show } from "/assets/dom.js";
import { clock, number } from "/assets/format.js";
import { setCredits } from "/assets/frame.js";
import { PlanEditor } from "./editor.js";

export const minute = (time_min) => clock(time_min * 60);

// A pasted plan follows the #, where its length is no matter to a server or a proxy.
const planFragment = (plan) => (plan ? `#plan=${encodeURIComponent(plan)}` : "");

/** The controls stay on the page while plans come and go, and so keep their focus and text. */
class PlanPage {
  constructor({ other, draw, beforeChange }, tasks) {
    Object.assign(this, { other, draw, beforeChange, tasks, shown: {} });
    this.taskChoice = el("select", { onchange: () => this.#chooseTask(this.taskChoice.value) });
    this.planChoice = el("select", { onchange: () => this.#choosePlan(this.planChoice.value) });
    this.sibling = el("a", { class: "button" }, other[1]);
    this.editor = new PlanEditor((plan, task) => this.#go({ task: task ?? this.shown.task, plan }));
    this.view = el("div", { class: "stack" });
    const fields = [field("Task", this.taskChoice), field("Plan", this.planChoice), this.sibling];
    const choices = el("div", { class: "row fields plan-choice" }, fields);
    this.content = [el("div", { class: "card" }, choices, this.editor.element), this.view];
    addEventListener("popstate", () => this.#followAddress());
    this.#followAddress();
  }

  #entrantsOf(task) {
    return this.tasks.find((each) => each.task_id === task)?.entrants ?? [];
  }

  #chooseTask(task) {
    const { entrant } = this.shown;
    this.#go({ task, entrant: this.#entrantsOf(task).includes(entrant) ? entrant : null });
  }

  #choosePlan(index) {
    const { task } = this.shown;
    this.#go({ task, entrant: this.#entrantsOf(task)[index] });
  }

  /** Plans for one task are compared at the same moment, and from the same place. */
  #go({ task, entrant, plan }) {
    this.beforeChange?.();
    const { t, view } = task === this.shown.task ? readAddress() : {};
    history.pushState(
      null,
      "",
      link(location.pathname, { task, entrant, t, view }) + planFragment(plan),
    );
    this.#followAddress();
  }

  #followAddress() {
    const { plan, ...address } = readAddress();
    const task = address.task ?? this.tasks[0]?.task_id;
    const usual = address.task ? null : this.#entrantsOf(task)[0];
    const entrant = plan ? null : (address.entrant ?? usual);
    this.shown = { task, entrant, plan };
    writeAddress({ task, entrant });
    this.#showChoices();
    load(this.view, () => this.#build(this.shown));
  }

  #showChoices() {
    const { task, entrant, plan } = this.shown;
    const fill = (choice, options, chosen) => show(choice, [...select(options, chosen).options]);
    const tasks = this.tasks.map((each) => [
      each.task_id,
      `${each.task_id} · ${each.split} ${each.index} · ${each.description}`,
    ]);
    if (!tasks.some(([id]) => id === task)) tasks.unshift([task, "Choose a task"]);
    fill(this.taskChoice, tasks, task);
    const entrants = this.#entrantsOf(task);
    const plans = [
      ...entrants.entries(),
      ["none", "No change"],
      ...(plan ? [["own", "Pasted"]] : []),
    ];
    const chosen = plan ? "own" : entrants.includes(entrant) ? entrants.indexOf(entrant) : "none";
    fill(this.planChoice, plans, chosen);
    this.taskChoice.value = task;
    this.planChoice.value = chosen;
    this.sibling.href = link(this.other[0], { task, entrant }) + planFragment(plan);
  }

  async #build(shown) {
    const { task, entrant, plan } = shown;
    const request = plan
      ? postJson("/api/rail/replay", { task, plan })
      : getJson("/api/rail/replay", { task, entrant });
    const replay = await request.catch((error) => error);
    if (shown !== this.shown) return null; // Another has been chosen meanwhile.
    const failed = replay instanceof Error;
    this.editor.follow(plan ?? (failed ? "[]" : planText(replay.plan)), Boolean(plan) && failed);
    return failed ? errorState(replay, "This plan cannot be shown") : this.draw(replay);
  }
}

/**
 * Fill the page. `draw(replay)` returns the view, `other` is the `[path, title]` of its sibling,
 * and `beforeChange()` is the view's last chance to write the address.
 */
export function showPlanPage({ title, ...view }) {
  const content = el("div", { class: "stack" });
  show(document.querySelector("main"), el("h1", {}, title), content);
  load(content, async () => {
    const { tasks, credits } = await getJson("/api/rail/tasks");
    setCredits(credits);
    return new PlanPage(view, tasks).content;
  });
}

function planText(plan) {
  return plan.length
    ? `[\n${plan.map((entry) => `  ${JSON.stringify(entry)}`).join(",\n")}\n]`
    : "[]";
}

/** The grade's figures, under the task that it is for. */
export function gradeCard({ task, grade, broken_rules }) {
  const count = broken_rules.length;
  const verdict = grade.legal ? "Legal" : `${count} broken ${count === 1 ? "rule" : "rules"}`;
  return el(
    "section",
    { class: "card", "aria-label": "Grade" },
    el("h2", {}, task.description),
    el("p", { class: "muted small" }, "Task ", el("code", {}, task.task_id)),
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
  return el(
    "section",
    { class: "card" },
    el("h2", {}, "Broken rules"),
    el("ol", { class: "findings" }, items),
  );
}
