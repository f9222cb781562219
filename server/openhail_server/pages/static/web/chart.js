// A small chart over the episode's time, with a line at the moment on show.
import { el } from "/assets/dom.js";
import { clock, colour, percent } from "/assets/format.js";
import { ticks, tickText } from "/assets/ticks.js";
import { freshContext } from "./canvas.js";

const MARGIN = { left: 38, right: 14, top: 7, bottom: 17 };
const TIME_STEPS_S = [60, 300, 900, 1800, 3600, 10800, 21600, 43200];

export class Chart {
  /** A chart of shares runs to 100%. A click on it calls `onSeek(time_s)`. */
  constructor(title, stage, onSeek, isShare = true) {
    Object.assign(this, { stage, isShare, series: [], width: 0, time_s: stage.start_s });
    this.canvas = el("canvas", { role: "img", "aria-label": `${title} over time` });
    this.cursor = el("div", { class: "cursor" });
    this.plot = el("div", { class: "plot" }, this.canvas, this.cursor);
    this.element = el("div", { class: "chart" }, el("h3", {}, title), this.plot);
    this.canvas.addEventListener("click", ({ offsetX }) => {
      const share = (offsetX - MARGIN.left) / (this.#x(stage.end_s) - MARGIN.left);
      onSeek(stage.start_s + share * (stage.end_s - stage.start_s));
    });
    new ResizeObserver(() => this.draw(this.series)).observe(this.plot);
  }

  #x(time_s) {
    const share = (time_s - this.stage.start_s) / (this.stage.end_s - this.stage.start_s);
    return MARGIN.left + share * (this.width - MARGIN.left - MARGIN.right);
  }

  setTime(time_s) {
    this.time_s = time_s;
    this.cursor.style.transform = `translateX(${this.#x(time_s)}px)`;
  }

  /** Each series is `{points: [[time_s, value]], colour, isFilled, isDashed}`; later ones on top. */
  draw(series) {
    this.series = series;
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
    for (const { points, colour, isFilled, isDashed } of series) {
      const known = points.filter(
        ([time_s, value]) => time_s <= this.stage.end_s && !Number.isNaN(value),
      );
      if (!known.length) continue;
      Object.assign(context, {
        strokeStyle: colour,
        fillStyle: colour,
        lineWidth: 1.8,
        lineJoin: "round",
      });
      context.setLineDash(isDashed ? [5, 3] : []);
      context.beginPath();
      for (const [time_s, value] of known) context.lineTo(this.#x(time_s), y(value));
      if (isFilled)
        for (const [time_s] of [known.at(-1), known[0]]) context.lineTo(this.#x(time_s), y(0));
      context[isFilled ? "fill" : "stroke"]();
    }
    this.setTime(this.time_s);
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
      const text = step_s < 86400 ? clock(local_s) : `day ${local_s / 86400 + 1}`;
      context.fillText(text, this.#x(local_s - clock_offset_s), height - 6);
    }
  }
}
