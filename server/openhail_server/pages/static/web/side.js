// What is shown of one episode: its counts, its map, its stations and the chosen vehicle.
import { el, figures, table } from "/assets/dom.js";
import { number, percent } from "/assets/format.js";
import * as fleet from "./fleet.js";
import { FleetMap } from "./map.js";
import { VehicleDay } from "./vehicle.js";

const TOTALS = { reward: "Reward", served: "Served", lost: "Lost", rate: "Service rate" };

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export class Side {
  constructor(day, name, camera, onPick, onSeek) {
    Object.assign(this, { day, counts: {} });
    this.map = new FleetMap(day.stage, camera, onPick);
    this.vehicleDay = new VehicleDay(day, onSeek);
    this.keys = [fleet.ACTIVITIES, fleet.CHARGE_BANDS].map((entries) => this.#key(entries));
    const totals = figures(Object.entries(TOTALS).map(([key, title]) => [title, this.#count(key)]));
    const symbol = (text, kind, label) => el("li", {}, el("b", { class: kind }, text), label);
    this.ringKey = symbol("○", null, "charge under 20%");
    const symbols = el("ul", { class: "legend muted" }, [
      this.ringKey,
      symbol("□", null, "in use/posts +queue"),
      el("li", {}, "Last 10 minutes:"),
      symbol("+", null, "served"),
      symbol("✕", "lost", "lost"),
      symbol("▲", "waiting", "waiting"),
    ]);
    const heading = name && el("h2", {}, name);
    const parts = [heading, totals, this.map.element, this.keys, symbols];
    this.element = el("section", { class: "card side" }, parts);
    this.details = el(
      "div",
      { class: "stack details" },
      this.vehicleDay.element,
      this.#stations(name),
    );
  }

  #count(name) {
    return (this.counts[name] = el("span", { "data-count": name }));
  }

  #key(entries) {
    const entry = ({ colour: background, label }) =>
      el(
        "li",
        {},
        el("span", { class: "swatch", style: { background } }),
        label,
        this.#count(label),
      );
    return el("ul", { class: "legend counted" }, entries.map(entry));
  }

  #stations(name) {
    const columns = [
      { title: "Location", cell: (site) => site },
      { title: "Posts in use", number: true, cell: (site) => this.#count(`posts ${site}`) },
      { title: "Queue", number: true, cell: (site) => this.#count(`queue ${site}`) },
    ];
    const { sites } = this.map;
    const list = sites.length
      ? table(columns, sites)
      : el("p", { class: "muted" }, "There are none.");
    const heading = el("h2", {}, name ? `Stations of ${name[0]}` : "Stations");
    return el("section", { class: "card" }, heading, el("div", { class: "list" }, list));
  }

  draw(time_s, byCharge, withText) {
    const frame = this.day.frameAt(Math.min(Math.max(time_s, this.day.start_s), this.day.end_s));
    const { vehicle, legs, chart } = this.vehicleDay;
    this.map.draw({ frame, byCharge, vehicle, legs });
    chart.setTime(time_s);
    if (withText) this.#writeCounts(frame, byCharge, vehicle);
  }

  #writeCounts(frame, byCharge, vehicle) {
    const { counts } = this;
    const sample = fleet.sampleOf(frame);
    for (const name of ["reward", "served", "lost"]) write(counts[name], number(frame[name]));
    write(counts.rate, percent(sample.service_rate));
    fleet.ACTIVITIES.forEach(({ label }, code) =>
      write(counts[label], number(sample.counts[code])),
    );
    fleet.CHARGE_BANDS.forEach(({ label }, band) =>
      write(counts[label], number(sample.bands[band])),
    );
    this.keys[0].hidden = this.ringKey.hidden = byCharge;
    this.keys[1].hidden = !byCharge;
    for (const site of this.map.sites) {
      write(counts[`posts ${site}`], `${frame.occupancy[site]} of ${frame.capacity[site]}`);
      write(counts[`queue ${site}`], number(frame.queue[site]));
    }
    const lines = [
      this.day.isLive && `Seen at ${fleet.localClock(this.day.stage, frame.time_s, true)}`,
      vehicle !== null &&
        `Vehicle ${vehicle}: ${fleet.ACTIVITIES[frame.activity[vehicle]].label}, ` +
          `${percent(frame.soc[vehicle], 0)} charged`,
    ].filter(Boolean);
    write(this.map.caption, lines.join("\n"));
    this.map.caption.hidden = !lines.length;
  }
}
