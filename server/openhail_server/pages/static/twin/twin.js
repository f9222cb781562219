// The 3D replay of one plan, with its train graph and its cost as it accrues.
import { readAddress, writeAddress } from "/assets/address.js";
import { getJson } from "/assets/api.js";
import { el, figures, select, show, svg, table } from "/assets/dom.js";
import { colour, number } from "/assets/format.js";
import { setCredits } from "/assets/frame.js";
import { Player } from "/assets/player.js";
import { knownOr, timeOf } from "/assets/unknown.js";
import { TrainGraph } from "/viewer/graph.js";
import { brokenRules, gradeCard, showPlanPage } from "/viewer/plans.js";
import { Camera, steer } from "./camera.js";
import { Course } from "./course.js";
import { placeSurroundings } from "./land.js";
import { Scene, unitColour } from "./scene.js";
import { Traffic } from "./traffic.js";

const COST_KINDS = { delay: "Delay", lost_stop: "Lost stops", handed_on: "Handed on" };
const CLOSE_UP_PX_PER_M = 4.5;

/** What the camera can look at, by the name that it has in the address. */
function viewsOf({ line, closures, trains }) {
  const around = (kms) => ({ km: (Math.min(...kms) + Math.max(...kms)) / 2, span_km: Math.max(...kms) - Math.min(...kms) });
  const disrupted = around(closures.length ? closures.flatMap((closure) => closure.km) : [line.points[0].km]);
  const whole = around(line.points.map((point) => point.km));
  disrupted.km += 0.08 * (whole.km - disrupted.km); // Near a terminal, show more line than field.
  return new Map([
    ["disruption", { ...disrupted, title: "The disruption", span_km: 1.15 * disrupted.span_km + 9, skew: 0.45 }],
    ["line", { ...whole, title: "The whole line", span_km: 1.2 * whole.span_km, skew: 0.1 }],
    ...line.points.filter((point) => point.kind !== "junction").map(({ code, name, km }) => [code, { title: name, km, skew: 0.95 }]),
    ...trains.filter((train) => !train.cancelled).map((train) => [train.train, { title: `Follow ${train.train}`, km: train.path[0][1], train, skew: 0.95 }]),
  ]);
}

function aim(camera, course, view, width) {
  const [east, north] = course.heading(view.km, (view.span_km ?? 0.2) / 2);
  camera.prepare(width, 1);
  camera.target = course.place(view.km);
  camera.bearing = Math.atan2(east, north) - Math.PI / 2 + view.skew;
  camera.pitch = view.span_km ? 0.42 : 0.21;
  camera.distance_m = view.span_km ? 1000 * view.span_km : camera.focal / CLOSE_UP_PX_PER_M;
}

