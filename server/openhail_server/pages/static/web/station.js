// The chosen station's day and who is at it, and the table of all stations.
import { el, legend, show, table } from "/assets/dom.js";
import { colour, number, percent } from "/assets/format.js";
import { chosenCard, muted, write } from "./cards.js";
import { Chart } from "./chart.js";
import { ACTIVITIES, CHARGING, outageOf, QUEUED, sitesOf } from "./fleet.js";

const KEY = [
  [ACTIVITIES[CHARGING].colour, "charging"],
  [ACTIVITIES[QUEUED].colour, "queued"],
  [colour("ink"), "posts in service"],
];

/** The spans in which posts were out of service, from points in order of time. */
function outagesIn(points, posts) {
  const outages = [];
  points.forEach(({ time_s, capacity }, index) => {
    const before = points[index - 1]?.capacity ?? posts;
    if (capacity === before) return;
    if (before < posts) outages.at(-1).end_s = time_s;
    if (capacity < posts) outages.push({ start_s: time_s, end_s: null, capacity });
  });
  return outages;
}

export class StationCard {
  constructor(day, site, links, onSeek) {
    Object.assign(this, { day, site, links });
    this.chart = new Chart("Vehicles at the station", day.stage, onSeek, false);
    this.outages = el("div");
    this.present = el("dl", { class: "facts" });
    const parts = [this.present, this.chart.element, legend(KEY), this.outages];
    this.element = chosenCard("station", `Station ${site}`, links, parts);
  }

  async load() {
    const { day, links } = this;
    const [points, posts] = [day.stationDay(this.site), day.stage.posts[this.site]];
    const series = (value) => points.map((point) => [point.time_s, value(point)]);
    const [charging, queued, ink] = KEY.map(([hue]) => hue);
    const layers = [
      { points: series((point) => point.occupancy + point.queue), colour: queued, isFilled: true },
      { points: series((point) => point.occupancy), colour: charging, isFilled: true },
      { points: series((point) => point.capacity), colour: ink },
    ];
    this.chart.draw(layers, day.gaps);
    const line = ({ start_s, end_s, capacity }) => {
      const span = [links.time(start_s), end_s !== null && [" to ", links.time(end_s)]];
      return muted(
        day.isLive ? "Outage seen from " : "Outage from ",
        span,
        `: ${posts - capacity} of ${posts} posts out.`,
      );
    };
    show(this.outages, outagesIn(points, posts).map(line));
  }

  draw(frame, withText) {
    this.chart.setTime(frame.time_s);
    if (withText) this.#listPresent(frame);
    return { site: this.site };
  }

  caption(frame) {
    const { site } = this;
    const parts = [
      `${frame.occupancy[site]} charging`,
      `${frame.queue[site]} queued`,
      outageOf(this.day.stage, frame, site),
    ];
    return `Station ${site}: ${parts.filter(Boolean).join(", ")}`;
  }

  #listPresent(frame) {
    const { site, links } = this;
    const here = [...frame.station.keys()].filter((vehicle) => frame.station[vehicle] === site);
    const outage = outageOf(this.day.stage, frame, site);
    const key = [outage, here, here.map((vehicle) => frame.activity[vehicle])].join(";");
    // The buttons stay while the same vehicles do, so that they can be clicked during play.
    if (key !== this.key) {
      this.key = key;
      this.charges = new Map(here.map((vehicle) => [vehicle, el("span", { class: "muted" })]));
      const entry = (vehicle) =>
        el(
          "span",
          { class: "present" },
          links.to("vehicle", vehicle),
          " ",
          this.charges.get(vehicle),
        );
      const doing = (activity) =>
        here.filter((vehicle) => frame.activity[vehicle] === activity).map(entry);
      const fact = (title, value) => [
        el("dt", {}, title),
        el("dd", {}, value.length ? value : "nobody"),
      ];
      const posts = outage
        ? [el("strong", { class: "lost" }, outage)]
        : `${frame.capacity[site]} in service`;
      show(
        this.present,
        fact("Posts", posts),
        fact("Charging", doing(CHARGING)),
        fact("Queued", doing(QUEUED)),
      );
    }
    for (const [vehicle, charge] of this.charges)
      write(charge, `(${percent(frame.soc[vehicle], 0)})`);
  }
}

export class StationList {
  constructor(stage, title, links) {
    Object.assign(this, { stage, cells: new Map() });
    for (const site of sitesOf(stage)) {
      const [posts, queue] = ["posts", "queue"].map((name) =>
        el("span", { "data-count": `${name} ${site}` }),
      );
      this.cells.set(site, { posts, queue, outage: el("span", { class: "lost" }) });
    }
    const columns = [
      {
        title: "Station",
        cell: (site) => [links.to("station", site), " ", this.cells.get(site).outage],
      },
      { title: "In use", number: true, cell: (site) => this.cells.get(site).posts },
      { title: "Queue", number: true, cell: (site) => this.cells.get(site).queue },
    ];
    const list = this.cells.size
      ? table(columns, [...this.cells.keys()])
      : muted("There are none.");
    this.element = el(
      "section",
      { class: "card stations" },
      el("h2", {}, title),
      el("div", { class: "list" }, list),
    );
  }

  draw(frame) {
    for (const [site, { posts, queue, outage }] of this.cells) {
      write(
        posts,
        frame.capacity[site] ? `${frame.occupancy[site]} of ${frame.capacity[site]}` : "–",
      );
      write(queue, number(frame.queue[site]));
      write(outage, outageOf(this.stage, frame, site));
    }
  }
}
