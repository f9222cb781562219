// What differs between the two environments: how an episode is chosen, and where it can be seen.
import { getJson, link } from "/assets/api.js";
import { el, field, seedInput, select } from "/assets/dom.js";
import { setCredits } from "/assets/frame.js";
import { knownOr } from "/assets/unknown.js";
import { examplePlan, PLAN_HELP } from "/viewer/example.js";
import { text } from "./outline.js";

const newTab = (href, text) => el("a", { href, target: "_blank" }, text);

const rail = {
  title: "Rail dispatch",
  base: "",
  async chooser(address) {
    const { tasks, credits } = await getJson("/api/rail/tasks");
    setCredits(credits);
    const options = tasks.map((task) => [task.task_id, `${task.split}: ${task.task_id}`]);
    const first = tasks.find((task) => task.split === "eval")?.task_id;
    const ids = tasks.map((task) => task.task_id);
    const task = select(options, knownOr("task", address.task, ids, first ?? ids[0]));
    return {
      fields: [field("Task", task)],
      body: () => ({ task_id: task.value }),
      address: () => ({ task: task.value }),
      taskId: () => task.value,
    };
  },
  /** Return examples of tools' arguments for this episode, by the arguments' names. */
  async started({ task_id }) {
    return { plan: { plan: examplePlan(await getJson("/api/rail/replay", { task: task_id })) } };
  },
  help: { plan: PLAN_HELP },
  // Once a plan has been submitted, every tool refuses, and gives that plan and its grade.
  ending: ({ reward, metadata }) => `reward ${text(metadata.grade?.reward ?? reward)}, done`,
  links({ task_id }, { plan }) {
    if (!plan) return [];
    const view = (page) =>
      `${link(page, { task: task_id })}#plan=${encodeURIComponent(JSON.stringify(plan))}`;
    return [
      newTab(view("/viewer/"), "Train graph of this plan"),
      newTab(view("/twin/"), "3D replay of this plan"),
    ];
  },
};

const fleet = {
  title: "Ride-hailing",
  base: "/openhail",
  async chooser(address) {
    const { scenarios } = await getJson("/v1/scenarios");
    const names = scenarios.map(({ name }) => name);
    const scenario = select(names, knownOr("scenario", address.scenario, names, "manhattan-100"));
    const seed = seedInput(address.seed);
    const body = () => ({ scenario: scenario.value, seed: seed.valueAsNumber });
    const taskId = () => `${scenario.value}/${seed.valueAsNumber}`;
    const fields = [field("Scenario", scenario), field("Seed", seed)];
    return { fields, body, address: body, taskId };
  },
  async started({ watch_id }) {
    const { stage } = await getJson(`/api/fleet/sessions/${watch_id}/stage`);
    setCredits(stage.credit && `Data: ${stage.credit}`);
    return {};
  },
  help: {},
  ending: ({ observation: { result } }) =>
    result?.data ? `done: the day’s total reward is ${text(result.data.total_reward)}` : "done",
  links: ({ watch_id }) => [
    newTab(link("/web/", { session: watch_id }), "Watch this episode on the map"),
  ],
};

export const ENVIRONMENTS = { rail, fleet };
