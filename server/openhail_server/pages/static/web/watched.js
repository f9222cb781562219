// A session that an agent drives, as the moments of its episode that this page has seen.
import { getJson } from "/assets/api.js";
import * as fleet from "./fleet.js";

const MOST_FRAMES = 2000;
const MOST_SIGHTINGS = 4e6;
// Over a longer gap, a straight line says nothing of where a vehicle went.
const LONGEST_GLIDE_S = 900;

export class WatchedDay {
  constructor(path, member, { view, stage }, title) {
    Object.assign(this, { path, member, view, stage, title, isLive: true });
    this.#begin(null);
  }

  get start_s() {
    return this.times_s[0];
  }

  get end_s() {
    return this.times_s.at(-1);
  }

  #begin(episode) {
    Object.assign(this, { episode, frames: [], times_s: [], samples: [], rides: new Map() });
  }

  /** Keep a reply of the frame route. */
  add({ episode, frame }) {
    if (episode !== this.episode) this.#begin(episode);
    // A second step at the same instant replaces the first.
    const place = this.frames.length - (frame.time_s === this.end_s ? 1 : 0);
    frame.position_km = Float32Array.from(frame.position_km);
    frame.soc = Float32Array.from(frame.soc);
    frame.activity = Uint8Array.from(frame.activity);
    this.frames[place] = frame;
    this.times_s[place] = frame.time_s;
    this.samples[place] = fleet.sampleOf(frame);
    if (place > Math.min(MOST_FRAMES, MOST_SIGHTINGS / this.stage.vehicles)) {
      for (const list of ["frames", "times_s", "samples"]) {
        this[list] = this[list].filter((_, index) => index % 2 === 0 || index === place);
      }
    }
  }

  /** The last moment seen by `time_s`, with its vehicles moved on towards the next. */
  frameAt(time_s) {
    const index = Math.max(fleet.firstAfter(this.times_s, time_s) - 1, 0);
    const [frame, next] = [this.frames[index], this.frames[index + 1]];
    if (!next || next.time_s - frame.time_s > LONGEST_GLIDE_S) return frame;
    const share = (time_s - frame.time_s) / (next.time_s - frame.time_s);
    const position_km = frame.position_km.map((km, at) => km + share * (next.position_km[at] - km));
    return { ...frame, position_km };
  }

  /** Once the episode is gone from the server, the rides last fetched stand. */
  async #ridesOf(vehicle) {
    const query = { member: this.member, vehicle };
    const rides = await getJson(`${this.path}/rides`, query).catch((error) => {
      if (error.status !== 404) throw error;
    });
    if (rides?.view === this.view && rides.episode === this.episode) this.rides.set(vehicle, rides);
    if (!this.rides.has(vehicle)) throw new Error("The server no longer has this episode.");
    return this.rides.get(vehicle);
  }

  /** The server knows all of a vehicle's rides; its charge is known only for the moments seen. */
  async dayOf(vehicle) {
    const rides = await this.#ridesOf(vehicle);
    const ends = ["origin_x_km", "origin_y_km", "destination_x_km", "destination_y_km"];
    const jobs = rides.request.map((request, ride) => ({
      activity: fleet.CARRYING,
      start_s: rides.pickup_s[ride],
      end_s: rides.drop_off_s[ride],
      ends_km: ends.map((name) => rides[name][ride]),
      detail: `request ${request}`,
    }));
    const points = this.frames.map(({ time_s, soc, activity }) => ({
      time_s,
      soc: soc[vehicle],
      activity: activity[vehicle],
    }));
    return { points, legs: jobs, jobs };
  }
}
