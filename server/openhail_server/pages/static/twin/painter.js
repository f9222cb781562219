// Draws one frame on a 2D canvas: flat things at once, then solid ones from far to near, then labels.
// The land is flat and what stands on it is small, so that order needs no depth buffer, and no WebGL.

const SUN = [-0.45, -0.89];
const LABEL_HEIGHT = 19;

function shaded(hex, light) {
  const channel = (at) => Math.min(Math.round(parseInt(hex.slice(at, at + 2), 16) * light), 255);
  return `rgb(${channel(1)} ${channel(3)} ${channel(5)})`;
}

export class Painter {
  #solids = [];
  #labels = [];

  constructor(context, camera) {
    Object.assign(this, { context, camera });
  }

  /** Fill rings at once. Inner rings are holes. */
  fill(fillStyle, ...rings) {
    const { context } = this;
    context.beginPath();
    for (const ring of rings) {
      this.camera.outline(ring).forEach(([x, y], index) => (index ? context.lineTo(x, y) : context.moveTo(x, y)));
    }
    context.fillStyle = fillStyle;
    context.fill("evenodd");
  }

  /** Stroke pairs of points at once, at a width in pixels. */
  strokes(strokeStyle, lineWidth, segments) {
    const { context } = this;
    context.beginPath();
    for (const segment of segments) {
      for (const [index, [x, y]] of this.camera.outline(segment).entries()) context[index ? "lineTo" : "moveTo"](x, y);
    }
    Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }

  /** Raise an anticlockwise footprint at once through `layers` of `[bottom_m, top_m, colour]`. */
  prism(footprint, layers, roof = layers.at(-1)[2]) {
    const { eye } = this.camera;
    const walls = footprint
      .map((to, index) => [footprint.at(index - 1), to])
      .filter(([[x1, y1], [x2, y2]]) => (y2 - y1) * (eye[0] - x1) + (x1 - x2) * (eye[1] - y1) > 0);
    if (footprint.length > 4) walls.sort((a, b) => this.camera.see(b[0])[2] - this.camera.see(a[0])[2]);
    for (const [[x1, y1], [x2, y2]] of walls) {
      const light = 0.82 + (0.14 * ((y2 - y1) * SUN[0] + (x1 - x2) * SUN[1])) / Math.hypot(x2 - x1, y2 - y1);
      for (const [bottom, top, colour] of layers) {
        this.fill(shaded(colour, light), [[x1, y1, bottom], [x2, y2, bottom], [x2, y2, top], [x1, y1, top]]);
      }
    }
    const top_m = Math.max(...layers.map((layer) => layer[1]));
    if (eye[2] > top_m) this.fill(roof, footprint.map(([x, y]) => [x, y, top_m]));
  }

  /** Call `draw(spot)` in its turn, if something of `radius_m` at `point` can be seen. */
  solid(point, radius_m, draw) {
    const spot = this.camera.spot(point, radius_m);
    if (spot && radius_m * spot.pxPerM > 0.5) this.#solids.push([spot, draw]);
  }

  /** A tag on a stalk: above the point if `side` is -1, below it if 1. Earlier ones get the best places. */
  label(point, text, { background, ink = "#fff", side = -1 }) {
    const spot = this.camera.spot(point);
    if (spot) this.#labels.push({ ...spot, text, background, ink, side });
  }

  finish() {
    for (const [spot, draw] of this.#solids.sort((a, b) => b[0].depth - a[0].depth)) draw(spot);
    const { context } = this;
    Object.assign(context, { font: "600 12px system-ui, sans-serif", textAlign: "left", textBaseline: "middle", lineWidth: 1 });
    const placed = [];
    for (const label of this.#labels) {
      const width = context.measureText(label.text).width + 12;
      const left = Math.min(Math.max(label.x - width / 2, 2), this.camera.width - width - 2);
      const isTaken = (y) => placed.some((other) => Math.abs(other.middle - y) <= LABEL_HEIGHT && left < other.left + other.width + 2 && other.left < left + width + 2);
      const middle = [0, 1, 2, 3, 4].map((row) => label.y + label.side * (20 + row * (LABEL_HEIGHT + 2))).find((y) => !isTaken(y));
      if (middle !== undefined) placed.push({ ...label, left, width, middle });
    }
    context.fillStyle = "#1b253088";
    for (const { x, y, middle } of placed) context.fillRect(x - 0.5, y, 1, middle - y);
    for (const { left, width, middle, text, background, ink } of placed) {
      context.beginPath();
      context.roundRect(left, middle - LABEL_HEIGHT / 2, width, LABEL_HEIGHT, 4);
      Object.assign(context, { fillStyle: background }).fill();
      Object.assign(context, { fillStyle: ink }).fillText(text, left + 6, middle + 1);
    }
  }
}
