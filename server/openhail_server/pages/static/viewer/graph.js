// The train graph: time across, distance down.
import { el, show, svg } from "/assets/dom.js";
import { colour } from "/assets/format.js";
import { minute } from "./plans.js";

const TOP = 38;
const BOTTOM = 16;
const SIDE = 14;
const LEAST_PX_PER_MIN = 5;
const RULE_PX = 20;
const LETTER_PX = 7;

export const trainColour = (direction) => colour(direction > 0 ? "blue" : "purple");
export const shortName = ({ name }) => (name.length > 18 ? name.split(" ").at(-1) : name);
export const closureColour = (effect) => colour(effect === "closed" ? "vermilion" : "orange");

const shownPath = (train) => (train.cancelled ? train.timetable_path : train.path);
const title = (text) => svg("title", {}, text);
const holdMark = (x, y, ...more) =>
  svg("circle", { class: "hold", cx: x, cy: y, r: 3.5, fill: colour("yellow"), stroke: colour("ink"), "stroke-width": 1.5 }, more);
const turnMark = (x, y, ...more) =>
  svg("path", { class: "turn", d: `M${x} ${y - 8}l8 8-8 8-8-8z`, fill: colour("ink"), stroke: "#fff" }, more);
const ruleMark = (x, y, text) => [
  svg("circle", { cx: x, cy: y, r: text.length > 1 ? 9.5 : 8, fill: colour("alert"), stroke: "#fff" }),
  svg("text", { x, y: y + 3.5, "text-anchor": "middle", style: { fill: "#fff", font: "700 10px system-ui" } }, text),
];

/** Slanting stripes for a closed stretch, and upright ones for a stretch with one track. */
function stripes(effect) {
  const patternTransform = effect === "closed" ? "rotate(45)" : null;
  return svg(
    "pattern",
    { id: `stripes-${effect}`, width: 7, height: 7, patternUnits: "userSpaceOnUse", patternTransform },
    svg("rect", { width: 7, height: 7, fill: closureColour(effect), opacity: 0.12 }),
    svg("rect", { width: 2, height: 7, fill: closureColour(effect), opacity: 0.45 }),
  );
}

