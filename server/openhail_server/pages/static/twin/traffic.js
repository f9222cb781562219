// Where every train and set is at a moment. Times and km are the graded ones; which track a train
// takes is no part of a plan, so that is chosen here. Offsets are metres to the right of rising km.

export const TRACK_GAP_M = 5;
export const TERMINAL_GAP_M = 10;
const LEAST_TERMINAL_TRACKS = 3;
const POINTS_KM = 0.07;
const ROUNDING_MIN = 0.01; // A stranded train's place is given to the metre.

/** Rise smoothly from 0 at `from` to 1 at `to`. */
function ease(value, from, to) {
  const share = Math.min(Math.max((value - from) / (to - from), 0), 1);
  return share * share * (3 - 2 * share);
}

function kmAt(path, time_min) {
  const next = path.findIndex(([at_min]) => at_min >= time_min);
  if (next < 0 || time_min < path[0][0]) return null;
  if (path[next][0] === time_min) return path[next][1];
  const [[from_min, from_km], [to_min, to_km]] = [path[next - 1], path[next]];
  return from_km + ((to_km - from_km) * (time_min - from_min)) / (to_min - from_min);
}

/** In whole minutes. A hold or a standstill that is yet to come does not count. */
function delaySoFar(train, km, time_min) {
  const calls = train.calls.filter((call) => call.departure_min !== null);
  const index = calls.findIndex((call) => call.departure_min >= time_min);
  const [previous, call] = [calls[index - 1], calls[index]];
  if (time_min < call.arrival_min) {
    const share = (km - previous.km) / (call.km - previous.km);
    const due_min = previous.scheduled_departure_min + share * (call.scheduled_arrival_min - previous.scheduled_departure_min);
    return Math.floor(time_min - due_min + ROUNDING_MIN);
  }
  const arrival_min = call.arrival_min - call.scheduled_arrival_min;
  const overdue_min = Math.floor(time_min - call.scheduled_departure_min);
  // As in the grade, the delay at a call is that of the departure, except where the run ends.
  if (call === calls.at(-1)) return arrival_min;
  return time_min < call.departure_min ? Math.max(arrival_min, overdue_min) : overdue_min;
}

const standingAt = ({ hold_min, point }, time_min) => `${hold_min !== null && time_min < hold_min ? "held at" : "at"} ${point}`;

export const isInForce = ({ start_min, end_min }, time_min) => start_min <= time_min && time_min < end_min;

export class Traffic {
  constructor(replay) {
    this.replay = replay;
    this.line = replay.line;
    this.yards = this.line.points.filter((point) => ["loop", "terminal"].includes(point.kind));
    this.visits = new Map(this.yards.map((yard) => [yard.code, this.#shareTracks(yard)]));
  }

  /** Each stay of a set at a station with points, on the first track that is free for it. */
  #shareTracks(yard) {
    const stays = this.replay.layovers.filter((layover) => layover.station === yard.code).map((layover) => ({ ...layover }));
    for (const { set, direction, calls } of this.replay.trains) {
      const call = calls.find((each) => each.point === yard.code && each.arrival_min !== null);
      if (call) stays.push({ set, direction, start_min: call.arrival_min, end_min: call.departure_min });
    }
    const visits = [];
    for (const stay of stays.sort((a, b) => a.start_min - b.start_min)) {
      const same = visits.findLast((visit) => visit.set === stay.set && visit.end_min >= stay.start_min);
      if (same) Object.assign(same, { end_min: Math.max(same.end_min, stay.end_min), direction: same.direction ?? stay.direction });
      else visits.push(stay);
    }
    for (const visit of visits) {
      const taken = visits.filter((other) => other.end_min >= visit.start_min).map((other) => other.track);
      const usual = yard.kind === "loop" && visit.direction < 0 ? 1 : 0;
      visit.track = [usual, ...visits.keys(), visits.length].find((track) => !taken.includes(track));
    }
    return visits;
  }

  trackCount(station) {
    if (station.kind !== "terminal") return station.tracks;
    return Math.max(LEAST_TERMINAL_TRACKS, ...this.visits.get(station.code).map((visit) => visit.track + 1));
  }

  stationOffset(station, track) {
    const gap_m = station.kind === "terminal" ? TERMINAL_GAP_M : TRACK_GAP_M;
    return ((this.trackCount(station) - 1) / 2 - track) * gap_m;
  }

  /** The open line's track for a direction. Trains keep right, and the two tracks merge at points. */
  lineOffset(km, direction) {
    const depths = this.line.single_track.map(({ km: [from, to] }) => Math.min(km - from, to - km));
    return (direction * TRACK_GAP_M * ease(Math.max(-1, ...depths), 0, -POINTS_KM)) / 2;
  }

  /** Lead from the open line's `offset_m` to a track of the station. */
  approachOffset(station, track, km, offset_m) {
    const share = ease(Math.abs(km - station.km), station.kind === "terminal" ? 0.4 : 0.23, 0.12);
    return offset_m + share * (this.stationOffset(station, track) - offset_m);
  }

  /** The direction whose track a closure leaves open. */
  openSide(closure) {
    return -(this.replay.trains.find((train) => train.train === closure.stranded_train)?.direction ?? 1);
  }

  #runningOffset(train, km, time_min) {
    let side = train.direction;
    for (const closure of this.replay.closures) {
      const depth_km = Math.min(km - Math.min(...closure.km), Math.max(...closure.km) - km);
      if (closure.effect === "one_track" && isInForce(closure, time_min) && closure.stranded_train !== train.train) {
        side += (this.openSide(closure) - side) * ease(depth_km, 0.25, 0.25 + POINTS_KM);
      }
    }
    const offset_m = this.lineOffset(km, side);
    const yard = this.yards.find((each) => Math.abs(each.km - km) < 0.5);
    const call = train.calls.find((each) => each.point === yard?.code);
    const visit = call && this.#visit(yard, train.set, call.arrival_min);
    return visit ? this.approachOffset(yard, visit.track, km, offset_m) : offset_m;
  }

  #visit(yard, set, time_min) {
    const holds = (visit) => visit.set === set && visit.start_min <= time_min && time_min <= visit.end_min;
    return this.visits.get(yard.code)?.find(holds);
  }

