// A recording, and any moment of it. Python does the same in recording/playback.py.
import { number } from "/assets/format.js";
import * as fleet from "./fleet.js";

const VERSION = 1;
const MOST_JSON_BYTES = 500 * 2 ** 20;
const SAMPLES = 288;
const COLUMNS = {
  requests: ["time_s", "origin_x_km", "origin_y_km", "decided_s", "vehicle", "earned"],
  tracks: ["time_s", "x_km", "y_km", "soc", "activity", "subject", "cost"],
  capacity_changes: ["time_s", "location", "posts"],
};

/** Unpack a file that the user chose. It never leaves the browser. */
export async function unpackFile(file) {
  const tooLarge = new Error(`${file.name} unpacks to more than the limit of 500 MiB.`);
  let size = 0;
  const limit = new TransformStream({
    transform(chunk, stream) {
      size += chunk.length;
      if (size > MOST_JSON_BYTES) throw tooLarge;
      stream.enqueue(chunk);
    },
  });
  const text = file.stream().pipeThrough(new DecompressionStream("gzip")).pipeThrough(limit);
  return new Response(text).json().catch(() => {
    if (size > MOST_JSON_BYTES) throw tooLarge;
    return null;
  });
}

function check(data, name) {
  if (data?.format !== "openhail-recording") {
    throw new Error(
      `${name} is not a recording, or is cut short. ` +
        "Choose a file as `openhail run --record FILE` wrote it, still packed with gzip.",
    );
  }
  if (data.version !== VERSION) {
    throw new Error(`${name} has version ${data.version}, but this page reads version ${VERSION}.`);
  }
  const hasColumns = ([table, names]) =>
    names.every((name) => Array.isArray(data[table]?.[name])) &&
    names.every((name) => data[table][name].length === data[table].time_s.length);
  const fits =
    Object.entries(COLUMNS).every(hasColumns) &&
    data.tracks.activity.every((code) => code in fleet.ACTIVITIES) &&
    Array.isArray(data.track_rows) &&
    data.track_rows.length === data.stage?.vehicles &&
    runningTotal(data.track_rows).at(-1) === data.tracks.time_s.length;
  if (!fits) throw new Error(`The recording ${name} is damaged: its parts do not fit together.`);
}

/** One entry longer than `values`: the sum of those before each. */
function runningTotal(values) {
  const totals = new Float64Array(values.length + 1);
  values.forEach((value, index) => (totals[index + 1] = totals[index] + value));
  return totals;
}

export class RecordedDay {
  constructor(data, name) {
    check(data, name);
    const { stage, requests, tracks, end_s } = data;
    Object.assign(this, { stage, requests, tracks, start_s: stage.start_s, end_s });
    this.title = `${data.title}, seed ${data.seed}`;
    this.label = data.controller;
    this.demand = data.demand_digest;
    this.changes = data.capacity_changes;
    this.firstRow = Int32Array.from(runningTotal(data.track_rows));
    this.spentBefore = runningTotal(tracks.cost);
    this.decided_s = requests.decided_s.map((time_s) => time_s ?? Infinity);
    const decided = [...this.decided_s.keys()].filter(
      (request) => this.decided_s[request] < Infinity,
    );
    decided.sort((a, b) => this.decided_s[a] - this.decided_s[b]);
    this.decisions = {
      time_s: decided.map((request) => this.decided_s[request]),
      served: runningTotal(decided.map((request) => requests.vehicle[request] >= 0)),
      earned: runningTotal(decided.map((request) => requests.earned[request])),
    };
    this.samples = Array.from({ length: SAMPLES + 1 }, (_, index) =>
      fleet.sampleOf(this.frameAt(this.start_s + ((end_s - this.start_s) * index) / SAMPLES)),
    );
  }

  /** The moment just after any decision taken at `time_s`. */
  frameAt(time_s) {
    const { stage, tracks, firstRow, spentBefore, decisions } = this;
    const decided = fleet.firstAfter(decisions.time_s, time_s);
    const frame = {
      time_s,
      reward: decisions.earned[decided],
      served: decisions.served[decided],
      lost: decided - decisions.served[decided],
      position_km: new Float64Array(2 * stage.vehicles),
      soc: new Float64Array(stage.vehicles),
      activity: new Uint8Array(stage.vehicles),
      capacity: this.#capacityAt(time_s),
      occupancy: new Int32Array(stage.posts.length),
      queue: new Int32Array(stage.posts.length),
      ...this.#requestsAt(time_s),
    };
    const { x_km, y_km, soc, cost } = tracks;
    for (let vehicle = 0; vehicle < stage.vehicles; vehicle++) {
      const first = firstRow[vehicle];
      const after = firstRow[vehicle + 1];
      const row = fleet.firstAfter(tracks.time_s, time_s, first + 1, after) - 1;
      const next = Math.min(row + 1, after - 1);
      const span_s = tracks.time_s[next] - tracks.time_s[row];
      const share = span_s > 0 ? (time_s - tracks.time_s[row]) / span_s : 0;
      frame.position_km[2 * vehicle] = x_km[row] + share * (x_km[next] - x_km[row]);
      frame.position_km[2 * vehicle + 1] = y_km[row] + share * (y_km[next] - y_km[row]);
      frame.soc[vehicle] = soc[row] + share * (soc[next] - soc[row]);
      frame.reward -= spentBefore[row] - spentBefore[first] + share * cost[row];
      const activity = (frame.activity[vehicle] = tracks.activity[row]);
      if (activity === fleet.CHARGING) frame.occupancy[tracks.subject[row]]++;
      else if (activity === fleet.QUEUED) frame.queue[tracks.subject[row]]++;
    }
    return frame;
  }

  #requestsAt(time_s) {
    const { requests } = this;
    const issued = fleet.firstAfter(requests.time_s, time_s);
    const recent = { issued, request_km: [], outcome: [] };
    for (let at = fleet.firstAfter(requests.time_s, time_s - fleet.RECENT_S); at < issued; at++) {
      const outcome = requests.vehicle[at] >= 0 ? fleet.SERVED : fleet.LOST;
      recent.request_km.push(requests.origin_x_km[at], requests.origin_y_km[at]);
      recent.outcome.push(this.decided_s[at] <= time_s ? outcome : fleet.WAITING);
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

  /** A vehicle's charge and activity over time, its legs on the map, and a line for each job. */
  async dayOf(vehicle) {
    const { time_s, x_km, y_km, soc, activity, subject } = this.tracks;
    const day = { points: [], legs: [], jobs: [] };
    const after = this.firstRow[vehicle + 1];
    for (let row = this.firstRow[vehicle]; row < after; row++) {
      day.points.push({ time_s: time_s[row], soc: soc[row], activity: activity[row] });
      if (row + 1 === after || time_s[row + 1] === time_s[row]) continue;
      const ends_km = [x_km[row], y_km[row], x_km[row + 1], y_km[row + 1]];
      day.legs.push({ ends_km, activity: activity[row], start_s: time_s[row] });
      const detail = this.#describe(activity[row], subject[row]);
      day.jobs.push({
        start_s: time_s[row],
        end_s: time_s[row + 1],
        activity: activity[row],
        detail,
      });
    }
    return day;
  }

  #describe(activity, subject) {
    if (activity === fleet.TO_PICKUP) return `request ${subject}`;
    if (activity === fleet.CARRYING) return `earns ${number(this.requests.earned[subject], 2)}`;
    if (subject < 0) return "";
    return `${activity === fleet.MOVING ? "to" : "at"} location ${subject}`;
  }
}
