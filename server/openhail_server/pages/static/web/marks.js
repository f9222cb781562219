// The symbols of the map, in the sizes that suit a fleet and a zoom.
import { colour } from "/assets/format.js";
import { sprite } from "./canvas.js";
import { ACTIVITIES, COLOURINGS } from "./fleet.js";

function mark(radius, path, { fill, stroke, width = 1 }) {
  return sprite(2 * Math.ceil(radius + width), (context) => {
    Object.assign(context, { fillStyle: fill, strokeStyle: stroke, lineWidth: width });
    if (fill) context.fill(path);
    context.stroke(path);
  });
}

function dot(radius, style) {
  const path = new Path2D();
  path.arc(0, 0, radius, 0, 2 * Math.PI);
  return mark(radius, path, style);
}

export function marksOf(radius) {
  const plain = ({ colour }) => dot(radius, { fill: colour, stroke: "#fff", width: 0.5 });
  const ringed = ({ colour: fill }) =>
    dot(radius, { fill, stroke: "#000", width: Math.max(radius / 3.5, 0.9) });
  const [r, s] = [radius + 0.5, radius * 0.8];
  const plus = new Path2D(`M${-s} 0H${s}M0 ${-s}V${s}`);
  const cross = new Path2D(`M${-r} ${-r}L${r} ${r}M${-r} ${r}L${r} ${-r}`);
  const triangle = new Path2D(`M0 ${-r}L${r} ${r}H${-r}Z`);
  return {
    ...Object.fromEntries(
      Object.entries(COLOURINGS).map(([name, { bands }]) => [name, bands.map(plain)]),
    ),
    lowActivity: ACTIVITIES.map(ringed),
    booking: mark(r, new Path2D(`M0 ${-r}L${r} 0L0 ${r}L${-r} 0Z`), { stroke: "#8a4fb0" }),
    // By outcome: served, lost, waiting.
    requests: [
      mark(s, plus, { stroke: colour("muted") }),
      mark(r, cross, { stroke: colour("vermilion"), width: 1.8 }),
      mark(r, triangle, { fill: colour("yellow"), stroke: colour("ink") }),
    ],
    // Pale and opaque, so that no number of them adds up to more than a tint.
    crowdedRequests: [
      mark(s, plus, { stroke: "#ccd2d9" }),
      mark(r, cross, { stroke: "#f2b48c" }),
      mark(r, triangle, { fill: colour("yellow"), stroke: "#c9bf3a" }),
    ],
  };
}
