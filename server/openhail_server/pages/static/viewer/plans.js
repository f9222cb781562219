// What both views of a plan share: choosing the task and the plan, and its address and grade.
import { readAddress, writeAddress } from "/assets/address.js";
import { getJson, link, postJson } from "/assets/api.js";
import { el, emptyState, errorState, field, figures, load, select, show } from "/assets/dom.js";
import { clock, number } from "/assets/format.js";
import { setCredits } from "/assets/frame.js";
import { noticeAbout } from "/assets/unknown.js";
import { PlanEditor } from "./editor.js";
import { examplePlan } from "./example.js";

export const minute = (time_min) => clock(time_min * 60);

// A pasted plan follows the #, where its length is no matter to a server or a proxy.
const planFragment = (plan) => (plan ? `#plan=${encodeURIComponent(plan)}` : "");

/** The controls stay on the page while plans come and go, and so keep their focus and text. */
class PlanPage {
  constructor({ other, draw, beforeChange }, { tasks, runs }) {
    Object.assign(this, { draw, beforeChange, tasks, runs, shown: {} });
    this.taskChoice = el("select", { onchange: () => this.#chooseTask(this.taskChoice.value) });
    this.planChoice = el("select", { onchange: () => this.#choosePlan(this.planChoice.value) });
    const sibling = el("a", { class: "button", href: other[0] }, other[1]);
    this.links = [sibling, document.querySelector(`.masthead [href="${other[0]}"]`)];
    for (const anchor of this.links) {
      for (const event of ["pointerdown", "click"]) anchor.addEventListener(event, () => this.#leave());
    }
    this.editor = new PlanEditor((plan, task) => this.#go({ task: task ?? this.shown.task, plan }));
    this.view = el("div", { class: "stack" });
    const fields = [field("Task", this.taskChoice), field("Plan", this.planChoice), sibling];
    const choices = el("div", { class: "row fields plan-choice" }, fields);
    this.content = [el("div", { class: "card" }, choices, this.editor.element), this.view];
    addEventListener("popstate", () => this.#followAddress());
    this.#followAddress();
  }

  /** The other view takes over the whole address, with the moment on show. */
  #leave() {
    this.beforeChange?.();
    this.#aimLinks();
  }

  #aimLinks() {
    for (const anchor of this.links) anchor.href = anchor.pathname + location.search + location.hash;
  }

  #runsOf(task) {
    return this.runs.filter((each) => each.tasks.includes(task));
  }

  /** The run stays chosen, whether or not it has a plan for the task. */
  #chooseTask(task) {
    const { entrant, run } = this.shown;
    const split = this.tasks.find((each) => each.task_id === task)?.split;
    const twin = this.#runsOf(task).find((each) => each.entrant === entrant);
    const isOfSplit = this.runs.some((each) => each.run === run && each.split === split);
    this.#go({ task, entrant, run: twin && !isOfSplit ? twin.run : run });
  }

  #choosePlan(value) {
    const { entrant, run } = this.runs.find((each) => each.run === value) ?? {};
    this.#go({ task: this.shown.task, entrant, run });
  }

  /** Plans for one task are compared at the same moment, and from the same place. */
  #go({ task, entrant, run, plan }) {
    this.beforeChange?.();
    const { t, view } = task === this.shown.task ? readAddress() : {};
    const address = link(location.pathname, { task, entrant, run, t, view });
    history.pushState(null, "", address + planFragment(plan));
    this.#followAddress();
  }

  /** A name passes to the entrant's next run, so an address with only a name may be outdated. */
  #findRun(task, { entrant, run }) {
    const named = [...this.#runsOf(task), ...this.runs].find((each) => (run ? each.run === run : each.entrant === entrant));
    const count = this.#runsOf(task).filter((each) => each.stored_name === entrant).length;
    const text = `${count} runs are named “${entrant}”, and the address does not say which it means. This is the one that has the name now; the others are under Plan.`;
    noticeAbout("entrant", !run && count > 1 && text);
    return named;
  }

  #followAddress() {
    const { plan, ...address } = readAddress();
    const task = address.task ?? this.tasks[0]?.task_id;
    const wanted = plan ? {} : address.task || address.entrant ? address : (this.#runsOf(task)[0] ?? {});
    const found = this.#findRun(task, wanted);
    const { entrant = null, run = null } = found ?? wanted;
    this.shown = { task, entrant, run, plan, found };
    writeAddress({ task, entrant, run });
    this.#aimLinks();
    this.#showChoices();
    this.#load();
  }

  #load() {
    load(this.view, () => this.#build(this.shown));
  }

  #showChoices() {
    const { task, entrant, run, plan, found } = this.shown;
    const fill = (choice, options, chosen) => {
      show(choice, [...select(options, chosen).options]);
      choice.value = chosen;
    };
    const tasks = this.tasks.map((each) => [
      each.task_id,
      `${each.task_id} · ${each.split} ${each.index} · ${each.description}`,
    ]);
    if (!tasks.some(([id]) => id === task)) tasks.unshift([task, "Choose a task"]);
    fill(this.taskChoice, tasks, task);
    const listed = [...new Set([...this.#runsOf(task), found])].filter(Boolean);
    const isUnknown = !found && (entrant || run);
    const plans = [
      ...listed.map((each) => [each.run, each.entrant]),
      ["none", "No change"],
      ...(plan || isUnknown ? [["own", plan ? "Pasted" : "Choose a plan"]] : []),
    ];
    fill(this.planChoice, plans, plan || isUnknown ? "own" : (found?.run ?? "none"));
  }

  /** What stands in for a plan that the chosen run lacks; null if it has one. */
  #absence({ task, entrant, run, found }) {
    const known = this.tasks.find((each) => each.task_id === task);
    if (!known || !(entrant || run)) return null;
    if (!found) {
      const what = run ? `no run ${run}${entrant ? ` of “${entrant}”` : ""}` : `no entrant “${entrant}”`;
      return errorState(`This server has ${what}. Choose another under Plan.`, "This plan cannot be shown");
    }
    if (!found.tasks.includes(task)) return emptyState("No plan here", `${entrant} did not play this task.`);
    if (known.entrants.includes(entrant)) return null;
    return emptyState("No plan here", `${entrant} submitted no plan for this task, and so has a reward of 0.`);
  }

  async #build(shown) {
    const { task, entrant, run, plan } = shown;
    const absence = this.#absence(shown);
    if (absence) {
      this.editor.follow("[]", false);
      return absence;
    }
    const request = plan
      ? postJson("/api/rail/replay", { task, plan })
      : getJson("/api/rail/replay", { task, entrant, run });
    const replay = await request.catch((error) => error);
    if (shown !== this.shown) return null; // Another has been chosen meanwhile.
    const failed = replay instanceof Error;
    this.editor.follow(plan ?? (failed ? "[]" : planText(replay.plan)), Boolean(plan) && failed);
    if (failed) return errorState(replay, "This plan cannot be shown", () => this.#load());
    this.editor.suggest(planText(examplePlan(replay)));
    return this.draw(replay);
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
    const { credits, ...listed } = await getJson("/api/rail/tasks");
    setCredits(credits);
    return new PlanPage(view, listed).content;
  });
}

function planText(plan) {
  return plan.length
    ? `[\n${plan.map((entry) => `  ${JSON.stringify(entry)}`).join(",\n")}\n]`
    : "[]";
}

/** The grade's figures, under the task that it is for. */
export function gradeCard({ task, grade, broken_rules, holds_without_effect }) {
  const idle = holds_without_effect.map(([train, station]) => `${train} at ${station}`).join(", ");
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
    idle !== "" && el("p", { class: "small" }, `These holds have no effect, since the train would leave no sooner without them: ${idle}.`),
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
