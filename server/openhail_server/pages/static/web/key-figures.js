// The key figures of an episode: of all that was recorded, or of a watched one so far.
import { el, errorState, show } from "/assets/dom.js";
import { duration, number, percent } from "/assets/format.js";
import { facts, muted } from "./cards.js";

const ROWS = [
  ["wait_p50_s", "Median wait", duration],
  ["wait_p95_s", "95% wait under", duration],
  ["worst_zone_service_rate", "Worst zone", (rate, all) => `${percent(rate)} served, ${all.worst_zone}`],
  ["empty_share", "Driven empty", percent],
  ["utilisation", "Time with riders", percent],
  ["trips_per_vehicle_day", "Trips a vehicle", (trips) => `${number(trips, 1)} a day`],
  ["post_use", "Posts in use", percent],
  ["peak_kw", "Peak power", (kw) => `${number(kw)} kW`],
  ["energy_from_start_share", "Energy not recharged", percent],
];

export class KeyFigures {
  /** Working them out takes a server time, so a watched session's are fetched only while open. */
  constructor(day, title) {
    Object.assign(this, { day, place: el("div", { class: "stack" }) });
    const attributes = { class: "card key-figures", open: !day.isLive, ontoggle: () => this.load() };
    this.element = el("details", attributes, el("summary", {}, el("h2", {}, title)), this.place);
  }

  async load() {
    if (!this.element.open) return;
    const content = await this.day.keyFigures().then((found) => this.#list(found), errorState);
    show(this.place, content);
  }

  #list({ figures, time_s }) {
    const { stage, isLive } = this.day;
    if (!figures) return muted("This recording is of an earlier release, which did not keep them.");
    const known = ROWS.filter(([name]) => Number.isFinite(figures[name]));
    const text = (format, value) => (format.length === 2 ? format(value, figures) : format(value));
    const burn_in_s = stage.burn_in_s ?? 0;
    const counted = duration(Math.max(time_s - stage.start_s - burn_in_s, 0));
    const span = `Over ${isLive ? "the" : "all"} ${counted} ${isLive ? "so far" : "recorded"}${burn_in_s ? " after the burn-in" : ""}.`;
    return [
      facts(known.map(([name, title, format]) => [title, text(format, figures[name])])),
      muted(span, isLive && " A recording also has the vehicles’ and the posts’."),
    ];
  }
}
