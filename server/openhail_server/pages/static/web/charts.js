// Reward, service rate, charge and fleet activity over the day, of one episode or two.
import { el, legend } from "/assets/dom.js";
import { colour } from "/assets/format.js";
import { Chart } from "./chart.js";
import * as fleet from "./fleet.js";

// Not those of the activities, which are on show beside them.
const LINES = [{ colour: colour("ink") }, { colour: colour("vermilion"), isDashed: true }];
// From the bottom up.
const STACK = [
  fleet.CARRYING,
  fleet.TO_PICKUP,
  fleet.MOVING,
  fleet.CHARGING,
  fleet.QUEUED,
  fleet.IDLE,
];

export class Charts {
  constructor(days, names, stage, onSeek) {
    this.days = days;
    this.lines = {
      reward: new Chart("Reward", stage, onSeek, false),
      service_rate: new Chart("Service rate so far", stage, onSeek),
      soc: new Chart("Mean charge", stage, onSeek),
    };
    const isPair = days.length > 1;
    this.stacks = names.map(
      (name) => new Chart(`Fleet activity${isPair ? ` of ${name[0]}` : ""}`, stage, onSeek),
    );
    this.all = [...Object.values(this.lines), ...this.stacks];
    const key = isPair && legend(names.map((name, side) => [LINES[side].colour, name]));
    const note = "This page did not see the shaded times. Record the episode to see all of it.";
    this.gapNote = el("p", { class: "muted small" }, note);
    this.element = el(
      "section",
      { class: "card charts" },
      key,
      this.all.map((chart) => chart.element),
      this.gapNote,
    );
    this.refresh();
  }

  refresh() {
    const pointsOf = (day, value) => day.samples.map((sample) => [sample.time_s, value(sample)]);
    const gaps = this.days.flatMap((day) => day.gaps);
    this.gapNote.hidden = !gaps.length;
    for (const [name, chart] of Object.entries(this.lines)) {
      chart.draw(
        this.days.map((day, side) => ({ ...LINES[side], points: pointsOf(day, (s) => s[name]) })),
        gaps,
      );
    }
    this.days.forEach((day, side) => {
      const layers = STACK.map((activity, level) => {
        const upToHere = ({ counts }) =>
          STACK.slice(0, level + 1).reduce((sum, code) => sum + counts[code], 0);
        const points = pointsOf(day, (sample) => upToHere(sample) / day.stage.vehicles);
        return { colour: fleet.ACTIVITIES[activity].colour, isFilled: true, points };
      });
      this.stacks[side].draw(layers.reverse(), gaps);
    });
  }

  setTime(time_s) {
    for (const chart of this.all) chart.setTime(time_s);
  }
}
