// What differs between the two environments: how an episode is chosen, and where it can be seen.
import { getJson, link } from "/assets/api.js";
import { el, field, seedInput, select } from "/assets/dom.js";
import { setCredits } from "/assets/frame.js";

const newTab = (href, text) => el("a", { href, target: "_blank" }, text);

const rail = {
  title: "Rail dispatch",
  base: "",
  async chooser(address) {
    const { tasks, credits } = await getJson("/api/rail/tasks");
    setCredits(credits);
    const options = tasks.map((task) => [task.task_id, `${task.split}: ${task.task_id}`]);
    const first = tasks.find((task) => task.split === "eval")?.task_id;
    const task = select(options, address.task ?? first);
    return {
      fields: [field("Task", task)],
      body: () => ({ task_id: task.value }),
      address: () => ({ task: task.value }),
      taskId: () => task.value,
    };
  },
  async started() {},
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
    const scenario = select(
      scenarios.map(({ name }) => name),
      address.scenario ?? "manhattan-100",
    );
    const seed = seedInput(address.seed);
    const body = () => ({ scenario: scenario.value, seed: seed.valueAsNumber });
    const taskId = () => `${scenario.value}/${seed.valueAsNumber}`;
    const fields = [field("Scenario", scenario), field("Seed", seed)];
    return { fields, body, address: body, taskId };
  },
  async started({ watch_id }) {
    const { stage } = await getJson(`/api/fleet/sessions/${watch_id}/stage`);
    setCredits(stage.credit && `Data: ${stage.credit}`);
  },
  links: ({ watch_id }) => [
    newTab(link("/web/", { session: watch_id }), "Watch this episode on the map"),
  ],
};

export const ENVIRONMENTS = { rail, fleet };
