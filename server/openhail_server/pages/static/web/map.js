// The map: zones on one canvas, drawn when the view changes, and the fleet on another above it.
import { el } from "/assets/dom.js";
import { colour } from "/assets/format.js";
import { freshContext, Sheet } from "./canvas.js";
import * as fleet from "./fleet.js";
import { marksOf } from "./marks.js";

const [INK, MUTED, ORANGE] = ["ink", "muted", "orange"].map(colour);
const GOLDEN = (Math.sqrt(5) - 1) / 2;
const PICK_PX = 14;
const NAMED_ZONE_PX = 130;
const MOST_LABELS = 60;
const TRAIL_S = 7200;

export class FleetMap {
  constructor(stage, camera, onPick) {
    Object.assign(this, { stage, camera, scene: null, view: null });
    this.sites = [...stage.posts.keys()].filter((site) => stage.posts[site] > 0);
    this.place_px = new Float32Array(2 * stage.vehicles);
    this.ground = el("canvas");
    this.surface = el("canvas", { class: "fleet", role: "img", "aria-label": "Map of the fleet" });
    this.caption = el("p", { class: "caption small", hidden: true });
    const button = (symbol, label, onclick) =>
      el("button", { "aria-label": label, onclick }, symbol);
    const buttons = [
      button("+", "Zoom in", () => camera.zoomBy(1.6)),
      button("−", "Zoom out", () => camera.zoomBy(1 / 1.6)),
      button("⌂", "Show the whole city", () => camera.reset()),
    ];
    const zoom = el("div", { class: "zoom" }, buttons);
    this.element = el("div", { class: "map" }, this.ground, this.surface, zoom, this.caption);
    camera.steerFrom(this.surface, (x, y) => onPick(this.#nearest(x, y)));
    camera.listeners.push(() => this.#reframe());
    new ResizeObserver(() => this.#reframe()).observe(this.element);
  }

  #reframe() {
    if (!this.element.clientWidth || !this.element.clientHeight) return;
    const { stage, camera } = this;
    this.view = camera.viewOf(this.element);
    // With the whole city in view there is nowhere to pan, so a finger may scroll the page.
    this.surface.style.touchAction = camera.zoom > 1 ? "none" : "pan-y";
    const radius = Math.min(Math.max(11 / stage.vehicles ** 0.22, 1.2) * camera.zoom ** 0.35, 6);
    this.marks = marksOf(radius);
    this.sheet = new Sheet(this.view.width, this.view.height);
    // Vehicles parked at a location share one point; each gets a place of its own around it.
    const crowd_px = Math.min(
      0.9 * radius * Math.sqrt(stage.vehicles / stage.posts.length),
      0.3 * this.view.scale,
    );
    this.parked_px = this.place_px.map((_, at) => {
      const vehicle = at >> 1;
      const distance = crowd_px * Math.sqrt((vehicle * Math.SQRT2) % 1);
      return distance * (at % 2 ? Math.sin : Math.cos)(2 * Math.PI * GOLDEN * vehicle);
    });
    this.#drawGround();
    if (this.scene) this.draw(this.scene);
  }

  #toPixels(x_km, y_km) {
    const { left, top, scale } = this.view;
    return [left + scale * x_km, top - scale * y_km];
  }

  #drawGround() {
    const { width, height, scale } = this.view;
    const context = freshContext(this.ground, width, height);
    const names = [];
    Object.assign(context, { fillStyle: "#fff", strokeStyle: "#c3cbd4", lineWidth: 0.8 });
    for (const { name, rings_km } of this.stage.zones) {
      const box = [Infinity, Infinity, -Infinity, -Infinity];
      context.beginPath();
      for (const ring of rings_km) {
        ring.forEach((point, index) => {
          const [x, y] = this.#toPixels(...point);
          context[index ? "lineTo" : "moveTo"](x, y);
          [box[0], box[1]] = [Math.min(box[0], x), Math.min(box[1], y)];
          [box[2], box[3]] = [Math.max(box[2], x), Math.max(box[3], y)];
        });
      }
      context.fill();
      context.stroke();
      if (box[2] - box[0] > NAMED_ZONE_PX)
        names.push([name, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2]);
    }
    Object.assign(context, { fillStyle: MUTED, textAlign: "center" });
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

  /** `scene` is `{frame, byCharge, vehicle, legs}`; the last two are of the chosen vehicle. */
  draw(scene) {
    this.scene = scene;
    if (!this.view) return;
    const context = freshContext(this.surface, this.view.width, this.view.height);
    const { frame, vehicle, legs } = scene;
    this.#stampRequests(frame, (outcome) => outcome === fleet.SERVED);
    this.#stampVehicles(scene);
    this.#stampRequests(frame, (outcome) => outcome !== fleet.SERVED);
    this.sheet.printTo(context);
    if (vehicle !== null) this.#drawChosen(context, vehicle, legs, frame.time_s);
    this.#drawStations(context, frame);
  }

  #stampRequests({ outcome, request_km }, isWanted) {
    outcome.forEach((code, at) => {
      if (!isWanted(code)) return;
      const [x, y] = this.#toPixels(request_km[2 * at], request_km[2 * at + 1]);
      this.sheet.stamp(this.marks.requests[code], x, y);
    });
  }

  #stampVehicles({ frame: { position_km, activity, soc }, byCharge }) {
    const { place_px, parked_px, marks } = this;
    const { left, top, scale } = this.view;
    // The idle go underneath.
    for (const isIdle of [true, false]) {
      for (let vehicle = 0, at = 0; vehicle < activity.length; vehicle++, at += 2) {
        const doing = activity[vehicle];
        if ((doing === fleet.IDLE) !== isIdle) continue;
        const parked = isIdle || doing >= fleet.QUEUED ? 1 : 0;
        const x = (place_px[at] = left + scale * position_km[at] + parked * parked_px[at]);
        const y = (place_px[at + 1] =
          top - scale * position_km[at + 1] + parked * parked_px[at + 1]);
        const band = fleet.chargeBand(soc[vehicle]);
        const picture = byCharge
          ? marks.charge[band]
          : (band ? marks.activity : marks.lowActivity)[doing];
        this.sheet.stamp(picture, x, y);
      }
    }
  }

