// Reads and checks a recording's file, which openhail_core/recording/format.py defines.
import { ACTIVITIES, CARRYING } from "./fleet.js";

const VERSION = 3;
const MOST_JSON_BYTES = 500 * 2 ** 20;
const COLUMNS = {
  requests: [
    ...["time_s", "origin_x_km", "origin_y_km", "destination_x_km", "destination_y_km", "party"],
    ...["would_wait_s", "outcome", "decided_s", "vehicle", "pickup_s", "drop_off_s", "cancelled_s"],
    ...["earned"],
  ],
  tracks: ["time_s", "x_km", "y_km", "soc", "activity", "subject", "cost", "load", "node", "turns"],
  earnings: ["time_s", "amount"],
  odometer: ["time_s", "km"],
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

/** Version 1 has no streets, no pooling and no reason for a loss. As in recording/upgrade.py. */
function fromVersion1({ requests, tracks, scenario }) {
  const each = (table, value) => table.time_s.map(() => value);
  const outcomeOf = (decided_s, at) =>
    requests.vehicle[at] >= 0 ? "served" : decided_s === null ? "waiting" : "lost";
  for (const name of ["pickup_s", "drop_off_s", "cancelled_s"])
    requests[name] = each(requests, null);
  requests.party = each(requests, 1);
  requests.would_wait_s = each(requests, scenario.demand.max_wait_s);
  requests.outcome = requests.decided_s.map(outcomeOf);
  tracks.load = tracks.activity.map((activity) => Number(activity === CARRYING));
  tracks.node = each(tracks, -1);
  tracks.turns = each(tracks, "");
}

/** Version 2 has no ledger, so all that a request came to earn counts from its decision on. */
function fromVersion2(data) {
  const { decided_s, earned } = data.requests;
  const rows = [...decided_s.keys()].filter((row) => decided_s[row] !== null);
  rows.sort((a, b) => decided_s[a] - decided_s[b]);
  const earnings = { time_s: rows.map((row) => decided_s[row]), amount: rows.map((row) => earned[row]) };
  Object.assign(data, { earnings, plans: null, odometer: { time_s: [], km: [] } });
}

function fitsTogether(data) {
  const { stage, tracks, track_rows } = data;
  const hasColumns = ([table, names]) =>
    names.every((name) => data[table][name].length === data[table].time_s.length);
  return (
    Object.entries(COLUMNS).every(hasColumns) &&
    tracks.activity.every((code) => code in ACTIVITIES) &&
    (stage.streets?.edge_from.length || !tracks.turns.some(Boolean)) &&
    [stage.zones, stage.bounds_km].every(Array.isArray) &&
    stage.posts.length === stage.location_km.length &&
    track_rows.length === stage.vehicles &&
    track_rows.reduce((sum, rows) => sum + rows, 0) === tracks.time_s.length
  );
}

/** Bring a recording's JSON to the present version in place, or throw an error that names it. */
export function prepare(data, name) {
  if (data?.format !== "openhail-recording") {
    throw new Error(
      `${name} is not a recording, or is cut short. ` +
        "Choose a file as `openhail run --record FILE` wrote it, still packed with gzip.",
    );
  }
  if (![1, 2, VERSION].includes(data.version)) {
    throw new Error(
      `${name} has version ${data.version}, but this page reads versions 1 to ${VERSION}.`,
    );
  }
  try {
    if (data.version === 1) fromVersion1(data);
    if (data.version <= 2) fromVersion2(data);
    if (fitsTogether(data)) return;
  } catch {
    // A part is missing, or of another type.
  }
  throw new Error(`The recording ${name} is damaged: its parts do not fit together.`);
}
