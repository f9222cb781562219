// Any moment of a recording. Python does the same in recording/playback.py.
import { number } from "/assets/format.js";
import * as fleet from "./fleet.js";
import { prepare } from "./recording-file.js";
import { Losses, riderOf } from "./riders.js";
import { Streets } from "./streets.js";

const SAMPLES = 288;

const shareOf = (start_s, time_s, end_s) =>
  end_s > start_s ? (time_s - start_s) / (end_s - start_s) : 0;

/** One entry longer than `values`: the sum of those before each. */
function runningTotal(values) {
  const totals = new Float64Array(values.length + 1);
  values.forEach((value, index) => (totals[index + 1] = totals[index] + value));
  return totals;
}

/** Return a function of time that sums the `amounts` whose times have come. Null is never. */
function totalOverTime(times_s, amounts) {
  const order = [...times_s.keys()].filter((row) => times_s[row] !== null && amounts[row]);
  order.sort((a, b) => times_s[a] - times_s[b]);
  const [sorted_s, totals] = [
    order.map((row) => times_s[row]),
    runningTotal(order.map((row) => amounts[row])),
  ];
  return (time_s) => totals[fleet.firstAfter(sorted_s, time_s)];
}

export class RecordedDay {
  /** `file` is null for a recording that the server has just made. */
  constructor(data, file) {
    prepare(data, file ?? "What the server sent");
    const { stage, requests, tracks, end_s } = data;
    Object.assign(this, { file, stage, requests, tracks, start_s: stage.start_s, end_s, gaps: [] });
    this.title = `${data.title}, seed ${data.seed}`;
    this.label = data.controller;
    this.settings = { controller: data.controller, seed: data.seed, ...data.scenario };
    this.endReward = data.end_reward ?? 0;
    this.demand = data.demand_digest;
    this.changes = data.capacity_changes;
    this.streets = stage.streets && new Streets(stage.streets);
    this.firstRow = Int32Array.from(runningTotal(data.track_rows));
    this.spentBefore = runningTotal(tracks.cost);
    this.losses = new Losses(requests);
    this.decidedBy = totalOverTime(
      requests.decided_s,
      requests.time_s.map(() => 1),
    );
    this.earnedBy = totalOverTime(requests.decided_s, requests.earned);
    this.samples = Array.from({ length: SAMPLES + 1 }, (_, index) =>
      fleet.sampleOf(
        stage,
        this.frameAt(this.start_s + ((end_s - this.start_s) * index) / SAMPLES, false),
      ),
    );
  }