  /** `[{name, set, km, direction, late_min, state, offsetAt(km)}]`; a standing set has direction 0. */
  at(time_min) {
    const units = [];
    for (const train of this.replay.trains) {
      const km = kmAt(train.path, time_min);
      if (km === null) continue;
      const offsetAt = (at_km) => this.#runningOffset(train, at_km, time_min);
      const { set, direction } = train;
      units.push({ name: train.train, set, direction, km, offsetAt, ...this.#progress(train, km, time_min) });
    }
    for (const { set, station, km, start_min, end_min, leaves_as } of this.replay.layovers) {
      if (time_min < start_min || time_min > end_min || units.some((unit) => unit.set === set)) continue;
      const point = this.line.points.find((each) => each.code === station);
      const offsetAt = () => this.stationOffset(point, this.#visit(point, set, time_min)?.track ?? 0);
      units.push({ set, direction: 0, km, offsetAt, ...this.#standing(set, station, leaves_as, time_min) });
    }
    return units.sort((a, b) => a.km - b.km);
  }

  /** From when its next run is due to leave, a set is that train, and late. */
  #standing(set, station, leaves_as, time_min) {
    const call = this.replay.trains.find(({ train }) => train === leaves_as)?.calls.find(({ point }) => point === station);
    if (!call || time_min < call.scheduled_departure_min)
      return { name: `Set ${set}`, state: `at ${station}${leaves_as ? ` for ${leaves_as}` : ""}`, late_min: null };
    return { name: leaves_as, state: standingAt(call, time_min), late_min: Math.floor(time_min - call.scheduled_departure_min) };
  }

  #progress(train, km, time_min) {
    const isStation = (code) => this.line.points.some((point) => point.code === code && point.kind !== "junction");
    const call = train.calls.find((each) => each.departure_min !== null && each.departure_min >= time_min && isStation(each.point));
    const isStranded = this.replay.closures.some((each) => each.stranded_train === train.train && isInForce(each, time_min));
    const isThere = call.km === km;
    const late_min = delaySoFar(train, km, time_min);
    return { late_min, state: isStranded ? "stranded" : isThere ? standingAt(call, time_min) : `to ${call.point}` };
  }

  /** Whether the signals into a single-track section show stop: it is taken, or closed. */
  isBlocked([from_km, to_km], units, time_min) {
    const shuts = (closure) =>
      closure.effect === "closed" && isInForce(closure, time_min) && Math.min(...closure.km) < to_km && Math.max(...closure.km) > from_km;
    return units.some(({ km }) => from_km < km && km < to_km) || this.replay.closures.some(shuts);
  }
}
