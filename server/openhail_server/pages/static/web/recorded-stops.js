// The stops that a recorded vehicle had still to make at a moment, and its way to them.
import { firstAfter } from "./fleet.js";

export class RecordedStops {
  /** `streets` is null on the plane. */
  constructor({ requests, plans }, streets) {
    Object.assign(this, { requests, plans, streets, given: null, way: null });
  }

  #stop(request, is_pickup) {
    const end = is_pickup ? "origin" : "destination";
    const point_km = ["x", "y"].map((axis) => this.requests[`${end}_${axis}_km`][request]);
    const made_s = this.requests[is_pickup ? "pickup_s" : "drop_off_s"][request];
    return { request, is_pickup, point_km, made_s };
  }

  /** Of the last plan that the vehicle was given. */
  #planned(vehicle, time_s) {
    const { plans } = this;
    const [first, after] = [vehicle - 1, vehicle].map((each) => firstAfter(plans.vehicle, each));
    const row = firstAfter(plans.time_s, time_s, first, after) - 1;
    const stops = row < first ? [] : plans.stops[row];
    return stops.map((code) => this.#stop(code < 0 ? -1 - code : code, code < 0));
  }

  /** Without plans, a ride that is given is never taken back, or else that was not recorded. */
  #assigned(vehicle, time_s) {
    const { requests } = this;
    if (this.given?.vehicle !== vehicle) {
      const rows = [...requests.vehicle.keys()].filter((row) => requests.vehicle[row] === vehicle);
      this.given = { vehicle, rows };
    }
    return this.given.rows
      .filter((row) => requests.decided_s[row] <= time_s && requests.drop_off_s[row] > time_s)
      .flatMap((row) => [this.#stop(row, true), this.#stop(row, false)])
      .sort((a, b) => a.made_s - b.made_s);
  }

  /** `ahead_km` leads from the vehicle to the place at which it can next turn. */
  planOf(vehicle, time_s, ahead_km) {
    const given = this.plans ? this.#planned(vehicle, time_s) : this.#assigned(vehicle, time_s);
    // A stop that was never made has no time, and stands until the plan changes.
    const stops = given.filter(({ made_s }) => made_s === null || made_s > time_s);
    if (!stops.length) return { stops, route_km: [] };
    const points_km = [ahead_km.at(-1), ...stops.map((stop) => stop.point_km)];
    const key = points_km.join();
    if (this.way?.key !== key) this.way = { key, km: this.streets?.wayThrough(points_km) ?? points_km };
    return { stops, route_km: [...ahead_km, ...this.way.km] };
  }
}
