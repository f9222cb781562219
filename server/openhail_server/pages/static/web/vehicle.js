// One vehicle's day: its charge, and a line for each thing that it did.
import { el, errorState, show, table } from "/assets/dom.js";
import { colour, number } from "/assets/format.js";
import { Chart } from "./chart.js";
import { ACTIVITIES, localClock } from "./fleet.js";

export class VehicleDay {
  constructor(day, onSeek) {
    Object.assign(this, { day, onSeek, vehicle: null, legs: [] });
    this.chart = new Chart("Charge and activity", day.stage, onSeek);
    this.heading = el("h2");
    this.jobs = el("div", { class: "list" });
    const parts = [this.heading, this.chart.element, this.jobs];
    this.element = el("section", { class: "card vehicle", hidden: true }, parts);
  }

  /** Null chooses none. */
  async choose(vehicle) {
    if (vehicle !== this.vehicle) this.legs = [];
    this.vehicle = vehicle;
    this.element.hidden = vehicle === null;
    if (vehicle === null) return;
    try {
      const found = await this.day.dayOf(vehicle);
      if (vehicle === this.vehicle) this.#show(found);
    } catch (error) {
      show(this.jobs, errorState(error, "Its rides cannot be listed"));
    }
  }

  #show({ points, legs, jobs }) {
    const { stage, isLive } = this.day;
    this.legs = legs;
    this.heading.textContent = `Vehicle ${this.vehicle}${isLive ? ": rides so far" : ""}`;
    const pairs = points.map(({ time_s, soc }) => [time_s, soc]);
    const areas = points.map(({ activity }, index) => ({
      points: pairs.slice(index, index + 2).map(([time_s]) => [time_s, 1]),
      colour: `${ACTIVITIES[activity].colour}a0`,
      isFilled: true,
    }));
    this.chart.draw([...areas, { points: pairs, colour: colour("ink") }]);
    const seek = ({ start_s }) =>
      el(
        "button",
        { class: "plain", onclick: () => this.onSeek(start_s) },
        localClock(stage, start_s),
      );
    const doing = ({ activity, detail }) => {
      const { colour: background, label } = ACTIVITIES[activity];
      const swatch = el("span", { class: "swatch", style: { background } });
      return [swatch, ` ${label} `, el("span", { class: "muted" }, detail)];
    };
    const columns = [
      { title: "From", cell: seek },
      { title: "Doing", cell: doing },
      { title: "Min", number: true, cell: (job) => number((job.end_s - job.start_s) / 60) },
    ];
    const top = this.jobs.firstChild?.scrollTop ?? 0;
    show(
      this.jobs,
      jobs.length ? table(columns, jobs) : el("p", { class: "muted" }, "Nothing yet."),
    );
    // A watched vehicle's list is renewed while it is being read.
    if (isLive) this.jobs.firstChild.scrollTop = top;
  }
}
