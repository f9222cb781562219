// What lies under the fleet: zones, their names and fare factors, streets, and a scale bar.
import { colour } from "/assets/format.js";
import { factorText, tintOf } from "./market.js";

const NAMED_ZONE_PX = 130;
const PRICED_ZONE_PX = 50;

/** Make a zone's outline the context's path, and return its middle and its width. */
function traceZone(context, { rings_km }, toPixels) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  context.beginPath();
  for (const ring of rings_km) {
    ring.forEach((point, index) => {
      const [x, y] = toPixels(...point);
      context[index ? "lineTo" : "moveTo"](x, y);
      [box[0], box[1]] = [Math.min(box[0], x), Math.min(box[1], y)];
      [box[2], box[3]] = [Math.max(box[2], x), Math.max(box[3], y)];
    });
  }
  return [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[2] - box[0]];
}

/** Return the names that have room, each with its place. */
function drawZones(context, zones, toPixels) {
  return zones.flatMap((zone) => {
    const [x, y, width] = traceZone(context, zone, toPixels);
    context.fill();
    context.stroke();
    return width > NAMED_ZONE_PX ? [[zone.name, x, y]] : [];
  });
}

/** Tint each zone by its fare factor, and write the factor where there is room. */
export function drawFareFactors(context, { zones }, factors, toPixels) {
  context.textAlign = "center";
  zones.forEach((zone, index) => {
    const factor = factors[index] ?? factors[0];
    if (factor === 1) return;
    const [x, y, width] = traceZone(context, zone, toPixels);
    context.fillStyle = tintOf(factor);
    context.fill();
    context.fillStyle = colour("ink");
    if (width > PRICED_ZONE_PX) context.fillText(factorText(factor), x, width > NAMED_ZONE_PX ? y + 13 : y);
  });
}

function drawStreets(context, { x_km, y_km, edge_from, edge_to, is_main }, toPixels, scale) {
  const width_px = Math.min(Math.max(0.012 * scale, 0.45), 4);
  for (const main of [false, true]) {
    Object.assign(context, {
      strokeStyle: main ? "#b4bdc7" : "#d0d6dd",
      lineWidth: (main ? 1.6 : 1) * width_px,
    });
    context.beginPath();
    edge_from.forEach((from, edge) => {
      if (is_main[edge] !== main) return;
      context.moveTo(...toPixels(x_km[from], y_km[from]));
      context.lineTo(...toPixels(x_km[edge_to[edge]], y_km[edge_to[edge]]));
    });
    context.stroke();
  }
}

export function drawGround(context, { zones, streets }, { width, height, scale }, toPixels) {
  // Among streets, a zone's border would pass for one.
  Object.assign(context, {
    fillStyle: "#fff",
    strokeStyle: streets ? "#fff" : "#c3cbd4",
    lineWidth: 0.8,
  });
  const names = drawZones(context, zones, toPixels);
  if (streets) drawStreets(context, streets, toPixels, scale);
  Object.assign(context, { fillStyle: colour("muted"), textAlign: "center" });
  for (const name of names) context.fillText(...name, NAMED_ZONE_PX);
  const bar_km = 10 ** Math.floor(Math.log10(140 / scale));
  context.fillRect(width - 10 - bar_km * scale, height - 10, bar_km * scale, 2);
  context.textAlign = "right";
  context.fillText(
    bar_km < 1 ? `${Math.round(bar_km * 1000)} m` : `${bar_km} km`,
    width - 10,
    height - 19,
  );
}
