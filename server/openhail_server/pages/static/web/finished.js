// The totals of the episodes that a watched agent has finished.
import { el, show, table } from "/assets/dom.js";
import { number, percent } from "/assets/format.js";
import { muted } from "./cards.js";

const figure = (title, cell) => ({ title, cell, number: true });
const COLUMNS = [
  { title: "Episode", cell: (each) => `${each.episode}${each.is_over ? "" : ", cut short"}` },
  figure("Reward", (each) => number(each.reward)),
  figure("Served", (each) => percent(each.served / each.issued)),
  figure("Lost", (each) => number(each.lost)),
];

export class FinishedList {
  constructor() {
    this.totals = new Map();
    this.list = el("div", { class: "list" });
    const title = el("h2", {}, "Finished episodes");
    this.element = el("section", { class: "card finished", hidden: true }, title, this.list);
  }

  /** The server has only the latest ones, and none from before a restart. */
  add(finished) {
    const known = this.totals.size;
    for (const each of finished) this.totals.set(each.episode, each);
    if (this.totals.size === known) return;
    const rows = [...this.totals.values()].sort((a, b) => b.episode - a.episode);
    const missed = rows[0].episode - rows.length;
    const note = missed > 0 && muted(`${number(missed)} more ended unwatched, or before a first step.`);
    const top = this.list.firstChild?.scrollTop ?? 0;
    show(this.list, table(COLUMNS, rows), note);
    this.list.firstChild.scrollTop = top;
    this.element.hidden = false;
  }
}
