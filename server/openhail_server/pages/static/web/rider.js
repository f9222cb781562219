// The chosen rider's story, and the list of those who were lost.
import { el, errorState, select, show, table } from "/assets/dom.js";
import { duration, number } from "/assets/format.js";
import { chosenCard, facts, muted, textButton, write } from "./cards.js";
import { localClock } from "./fleet.js";
import { factorText } from "./market.js";
import { placeName, REASONS } from "./riders.js";

const ROWS_AT_ONCE = 25;

export class RiderCard {
  constructor(day, request, links) {
    Object.assign(this, { day, request, links, rider: null });
    this.story = el("div");
    this.element = chosenCard("rider", `Rider ${request}`, links, this.story);
  }

  async load() {
    try {
      this.rider = await this.day.rider(this.request);
      show(
        this.story,
        this.rider ? this.#facts(this.rider) : muted("This episode has no such request."),
      );
    } catch (error) {
      if (!this.rider) show(this.story, errorState(error, "This rider cannot be shown"));
    }
  }

  #facts(rider) {
    const { links, day } = this;
    const isBooked = Number.isFinite(rider.booked_s);
    const from_s = isBooked ? rider.wanted_s : rider.time_s;
    const onTime = isBooked ? ", as wanted" : ", at once";
    const after = (time_s) =>
      time_s !== null && [
        links.time(time_s, true),
        time_s > from_s ? `, after ${duration(time_s - from_s)}` : time_s === from_s && onTime,
      ];
    const vehicle = (id) => links.to("vehicle", id, `vehicle ${id}`);
    const changes = day.changesOf(rider);
    const change = ({ time_s, from, to }) =>
      el("div", {}, links.time(time_s, true), ", from ", vehicle(from), to >= 0 && [" to ", vehicle(to)]);
    const earlier = rider.moves > changes.length && el("div", {}, `and ${rider.moves - changes.length} more before`);
    const [reason, meaning] = REASONS[rider.outcome] ?? [];
    return facts([
      ["Booked", isBooked && [links.time(rider.booked_s, true), ", for ", links.time(from_s, true)]],
      [isBooked ? "Released" : "Asked", links.time(rider.time_s, true)],
      ["From", placeName(day.stage, rider.origin_km)],
      ["To", placeName(day.stage, rider.destination_km)],
      ["Party", rider.party > 1 && `${rider.party} people`],
      ["Fare factor", rider.fare_factor !== undefined && factorText(rider.fare_factor)],
      ["Would wait", `up to ${duration(rider.would_wait_s)}`],
      ["Assigned", (rider.cancelled_s !== null || rider.moves > 0) && after(rider.decided_s)],
      ["Re-assigned", rider.moves > 0 && [changes.map(change), earlier]],
      ["Given to", rider.vehicle >= 0 && vehicle(rider.vehicle)],
      ["Pickup", after(rider.pickup_s)],
      ["Drop-off", rider.drop_off_s !== null && links.time(rider.drop_off_s, true)],
      ["Late", rider.late_s > 0 && [el("strong", {}, duration(Math.ceil(rider.late_s))), " past the promise, in traffic"]],
      ["Lost", after(rider.lost_s)],
      ["Why", reason && [el("strong", {}, reason), `. ${meaning}`]],
      ["Outcome", rider.outcome === "waiting" && "still waiting"],
    ]);
  }

  draw() {
    return { rider: this.rider };
  }

  caption() {
    if (!this.rider) return null;
    const { request, outcome, moves, late_s } = this.rider;
    const more = `${moves > 0 ? ", re-assigned" : ""}${late_s > 0 ? ", late" : ""}`;
    return `Rider ${request}: ${REASONS[outcome] ? `lost, ${REASONS[outcome][0]}` : outcome}${more}`;
  }
}

export class LostList {
  constructor(day, title, links) {
    Object.assign(this, { day, links, most: ROWS_AT_ONCE, frame: null });
    const onchange = () => this.#showFirst(ROWS_AT_ONCE);
    this.reason = select(["", ...Object.keys(REASONS)], "", { "aria-label": "Reason", onchange });
    this.list = el("div", { class: "list" });
    this.more = textButton("Show earlier ones", () => this.#showFirst(2 * this.most));
    this.note = muted();
    const heading = el("div", { class: "row apart" }, el("h2", {}, title), this.reason);
    this.element = el(
      "section",
      { class: "card losses" },
      heading,
      this.list,
      el("div", { class: "row small" }, this.more, this.note),
    );
  }

  #showFirst(most) {
    this.most = most;
    this.draw(this.frame);
  }

  /** Those lost by the frame's time, the latest first. */
  draw(frame) {
    const [{ losses }, { time_s }, reason] = [this.day, frame, this.reason.value];
    const [all, count] = [losses.countBy(time_s), losses.countBy(time_s, reason)];
    this.frame = frame;
    write(this.note, frame.lost > all ? `${number(frame.lost - all)} more are not listed.` : "");
    const key = [all, reason, this.most].join();
    if (key === this.key && losses === this.losses) return;
    Object.assign(this, { key, losses });
    for (const option of this.reason.options) {
      const lost = losses.countBy(time_s, option.value);
      write(option, `${REASONS[option.value]?.[0] ?? "every reason"} (${number(lost)})`);
      option.hidden = ["lost", "too_few_seats"].includes(option.value) && !lost;
    }
    const top = this.list.firstChild?.scrollTop ?? 0;
    show(
      this.list,
      count ? this.#table(losses.latest(time_s, reason, this.most)) : muted("None so far."),
    );
    this.list.firstChild.scrollTop = top;
    this.more.hidden = count <= this.most;
  }

  #table(riders) {
    const { stage } = this.day;
    const columns = [
      {
        title: "Asked",
        cell: (rider) => this.links.to("rider", rider.request, localClock(stage, rider.time_s)),
      },
      { title: "To", cell: (rider) => placeName(stage, rider.destination_km) },
      { title: "Why", cell: (rider) => REASONS[rider.outcome][0] },
    ];
    return table(columns, riders);
  }
}
