// The train graph of one plan, with what it changes and what each train costs.
import { readAddress, writeAddress } from "/assets/address.js";
import { el, table } from "/assets/dom.js";
import { number } from "/assets/format.js";
import { timeOf } from "/assets/unknown.js";
import { TrainGraph } from "./graph.js";
import { brokenRules, gradeCard, minute, showPlanPage } from "./plans.js";

function change(train) {
  const holds = train.calls.filter((call) => call.hold_min !== null);
  return [
    train.cancelled && "cancelled",
    train.starts_short_at && `starts at ${train.starts_short_at}`,
    ...holds.map((call) => `held at ${call.point} until ${minute(call.hold_min)}`),
    train.ends_short_at && `ends at ${train.ends_short_at}`,
  ].filter(Boolean).join(", ") || "–";
}

function trainTable({ trains, cost_items }) {
  const total = (items) => number(items.reduce((sum, item) => sum + item.cost, 0));
  const cost = (kind) => (train) => total(cost_items.filter((item) => item.train === train.train && item.kind === kind));
  const named = ({ train, set, calls }) => [
    train,
    el("span", { class: "muted small" }, ` set\u00a0${set}, ${calls[0].point}\u00a0${minute(calls[0].scheduled_departure_min)}`),
  ];
  const columns = [
    { title: "Train", cell: named },
    { title: "Change", cell: change },
    { title: "Delay", cell: cost("delay"), number: true },
    { title: "Lost stops", cell: cost("lost_stop"), number: true },
  ];
  const handedOn = total(cost_items.filter((item) => item.kind === "handed_on"));
  const note = el("p", { class: "muted small" }, `Both columns are costs, in stop-minutes. Lateness handed on to the next window adds ${handedOn}.`);
  return el("section", { class: "card" }, el("h2", {}, "Each train’s changes and cost"), table(columns, trains), note);
}

/** Its cursor is the replay's moment. */
function graphOf(replay) {
  const onPick = (time_min) => {
    graph.setTime(time_min);
    writeAddress({ t: Math.round(60 * time_min) });
  };
  const [graph, time_s] = [new TrainGraph(replay, { onPick }), timeOf(readAddress())];
  if (Number.isFinite(time_s)) graph.setTime(time_s / 60);
  return graph.element;
}

showPlanPage({
  title: "Train graph",
  other: ["/twin/", "Replay in 3D"],
  draw: (replay) => [gradeCard(replay), graphOf(replay), brokenRules(replay), trainTable(replay)],
});
