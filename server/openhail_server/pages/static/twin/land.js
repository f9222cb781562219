// The sky, the plain ground, and the user's buildings and water.

export const WATER = "#a4cbe3";
const GROUND = "#d6e2c6";
const HAZE = "#eaf0ee";
const WATERWAY_WIDTH_M = 10;
const FIELD_LINES = 30;

/** Put the surroundings on the course's map. A course drawn straight is on no map. */
export function placeSurroundings(surroundings, course) {
  const { buildings = [], water = [], waterways = [] } = (course.origin && surroundings) || {};
  const onMap = (line) => line.map((degrees) => course.fromDegrees(degrees));
  return {
    buildings: buildings.map(({ rings, height_m }) => building(onMap(rings[0]), height_m)),
    water: [...water.map(({ rings }) => rings.map(onMap)), ...waterways.map(onMap).flatMap(banks)],
  };
}

function building(ring, height_m) {
  const turning = ring.reduce((sum, [x, y], index) => sum + ring.at(index - 1)[0] * y - x * ring.at(index - 1)[1], 0);
  const [x, y] = ring[0];
  const radius_m = ring.reduce((most, corner) => Math.max(most, Math.hypot(corner[0] - x, corner[1] - y)), height_m);
  return { footprint: turning < 0 ? ring.reverse() : ring, height_m, radius_m };
}

function banks(line) {
  return line.slice(1).map(([x2, y2], index) => {
    const [x1, y1] = line[index];
    const share = WATERWAY_WIDTH_M / 2 / (Math.hypot(x2 - x1, y2 - y1) || 1);
    const [east, north] = [(y2 - y1) * share, (x1 - x2) * share];
    return [[[x1 + east, y1 + north], [x2 + east, y2 + north], [x2 - east, y2 - north], [x1 - east, y1 - north]]];
  });
}

export function drawLand(painter, { buildings, water }) {
  const { context, camera } = painter;
  const { width, height, horizon } = camera;
  const wash = (top, bottom, from, to) => {
    const gradient = context.createLinearGradient(0, top, 0, bottom);
    gradient.addColorStop(0, from);
    gradient.addColorStop(1, to);
    Object.assign(context, { fillStyle: gradient }).fillRect(0, top, width, bottom - top);
  };
  Object.assign(context, { fillStyle: GROUND }).fillRect(0, 0, width, height);
  painter.strokes("#c5d3b4", 1, grid(camera));
  for (const rings of water) painter.fill(WATER, ...rings);
  wash(horizon, horizon + 0.3 * camera.focal, HAZE, `${HAZE}00`);
  if (horizon > 0) wash(0, horizon + 1, "#b5d5ee", HAZE);
  for (const { footprint, height_m, radius_m } of buildings) {
    painter.solid(footprint[0], radius_m, () => painter.prism(footprint, [[0, height_m, "#e4ddd2"]], "#b9a89a"));
  }
}

/** Lines on the ground, which give the eye its sense of depth. */
function grid({ target, distance_m }) {
  const step_m = 2 ** Math.round(Math.log2(distance_m / 7));
  const [x, y] = target.map((at_m) => Math.round(at_m / step_m) * step_m);
  const reach_m = FIELD_LINES * step_m;
  return Array.from({ length: 2 * FIELD_LINES + 1 }, (_, index) => index * step_m - reach_m).flatMap((shift_m) => [
    [[x + shift_m, y - reach_m], [x + shift_m, y + reach_m]],
    [[x - reach_m, y + shift_m], [x + reach_m, y + shift_m]],
  ]);
}
