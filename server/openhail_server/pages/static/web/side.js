// What is shown of one episode: its counts, its map, and the cards beside it.
import { el, figures, show } from "/assets/dom.js";
import { number, percent } from "/assets/format.js";
import { linksOf, write } from "./cards.js";
import * as fleet from "./fleet.js";
import { KeyFigures } from "./key-figures.js";
import { FleetMap } from "./map.js";
import { MarketKey } from "./market.js";
import { LostList, RiderCard } from "./rider.js";
import { StationCard, StationList } from "./station.js";
import { VehicleCard } from "./vehicle.js";

const TOTALS = { reward: "Reward", served: "Served", lost: "Lost", rate: "Service rate" };
const CARDS = { vehicle: VehicleCard, rider: RiderCard, station: StationCard };

export const KINDS = Object.keys(CARDS);

export class Side {
  /** `actions` are `choose({kind, id})` and `seek(time_s)`. `name` is null for a lone episode. */
  constructor(day, name, camera, actions) {
    Object.assign(this, { day, actions, counts: {}, card: null });
    const titled = (title) => (name ? `${title} of ${name[0]}` : title);
    this.links = linksOf(day.stage, actions, titled);
    this.map = new FleetMap(day.stage, camera, actions.choose);
    this.keys = new Map(
      fleet.colouringsOf(day.stage).map((colouring) => [colouring, this.#key(colouring)]),
    );
    const totals = figures(Object.entries(TOTALS).map(([key, title]) => [title, this.#count(key)]));
    const symbol = (text, kind, label) => el("li", {}, el("b", { class: kind }, text), label);
    this.ringKey = symbol("○", null, "charge under 20%");
    this.marketKey = new MarketKey();
    const symbols = el("ul", { class: "legend muted" }, [
      this.marketKey.entries,
      this.ringKey,
      symbol("□", null, "station: in use/posts +queue"),
      el("li", {}, "Last 10 minutes:"),
      symbol("+", null, "served"),
      symbol("✕", "lost", "lost"),
      symbol("▲", "waiting", "waiting"),
    ]);
    this.span = el("p", { class: "span small", role: "status", hidden: true });
    const parts = [
      name && el("h2", {}, name),
      this.span,
      totals,
      this.map.element,
      [...this.keys.values()],
      symbols,
    ];
    this.element = el("section", { class: "card side" }, parts);
    this.lists = [
      new LostList(day, titled("Lost riders"), this.links),
      new StationList(day.stage, titled("Stations"), this.links),
    ];
    this.keyFigures = new KeyFigures(day, titled("Key figures"));
    this.chosen = el("div", { hidden: true });
    this.details = el(
      "div",
      { class: "stack details" },
      this.chosen,
      this.keyFigures.element,
      this.lists.map((list) => list.element),
    );
  }

  #count(name) {
    return (this.counts[name] = el("span", { "data-count": name }));
  }

  #key(colouring) {
    const entry = ({ colour: background, label }) =>
      el(
        "li",
        {},
        el("span", { class: "swatch", style: { background } }),
        label,
        this.#count(label),
      );
    return el("ul", { class: "legend counted" }, fleet.COLOURINGS[colouring].bands.map(entry));
  }

  /** Return whether this episode has the choice. Null chooses nothing. */
  choose(choice) {
    const { day } = this;
    const { kind, id } = choice ?? {};
    const exists = {
      vehicle: id < day.stage.vehicles,
      station: day.stage.posts[id] > 0,
      rider: true,
    }[kind];
    this.card = exists ? new CARDS[kind](day, id, this.links, this.actions.seek) : null;
    this.chosen.hidden = !exists;
    show(this.chosen, this.card?.element);
    day.watchVehicle?.(exists && kind === "vehicle" ? id : null);
    return exists;
  }

  async load() {
    await Promise.all([this.card?.load(), this.keyFigures.load(), this.day.loadLosses?.()]);
  }

  draw(time_s, wanted, withText) {
    const frame = this.day.frameAt(Math.min(Math.max(time_s, this.day.start_s), this.day.end_s));
    const colouring = this.keys.has(wanted) ? wanted : "activity";
    this.map.draw({ frame, colouring, ...this.card?.draw(frame, withText) });
    if (!withText) return;
    this.#writeCounts(frame, colouring);
    this.marketKey.draw(frame);
    this.#writeCaption(frame);
    this.#writeSpan(time_s);
    for (const list of this.lists) list.draw(frame);
  }

  /** Beside a longer recording, this one's figures are of another time than the clock's. */
  #writeSpan(time_s) {
    const { stage, start_s, end_s } = this.day;
    const [verb, edge_s] = time_s < start_s ? ["starts", start_s] : ["stops", end_s];
    this.span.hidden = start_s <= time_s && time_s <= end_s;
    this.element.classList.toggle("outside", !this.span.hidden);
    write(
      this.span,
      `This recording ${verb} at ${fleet.localClock(stage, edge_s)}. What it shows is of that time.`,
    );
  }

  #writeCounts(frame, shown) {
    const { counts, day } = this;
    for (const name of ["reward", "served", "lost"]) write(counts[name], number(frame[name]));
    write(counts.rate, percent(frame.served / frame.issued));
    for (const [colouring, key] of this.keys) {
      const tally = fleet.tally(day.stage, frame, colouring);
      fleet.COLOURINGS[colouring].bands.forEach(({ label }, band) =>
        write(counts[label], number(tally[band])),
      );
      key.hidden = colouring !== shown;
    }
    this.ringKey.hidden = shown !== "activity";
  }

  #writeCaption(frame) {
    const seen =
      this.day.isLive && `Seen at ${fleet.localClock(this.day.stage, frame.time_s, true)}`;
    const { start_s, burn_in_s } = this.day.stage;
    const burning = frame.time_s < start_s + burn_in_s && "Burn-in: the summary leaves this out";
    const lines = [seen, burning, this.card?.caption(frame)].filter(Boolean);
    write(this.map.caption, lines.join("\n"));
    this.map.caption.hidden = !lines.length;
  }
}
