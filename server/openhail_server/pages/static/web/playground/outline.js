// Lays out whatever a tool returns: numbers as figures, lists of records as tables.
import { el, figures, table } from "/assets/dom.js";

const isRecord = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const isFigure = (value) =>
  value === null || (typeof value !== "object" && text(value).length <= 12);
const words = (key) => key.replaceAll("_", " ");

export function text(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return String(Number(value.toFixed(4)));
  if (typeof value !== "object") return String(value);
  const entries = Array.isArray(value)
    ? value.map(text)
    : Object.entries(value).map(([key, inner]) => `${key}\u00a0${text(inner)}`);
  return entries.join(", ") || "none";
}

const LONGEST_CELL = 60;

/** A column too long to stand beside the others, such as a timetable, goes under its row. */
function tableOf(keys, rows, valueOf) {
  if (!rows.length) return el("p", {}, "none");
  const columns = keys.map((key, index) => ({
    title: words(key),
    cell: (row) => text(valueOf(row, key, index)),
  }));
  const isLong = ({ cell }) => rows.some((row) => cell(row).length > LONGEST_CELL);
  const [long, short] = [columns.filter(isLong), columns.filter((column) => !isLong(column))];
  const element = table(short, rows);
  element.querySelectorAll("tbody tr").forEach((line, at) => {
    const under = ({ title, cell }) =>
      el("tr", { class: "under" }, el("td", { colspan: short.length }, el("span", { class: "muted" }, `${title}: `), cell(rows[at])));
    line.after(...long.map(under));
  });
  return element;
}

function part(value) {
  if (Array.isArray(value?.columns))
    return tableOf(value.columns, value.rows, (row, _, index) => row[index]);
  if (Array.isArray(value) && value.length && value.every(isRecord)) {
    return tableOf([...new Set(value.flatMap(Object.keys))], value, (row, key) => row[key]);
  }
  return el("p", {}, text(value));
}

export function outline(data) {
  const { columns, rows, ...rest } = data;
  const entries = Object.entries(columns ? rest : data);
  const short = entries.filter(([, value]) => isFigure(value));
  const long = entries.filter(([, value]) => !isFigure(value));
  return [
    short.length > 0 && figures(short.map(([key, value]) => [words(key), text(value)])),
    columns && el("div", { class: "part" }, part({ columns, rows })),
    long.map(([key, value]) => el("div", { class: "part" }, el("h3", {}, words(key)), part(value))),
  ];
}
