// How the chosen vehicle or rider stands out on the map.
import { colour } from "/assets/format.js";
import { ACTIVITIES } from "./fleet.js";

const INK = colour("ink");
const TRAIL_S = 7200;

function trace(context, points_px) {
  context.beginPath();
  for (const point of points_px) context.lineTo(...point);
}

/** With a white edge, so that it shows on any crowd. */
function strokeBoldly(context) {
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 5, lineJoin: "round" }).stroke();
  Object.assign(context, { strokeStyle: INK, lineWidth: 2.5 }).stroke();
}

export function drawRing(context, [x, y]) {
  context.beginPath();
  context.arc(x, y, 9, 0, 2 * Math.PI);
  strokeBoldly(context);
}

/** A dark disc for a pickup, and a light one for a drop-off. */
function drawStop(context, [x, y], text, isPickup) {
  context.beginPath();
  context.arc(x, y, 7.5, 0, 2 * Math.PI);
  Object.assign(context, { fillStyle: isPickup ? INK : "#fff", strokeStyle: INK, lineWidth: 1.5 });
  context.fill();
  context.stroke();
  Object.assign(context, { fillStyle: isPickup ? "#fff" : INK, textAlign: "center" });
  context.fillText(text, x, y + 0.5);
  context.textAlign = "left";
}

/** The last two hours' drives in their colours, then the way ahead and its stops in order. */
export function drawVehicleDay(context, { jobs, plan, frame: { time_s } }, toPixels) {
  const inPixels = (line_km) => line_km.map((point) => toPixels(...point));
  for (const { line_km, activity, start_s } of jobs) {
    if (!line_km || start_s > time_s) continue;
    const isRecent = start_s > time_s - TRAIL_S;
    context.globalAlpha = isRecent ? 0.9 : 0.25;
    trace(context, inPixels(line_km));
    Object.assign(context, {
      lineWidth: isRecent ? 2 : 1,
      strokeStyle: ACTIVITIES[activity].colour,
    }).stroke();
  }
  context.globalAlpha = 1;
  trace(context, inPixels(plan.route_km));
  strokeBoldly(context);
  plan.stops.forEach((stop, index) =>
    drawStop(context, toPixels(...stop.point_km), index + 1, stop.is_pickup),
  );
}

export function drawRider(context, { origin_km, destination_km }, toPixels) {
  const ends = [toPixels(...origin_km), toPixels(...destination_km)];
  context.setLineDash([6, 5]);
  trace(context, ends);
  strokeBoldly(context);
  context.setLineDash([]);
  drawStop(context, ends[1], "⚑", false);
  drawRing(context, ends[0]);
}
