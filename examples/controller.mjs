// Plays one episode over the msgpack WebSocket, and prints its reward.
//   npm install --prefix examples
//   node examples/controller.mjs [URL] [SCENARIO as JSON] [SEED]
// Each request goes to the closest vehicle that the mask allows, and idle vehicles with under
// 8 kWh go to the closest station. Observations come as deltas; see docs/reference/protocol.md.
import { on } from "node:events";
import { decode, encode } from "@msgpack/msgpack";
import WebSocket from "ws";

const [url = "http://127.0.0.1:8000", scenario = '"manhattan-100"', seed = "1"] =
  process.argv.slice(2);

// The token travels as a subprotocol, which a browser can send too.
const token = Buffer.from(process.env.OPENHAIL_TOKEN ?? "none").toString("base64url");
const subprotocols = ["openhail.v1", `openhail.token.${token}`];
const socket = new WebSocket(`${url.replace(/^http/, "ws")}/v1/ws`, subprotocols);
const messages = on(socket, "message", { close: ["close"] });

async function receive() {
  const { value, done } = await messages.next();
  if (done) throw new Error("The server closed the connection.");
  const reply = decode(value[0]);
  if (reply.error) throw new Error(`${reply.error.code}: ${reply.error.message}`);
  return reply.result;
}

function call(message) {
  socket.send(encode(message));
  return receive();
}

// The observation is one block of memory, seen through a typed array for each field.
const ARRAYS = { float64: Float64Array, int32: Int32Array };
const aligned = (bytes) => new Uint8Array(bytes).buffer;
const seen = {};
let words;

function observe({ layout, block, clock, index, value }) {
  if (layout) {
    words = new BigUint64Array(block.length / 8);
    for (const { path, dtype, shape, offset } of layout)
      seen[path] = new ARRAYS[dtype](words.buffer, offset, shape.reduce((a, b) => a * b, 1));
  }
  if (block) return words.set(new BigUint64Array(aligned(block)));
  for (const times of [seen["V.time"], seen["V.t_dest"]])
    times?.forEach((time, vehicle) => (times[vehicle] = Math.max(time, clock)));
  const values = new BigUint64Array(aligned(value));
  new Uint32Array(aligned(index)).forEach((word, i) => (words[word] = values[i]));
}

function closest(points, [x, y], isAllowed) {
  let best = null;
  for (let i = 0, least = Infinity; i < points.length / 2; i++) {
    const [dx, dy] = [points[2 * i] - x, points[2 * i + 1] - y];
    if (isAllowed(i) && dx * dx + dy * dy < least) [best, least] = [i, dx * dx + dy * dy];
  }
  return best;
}

function decide({ assignment }) {
  const mayServe = (vehicle) => (assignment.data[vehicle >> 3] >> (vehicle & 7)) & 1;
  const chosen = closest(seen["V.loc"], seen["request.orig"], mayServe);
  const moves = [];
  seen["V.Q"].forEach((energy, vehicle) => {
    if (seen["V.type"][vehicle] !== 0 || energy >= 8 || vehicle === chosen) return;
    const here = seen["V.loc"].subarray(2 * vehicle);
    const location = closest(seen["chargers.loc"], here, (d) => seen["chargers.capacity"][d] > 0);
    moves.push({ vehicle, location, charge: true });
  });
  return { assignments: chosen === null ? [] : [{ row: 0, vehicle: chosen }], moves };
}

await receive(); // the greeting
await call({ op: "open", scenario: JSON.parse(scenario) });
const view = { delta: true, masks: true };
let result = await call({ op: "reset", number: 1, seed: Number(seed), ...view });
let reward = 0;
while (!result.terminated) {
  observe(result.delta);
  const action = decide(result.masks);
  result = await call({ op: "step", number: result.number + 1, action, ...view });
  reward += result.reward;
}
await call({ op: "close" });
console.log(reward);
