// The codes of a frame, their names and colours, and what is derived from a frame.
import { clock, colour } from "/assets/format.js";

export const ACTIVITIES = [
  ["idle", "grey"],
  ["to pickup", "sky"],
  ["carrying", "blue"],
  ["moving", "purple"],
  ["queued", "orange"],
  ["charging", "green"],
].map(([label, hue]) => ({ label, colour: colour(hue) }));
export const [IDLE, TO_PICKUP, CARRYING, MOVING, QUEUED, CHARGING] = ACTIVITIES.keys();
export const [SERVED, LOST, WAITING] = [0, 1, 2];
export const RECENT_S = 600;

// Fifths of a battery, on the viridis scale, whose lightness alone tells them apart.
export const CHARGE_BANDS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#e3cf10"].map(
  (colour, band) => ({ label: `${20 * band}–${20 * band + 20}%`, colour }),
);
export const chargeBand = (soc) => Math.min(Math.max(Math.floor(soc * 5), 0), 4);

export function localClock(stage, time_s, withSeconds = false) {
  const day = stage.end_s > 86400 ? `day ${Math.floor(time_s / 86400) + 1} ` : "";
  return day + clock(time_s + stage.clock_offset_s, withSeconds);
}

/** The few numbers of a frame that charts and legends show. */
export function sampleOf(frame) {
  const counts = ACTIVITIES.map(() => 0);
  const bands = CHARGE_BANDS.map(() => 0);
  let total = 0;
  for (let vehicle = 0; vehicle < frame.soc.length; vehicle++) {
    counts[frame.activity[vehicle]]++;
    bands[chargeBand(frame.soc[vehicle])]++;
    total += frame.soc[vehicle];
  }
  const { time_s, reward, served, issued } = frame;
  const service_rate = issued ? served / issued : NaN;
  return { time_s, reward, service_rate, soc: total / frame.soc.length, counts, bands };
}

/** The first index from `low` to `high` whose time is after `time_s`; `high` if there is none. */
export function firstAfter(times_s, time_s, low = 0, high = times_s.length) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (times_s[middle] <= time_s) low = middle + 1;
    else high = middle;
  }
  return low;
}
