// The railway at one moment. Close up it is true to scale; from afar, things are drawn larger than
// life about their true places, since a train would be less than a pixel.
import { colour } from "/assets/format.js";
import { closureColour, shortName, trainColour } from "/viewer/graph.js";
import { WATER, drawLand } from "./land.js";
import { Painter } from "./painter.js";
import { TERMINAL_GAP_M, TRACK_GAP_M, isInForce } from "./traffic.js";

const TRUE_SCALE_M_PER_PX = 0.3;
const MOST_DETAILED_SCALE = 130;
const CAR_KM = 0.019;
const PLATFORM_KM = 0.14;
const BARRIERS_DOWN_KM = 0.9;

export const unitColour = ({ direction }) => (direction ? trainColour(direction) : colour("grey"));

export class Scene {
  constructor({ canvas, camera, course, traffic, surroundings }) {
    Object.assign(this, { canvas, camera, course, traffic, surroundings });
    this.stations = traffic.line.points.filter((point) => point.kind !== "junction");
    // Platforms are schematic, so a road that would cut through one is moved to its end.
    this.crossings_km = course.crossings_km.map((km) => {
      const station = this.stations.find((each) => Math.abs(each.km - km) < 0.55 * PLATFORM_KM);
      return station ? station.km + (km < station.km ? -0.55 : 0.55) * PLATFORM_KM : km;
    });
  }

