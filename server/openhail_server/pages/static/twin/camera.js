// A camera that circles a point on the ground, and the gestures that move it.

const FOCAL_SHARE = 0.95; // of the canvas's width
const within = (value, low, high) => Math.min(Math.max(value, low), high);

export class Camera {
  target = [0, 0];
  bearing = 0; // radians clockwise from north, of where it looks
  pitch = 0.5;
  distance_m = 1000;

  zoom(factor) {
    this.distance_m = within(this.distance_m * factor, 50, 300_000);
  }

  turn(right, down) {
    this.bearing += right;
    this.pitch = within(this.pitch + down, 0.08, 1.5);
  }

  /** Fix the view for one frame of a canvas of this size. */
  prepare(width, height) {
    const [sin, cos] = [Math.sin(this.bearing), Math.cos(this.bearing)];
    const [sinPitch, cosPitch] = [Math.sin(this.pitch), Math.cos(this.pitch)];
    const back_m = this.distance_m * cosPitch;
    this.eye = [this.target[0] - sin * back_m, this.target[1] - cos * back_m, this.distance_m * sinPitch];
    Object.assign(this, { width, height, sin, cos, sinPitch, cosPitch, focal: FOCAL_SHARE * width });
    this.near_m = this.distance_m / 20;
    this.middle = 0.56 * height;
    this.horizon = this.middle - this.focal * Math.tan(this.pitch);
  }

  /** Metres right, up and ahead of the eye. */
  see([x, y, z = 0]) {
    const [east, north, up] = [x - this.eye[0], y - this.eye[1], z - this.eye[2]];
    const ahead = east * this.sin + north * this.cos;
    return [east * this.cos - north * this.sin, ahead * this.sinPitch + up * this.cosPitch, ahead * this.cosPitch - up * this.sinPitch];
  }

  toScreen([right, up, depth]) {
    return [this.width / 2 + (this.focal * right) / depth, this.middle - (this.focal * up) / depth];
  }

  /** `{x, y, depth, pxPerM}`, or null if nothing within `radius_m` of the point is in the picture. */
  spot(point, radius_m = 0) {
    const seen = this.see(point);
    if (seen[2] < this.near_m) return null;
    const [x, y] = this.toScreen(seen);
    const pxPerM = this.focal / seen[2];
    const margin = radius_m * pxPerM;
    const isOutside = x < -margin || x > this.width + margin || y < -margin || y > this.height + margin;
    return isOutside ? null : { x, y, depth: seen[2], pxPerM };
  }

  /** A ring's corners on screen, cut where it passes behind the eye. */
  outline(ring) {
    const corners = [];
    const seen = ring.map((point) => this.see(point));
    seen.forEach((to, index) => {
      const from = seen.at(index - 1);
      if (from[2] < this.near_m !== to[2] < this.near_m) {
        const share = (this.near_m - from[2]) / (to[2] - from[2]);
        corners.push(this.toScreen(from.map((value, axis) => value + share * (to[axis] - value))));
      }
      if (to[2] >= this.near_m) corners.push(this.toScreen(to));
    });
    return corners;
  }
}

const KEYS = {
  ArrowLeft: (camera) => camera.turn(0.1, 0),
  ArrowRight: (camera) => camera.turn(-0.1, 0),
  ArrowUp: (camera) => camera.turn(0, 0.06),
  ArrowDown: (camera) => camera.turn(0, -0.06),
  "+": (camera) => camera.zoom(0.8),
  "-": (camera) => camera.zoom(1.25),
};

/** Drag turns; the wheel or a pinch zooms; dragging with Shift or two fingers slides. */
export function steer(canvas, camera, { onChange, onSlide }) {
  const pointers = new Map();
  const listen = (type, handle) => canvas.addEventListener(type, handle, { passive: false });
  const spread = () => Math.hypot(...[...pointers.values()].reduce((a, b) => [a[0] - b[0], a[1] - b[1]]));

  function slide(right_px, down_px) {
    const right_m = (-right_px * camera.distance_m) / camera.focal;
    const ahead_m = (down_px * camera.distance_m) / camera.focal / camera.sinPitch;
    const [x, y] = camera.target;
    camera.target = [x + right_m * camera.cos + ahead_m * camera.sin, y - right_m * camera.sin + ahead_m * camera.cos];
    onSlide();
  }

  listen("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, [event.clientX, event.clientY]);
  });
  listen("lostpointercapture", (event) => pointers.delete(event.pointerId));
  listen("pointermove", ({ pointerId, clientX, clientY, shiftKey }) => {
    if (!pointers.has(pointerId)) return;
    const [right_px, down_px] = [clientX - pointers.get(pointerId)[0], clientY - pointers.get(pointerId)[1]];
    const before = spread();
    pointers.set(pointerId, [clientX, clientY]);
    if (pointers.size === 2) camera.zoom((before + 1) / (spread() + 1));
    if (shiftKey || pointers.size > 1) slide(right_px / pointers.size, down_px / pointers.size);
    else camera.turn(right_px / 200, down_px / 300);
    onChange();
  });
  listen("wheel", (event) => {
    event.preventDefault();
    camera.zoom(1.15 ** Math.sign(event.deltaY));
    onChange();
  });
  listen("keydown", (event) => {
    if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    KEYS[event.key](camera);
    onChange();
  });
}
