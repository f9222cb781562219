// One episode or two under one player, kept in step with the address.
import { readAddress, writeAddress } from "/assets/address.js";
import { el, select } from "/assets/dom.js";
import { setCredits } from "/assets/frame.js";
import { Player } from "/assets/player.js";
import { Camera } from "./camera.js";
import { Charts } from "./charts.js";
import { localClock } from "./fleet.js";
import { Side } from "./side.js";

// Numbers that change at every frame cannot be read, and cost a layout each time.
const TEXT_EVERY_MS = 150;
const RIDES_EVERY_MS = 3000;

function namesOf(days) {
  if (days.length === 1) return [null];
  const place = (day) => (days[0].title === days[1].title ? "" : ` on ${day.title}`);
  return days.map((day, side) => `${"AB"[side]}: ${day.label}${place(day)}`);
}

function titleOf([first, second]) {
  if (second) return first.title === second.title ? first.title : "Two recordings";
  return first.isLive ? first.title : `${first.title}: ${first.label}`;
}

export class Screen {
  constructor(days, { status = null } = {}) {
    const address = readAddress();
    const stages = days.map((day) => day.stage);
    const least = (values) => Math.min(...values);
    const most = (values) => Math.max(...values);
    const span = {
      ...stages[0],
      start_s: least(stages.map((s) => s.start_s)),
      end_s: most(stages.map((s) => s.end_s)),
    };
    const corner = (pick, end) =>
      [0, 1].map((axis) => pick(stages.map((s) => s.bounds_km[end][axis])));
    const camera = new Camera([corner(least, 0), corner(most, 1)]);
    const names = namesOf(days);
    const seek = (time_s) => {
      this.player.seek(time_s);
      this.player.pause();
    };
    Object.assign(this, { text_ms: 0, rides_ms: 0 });
    this.sides = days.map(
      (day, side) => new Side(day, names[side], camera, (v) => this.choose(v), seek),
    );
    this.charts = new Charts(days, names, span, seek);
    this.player = new Player({
      start_s: least(days.map((day) => day.start_s)),
      end_s: most(days.map((day) => day.end_s)),
      time_s: Number(address.t),
      speeds: [1, 10, 60, 300, 1200, 3600],
      speed: 300,
      label: (time_s) => localClock(span, time_s, true),
      onTime: (time_s) => this.#draw(time_s),
      onRest: (time_s) => days[0].isLive || writeAddress({ t: Math.ceil(time_s * 1000) / 1000 }),
    });
    const titles = el("h1", {}, titleOf(days));
    this.element = el(
      "div",
      { class: "stack" },
      el(
        "div",
        { class: "row apart" },
        el("div", { class: "row" }, titles, status),
        this.#options(address),
      ),
      days.some((day) => day.demand !== days[0].demand) &&
        el(
          "p",
          { class: "notice error" },
          "These two had different requests, so they do not compare fairly.",
        ),
      el("div", { class: "card controls" }, this.player.element),
      el(
        "div",
        { class: days.length > 1 ? "board pair" : "board" },
        this.sides.map((side) => side.element),
        this.charts.element,
        this.sides.map((side) => side.details),
      ),
    );
    setCredits(stages.map(({ credit }) => credit && `Data: ${credit}`));
    this.choose(/^\d+$/.test(address.vehicle) ? Number(address.vehicle) : null);
  }

  #options(address) {
    this.colouring = select(["activity", "charge"], address.colour, {
      onchange: () => {
        writeAddress({ colour: this.colouring.value });
        this.player.redraw();
      },
    });
    this.number = el("input", {
      type: "number",
      min: 0,
      max: Math.max(...this.sides.map(({ day }) => day.stage.vehicles)) - 1,
      placeholder: "or click one",
      onchange: () =>
        this.number.reportValidity() &&
        this.choose(this.number.value ? this.number.valueAsNumber : null),
    });
    const labelled = (text, control) => el("label", { class: "row small" }, text, control);
    const back = el("a", { href: "./" }, "Open another");
    return el(
      "div",
      { class: "row options" },
      labelled("Colour by", this.colouring),
      labelled("Vehicle", this.number),
      back,
    );
  }

  async choose(vehicle) {
    this.vehicle = vehicle;
    this.number.value = vehicle ?? "";
    writeAddress({ vehicle });
    await this.#loadVehicle();
  }

  async #loadVehicle() {
    const { vehicle } = this;
    this.rides_ms = performance.now();
    const within = (side) =>
      vehicle !== null && vehicle < side.day.stage.vehicles ? vehicle : null;
    await Promise.all(this.sides.map((side) => side.vehicleDay.choose(within(side))));
    this.player.redraw();
  }

  /** After a watched day has grown. */
  refresh() {
    this.charts.refresh();
    const due_ms = Math.max(this.rides_ms + RIDES_EVERY_MS - performance.now(), 0);
    this.reload ??= setTimeout(() => {
      this.reload = null;
      this.#loadVehicle();
    }, due_ms);
  }

  #draw(time_s) {
    const isMoving = this.player.playing && time_s < this.player.end_s;
    const withText = !isMoving || performance.now() - this.text_ms > TEXT_EVERY_MS;
    if (withText) this.text_ms = performance.now();
    for (const side of this.sides) side.draw(time_s, this.colouring.value === "charge", withText);
    this.charts.setTime(time_s);
  }
}