export class TrainGraph {
  /** `onPick(time_min)` is called for a click in the plot. */
  constructor(replay, { height = 470, onPick } = {}) {
    Object.assign(this, { replay, height, onPick, time_min: null });
    this.frame = el("div", { class: "train-graph" });
    this.element = el("section", { class: "card" }, this.frame, legend(replay));
    // In the next frame, since drawing changes the very size that is being observed.
    new ResizeObserver(() => requestAnimationFrame(() => this.#draw())).observe(this.frame);
  }

  setTime(time_min) {
    this.time_min = time_min;
    if (!this.cursor) return;
    const [x, { scrollLeft, clientWidth }] = [this.x(time_min), this.scroller];
    this.cursor.setAttribute("transform", `translate(${x})`);
    this.cursor.setAttribute("visibility", "visible");
    if (x < scrollLeft || x > scrollLeft + clientWidth) this.scroller.scrollLeft = x - clientWidth / 4;
  }

  #draw() {
    const { replay, height, frame } = this;
    if (!frame.clientWidth || frame.clientWidth === this.drawnWidth) return;
    this.drawnWidth = frame.clientWidth;
    const { points } = replay.line;
    const isWide = frame.clientWidth > 760;
    const axisWidth = isWide ? 178 : 38;
    const span_min = replay.end_min - replay.start_min;
    const width = Math.max(frame.clientWidth - axisWidth - 1, span_min * LEAST_PX_PER_MIN);
    const pxPerMin = (width - 2 * SIDE) / span_min;
    const [first, last] = [points[0].km, points.at(-1).km];
    const x = (this.x = (time_min) => SIDE + (time_min - replay.start_min) * pxPerMin);
    const y = (km) => TOP + ((km - first) / (last - first)) * (height - TOP - BOTTOM);
    const stations = points.filter((point) => point.kind !== "junction");
    const name = (station) =>
      svg(
        "text",
        { x: axisWidth - 5, y: y(station.km) + 4, "text-anchor": "end" },
        isWide && `${shortName(station)} `,
        svg("tspan", { "font-weight": 700 }, station.code),
        title(`${station.name}, km ${station.km}`),
      );
    this.cursor = svg("line", { class: "cursor", y1: TOP - 8, y2: height, visibility: "hidden" });
    const onclick = ({ clientX, currentTarget }) =>
      this.onPick?.(replay.start_min + (clientX - currentTarget.getBoundingClientRect().left - SIDE) / pxPerMin);
    const plot = svg(
      "svg",
      { width, height, role: "img", "aria-label": "Train graph", onclick },
      background(replay, stations, { x, y, width, height, pxPerMin }),
      replay.closures.map((closure) => closureBox(closure, x, y)),
      replay.layovers.map((layover) => layoverLine(layover, x, y)),
      replay.trains.map((train) => run(train, x, y)),
      runNames(replay.trains, { x, y, width, height }),
      // A hold's mark fits inside a short-turn's, so both show where they share a place.
      replay.trains.map((train) => shortTurns(train, x, y)),
      replay.trains.map((train) => holds(train, x, y)),
      brokenRules(replay.broken_rules, { x, y, width, height }),
      this.cursor,
    );
    this.scroller = el("div", { class: "scroll" }, plot);
    show(frame, svg("svg", { width: axisWidth, height }, stations.map(name)), this.scroller);
    this.scroller.scrollLeft = x(replay.now_min) - 30;
    if (this.time_min !== null) this.setTime(this.time_min);
  }
}

function background(replay, stations, { x, y, width, height, pxPerMin }) {
  const step_min = [5, 10, 15, 30].find((step) => step * pxPerMin >= 60) ?? 60;
  const ticks = [];
  for (let at = Math.ceil(replay.start_min / step_min) * step_min; at <= replay.end_min; at += step_min) {
    ticks.push(svg("line", { class: "grid", x1: x(at), x2: x(at), y1: TOP - 6, y2: height - BOTTOM }));
    if (x(at) > 18 && x(at) < width - 18) {
      ticks.push(svg("text", { x: x(at), y: TOP - 11, "text-anchor": "middle" }, minute(at)));
    }
  }
  const moment = (at, text, anchor) => [
    svg("line", { class: "moment", x1: x(at), x2: x(at), y1: TOP - 6, y2: height - BOTTOM }),
    svg("text", { class: "named", x: x(at), y: 11, "text-anchor": anchor }, `${text} ${minute(at)}`),
  ];
  return [
    svg("defs", {}, ["closed", "one_track"].map(stripes)),
    replay.line.single_track.map(({ km }) =>
      svg("rect", { class: "single", width, y: y(km[0]), height: y(km[1]) - y(km[0]) }),
    ),
    ticks,
    stations.map(({ km }) => svg("line", { x2: width, y1: y(km), y2: y(km), stroke: "#b9c1ca" })),
    moment(replay.now_min, "▾ Disruption", "start"),
    moment(replay.window_end_min, "Window ends", "end"),
  ];
}

function box({ start_min, end_min, km }, x, y, margin = 0) {
  const [top, bottom] = [y(Math.min(...km)), y(Math.max(...km))];
  return {
    x: x(start_min) - margin,
    y: top - margin,
    width: Math.max(x(end_min) - x(start_min), 0) + 2 * margin,
    height: bottom - top + 2 * margin,
  };
}

function closureBox(closure, x, y) {
  const look = { class: "closure", fill: `url(#stripes-${closure.effect})`, stroke: closureColour(closure.effect) };
  return svg("rect", { ...box(closure, x, y), ...look }, title(closure.description));
}

function layoverLine({ set, station, km, start_min, end_min }, x, y) {
  const place = { x1: x(start_min), x2: x(end_min), y1: y(km), y2: y(km) };
  const text = `Set ${set} stands at ${station}, ${minute(start_min)}–${minute(end_min)}`;
  return svg("line", { ...place, stroke: colour("grey"), "stroke-width": 4 }, title(text));
}

function run(train, x, y) {
  const points = (path) => path.map(([time_min, km]) => `${x(time_min)},${y(km)}`).join(" ");
  const stroke = trainColour(train.direction);
  const times = train.calls
    .filter((call) => call.stop && call.departure_min !== null)
    .map((call) => `${call.point} ${minute(call.departure_min)}`);
  return svg(
    "g",
    { class: "run", "data-train": train.train },
    title(`${train.train} (set ${train.set}): ${train.cancelled ? "cancelled" : times.join(", ")}`),
    svg("polyline", { class: "timetable", points: points(train.timetable_path), stroke, "stroke-dasharray": "3 4" }),
    svg("polyline", { class: "actual", points: points(train.path), stroke, "stroke-width": 2.25 }),
    svg("polyline", { class: "reach", points: points(shownPath(train)) }),
  );
}

/** Write each train's number along its path, where it is furthest from other paths and numbers. */
function runNames(trains, { x, y, width, height }) {
  const spots = trains.map((train) => {
    const corners = shownPath(train).map(([time_min, km]) => [x(time_min), y(km)]);
    return corners.slice(1).flatMap(([x2, y2], index) => {
      const [x1, y1] = corners[index];
      const length = Math.hypot(x2 - x1, y2 - y1);
      const steps = Math.min(Math.ceil(length / 10), 12);
      const degrees = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
      return Array.from({ length: steps }, (_, step) => {
        const share = (step + 0.5) / steps;
        const room = y1 === y2 ? 0 : 2 * length * Math.min(share, 1 - share);
        return { x: x1 + share * (x2 - x1), y: y1 + share * (y2 - y1), degrees, room };
      });
    });
  });
  return trains.map((train, index) => {
    const others = spots.filter((_, other) => other !== index).flat();
    const clearance = (spot) => others.reduce((least, other) => Math.min(least, Math.hypot(other.x - spot.x, other.y - spot.y)), spot.room);
    const [, best] = spots[index].map((spot) => [clearance(spot), spot]).sort((a, b) => b[0] - a[0])[0];
    const text = train.cancelled ? `${train.train} cancelled` : train.train;
    // Moved inwards as far as its ends need.
    const within = (at, size, along) => {
      const reach = (Math.abs(along((best.degrees * Math.PI) / 180)) * text.length * LETTER_PX) / 2 + 2 * LETTER_PX;
      return Math.min(Math.max(at, reach), size - reach);
    };
    const transform = `translate(${within(best.x, width, Math.cos)} ${within(best.y, height, Math.sin)}) rotate(${best.degrees})`;
    return svg("text", { class: "named run-name", transform, y: -4, "text-anchor": "middle" }, text);
  });
}

function shortTurns(train, x, y) {
  return train.calls.map((call) => [
    call.point === train.ends_short_at &&
      turnMark(x(call.arrival_min), y(call.km), title(`${train.train} ends at ${call.point}`)),
    call.point === train.starts_short_at &&
      turnMark(x(call.departure_min), y(call.km), title(`${train.train} starts at ${call.point}`)),
  ]);
}

function holds(train, x, y) {
  const text = (call) => title(`${train.train} is held at ${call.point} until ${minute(call.hold_min)}`);
  return train.calls.map((call) => call.hold_min !== null && holdMark(x(call.departure_min), y(call.km), text(call)));
}

/** The free place in the plot that is nearest to `corner`, searched for in widening rings. */
function freePlace(corner, taken, width, height) {
  const fits = ([x, y]) =>
    Math.min(x, width - x, y - TOP / 2, height - y) >= RULE_PX / 2 &&
    taken.every((other) => Math.hypot(other[0] - x, other[1] - y) >= RULE_PX);
  for (let distance = RULE_PX; distance < height; distance += RULE_PX / 2) {
    for (let angle = Math.PI / 4; angle < 2.25 * Math.PI; angle += RULE_PX / distance / 2) {
      const place = [corner[0] + distance * Math.cos(angle), corner[1] + distance * Math.sin(angle)];
      if (fits(place)) return place;
    }
  }
  return corner;
}

/** One meeting often breaks several rules, so each number stands apart, with a line to its place. */
function brokenRules(rules, { x, y, width, height }) {
  const look = { fill: "none", stroke: colour("alert"), "stroke-width": 1.5 };
  const areas = rules.map((rule) => box(rule, x, y, 3));
  const corners = areas.map((area) => [area.x + area.width - 1, area.y + area.height - 1]);
  const places = [];
  for (const corner of corners) places.push(freePlace(corner, [...corners, ...places], width, height));
  return [
    areas.map((area) => svg("rect", { ...area, rx: 4, ...look })),
    corners.map((corner, index) => svg("path", { class: "leader", d: `M${corner}L${places[index]}`, ...look })),
    rules.map((rule, index) => svg("g", { class: "broken" }, title(rule.message), ruleMark(...places[index], String(index + 1)))),
  ];
}

function legend({ line, closures, broken_rules }) {
  const stroke = (look) => svg("line", { x2: 22, y1: 8, y2: 8, "stroke-width": 2.5, ...look });
  const area = (look) => svg("rect", { x: 1, y: 1, width: 20, height: 14, ...look });
  const effects = [...new Set(closures.map((closure) => closure.effect))];
  const entries = [
    [stroke({ stroke: trainColour(1) }), `To ${line.points.at(-1).name}`],
    [stroke({ stroke: trainColour(-1) }), `To ${line.points[0].name}`],
    [stroke({ stroke: colour("muted"), "stroke-width": 1, "stroke-dasharray": "3 4" }), "Timetable"],
    [stroke({ stroke: colour("grey"), "stroke-width": 4 }), "Set standing"],
    [area({ fill: "#e6ebf0" }), "Single track"],
    ...effects.map((effect) => [
      area({ fill: `url(#stripes-${effect})`, stroke: closureColour(effect) }),
      effect === "closed" ? "Closed" : "One track only",
    ]),
    [holdMark(11, 8), "Hold"],
    [turnMark(11, 8), "Short-turn"],
    ...(broken_rules.length ? [[ruleMark(11, 8, "1"), "Broken rule"]] : []),
  ];
  const entry = ([mark, label]) => el("li", {}, svg("svg", { width: 22, height: 16 }, mark), label);
  return el("ul", { class: "legend" }, entries.map(entry));
}