  /** Where labels would collide, the station with the longer queue keeps its own. */
  #drawStations(context, { occupancy, capacity, queue }) {
    const { width, height } = this.view;
    const labels = [];
    Object.assign(context, { strokeStyle: INK, lineWidth: 1.2 });
    for (const site of this.sites.toSorted((a, b) => queue[b] - queue[a])) {
      const [x, y] = this.#toPixels(...this.stage.location_km[site]);
      if (x < 0 || y < 0 || x > width || y > height) continue;
      context.strokeRect(x - 4, y - 4, 8, 8);
      if (labels.length === MOST_LABELS) continue;
      const text = `${occupancy[site]}/${capacity[site]}${queue[site] ? ` +${queue[site]}` : ""}`;
      const length = context.measureText(text).width + 6;
      const isFree = (from) =>
        labels.every(
          (l) => Math.abs(l.y - y) > 15 || from > l.from + l.length || from + length < l.from,
        );
      const sides = [x + 9, x - 9 - length];
      const from = (x < width / 2 ? sides.reverse() : sides).find(isFree);
      if (from !== undefined) labels.push({ text, from, y, length, hasQueue: queue[site] > 0 });
    }
    for (const { text, from, y, length, hasQueue } of labels) {
      context.fillStyle = hasQueue ? ORANGE : "#ffffffe0";
      context.fillRect(from, y - 7, length, 14);
      context.fillStyle = "#000";
      context.fillText(text, from + 3, y + 0.5);
    }
  }

  /** The whole day's legs faintly, and those of the last two hours in full. */
  #drawChosen(context, vehicle, legs, time_s) {
    for (const { ends_km, activity, start_s } of legs) {
      const isRecent = start_s <= time_s && start_s > time_s - TRAIL_S;
      context.globalAlpha = isRecent ? 1 : 0.35;
      context.lineWidth = isRecent ? 2.5 : 1;
      context.strokeStyle = fleet.ACTIVITIES[activity].colour;
      context.beginPath();
      context.moveTo(...this.#toPixels(ends_km[0], ends_km[1]));
      context.lineTo(...this.#toPixels(ends_km[2], ends_km[3]));
      context.stroke();
    }
    context.globalAlpha = 1;
    context.beginPath();
    context.arc(this.place_px[2 * vehicle], this.place_px[2 * vehicle + 1], 9, 0, 2 * Math.PI);
    for (const [strokeStyle, lineWidth] of [
      ["#fff", 5],
      [INK, 2.5],
    ]) {
      Object.assign(context, { strokeStyle, lineWidth }).stroke();
    }
  }

  #nearest(x, y) {
    let [nearest, least_px] = [null, PICK_PX];
    for (let vehicle = 0; vehicle < this.stage.vehicles; vehicle++) {
      const px = Math.hypot(this.place_px[2 * vehicle] - x, this.place_px[2 * vehicle + 1] - y);
      if (px < least_px) [nearest, least_px] = [vehicle, px];
    }
    return nearest;
  }
}