/** The cost so far as figures, and as a curve that fills in. */
function costPanel({ cost_items, now_min, end_min, grade }) {
  const height = (cost) => 98 - (96 * cost) / Math.max(grade.cost, 1);
  let running = 0;
  const steps = cost_items.map((item) => `H${item.at_min}V${height((running += item.cost))}`);
  const d = `M${now_min} 100V98${steps.join("")}H${end_min}V100z`;
  const past = svg("rect", { x: now_min, height: 100 });
  const curve = svg(
    "svg",
    { class: "accrual", viewBox: `${now_min} 0 ${end_min - now_min} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("clipPath", { id: "past" }, past),
    svg("path", { d, fill: colour("line") }),
    svg("path", { d, fill: colour("blue"), "clip-path": "url(#past)" }),
  );
  const [total, parts] = [el("span", { "data-testid": "cost-so-far" }), el("p", { class: "muted small" })];
  function update(time_min) {
    const sum = (kind) => cost_items.reduce((cost, item) => cost + (item.at_min <= time_min && (kind ?? item.kind) === item.kind ? item.cost : 0), 0);
    total.textContent = number(sum());
    parts.textContent = Object.entries(COST_KINDS).map(([kind, title]) => `${title} ${number(sum(kind))}`).join(" · ");
    past.setAttribute("width", time_min - now_min);
  }
  return { element: [figures([["Cost so far", total], ["Graded cost", number(grade.cost)]]), curve, parts], update };
}

const UNIT_COLUMNS = [
  { title: "Train", cell: (unit) => [el("span", { class: "swatch", style: { background: unitColour(unit) } }), unit.name] },
  { title: "Now", cell: (unit) => unit.state },
  { title: "km", cell: (unit) => number(unit.km, 1), number: true },
  { title: "Late", cell: (unit) => (unit.late_min ? `+${unit.late_min}` : "–"), number: true },
];

let scenery;
// What the replay of the next plan takes over from this one, if its task and view are the same.
let previous = null;

function beforeChange() {
  if (!previous?.player.element.isConnected) return;
  previous.wasPlaying = previous.player.playing;
  previous.player.pause();
}

async function draw(replay) {
  scenery ??= await Promise.all(["course", "surroundings"].map((name) => getJson(`/api/rail/${name}`)));
  const [courseData, surroundings] = scenery;
  setCredits(replay.line.credits, courseData?.credits ?? [], surroundings?.credit);
  const [course, traffic, address] = [new Course(courseData, replay.line), new Traffic(replay), readAddress()];
  const views = viewsOf(replay);
  const view = knownOr("view", address.view, [...views.keys()], "disruption");
  const before = previous?.task === replay.task.task_id && previous.choice.value === view ? previous : null;
  const camera = before?.camera ?? new Camera();
  const canvas = el("canvas", { role: "img", "aria-label": "The line in 3D", tabindex: 0 });
  const scene = new Scene({ canvas, camera, course, traffic, surroundings: placeSurroundings(surroundings, course) });
  const [cost, unitList] = [costPanel(replay), el("div")];
  let [isAimed, followed] = before?.isAimed() ? [true, before.isFollowing() && views.get(view).train] : [false, null];

  const choice = select([...views].map(([name, { title }]) => [name, title]), view, {
    "aria-label": "View",
    onchange: () => {
      isAimed = false;
      writeAddress({ view: choice.value });
      player.redraw();
    },
  });

  function onTime(time_s) {
    if (!canvas.isConnected) {
      if (player.playing) player.close(); // Another plan has taken the page over.
      return;
    }
    const time_min = time_s / 60;
    const units = traffic.at(time_min);
    if (!isAimed) {
      aim(camera, course, views.get(choice.value), canvas.clientWidth);
      player.speed.value = views.get(choice.value).span_km ? 60 : 5; // Close up, trains would flash past.
      [isAimed, followed] = [true, views.get(choice.value).train];
    }
    // Before and after its run, a train is followed as its set.
    const unit = units.find((each) => each.name === followed?.train) ?? units.find((each) => each.set === followed?.set);
    if (unit) camera.target = course.place(unit.km);
    scene.draw(time_min, units);
    graph.setTime(time_min);
    cost.update(time_min);
    show(unitList, table(UNIT_COLUMNS, units));
  }

  const onRest = (time_s) => writeAddress({ t: Math.round(time_s) });
  const span = { start_s: 60 * replay.now_min, end_s: 60 * replay.end_min, time_s: timeOf(address) };
  const player = new Player({ ...span, speeds: [1, 5, 20, 60, 200], speed: before?.player.speed.value ?? 60, onTime, onRest });
  if (before?.wasPlaying) player.play();
  previous = { task: replay.task.task_id, choice, camera, player, isAimed: () => isAimed, isFollowing: () => Boolean(followed) };
  const onPick = (time_min) => {
    player.seek(60 * time_min);
    onRest(player.time_s);
  };
  const graph = new TrainGraph(replay, { height: 380, onPick });
  steer(canvas, camera, { onChange: () => player.redraw(), onSlide: () => (followed = null) });
  new ResizeObserver(() => player.redraw()).observe(canvas);
  const zoom = (factor, label, sign) =>
    el("button", { "aria-label": label, onclick: () => (camera.zoom(factor), player.redraw()) }, sign);

  const controls = el("div", { class: "row camera" }, choice, zoom(0.6, "Zoom in", "+"), zoom(1 / 0.6, "Zoom out", "−"));
  const help = el(
    "p",
    { class: "muted small" },
    "Drag to turn, Shift-drag or use two fingers to slide, and scroll or pinch to zoom. From afar, things are drawn ",
    "larger than life. A signal shows its upper lamp while its single track is taken or closed.",
    courseData ? "" : " This pack has no course, so the line is drawn straight.",
  );
  const stage = el(
    "div",
    { class: "stage" },
    el("section", { class: "card" }, el("div", { class: "scene" }, canvas, controls), player.element, help),
    el("section", { class: "card", "aria-label": "Now" }, cost.element, unitList),
  );
  return [stage, graph.element, gradeCard(replay), brokenRules(replay)];
}

showPlanPage({ title: "3D replay", other: ["/viewer/", "Train graph"], draw, beforeChange });