  draw(time_min, units) {
    const { canvas, camera } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    if (!width) return;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    camera.prepare(width, height);
    this.#setScale(Math.max(camera.distance_m / camera.focal / TRUE_SCALE_M_PER_PX, 1));
    this.painter = new Painter(context, camera);
    drawLand(this.painter, this.surroundings);
    for (const [fill, ring] of this.trackwork) this.painter.fill(fill, ring);
    if (this.wide < 1.5) this.#sleepers();
    for (const ring of this.rails) this.painter.fill("#3d4349", ring);
    for (const km of this.crossings_km) this.#barriers(km, units);
    for (const station of this.stations) this.#station(station);
    for (const unit of units) this.#unit(unit);
    for (const section of this.traffic.line.single_track) this.#signals(section, units, time_min);
    const { closures, broken_rules } = this.traffic.replay;
    for (const closure of closures) if (isInForce(closure, time_min)) this.#closure(closure);
    broken_rules.forEach((rule, index) => this.#brokenRule(rule, index + 1, time_min));
    this.painter.finish();
  }

  /** Lengths grow more slowly than widths, so that a train still fits between two stations. */
  #setScale(wide) {
    if (wide === this.wide) return;
    Object.assign(this, { wide, long: wide ** 0.72, platform_km: Math.max(PLATFORM_KM * wide ** 0.5, 3.4 * CAR_KM * wide ** 0.72) });
    const { course, traffic } = this;
    const [first, last] = course.ends_km;
    const beyond_km = this.platform_km / 2;
    this.tracks = [1, -1].map((side) => [first + 0.4, last - 0.4, (km) => traffic.lineOffset(km, side)]);
    for (const yard of traffic.yards) {
      const [from, to] = [yard.km - (yard.km === first ? beyond_km : 0.42), yard.km + (yard.km === last ? beyond_km : 0.42)];
      for (let track = 0; track < traffic.trackCount(yard); track++) {
        const side = traffic.stationOffset(yard, track) < 0 ? -1 : 1;
        this.tracks.push([from, to, (km) => traffic.approachOffset(yard, track, km, traffic.lineOffset(km, side))]);
      }
    }
    const across = (km, width_m) => this.#footprint(km, (width_m + 7 * (wide ** 0.6 - 1)) / 1000, 0, (100 * this.long) / wide);
    const ifNear = (things) => (wide < MOST_DETAILED_SCALE ? things : []);
    this.trackwork = [
      ...ifNear(course.bridges_km).map(([from, to]) => [WATER, across((from + to) / 2, 1000 * (to - from))]),
      ...this.tracks.map((track) => ["#a39d92", this.#strip(...track, 0, 3.8)]),
      ...ifNear(this.crossings_km).map((km) => ["#7d8389", across(km, 7)]),
    ];
    this.rails = this.tracks.flatMap((track) => [-0.72, 0.72].map((shift_m) => this.#strip(...track, shift_m, 0.22)));
  }

  #place(km, right_m, up_m = 0) {
    return this.course.place(km, right_m * this.wide, up_m * this.wide);
  }

  /** A point beside the line, on the side of the eye. */
  #beside(km, distance_m) {
    const [right, left] = [1, -1].map((side) => this.#place(km, side * distance_m));
    return this.camera.see(right)[2] < this.camera.see(left)[2] ? right : left;
  }

  #strip(from_km, to_km, offsetAt, shift_m, width_m) {
    const steps = Math.ceil((to_km - from_km) / Math.min(0.02 * this.wide, 0.07));
    const kms = Array.from({ length: steps + 1 }, (_, step) => from_km + ((to_km - from_km) * step) / steps);
    const edge = (side) => kms.map((km) => this.#place(km, offsetAt(km) + shift_m + (side * width_m) / 2));
    return [...edge(1), ...edge(-1).reverse()];
  }

  #footprint(km, length_km, right_m, width_m, rightAhead_m = right_m) {
    const [back, front, half_m] = [km - length_km / 2, km + length_km / 2, width_m / 2];
    const corners = [[back, right_m + half_m], [front, rightAhead_m + half_m], [front, rightAhead_m - half_m], [back, right_m - half_m]];
    return corners.map((corner) => this.#place(...corner));
  }

  #block(footprint, layers, roof) {
    const [from, , to] = footprint;
    const raised = layers.map(([bottom, top, fill]) => [bottom * this.wide, top * this.wide, fill]);
    const radius_m = Math.hypot(to[0] - from[0], to[1] - from[1], raised.at(-1)[1]);
    this.painter.solid([(from[0] + to[0]) / 2, (from[1] + to[1]) / 2], radius_m, () => this.painter.prism(footprint, raised, roof));
  }

  #sleepers() {
    const [step_km, reach_m] = [0.0016, 350];
    const segments = [];
    for (const [from_km, to_km, offsetAt] of this.tracks) {
      for (let start = from_km; start < to_km; start += 50 * step_km) {
        const [x, y] = this.course.place(start);
        if (Math.hypot(x - this.camera.eye[0], y - this.camera.eye[1]) > reach_m) continue;
        for (let km = start; km < Math.min(start + 49.5 * step_km, to_km); km += step_km) {
          segments.push([-1.3, 1.3].map((end_m) => this.#place(km, offsetAt(km) + end_m)));
        }
      }
    }
    this.painter.strokes("#857d70", 1, segments);
  }

  #barriers(km, units) {
    if (this.wide > 30) return;
    const isDown = units.some((unit) => {
      const ahead_km = (km - unit.km) * unit.direction;
      return unit.direction && ahead_km > -2 * CAR_KM && ahead_km < BARRIERS_DOWN_KM;
    });
    const road_km = 0.004 * this.wide ** 0.6;
    for (const side of [1, -1]) {
      const foot = this.#place(km + side * road_km, side * 7, 1);
      const tip = isDown ? this.#place(km - side * road_km, side * 7, 1) : [foot[0], foot[1], foot[2] + 2000 * road_km];
      const part = (share) => foot.map((value, axis) => value + share * (tip[axis] - value));
      this.painter.solid(foot, 8 * this.wide, ({ pxPerM }) => {
        const width = 0.35 * this.wide * pxPerM;
        this.painter.strokes("#fff", width, [[foot, tip]]);
        this.painter.strokes(colour("vermilion"), width, [[foot.slice(0, 2), foot], [part(0.25), part(0.5)], [part(0.75), tip]]);
      });
    }
  }

  #station(station) {
    const { traffic, painter, long } = this;
    const offsets = Array.from({ length: traffic.trackCount(station) }, (_, track) => traffic.stationOffset(station, track));
    const platforms = station.kind === "terminal"
      ? [offsets[0] + TERMINAL_GAP_M / 2, ...offsets.map((offset_m) => offset_m - TERMINAL_GAP_M / 2)]
      : [offsets[0] + 4, offsets.at(-1) - 4].slice(-Math.min(offsets.length, 2));
    for (const right_m of platforms) {
      const footprint = this.#footprint(station.km, this.platform_km, right_m, 4.2);
      painter.prism(footprint, [[0, 0.8 * this.wide, "#9c9a95"]], "#e9e6df");
    }
    const size = station.kind === "terminal" ? 2 : 1;
    const house = this.#footprint(station.km, 0.02 * size * long, platforms.at(-1) - 3 - 3 * size, 6 * size);
    this.#block(house, [[0, 3.6 * size, "#d9b08c"], [1.3 * size, 2.6 * size, "#6c7f8c"]], "#7a6a60");
    const text = this.camera.width > 600 && this.wide < MOST_DETAILED_SCALE ? shortName(station) : station.code;
    painter.label(this.#beside(station.km, platforms[0] + 4), text, { background: "#fff", ink: colour("ink"), side: 1 });
  }

  #unit(unit) {
    const fill = unitColour(unit);
    const layers = [[0.2, 0.9, "#33393f"], [0.9, 4, fill], [2.1, 3.1, "#e8f1f7"]];
    for (const car of [-1, 0, 1]) {
      const [back_m, front_m] = [-0.5, 0.5].map((end) => unit.offsetAt(unit.km + (car + end) * CAR_KM));
      this.#block(this.#footprint(unit.km + car * CAR_KM * this.long, 0.96 * CAR_KM * this.long, back_m, 3, front_m), layers, fill);
    }
    const text = unit.late_min ? `${unit.name} +${unit.late_min}` : unit.name;
    const ink = unit.direction > 0 ? "#fff" : colour("ink");
    const background = unit.direction ? fill : "#c6ccd3";
    this.painter.label(this.#place(unit.km, unit.offsetAt(unit.km), 4), text, { background, ink });
  }

  /** Stop is the upper lamp and go the lower, so that colour is not the only sign. */
  #signals(section, units, time_min) {
    const ends = section.ends.map((code) => this.traffic.line.points.find((point) => point.code === code));
    const isBlocked = this.traffic.isBlocked(ends.map((end) => end.km), units, time_min);
    ends.forEach((end, index) => {
      const direction = index ? -1 : 1;
      const km = end.km + direction * (end.kind === "junction" ? -0.08 : 0.6 * this.platform_km);
      const right_m = direction * (end.kind === "terminal" ? 1.4 * TERMINAL_GAP_M : 1.2 * TRACK_GAP_M);
      this.painter.solid(this.#place(km, right_m), 9 * this.wide, ({ x, y, pxPerM }) => {
        const { context } = this.painter;
        const unit = Math.min(pxPerM * this.wide, 2.2 + 0.35 * pxPerM * this.wide);
        context.fillStyle = "#2a3036";
        context.fillRect(x - 0.2 * unit, y - 4 * unit, 0.4 * unit, 4 * unit);
        context.fillRect(x - 1.1 * unit, y - 8 * unit, 2.2 * unit, 4.2 * unit);
        context.beginPath();
        context.arc(x, y - (isBlocked ? 6.9 : 4.9) * unit, 0.85 * unit, 0, 2 * Math.PI);
        Object.assign(context, { fillStyle: isBlocked ? "#ff6a2b" : "#2ff0c0" }).fill();
      });
    });
  }

