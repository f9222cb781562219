// Riders, from the columns of requests that a recording or the server gives.
import { firstAfter } from "./fleet.js";

/** By the engine's name for each, with what the pages call it and what it means. */
export const REASONS = {
  nobody_in_reach: ["nobody in reach", "No vehicle could have come in time."],
  nobody_with_charge: [
    "nobody with the charge",
    "A vehicle could have come in time, but none had the charge for the ride.",
  ],
  declined: ["declined", "A vehicle could have taken the ride, but none was given it."],
  cancelled: ["cancelled", "The rider ran out of patience."],
  too_few_seats: ["too few seats", "No vehicle of the fleet has the seats for this party."],
  never_shown: [
    "never shown",
    "The request was never in a slot, so the controller did not see it.",
  ],
  lost: ["reason not recorded", "The engine was not keeping reasons at the time."],
};

/** Null for a request that was not lost, or if the time was not recorded. */
function lostAt({ outcome, cancelled_s, decided_s }, row) {
  return Object.hasOwn(REASONS, outcome[row]) ? (cancelled_s[row] ?? decided_s[row]) : null;
}

export function riderOf(columns, row) {
  const rider = Object.fromEntries(
    Object.entries(columns).map(([name, column]) => [name, column[row]]),
  );
  return {
    request: row,
    ...rider,
    origin_km: [rider.origin_x_km, rider.origin_y_km],
    destination_km: [rider.destination_x_km, rider.destination_y_km],
    lost_s: lostAt(columns, row),
  };
}

/** The lost among some requests, in order of their loss, for each reason and under "" for all. */
export class Losses {
  constructor(columns) {
    this.columns = columns;
    this.lists = new Map([["", { rows: [], times_s: [] }]]);
    const lost_s = columns.outcome.map((_, row) => lostAt(columns, row) ?? columns.time_s[row]);
    const rows = [...lost_s.keys()].filter((row) => Object.hasOwn(REASONS, columns.outcome[row]));
    for (const row of rows.sort((a, b) => lost_s[a] - lost_s[b])) {
      for (const reason of ["", columns.outcome[row]]) {
        if (!this.lists.has(reason)) this.lists.set(reason, { rows: [], times_s: [] });
        this.lists.get(reason).rows.push(row);
        this.lists.get(reason).times_s.push(lost_s[row]);
      }
    }
  }

  countBy(time_s, reason = "") {
    return firstAfter(this.lists.get(reason)?.times_s ?? [], time_s);
  }

  /** The last `most` riders lost by `time_s`, the latest first. */
  latest(time_s, reason, most) {
    const count = this.countBy(time_s, reason);
    const rows = this.lists.get(reason)?.rows.slice(Math.max(count - most, 0), count) ?? [];
    return rows.reverse().map((row) => riderOf(this.columns, row));
  }
}

/** Whether a ray from the point crosses the rings an odd number of times. */
function isInside([x, y], rings_km) {
  let crossings = 0;
  for (const ring of rings_km) {
    for (let corner = 1; corner < ring.length; corner++) {
      const [from, to] = [ring[corner - 1], ring[corner]];
      if (from[1] > y === to[1] > y) continue;
      crossings += x < from[0] + ((y - from[1]) / (to[1] - from[1])) * (to[0] - from[0]);
    }
  }
  return crossings % 2 === 1;
}

/** The name of the point's zone or of the nearest one, or else its coordinates. */
export function placeName({ zones }, [x, y]) {
  const zone = zones.find(({ rings_km }) => isInside([x, y], rings_km));
  if (zone || !zones.length) return zone?.name ?? `(${x.toFixed(1)}, ${y.toFixed(1)}) km`;
  const gaps_km = zones.map(({ rings_km }) =>
    rings_km.flat().reduce((least, corner) => Math.min(least, Math.hypot(corner[0] - x, corner[1] - y)), Infinity),
  );
  const gap_km = Math.min(...gaps_km);
  const { name } = zones[gaps_km.indexOf(gap_km)];
  return gap_km < 1 ? `by ${name}` : `${gap_km.toFixed(0)} km from ${name}`;
}
