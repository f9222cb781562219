// Builds elements. Strings always become text nodes, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return show(element, children);
}

/** `el("a", {href, onclick, style: {color}}, "text", child, [more])`. */
export function el(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replace what is in `parent`. Null, undefined and false are left out. */
export function show(parent, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) content.append(child);
  }
  parent.replaceChildren(content);
  return parent;
}

export function field(label, control) {
  return el("label", { class: "field" }, el("span", {}, label), control);
}

/** Options are values, or `[value, label]` pairs. */
export function select(options, chosen, attributes = {}) {
  const entries = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const option = ([value, label]) =>
    el("option", { value, selected: String(value) === String(chosen) }, label);
  return el("select", attributes, entries.map(option));
}

/** Limited to the whole numbers that JavaScript holds exactly. */
export function seedInput(value = 0) {
  const limits = { min: 0, max: Number.MAX_SAFE_INTEGER, required: true };
  return el("input", { name: "seed", type: "number", value, ...limits });
}

/** Links that set `key` in the query, from `[value, title]` pairs. */
export function tabs(key, pairs, chosen) {
  const tab = ([value, title]) =>
    el("a", { href: `?${key}=${value}`, "aria-current": value === chosen ? "page" : null }, title);
  return el("nav", { class: "tabs" }, pairs.map(tab));
}

/** Columns are `{title, cell(row), number, roomy}`. A phone hides a roomy one, and scrolls the rest. */
export function table(columns, rows) {
  const kind = (column) => ({ class: column.number ? "number" : column.roomy && "roomy" });
  const head = columns.map((column) => el("th", kind(column), column.title));
  const line = (row) =>
    el(
      "tr",
      {},
      columns.map((column) => el("td", kind(column), column.cell(row))),
    );
  const parts = [el("thead", {}, el("tr", {}, head)), el("tbody", {}, rows.map(line))];
  return el("div", { class: "scroll" }, el("table", {}, parts));
}

/** A table of the first `most` rows, which says how many it leaves out and can show them. */
export function longTable(columns, rows, most) {
  if (rows.length <= most) return table(columns, rows);
  const all = el("button", { onclick: () => show(place, table(columns, rows)) }, "Show all");
  const note = el("p", { class: "row muted small" }, `The first ${most} of ${rows.length}.`, all);
  const place = el("div", { class: "stack" }, table(columns, rows.slice(0, most)), note);
  return place;
}

/** Large numbers under small titles, from `[title, value]` pairs. */
export function figures(pairs) {
  const figure = ([title, value]) => el("div", {}, el("dt", {}, title), el("dd", {}, value));
  return el("dl", { class: "figures" }, pairs.map(figure));
}

/** From `[colour, label]` pairs. */
export function legend(pairs) {
  const entry = ([background, label]) =>
    el("li", {}, el("span", { class: "swatch", style: { background } }), label);
  return el("ul", { class: "legend" }, pairs.map(entry));
}

export function emptyState(title, ...advice) {
  return el(
    "div",
    { class: "notice", role: "status" },
    el("strong", {}, title),
    el("p", {}, advice),
  );
}

/** `retry` is offered for a failure that may pass, as when the server did not answer. */
export function errorState(error, title = "That did not work", retry = null) {
  const message = el("p", {}, error.message ?? String(error));
  const again = retry && error.mayPass && el("p", {}, el("button", { onclick: retry }, "Try again"));
  const parts = [el("strong", {}, title), message, again || null];
  return el("div", { class: "notice error", role: "alert" }, parts);
}

/** Show in `parent` that something is loading, then what `build` returns, or why it failed. */
export async function load(parent, build, waiting = "Loading…") {
  const placeholder = emptyState(waiting);
  show(parent, placeholder);
  const failed = (error) => errorState(error, undefined, () => load(parent, build, waiting));
  const content = await Promise.resolve().then(build).catch(failed);
  // A later call has taken the place over.
  if (placeholder.parentNode === parent) show(parent, content);
}