  /** The row that a vehicle is on, the next one, and the share of the time between them gone by. */
  #rowAt(vehicle, time_s) {
    const times_s = this.tracks.time_s;
    const after = this.firstRow[vehicle + 1];
    const row = fleet.firstAfter(times_s, time_s, this.firstRow[vehicle] + 1, after) - 1;
    const next = Math.min(row + 1, after - 1);
    return { row, next, share: shareOf(times_s[row], time_s, times_s[next]) };
  }

  #pointAt({ row, next, share }) {
    const { x_km, y_km, node, turns } = this.tracks;
    if (turns[row]) return this.streets.pointAt(node[row], turns[row], share);
    return [
      x_km[row] + share * (x_km[next] - x_km[row]),
      y_km[row] + share * (y_km[next] - y_km[row]),
    ];
  }

  #lineFrom(place) {
    const { x_km, y_km, node, turns } = this.tracks;
    const { row, next, share } = place;
    if (turns[row]) return this.streets.lineFrom(node[row], turns[row], share);
    return [this.#pointAt(place), [x_km[next], y_km[next]]];
  }

  /** The moment just after any decision taken at `time_s`. */
  frameAt(time_s, withPositions = true) {
    const { stage, tracks, firstRow, spentBefore } = this;
    const lost = this.losses.countBy(time_s);
    const frame = {
      time_s,
      reward: this.earnedBy(time_s) + (time_s >= this.end_s ? this.endReward : 0),
      served: this.decidedBy(time_s) - lost,
      lost,
      position_km: new Float64Array(2 * stage.vehicles),
      soc: new Float64Array(stage.vehicles),
      activity: new Uint8Array(stage.vehicles),
      load: new Uint8Array(stage.vehicles),
      station: new Int32Array(stage.vehicles).fill(-1),
      capacity: this.#capacityAt(time_s),
      occupancy: new Int32Array(stage.posts.length),
      queue: new Int32Array(stage.posts.length),
      ...this.#requestsAt(time_s),
    };
    const { soc, cost } = tracks;
    for (let vehicle = 0; vehicle < stage.vehicles; vehicle++) {
      const place = this.#rowAt(vehicle, time_s);
      const { row, next, share } = place;
      if (withPositions) frame.position_km.set(this.#pointAt(place), 2 * vehicle);
      frame.soc[vehicle] = soc[row] + share * (soc[next] - soc[row]);
      frame.load[vehicle] = tracks.load[row];
      // A drive is paid up to the end of its edge, which may lie beyond the recording's.
      const paid = shareOf(tracks.time_s[row], time_s, Math.min(tracks.time_s[next], this.end_s));
      frame.reward -= spentBefore[row] - spentBefore[firstRow[vehicle]] + paid * cost[row];
      const activity = (frame.activity[vehicle] = tracks.activity[row]);
      if (!fleet.isAtStation(activity)) continue;
      frame.station[vehicle] = tracks.subject[row];
      (activity === fleet.CHARGING ? frame.occupancy : frame.queue)[tracks.subject[row]]++;
    }
    return frame;
  }

  #requestsAt(time_s) {
    const { requests } = this;
    const issued = fleet.firstAfter(requests.time_s, time_s);
    const hasCome = (at_s) => at_s !== null && at_s <= time_s;
    const recent = { issued, request_km: [], outcome: [] };
    for (let at = fleet.firstAfter(requests.time_s, time_s - fleet.RECENT_S); at < issued; at++) {
      const isLost = requests.vehicle[at] < 0 && !(requests.cancelled_s[at] > time_s);
      recent.request_km.push(requests.origin_x_km[at], requests.origin_y_km[at]);
      recent.outcome.push(
        hasCome(requests.decided_s[at]) ? (isLost ? fleet.LOST : fleet.SERVED) : fleet.WAITING,
      );
    }
    return recent;
  }

  #capacityAt(time_s) {
    const capacity = [...this.stage.posts];
    const { location, posts } = this.changes;
    const past = fleet.firstAfter(this.changes.time_s, time_s);
    for (let change = 0; change < past; change++) capacity[location[change]] = posts[change];
    return capacity;
  }

  /** Null if there is no such request. */
  async rider(request) {
    return request < this.requests.time_s.length ? riderOf(this.requests, request) : null;
  }

  #ridersOf(vehicle) {
    if (this.given?.vehicle !== vehicle) {
      const rows = [...this.requests.vehicle.keys()].filter(
        (row) => this.requests.vehicle[row] === vehicle,
      );
      this.given = { vehicle, riders: rows.map((row) => riderOf(this.requests, row)) };
    }
    return this.given.riders;
  }

  /** The stops that a vehicle has been given and not yet made, and the way that it took to them. */
  planOf(vehicle, { time_s }) {
    const stops = this.#ridersOf(vehicle)
      .filter((rider) => rider.decided_s <= time_s)
      .flatMap(({ request, pickup_s, drop_off_s, origin_km, destination_km }) => [
        { request, is_pickup: true, time_s: pickup_s, point_km: origin_km },
        { request, is_pickup: false, time_s: drop_off_s, point_km: destination_km },
      ])
      .filter((stop) => stop.time_s > time_s)
      .sort((a, b) => a.time_s - b.time_s);
    const now = this.#rowAt(vehicle, time_s);
    const route_km = stops.length ? this.#lineFrom(now) : [];
    for (
      let row = now.next;
      row + 1 < this.firstRow[vehicle + 1] && this.tracks.time_s[row] < stops.at(-1)?.time_s;
      row++
    ) {
      route_km.push(...this.#lineFrom({ row, next: row + 1, share: 0 }));
    }
    return { stops, route_km };
  }

  /** A vehicle's charge and activity over time, and a job for each thing that it did. */
  async dayOf(vehicle) {
    const { time_s, soc, activity } = this.tracks;
    const day = { points: [], jobs: [] };
    const after = this.firstRow[vehicle + 1];
    for (let row = this.firstRow[vehicle]; row < after; row++) {
      day.points.push({ time_s: time_s[row], soc: soc[row], activity: activity[row] });
      if (row + 1 === after || time_s[row + 1] === time_s[row]) continue;
      const line_km = this.#lineFrom({ row, next: row + 1, share: 0 });
      day.jobs.push({
        start_s: time_s[row],
        end_s: time_s[row + 1],
        activity: activity[row],
        line_km,
        detail: this.#describe(row),
      });
    }
    return day;
  }

  #describe(row) {
    const [activity, subject] = [this.tracks.activity[row], this.tracks.subject[row]];
    if (activity === fleet.CARRYING && this.stage.seats) return `${this.tracks.load[row]} aboard`;
    if (subject < 0) return "";
    if (activity === fleet.TO_PICKUP) return `request ${subject}`;
    if (activity === fleet.CARRYING) return `earns ${number(this.requests.earned[subject], 2)}`;
    return `${activity === fleet.MOVING ? "to" : "at"} location ${subject}`;
  }

  /** A station's use, as a point before and after each change. */
  stationDay(site) {
    const { time_s, activity, subject } = this.tracks;
    const changes = [];
    for (let vehicle = 0; vehicle < this.stage.vehicles; vehicle++) {
      for (
        let row = this.firstRow[vehicle], after = this.firstRow[vehicle + 1];
        row < after;
        row++
      ) {
        if (subject[row] !== site || !fleet.isAtStation(activity[row])) continue;
        const name = activity[row] === fleet.CHARGING ? "occupancy" : "queue";
        changes.push([time_s[row], (use) => use[name]++]);
        if (row + 1 < after) changes.push([time_s[row + 1], (use) => use[name]--]);
      }
    }
    this.changes.time_s.forEach((at_s, row) => {
      if (this.changes.location[row] === site)
        changes.push([at_s, (use) => (use.capacity = this.changes.posts[row])]);
    });
    const use = { occupancy: 0, queue: 0, capacity: this.stage.posts[site] };
    const points = [{ ...use, time_s: this.start_s }];
    for (const [at_s, change] of changes.sort((a, b) => a[0] - b[0])) {
      // Of several changes at one instant, only the outcome is a state that the station was in.
      if (points.at(-1).time_s === at_s) points.pop();
      else points.push({ ...use, time_s: at_s });
      change(use);
      points.push({ ...use, time_s: at_s });
    }
    return [...points, { ...use, time_s: this.end_s }];
  }
}
