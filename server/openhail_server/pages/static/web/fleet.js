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

export const isAtStation = (activity) => activity === QUEUED || activity === CHARGING;

const bandsOf = (colours, labelOf) =>
  colours.map((colour, band) => ({ label: labelOf(band), colour }));

/** The ways to colour vehicles. `bandOf` gives a vehicle's index in `bands`. */
export const COLOURINGS = {
  activity: { bands: ACTIVITIES, bandOf: (_, frame, vehicle) => frame.activity[vehicle] },
  charge: {
    // Fifths of a battery, on the viridis scale, whose lightness alone tells them apart.
    bands: bandsOf(
      ["#440154", "#3b528b", "#21918c", "#5ec962", "#e3cf10"],
      (band) => `${20 * band}–${20 * band + 20}%`,
    ),
    bandOf: (_, frame, vehicle) => Math.min(Math.max(Math.floor(frame.soc[vehicle] * 5), 0), 4),
  },
  load: {
    bands: bandsOf(
      ["#aab2bb", "#7cc4ee", "#2a8fd0", "#0b4f96", "#2a0a4a"],
      (band) => ["empty", "¼ full", "½ full", "¾ full", "full"][band],
    ),
    // To the nearest quarter, but "empty" and "full" are exact.
    bandOf({ seats }, { load }, vehicle) {
      const quarters = 4 * Math.min(load[vehicle] / seats[vehicle], 1);
      return quarters % 4 ? Math.min(Math.max(Math.round(quarters), 1), 3) : quarters;
    },
  },
};

export const colouringsOf = (stage) =>
  Object.keys(COLOURINGS).filter((name) => name !== "load" || stage.seats);

/** How many vehicles are in each band. */
export function tally(stage, frame, colouring) {
  const { bands, bandOf } = COLOURINGS[colouring];
  const counts = bands.map(() => 0);
  for (let vehicle = 0; vehicle < stage.vehicles; vehicle++)
    counts[bandOf(stage, frame, vehicle)]++;
  return counts;
}

export const sitesOf = ({ posts }) => [...posts.keys()].filter((site) => posts[site] > 0);

/** In words; empty if all of the station's posts are in service. */
export function outageOf({ posts }, { capacity }, site) {
  const out = posts[site] - capacity[site];
  return out > 0 ? `outage${capacity[site] ? ` of ${out} ${out > 1 ? "posts" : "post"}` : ""}` : "";
}

export const spansDays = (stage) => stage.end_s > 86400;

/** Days change at midnight on the local clock. */
export const dayName = (stage, time_s) =>
  `day ${Math.floor((time_s + stage.clock_offset_s) / 86400) + 1}`;

export function localClock(stage, time_s, withSeconds = false) {
  const day = spansDays(stage) ? `${dayName(stage, time_s)} ` : "";
  return day + clock(time_s + stage.clock_offset_s, withSeconds);
}

/** The few numbers of a frame that the charts show. */
export function sampleOf(stage, frame) {
  const { time_s, reward, served, issued } = frame;
  const soc = frame.soc.reduce((sum, share) => sum + share, 0) / stage.vehicles;
  return {
    time_s,
    reward,
    service_rate: served / issued,
    soc,
    counts: tally(stage, frame, "activity"),
  };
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
