// Any moment of a recording. Python does the same in recording/playback.py.
import { number } from "/assets/format.js";
import * as fleet from "./fleet.js";
import { marketAt } from "./market.js";
import { RecordedStops } from "./recorded-stops.js";
import { prepare } from "./recording-file.js";
import { Losses, riderOf } from "./riders.js";
import { Streets } from "./streets.js";
import { countOverTime, runningTotal, totalOverTime } from "./totals.js";

const SAMPLES = 288;
const DRIVING = [fleet.TO_PICKUP, fleet.CARRYING, fleet.MOVING];

const shareOf = (start, now, end) => (end > start ? Math.max(now - start, 0) / (end - start) : 0);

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
    this.decidedBy = countOverTime(requests.decided_s);
    this.earnedBy = totalOverTime(data.earnings);
    this.odometer = data.odometer;
    this.reassignments = data.reassignments;
    this.market = { fare_factors: data.fare_factors, bookings: data.bookings };
    this.figures = data.key_figures;
    this.stops = new RecordedStops(data, this.streets);
    this.note =
      stage.seats && !data.plans
        ? "This recording is of an earlier release. Until its end the reward is approximate, and stops that were taken back are missing. Record it again for both."
        : null;
    this.samples = Array.from({ length: SAMPLES + 1 }, (_, index) =>
      fleet.sampleOf(
        stage,
        this.frameAt(this.start_s + ((end_s - this.start_s) * index) / SAMPLES, false),
      ),
    );
  }

  /** The row that a vehicle is on, the next one, and how far it has come between them. */
  #rowAt(vehicle, time_s) {
    const times_s = this.tracks.time_s;
    const after = this.firstRow[vehicle + 1];
    const row = fleet.firstAfter(times_s, time_s, this.firstRow[vehicle] + 1, after) - 1;
    const next = Math.min(row + 1, after - 1);
    const moments_s = [times_s[row], time_s, times_s[next]];
    const byOdometer = this.odometer.km.length && DRIVING.includes(this.tracks.activity[row]);
    const readings = byOdometer ? moments_s.map((at_s) => this.#odometerAt(at_s)) : moments_s;
    return { row, next, share: shareOf(...readings) };
  }

  #odometerAt(at_s) {
    const { time_s, km } = this.odometer;
    const next = fleet.firstAfter(time_s, at_s, 1, km.length - 1);
    return km[next - 1] + shareOf(time_s[next - 1], at_s, time_s[next]) * (km[next] - km[next - 1]);
  }

  /** The `point` reached, and the share of the row's energy and cost that is `used`. */
  #progress({ row, next, share }) {
    const { x_km, y_km, node, turns } = this.tracks;
    if (turns[row]) return this.streets.progress(node[row], turns[row], share);
    const point = [x_km, y_km].map((km) => km[row] + share * (km[next] - km[row]));
    return { point, used: share };
  }

  #lineFrom(place) {
    const { x_km, y_km, node, turns } = this.tracks;
    const { row, next, share } = place;
    if (turns[row]) return this.streets.lineFrom(node[row], turns[row], share);
    return [this.#progress(place).point, [x_km[next], y_km[next]]];
  }

  /** The moment just after any decision taken at `time_s`. */
  frameAt(time_s, withPositions = true) {
    const { stage, tracks, firstRow, spentBefore } = this;
    const [lost, isOver] = [this.losses.countBy(time_s), time_s >= this.end_s];
    const frame = {
      time_s,
      reward: this.earnedBy(time_s) + (isOver ? this.endReward : 0),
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
      ...(withPositions && marketAt(this.market, time_s)),
    };
    const { soc, cost } = tracks;
    for (let vehicle = 0; vehicle < stage.vehicles; vehicle++) {
      const place = this.#rowAt(vehicle, time_s);
      const { row, next, share } = place;
      // Following a drive's turns is slow, and for a chart matters only if the drive costs.
      const { point, used = share } = withPositions || cost[row] ? this.#progress(place) : {};
      if (point) frame.position_km.set(point, 2 * vehicle);
      frame.soc[vehicle] = soc[row] + used * (soc[next] - soc[row]);
      frame.load[vehicle] = tracks.load[row];
      // The tracks' costs are those that had been paid by the recording's end.
      const spent = isOver ? spentBefore[firstRow[vehicle + 1]] : spentBefore[row] + used * cost[row];
      frame.reward -= spent - spentBefore[firstRow[vehicle]];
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

  changesOf({ request, moves }) {
    if (!(moves > 0)) return [];
    const { time_s, request: requests, from_vehicle, to_vehicle } = this.reassignments;
    const rows = [...requests.keys()].filter((row) => requests[row] === request);
    return rows.map((row) => ({ time_s: time_s[row], from: from_vehicle[row], to: to_vehicle[row] }));
  }

  async keyFigures() {
    return { figures: this.figures, time_s: this.end_s };
  }

  planOf(vehicle, { time_s }) {
    const place = this.#rowAt(vehicle, time_s);
    const { point, turn = point } = this.#progress(place);
    return this.stops.planOf(vehicle, time_s, [point, turn]);
  }

  /** A vehicle's charge and activity over time, and a job for each thing that it did. */
  async dayOf(vehicle) {
    const { time_s, soc, activity } = this.tracks;
    const day = { points: [], jobs: [] };
    const after = this.firstRow[vehicle + 1];
    for (let row = this.firstRow[vehicle]; row < after; row++) {
      day.points.push({ time_s: time_s[row], soc: soc[row], activity: activity[row] });
      if (row + 1 === after || time_s[row + 1] === time_s[row]) continue;
      const last = day.jobs.at(-1);
      // A charge has a row wherever its power or its price changes.
      if (activity[row] === fleet.CHARGING && last?.activity === fleet.CHARGING) {
        last.end_s = time_s[row + 1];
        continue;
      }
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
