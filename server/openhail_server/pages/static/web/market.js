// Fare factors by zone and bookings to come: their values at a moment, their tint and their key.
import { el } from "/assets/dom.js";
import { number } from "/assets/format.js";
import { write } from "./cards.js";
import { firstAfter } from "./fleet.js";

const KEY_FACTORS = [0.5, 1, 1.5, 3];

export const factorText = (factor) => `×${Number(factor.toFixed(2))}`;

/** Deeper the further a factor is from 1: gold above it, and green below. */
export function tintOf(factor) {
  const depth = Math.min(Math.abs(Math.log(factor)) / Math.log(3), 1);
  return `rgb(${factor > 1 ? "240 170 0" : "0 158 115"} / ${0.6 * depth ** 0.7})`;
}

/** What a frame has of a recording's prices and bookings. */
export function marketAt({ fare_factors, bookings }, time_s) {
  const market = {};
  if (fare_factors) {
    const { zone, factor } = fare_factors;
    market.fare_factors = Array.from({ length: zone.at(-1) + 1 }, (_, each) => {
      const [first, after] = [each - 1, each].map((bound) => firstAfter(zone, bound));
      return factor[firstAfter(fare_factors.time_s, time_s, first + 1, after) - 1];
    });
  }
  if (bookings) {
    market.booking_km = [];
    for (let row = firstAfter(bookings.issue_s, time_s); row < bookings.issue_s.length; row++) {
      if (bookings.time_s[row] <= time_s) market.booking_km.push(bookings.x_km[row], bookings.y_km[row]);
    }
  }
  return market;
}

export class MarketKey {
  constructor() {
    const count = (name) => el("b", { "data-count": name });
    [this.booked, this.range] = [count("bookings"), count("fare factors")];
    const swatch = (factor) =>
      el("span", { class: "tint", style: { background: tintOf(factor) } }, factorText(factor));
    this.bookings = el("li", {}, el("b", { class: "booked" }, "◇"), el("span", {}, "bookings to come ", this.booked));
    this.fares = el("li", { class: "fares" }, el("span", {}, "fares ", this.range), el("span", {}, KEY_FACTORS.map(swatch)));
    this.entries = [this.bookings, this.fares];
  }

  draw({ booking_km, fare_factors }) {
    [this.bookings.hidden, this.fares.hidden] = [!booking_km, !fare_factors];
    if (booking_km) write(this.booked, number(booking_km.length / 2));
    if (!fare_factors) return;
    const ends = [Math.min(...fare_factors), Math.max(...fare_factors)].map(factorText);
    write(this.range, [...new Set(ends)].join(" to "));
  }
}
