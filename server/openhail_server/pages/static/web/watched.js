// A session that an agent drives, as the moments of its episode that this page has seen.
import { getJson } from "/assets/api.js";
import * as fleet from "./fleet.js";
import { Losses, riderOf } from "./riders.js";

const MOST_FRAMES = 2000;
const MOST_SIGHTINGS = 4e6;
// Over a longer time, a straight line says nothing of what happened.
const LONGEST_LINE_S = 900;
// Nor, over a longer time than this, of the streets that a vehicle took.
const LONGEST_STREET_LINE_S = 15;
const NO_PLAN = { stops: [], route_km: [] };

export class WatchedDay {
  constructor(path, member, { view, stage }, title) {
    Object.assign(this, { path, member, view, stage, title, isLive: true, vehicle: null });
    this.#begin(null);
  }

  get start_s() {
    return this.times_s[0];
  }

  get end_s() {
    return this.times_s.at(-1);
  }

  #begin(episode) {
    Object.assign(this, {
      episode,
      frames: [],
      times_s: [],
      samples: [],
      gaps: [],
      rides: new Map(),
    });
    Object.assign(this, { lost: new Map(), lostSince_s: 0, losses: new Losses({ outcome: [] }) });
  }

  /** Keep a reply of the frame route. */
  add({ episode, frame, plans }) {
    if (episode !== this.episode) this.#begin(episode);
    const seen_s = this.end_s ?? this.stage.start_s;
    if (frame.time_s - seen_s > LONGEST_LINE_S) this.gaps.push([seen_s, frame.time_s]);
    // A second step at the same instant replaces the first.
    const place = this.frames.length - (frame.time_s === this.end_s ? 1 : 0);
    frame.position_km = Float32Array.from(frame.position_km);
    frame.booking_km &&= Float32Array.from(frame.booking_km);
    frame.soc = Float32Array.from(frame.soc);
    frame.activity = Uint8Array.from(frame.activity);
    frame.load = Uint8Array.from(frame.load);
    frame.station = Int32Array.from(frame.station);
    this.frames[place] = Object.assign(frame, { plans });
    this.times_s[place] = frame.time_s;
    this.samples[place] = fleet.sampleOf(this.stage, frame);
    if (place > Math.min(MOST_FRAMES, MOST_SIGHTINGS / this.stage.vehicles)) {
      const edges_s = new Set([...this.gaps.flat(), frame.time_s]);
      const isKept = this.times_s.map((time_s, index) => index % 2 === 0 || edges_s.has(time_s));
      for (const list of ["frames", "times_s", "samples"])
        this[list] = this[list].filter((_, index) => isKept[index]);
    }
  }

  /** The last moment seen by `time_s`, with its vehicles moved on towards the next. */
  frameAt(time_s) {
    const index = Math.max(fleet.firstAfter(this.times_s, time_s) - 1, 0);
    const [frame, next] = [this.frames[index], this.frames[index + 1]];
    const longest_s = this.stage.streets ? LONGEST_STREET_LINE_S : LONGEST_LINE_S;
    if (!next || next.time_s - frame.time_s > longest_s) return frame;
    const share = (time_s - frame.time_s) / (next.time_s - frame.time_s);
    const position_km = frame.position_km.map((km, at) => km + share * (next.position_km[at] - km));
    return { ...frame, position_km };
  }

  /** From now on, frames come with this vehicle's stops. */
  watchVehicle(vehicle) {
    this.vehicle = vehicle;
  }

  planOf(vehicle, frame) {
    return frame.plans[vehicle] ?? NO_PLAN;
  }

  async #ask(route, query) {
    const { member, episode } = this;
    const reply = await getJson(`${this.path}/${route}`, { member, episode, ...query }).catch(
      (error) => {
        if (error.status !== 404) throw error;
      },
    );
    if (reply?.view === this.view && reply.episode === this.episode) return reply;
    throw new Error("The server no longer has this episode.");
  }

  /** Fetch the riders lost since the last time. After a failure, the list says how many it lacks. */
  async loadLosses() {
    if (this.frames.at(-1).lost === this.lost.size) return;
    const reply = await this.#ask("lost", { since_s: this.lostSince_s }).catch(() => null);
    if (!reply) return;
    reply.riders.request.forEach((request, row) =>
      this.lost.set(request, riderOf(reply.riders, row)),
    );
    this.lostSince_s = reply.time_s;
    const riders = [...this.lost.values()];
    const columns = Object.keys(reply.riders).map((name) => [
      name,
      riders.map((rider) => rider[name]),
    ]);
    this.losses = new Losses(Object.fromEntries(columns));
  }

  async rider(request) {
    if (this.lost.has(request)) return this.lost.get(request);
    const { riders } = await this.#ask("rider", { request });
    return riders.request.length ? riderOf(riders, 0) : null;
  }

  /** A watched session logs only a rider's last change of vehicle. */
  changesOf({ moves, moved_s, moved_from, vehicle }) {
    return moves > 0 ? [{ time_s: moved_s, from: moved_from, to: vehicle }] : [];
  }

  keyFigures() {
    return this.#ask("figures");
  }

  /** The server knows all of a vehicle's rides; its charge is known only for the moments seen. */
  async dayOf(vehicle) {
    const { rides } = this;
    const failure = await this.#ask("rides", { vehicle }).then(
      (reply) => void rides.set(vehicle, reply),
      (error) => error,
    );
    // Once the episode is gone from the server, the rides last fetched stand, but may be too few.
    const found = rides.get(vehicle);
    const jobs = (found?.request ?? []).flatMap((request, row) => {
      const [start_s, end_s] = [found.pickup_s[row], found.drop_off_s[row]];
      const point = (end) => [found[`${end}_x_km`][row], found[`${end}_y_km`][row]];
      const line_km =
        this.stage.streets || this.stage.seats ? null : [point("origin"), point("destination")];
      return start_s === null
        ? []
        : {
            activity: fleet.CARRYING,
            start_s,
            end_s: end_s ?? Infinity,
            line_km,
            detail: `request ${request}`,
          };
    });
    const points = this.frames.map(({ time_s, soc, activity }) => ({
      time_s,
      soc: soc[vehicle],
      activity: activity[vehicle],
    }));
    return { points, jobs: jobs.sort((a, b) => a.start_s - b.start_s), problem: failure };
  }

  stationDay(site) {
    return this.frames.map(({ time_s, occupancy, queue, capacity }) => ({
      time_s,
      occupancy: occupancy[site],
      queue: queue[site],
      capacity: capacity[site],
    }));
  }
}
