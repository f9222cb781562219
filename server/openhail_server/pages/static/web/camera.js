// Which part of the city the maps show. Maps side by side share one.

const MOST_ZOOM = 40;
const CLICK_PX = 5;

export class Camera {
  constructor(bounds_km) {
    Object.assign(this, { bounds_km, listeners: [] });
    this.reset();
  }

  reset() {
    const [low, high] = this.bounds_km;
    this.#move(1, (low[0] + high[0]) / 2, (low[1] + high[1]) / 2);
  }

  /** How a box of this size shows the city: x_px = left + scale × x_km, y_px = top − scale × y_km. */
  viewOf({ clientWidth: width, clientHeight: height }) {
    const [low, high] = this.bounds_km;
    const km_per_px = Math.max((high[0] - low[0]) / width, (high[1] - low[1]) / height, 1e-3);
    const scale = (0.95 * this.zoom) / km_per_px;
    const [left, top] = [width / 2 - scale * this.x_km, height / 2 + scale * this.y_km];
    return { width, height, scale, left, top };
  }

  /** Zoom about a point that lies this far east and north of the middle. */
  zoomBy(factor, east_km = 0, north_km = 0) {
    const zoom = Math.min(Math.max(this.zoom * factor, 1), MOST_ZOOM);
    const pull = 1 - this.zoom / zoom;
    this.#move(zoom, this.x_km + pull * east_km, this.y_km + pull * north_km);
  }

  #move(zoom, x_km, y_km) {
    const [low, high] = this.bounds_km;
    this.zoom = zoom;
    this.x_km = Math.min(Math.max(x_km, low[0]), high[0]);
    this.y_km = Math.min(Math.max(y_km, low[1]), high[1]);
    for (const listener of this.listeners) listener();
  }

  /** Let the wheel zoom and a drag pan; `onClick(x_px, y_px)` gets what is neither. */
  steerFrom(surface, onClick) {
    let drag = null;
    const onWheel = (event) => {
      event.preventDefault();
      const { width, height, scale } = this.viewOf(surface);
      const [east_px, north_px] = [event.offsetX - width / 2, height / 2 - event.offsetY];
      this.zoomBy(Math.exp(-event.deltaY / 400), east_px / scale, north_px / scale);
    };
    surface.addEventListener("wheel", onWheel, { passive: false });
    surface.addEventListener("pointerdown", (event) => {
      surface.setPointerCapture(event.pointerId);
      drag = { event, x_km: this.x_km, y_km: this.y_km, hasMoved: false };
    });
    surface.addEventListener("pointermove", (event) => {
      if (!drag) return;
      const right_px = event.clientX - drag.event.clientX;
      const down_px = event.clientY - drag.event.clientY;
      drag.hasMoved ||= Math.hypot(right_px, down_px) > CLICK_PX;
      const { scale } = this.viewOf(surface);
      if (drag.hasMoved)
        this.#move(this.zoom, drag.x_km - right_px / scale, drag.y_km + down_px / scale);
    });
    surface.addEventListener("pointerup", (event) => {
      if (drag && !drag.hasMoved) onClick(event.offsetX, event.offsetY);
      drag = null;
    });
    surface.addEventListener("pointercancel", () => (drag = null));
  }
}
