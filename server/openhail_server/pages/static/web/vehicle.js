// The chosen vehicle: its stops to come, its charge, and a line for each thing that it did.
import { el, errorState, show, table } from "/assets/dom.js";
import { colour, number, percent } from "/assets/format.js";
import { chosenCard, muted } from "./cards.js";
import { Chart } from "./chart.js";
import { ACTIVITIES, firstAfter } from "./fleet.js";

export class VehicleCard {
  constructor(day, vehicle, links, onSeek) {
    Object.assign(this, { day, vehicle, links, jobs: [], starts_s: [], rows: [] });
    this.chart = new Chart("Charge and activity", day.stage, onSeek);
    this.stops = el("ol", { class: "stops small", "aria-label": "Stops to come" });
    this.list = el("div", { class: "list" });
    const title = `Vehicle ${vehicle}${day.isLive ? ": rides so far" : ""}`;
    this.element = chosenCard("vehicle", title, links, this.stops, this.chart.element, this.list);
  }

  async load() {
    const { points, jobs, problem } = await this.day.dayOf(this.vehicle);
    const pairs = points.map(({ time_s, soc }) => [time_s, soc]);
    const areas = points.map(({ activity }, index) => ({
      points: pairs.slice(index, index + 2).map(([time_s]) => [time_s, 1]),
      colour: `${ACTIVITIES[activity].colour}a0`,
      isFilled: true,
    }));
    this.chart.draw([...areas, { points: pairs, colour: colour("ink") }], this.day.gaps);
    Object.assign(this, { jobs, starts_s: jobs.map((job) => job.start_s) });
    const top = this.list.firstChild?.scrollTop ?? 0;
    const failure = problem && errorState(problem, `Its ${jobs.length ? "later " : ""}rides cannot be listed`);
    show(this.list, jobs.length ? this.#table() : !problem && muted("Nothing yet."), failure);
    // A watched vehicle's list is renewed while it is being read.
    this.list.firstChild.scrollTop = top;
    this.rows = [...this.list.querySelectorAll("tbody tr")];
  }

  #table() {
    const doing = ({ activity, detail }) => {
      const { colour: background, label } = ACTIVITIES[activity];
      const swatch = el("span", { class: "swatch", style: { background } });
      return [swatch, ` ${label} `, el("span", { class: "muted" }, detail)];
    };
    const columns = [
      { title: "From", cell: (job) => this.links.time(job.start_s) },
      { title: "Doing", cell: doing },
      {
        title: "Min",
        number: true,
        cell: (job) => job.end_s < Infinity && number((job.end_s - job.start_s) / 60),
      },
    ];
    return table(columns, this.jobs);
  }

  /** Return what the map draws of it. */
  draw(frame, withText) {
    const plan = this.day.planOf(this.vehicle, frame);
    this.chart.setTime(frame.time_s);
    if (withText) {
      this.#followTime(frame.time_s);
      this.#listStops(plan.stops);
    }
    return { vehicle: this.vehicle, jobs: this.jobs, plan };
  }

  caption({ activity, soc, load }) {
    const { vehicle } = this;
    const seats = this.day.stage.seats?.[vehicle];
    const aboard = seats ? `, ${load[vehicle]} of ${seats} seats taken` : "";
    return `Vehicle ${vehicle}: ${ACTIVITIES[activity[vehicle]].label}, ${percent(soc[vehicle], 0)} charged${aboard}`;
  }

  /** Mark the job under way, and bring it into view when it changes. Later ones are paler. */
  #followTime(time_s) {
    const latest = firstAfter(this.starts_s, time_s) - 1;
    this.rows.forEach((row, index) => {
      row.classList.toggle("later", index > latest);
      row.ariaCurrent = index <= latest && time_s < this.jobs[index].end_s ? "true" : null;
    });
    if (latest === this.latest || !this.rows[latest]) return;
    this.latest = latest;
    const box = this.list.firstChild;
    box.scrollTop = this.rows[latest].offsetTop - box.clientHeight / 2;
  }

  #listStops(stops) {
    const key = stops.map(({ request, is_pickup }) => [request, is_pickup]).join();
    if (key === this.stopsKey) return;
    this.stopsKey = key;
    const item = ({ request, is_pickup }) =>
      el(
        "li",
        {},
        is_pickup ? "pick up " : "drop off ",
        this.links.to("rider", request, `rider ${request}`),
      );
    show(this.stops, stops.map(item));
  }
}
