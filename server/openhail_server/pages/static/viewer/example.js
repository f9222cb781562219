// A plan for the task at hand that shows how one is written.
import { clock } from "/assets/format.js";

export const PLAN_HELP =
  'One entry for each train that changes. "hold" gives earliest departures by station, ' +
  '"to" and "from" end or start a run early, and "cancel": true cancels it.';

/** Holds the first train that has not started for five minutes. */
export function examplePlan({ trains, now_min }) {
  const waiting = trains.find(({ calls }) => calls[0].scheduled_departure_min > now_min);
  if (!waiting) return [];
  const [{ point, scheduled_departure_min }] = waiting.calls;
  return [{ train: waiting.train, hold: { [point]: clock(60 * (scheduled_departure_min + 5)) } }];
}
