// A small chart over the episode's time, with a line at the moment on show.
import { el } from "/assets/dom.js";
import { clock, colour, percent } from "/assets/format.js";
import { ticks, tickText } from "/assets/ticks.js";
import { freshContext } from "./canvas.js";
import { dayName, spansDays } from "./fleet.js";

const MARGIN = { left: 38, right: 14, top: 7, bottom: 17 };
const LONE_POINT_PX = 3;
const TIME_STEPS_S = [60, 300, 900, 1800, 3600, 10800, 21600, 43200];

/** A line through points in pixels, or the area down to `floor`. A lone point gets some width. */
function drawRun(context, run, { colour, isFilled, isDashed }, floor) {
  if (!run.length) return;
  const points =
    run.length > 1 ? run : [-0.5, 0.5].map((side) => [run[0][0] + side * LONE_POINT_PX, run[0][1]]);
  const lineWidth = run.length > 1 ? 1.8 : LONE_POINT_PX;
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth, lineJoin: "round" });
  context.setLineDash(isDashed ? [5, 3] : []);
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  if (isFilled) for (const [x] of [points.at(-1), points[0]]) context.lineTo(x, floor);
  context[isFilled ? "fill" : "stroke"]();
}

export class Chart {
  /** A chart of shares runs to 100%. A click on it calls `onSeek(time_s)`. */
  constructor(title, stage, onSeek, isShare = true) {
    Object.assign(this, { stage, isShare, series: [], gaps: [], width: 0, time_s: stage.start_s });
    this.canvas = el("canvas", { role: "img", "aria-label": `${title} over time` });
    this.cursor = el("div", { class: "cursor" });
    this.plot = el("div", { class: "plot" }, this.canvas, this.cursor);
    this.element = el("div", { class: "chart" }, el("h3", {}, title), this.plot);
    this.canvas.addEventListener("click", ({ offsetX }) => {
      const share = (offsetX - MARGIN.left) / (this.#x(stage.end_s) - MARGIN.left);
      onSeek(stage.start_s + share * (stage.end_s - stage.start_s));
    });
    new ResizeObserver(() => this.draw(this.series, this.gaps)).observe(this.plot);
  }

  #x(time_s) {
    const share = (time_s - this.stage.start_s) / (this.stage.end_s - this.stage.start_s);
    return MARGIN.left + share * (this.width - MARGIN.left - MARGIN.right);
  }

  setTime(time_s) {
    this.time_s = time_s;
    this.cursor.style.transform = `translateX(${this.#x(time_s)}px)`;
  }

  /**
   * Each series is `{points: [[time_s, value]], colour, isFilled, isDashed}`; later ones on top.
   * `gaps` are the `[start_s, end_s]` of which nothing is known. No line crosses one.
   */
  draw(series, gaps = []) {
    Object.assign(this, { series, gaps });
    const { clientWidth: width, clientHeight: height } = this.plot;
    if (!width) return;
    this.width = width;
    const context = freshContext(this.canvas, width, height);
    const values = series.flatMap(({ points }) => points.map(([, value]) => value));
    const levels = this.isShare
      ? [0, 0.5, 1]
      : ticks(Math.min(0, ...values), Math.max(1, ...values), 3);
    const bottom = height - MARGIN.bottom;
    const y = (value) =>
      bottom - ((value - levels[0]) / (levels.at(-1) - levels[0])) * (bottom - MARGIN.top);
    this.#drawAxes(context, levels, y, height);
    this.#drawGaps(context, bottom);
    const gapEnds_s = new Set(gaps.map(([, end_s]) => end_s));
    for (const { points, ...look } of series) {
      const runs = [[]];
      for (const [time_s, value] of points) {
        if (gapEnds_s.has(time_s)) runs.push([]);
        if (time_s <= this.stage.end_s && !Number.isNaN(value))
          runs.at(-1).push([this.#x(time_s), y(value)]);
      }
      for (const run of runs) drawRun(context, run, look, y(0));
    }
    this.setTime(this.time_s);
  }

  #drawGaps(context, bottom) {
    context.textAlign = "center";
    for (const [left, right] of this.gaps.map((gap) => gap.map((time_s) => this.#x(time_s)))) {
      context.fillStyle = "#8b949e30";
      context.fillRect(left, MARGIN.top, right - left, bottom - MARGIN.top);
      context.fillStyle = colour("muted");
      if (right - left > 50) context.fillText("not seen", (left + right) / 2, MARGIN.top + 9);
    }
  }

  #drawAxes(context, levels, y, height) {
    const { start_s, end_s, clock_offset_s } = this.stage;
    context.fillStyle = colour("line");
    for (const level of levels)
      context.fillRect(MARGIN.left, y(level), this.#x(end_s) - MARGIN.left, 1);
    Object.assign(context, { fillStyle: colour("muted"), textAlign: "right" });
    for (const level of levels) {
      context.fillText(
        this.isShare ? percent(level, 0) : tickText(level),
        MARGIN.left - 4,
        y(level),
      );
    }
    context.textAlign = "center";
    const least_s = ((end_s - start_s) * 55) / this.width;
    const step_s =
      TIME_STEPS_S.find((step_s) => step_s >= least_s) ?? Math.ceil(least_s / 86400) * 86400;
    const first_s = Math.ceil((start_s + clock_offset_s) / step_s) * step_s;
    for (let local_s = first_s; local_s - clock_offset_s < end_s; local_s += step_s) {
      const startsDay = spansDays(this.stage) && local_s % 86400 === 0;
      const text = startsDay ? dayName(this.stage, local_s - clock_offset_s) : clock(local_s);
      context.fillText(text, this.#x(local_s - clock_offset_s), height - 6);
    }
  }
}
