// Sums of a recording's columns up to any time.
import { firstAfter } from "./fleet.js";

/** One entry longer than `values`: the sum of those before each. */
export function runningTotal(values) {
  const totals = new Float64Array(values.length + 1);
  values.forEach((value, index) => (totals[index + 1] = totals[index] + value));
  return totals;
}

/** Return a function of time that sums the amounts whose times, which are in order, have come. */
export function totalOverTime({ time_s: times_s, amount }) {
  const totals = runningTotal(amount);
  return (time_s) => totals[firstAfter(times_s, time_s)];
}

/** Return a function of time that counts the times that have come. Null is never. */
export function countOverTime(times_s) {
  const sorted_s = Float64Array.from(times_s.filter((time_s) => time_s !== null)).sort();
  return (time_s) => firstAfter(sorted_s, time_s);
}
