// Means with their intervals, as text and as a column of a table.
import { el, svg } from "/assets/dom.js";
import { ticks, tickText } from "/assets/ticks.js";

export const margin = (centre, high, format) =>
  high !== null && el("span", { class: "muted" }, ` ± ${format(high - centre)}`);

export const signed = (value, format) => `${value > 0 ? "+" : ""}${format(value)}`;

/** A column of dots with whiskers, all on one axis, which the column's title draws. */
export function intervalColumn(lines, hueOf, label = tickText) {
  const known = lines.filter(({ mean }) => mean !== null);
  const ends = known.flatMap(({ mean, low, high }) => [low ?? mean, high ?? mean]);
  const levels = ticks(Math.min(...ends), Math.max(...ends), 4);
  const x = (value) => `${8 + (84 * (value - levels[0])) / (levels.at(-1) - levels[0])}%`;
  const strip = (...marks) =>
    svg(
      "svg",
      { width: "100%", height: 20, "aria-hidden": "true", style: { minWidth: "15rem" } },
      marks,
    );
  const cell = (line) => {
    const [{ mean, low, high }, hue] = [line, hueOf(line)];
    return strip(
      levels.map((level) =>
        svg("line", { x1: x(level), x2: x(level), y1: 0, y2: 20, stroke: "var(--line)" }),
      ),
      low !== null &&
        svg("line", { x1: x(low), x2: x(high), y1: 10, y2: 10, stroke: hue, "stroke-width": 3 }),
      mean !== null && svg("circle", { cx: x(mean), cy: 10, r: 4.5, fill: hue }),
    );
  };
  const title = strip(
    levels.map((level) =>
      svg(
        "text",
        { x: x(level), y: 15, "text-anchor": "middle", fill: "currentColor" },
        label(level),
      ),
    ),
  );
  return { title, cell, roomy: true };
}
