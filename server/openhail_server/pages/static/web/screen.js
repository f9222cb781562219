// One episode or two under one player, kept in step with the address.
import { readAddress, writeAddress } from "/assets/address.js";
import { el, select } from "/assets/dom.js";
import { setCredits } from "/assets/frame.js";
import { Player } from "/assets/player.js";
import { knownOr, noticeAbout, timeOf } from "/assets/unknown.js";
import { Camera } from "./camera.js";
import { Charts } from "./charts.js";
import { comparison } from "./comparison.js";
import { colouringsOf, localClock } from "./fleet.js";
import { KINDS, Side } from "./side.js";

// Numbers that change at every frame cannot be read, and cost a layout each time.
const TEXT_EVERY_MS = 150;
const RELOAD_EVERY_MS = 3000;

function namesOf(days) {
  if (days.length === 1) return [null];
  return days.map(
    ({ file, label }, side) => `${"AB"[side]}: ${file ? `${file} (${label})` : label}`,
  );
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
    Object.assign(this, { text_ms: 0, loaded_ms: 0 });
    const actions = { seek, choose: (choice) => this.choose(choice) };
    this.sides = days.map((day, side) => new Side(day, names[side], camera, actions));
    this.charts = new Charts(days, names, span, seek);
    this.player = new Player({
      start_s: least(days.map((day) => day.start_s)),
      end_s: most(days.map((day) => day.end_s)),
      time_s: timeOf(address),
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
      days.length > 1 && comparison(days),
      [...new Set(days.map((day) => day.note))].map((note) => note && el("p", { class: "span small" }, note)),
      el("div", { class: "card controls" }, this.player.element),
      el(
        "div",
        { class: days.length > 1 ? "board pair" : "board" },
        this.sides.map((side) => side.element),
        days.length > 1 ? this.#aside() : this.charts.element,
        this.sides.map((side) => side.details),
      ),
    );
    setCredits(stages.map(({ credit }) => credit && `Data: ${credit}`));
    const kind = KINDS.find((name) => address[name]);
    const id = /^\d+$/.test(address[kind]) ? Number(address[kind]) : address[kind];
    this.choose(kind ? { kind, id } : null);
  }

  /** Beside two maps, the chosen one's cards come first, so that they open in view. */
  #aside() {
    const cards = this.sides.map((side) => side.chosen);
    return el("div", { class: "stack aside" }, cards, this.charts.element);
  }

  #options(address) {
    const colourings = [...new Set(this.sides.flatMap(({ day }) => colouringsOf(day.stage)))];
    // Where vehicles are shared, how full they are is what there is to see.
    const usual = colourings.includes("load") ? "load" : "activity";
    this.colouring = select(colourings, knownOr("colour", address.colour, colourings, usual), {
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
        this.choose(this.number.value ? { kind: "vehicle", id: this.number.valueAsNumber } : null),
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

  /** A vehicle, a rider or a station as `{kind, id}`, or null. */
  choose(choice) {
    const isNumber = Number.isInteger(choice?.id);
    const exists = this.sides.map((side) => side.choose(isNumber ? choice : null)).some(Boolean);
    noticeAbout("choice", choice && !exists && `There is no ${choice.kind} “${choice.id}” here.`);
    const address = Object.fromEntries(
      KINDS.map((kind) => [kind, exists && kind === choice.kind ? choice.id : null]),
    );
    this.number.value = address.vehicle ?? "";
    writeAddress(address);
    this.element.querySelector(".aside")?.scrollTo(0, 0);
    this.load();
  }

  async load() {
    this.loaded_ms = performance.now();
    await Promise.all(this.sides.map((side) => side.load()));
    this.player.redraw();
  }

  /** After a watched day has grown. */
  refresh() {
    this.charts.refresh();
    const due_ms = Math.max(this.loaded_ms + RELOAD_EVERY_MS - performance.now(), 0);
    this.reload ??= setTimeout(() => {
      this.reload = null;
      this.load();
    }, due_ms);
  }

  #draw(time_s) {
    const isMoving = this.player.playing && time_s < this.player.end_s;
    const withText = !isMoving || performance.now() - this.text_ms > TEXT_EVERY_MS;
    if (withText) this.text_ms = performance.now();
    for (const side of this.sides) side.draw(time_s, this.colouring.value, withText);
    this.charts.setTime(time_s);
  }
}
