// The box for a plan's JSON. What the user typed stays in it until they discard it.
import { el } from "/assets/dom.js";
import { keep, kept } from "/assets/kept.js";
import { PLAN_HELP } from "./example.js";

const DRAFT = "rail plan draft";

/** Return the plan's text, and its task if the text is what `openhail rail solve --json` prints. */
function unwrap(text) {
  try {
    const { plan, task_id } = JSON.parse(text);
    if (Array.isArray(plan)) return [JSON.stringify(plan), task_id];
  } catch {
    // The server says what is wrong with it.
  }
  return [text.trim() || "[]"];
}

export class PlanEditor {
  /** `onShow(plan, task)` gets the plan's text, and a task only if the text names one. */
  constructor(onShow) {
    Object.assign(this, { draft: kept(DRAFT), shown: "[]" });
    this.area = el("textarea", {
      rows: 6,
      spellcheck: "false",
      "aria-label": "Plan as JSON",
      oninput: () => this.#setDraft(this.area.value),
    });
    const showIt = el(
      "button",
      { class: "primary", onclick: () => onShow(...unwrap(this.area.value)) },
      "Show this plan",
    );
    this.discard = el("button", { onclick: () => this.#setDraft(null) }, "Discard my text");
    this.note = el(
      "span",
      { class: "muted small" },
      "This is your text, and not the plan on show.",
    );
    this.example = el("button", { hidden: true, onclick: () => this.#setDraft(this.suggested) }, "Start from an example");
    const form = el(
      "div",
      { class: "stack" },
      el("p", { class: "muted small" }, PLAN_HELP),
      this.area,
      el("div", { class: "row" }, showIt, this.example, this.discard, this.note),
    );
    const summary = el("summary", {}, "Paste or edit a plan");
    this.element = el("details", { class: "paste", open: this.draft !== null }, summary, form);
    this.#update();
  }

  /** Take note of the plan now on show. */
  follow(text, needsMending) {
    this.shown = text;
    this.element.open ||= needsMending;
    this.#update();
  }

  suggest(text) {
    this.suggested = text;
    this.#update();
  }

  #setDraft(text) {
    this.draft = text;
    keep(DRAFT, text);
    this.#update();
  }

  #update() {
    const text = this.draft ?? this.shown;
    if (this.area.value !== text) this.area.value = text;
    this.example.hidden = !this.suggested || unwrap(text)[0] !== "[]";
    this.note.hidden = this.discard.hidden = unwrap(text)[0] === unwrap(this.shown)[0];
  }
}
