// The map: the ground on one canvas, drawn when the view changes, and the fleet on another above it.
import { el } from "/assets/dom.js";
import { colour } from "/assets/format.js";
import { freshContext, Sheet } from "./canvas.js";
import * as fleet from "./fleet.js";
import { drawFareFactors, drawGround } from "./ground.js";
import { drawRider, drawRing, drawVehicleDay } from "./highlights.js";
import { marksOf } from "./marks.js";

const [INK, ORANGE, ALERT] = ["ink", "orange", "alert"].map(colour);
const GOLDEN = (Math.sqrt(5) - 1) / 2;
const PICK_PX = 14;
const STATION_PX = 4;
const FEW_STATIONS = 12;
const MOST_LABELS = 60;
const MOST_BOLD_MARKS = 100;
const LOW_SOC = 0.2;

export class FleetMap {
  constructor(stage, camera, onPick) {
    Object.assign(this, { stage, camera, scene: null, view: null, labels: [] });
    this.sites = fleet.sitesOf(stage);
    this.place_px = new Float32Array(2 * stage.vehicles);
    [this.ground, this.fares] = [el("canvas"), el("canvas", { class: "fares" })];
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
    this.element = el("div", { class: "map" }, this.ground, this.fares, this.surface, zoom, this.caption);
    camera.steerFrom(this.surface, (x, y) => onPick(this.#pick(x, y)));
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
    drawGround(
      freshContext(this.ground, this.view.width, this.view.height),
      stage,
      this.view,
      this.#toPixels,
    );
    this.faresKey = null;
    if (this.scene) this.draw(this.scene);
  }

  #toPixels = (x_km, y_km) => {
    const { left, top, scale } = this.view;
    return [left + scale * x_km, top - scale * y_km];
  };

  /** `scene` is `{frame, colouring}`, with a chosen `site`, `rider`, or `vehicle`, `jobs` and `plan`. */
  draw(scene) {
    this.scene = scene;
    if (!this.view) return;
    const context = freshContext(this.surface, this.view.width, this.view.height);
    const { frame, vehicle, rider, site } = scene;
    this.#drawFares(frame);
    for (let at = 0; at < frame.booking_km?.length; at += 2)
      this.sheet.stamp(this.marks.booking, ...this.#toPixels(frame.booking_km[at], frame.booking_km[at + 1]));
    // A few marks of unserved riders stand out above the fleet, but many would hide it.
    const unserved = frame.outcome.reduce((count, code) => count + (code !== fleet.SERVED), 0);
    const isCrowded = unserved > MOST_BOLD_MARKS;
    const marks = isCrowded ? this.marks.crowdedRequests : this.marks.requests;
    const isAbove = (outcome) => !isCrowded && outcome !== fleet.SERVED;
    this.#stampRequests(frame, marks, (outcome) => !isAbove(outcome));
    this.#stampVehicles(scene);
    this.#stampRequests(frame, marks, isAbove);
    this.sheet.printTo(context);
    this.#drawStations(context, frame);
    if (rider) drawRider(context, rider, this.#toPixels);
    if (site !== undefined) drawRing(context, this.#toPixels(...this.stage.location_km[site]));
    if (vehicle === undefined) return;
    drawVehicleDay(context, scene, this.#toPixels);
    drawRing(context, this.place_px.subarray(2 * vehicle));
  }

  /** They change seldom, and so have a canvas of their own. */
  #drawFares({ fare_factors }) {
    const key = fare_factors?.join();
    if (!key || key === this.faresKey) return;
    this.faresKey = key;
    const context = freshContext(this.fares, this.view.width, this.view.height);
    drawFareFactors(context, this.stage, fare_factors, this.#toPixels);
  }

  #stampRequests({ outcome, request_km }, marks, isWanted) {
    outcome.forEach((code, at) => {
      if (!isWanted(code)) return;
      const [x, y] = this.#toPixels(request_km[2 * at], request_km[2 * at + 1]);
      this.sheet.stamp(marks[code], x, y);
    });
  }

  #stampVehicles({ frame, colouring }) {
    const { stage, place_px, parked_px, marks } = this;
    const [{ position_km, activity, soc }, { bandOf }] = [frame, fleet.COLOURINGS[colouring]];
    const { left, top, scale } = this.view;
    // The idle go underneath.
    for (const isIdle of [true, false]) {
      for (let vehicle = 0, at = 0; vehicle < activity.length; vehicle++, at += 2) {
        const doing = activity[vehicle];
        if ((doing === fleet.IDLE) !== isIdle) continue;
        const parked = isIdle || fleet.isAtStation(doing) ? 1 : 0;
        const x = (place_px[at] = left + scale * position_km[at] + parked * parked_px[at]);
        const y = (place_px[at + 1] =
          top - scale * position_km[at + 1] + parked * parked_px[at + 1]);
        const isRinged = colouring === "activity" && soc[vehicle] < LOW_SOC;
        this.sheet.stamp(
          (isRinged ? marks.lowActivity : marks[colouring])[bandOf(stage, frame, vehicle)],
          x,
          y,
        );
      }
    }
  }

  /** Where labels would collide, an outage keeps its own, and then the longer queue. */
  #drawStations(context, frame) {
    const [{ occupancy, capacity, queue }, { width, height }] = [frame, this.view];
    const isOut = (site) => capacity[site] < this.stage.posts[site];
    const labels = (this.labels = []);
    // Many labels would hide the fleet, so from afar only those that tell of trouble stay.
    const isTight = this.sites.length > FEW_STATIONS * this.camera.zoom;
    Object.assign(context, { strokeStyle: INK, lineWidth: 1.2 });
    for (const site of this.sites.toSorted((a, b) => isOut(b) - isOut(a) || queue[b] - queue[a])) {
      const [x, y] = this.#toPixels(...this.stage.location_km[site]);
      if (x < 0 || y < 0 || x > width || y > height) continue;
      context.strokeRect(x - STATION_PX, y - STATION_PX, 2 * STATION_PX, 2 * STATION_PX);
      if (labels.length === MOST_LABELS || (isTight && !isOut(site) && !queue[site])) continue;
      const parts = [
        capacity[site] && `${occupancy[site]}/${capacity[site]}`,
        queue[site] && `+${queue[site]}`,
        isOut(site) && "outage",
      ];
      const text = `${site}: ${parts.filter(Boolean).join(" ")}`;
      const length = context.measureText(text).width + 6;
      const isFree = (from) =>
        from >= 0 &&
        from + length <= width &&
        labels.every(
          (l) => Math.abs(l.y - y) > 15 || from > l.from + l.length || from + length < l.from,
        );
      const sides = [x + 9, x - 9 - length];
      const from = (x < width / 2 ? sides.reverse() : sides).find(isFree);
      if (from !== undefined) labels.push({ site, text, from, y, length });
    }
    for (const { site, text, from, y, length } of labels) {
      context.fillStyle = isOut(site) ? ALERT : queue[site] ? ORANGE : "#ffffffe0";
      context.fillRect(from, y - 7, length, 14);
      context.fillStyle = isOut(site) ? "#fff" : "#000";
      context.fillText(text, from + 3, y + 0.5);
    }
  }

  /** What is at a click, as `{kind, id}`, or null. What is drawn on top wins a near tie. */
  #pick(x, y) {
    const label = this.labels.find(
      (l) => Math.abs(l.y - y) <= 7 && l.from <= x && x <= l.from + l.length,
    );
    if (label) return { kind: "station", id: label.site };
    let [nearest, least_px] = [null, PICK_PX];
    const consider = (kind, id, [at_x, at_y], favour_px) => {
      const px = Math.hypot(at_x - x, at_y - y) - favour_px;
      if (px < least_px) [nearest, least_px] = [{ kind, id }, px];
    };
    const { issued, outcome, request_km } = this.scene.frame;
    for (const site of this.sites)
      consider("station", site, this.#toPixels(...this.stage.location_km[site]), STATION_PX);
    outcome.forEach((code, at) => {
      const point = this.#toPixels(request_km[2 * at], request_km[2 * at + 1]);
      consider("rider", issued - outcome.length + at, point, code === fleet.SERVED ? -2 : 3);
    });
    for (let vehicle = 0; vehicle < this.stage.vehicles; vehicle++)
      consider("vehicle", vehicle, this.place_px.subarray(2 * vehicle), 0);
    return nearest;
  }
}