  #closure(closure) {
    const { traffic, painter } = this;
    const clear_km = Math.min(0.5 * this.platform_km + 0.03, Math.abs(closure.km[1] - closure.km[0]) / 4);
    const [from_km, to_km] = [Math.min(...closure.km) + clear_km, Math.max(...closure.km) - clear_km];
    const isClosed = closure.effect === "closed";
    const fill = closureColour(closure.effect);
    const sides = isClosed ? [1, -1] : [-traffic.openSide(closure)];
    for (const side of sides) {
      const offsetAt = (km) => traffic.lineOffset(km, side);
      painter.fill(`${fill}c0`, this.#strip(from_km, to_km, offsetAt, 0, 4.6));
      for (const km of isClosed ? [from_km, to_km] : []) {
        const board = this.#footprint(km, 0.0004 * this.wide, offsetAt(km), 5);
        this.#block(board, [[0.4, 3, fill], [1.3, 2.1, "#ffffff"]], fill);
      }
    }
    const look = isClosed ? { background: colour("alert") } : { background: fill, ink: colour("ink") };
    painter.label(this.#beside((from_km + to_km) / 2, 2.5 * TRACK_GAP_M), isClosed ? "Closed" : "One track only", { ...look, side: 1 });
  }

  #brokenRule(rule, count, time_min) {
    if (time_min < rule.start_min || time_min > Math.max(rule.end_min, rule.start_min + 1)) return;
    const text = `✕ ${count}: ${rule.rule.replace("_", " ")}, ${rule.trains.join(" and ")}`;
    this.painter.label(this.#place((rule.km[0] + rule.km[1]) / 2, 0), text, { background: colour("ink"), side: 1 });
  }
}
