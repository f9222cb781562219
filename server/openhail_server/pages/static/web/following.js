// Asks the server for a session's present moment, and keeps the screen on it.
import { getJson } from "/assets/api.js";
import { el, emptyState, errorState, show } from "/assets/dom.js";
import { number } from "/assets/format.js";
import { Screen } from "./screen.js";
import { WatchedDay } from "./watched.js";

const WAIT_S = 1;
const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

class Follower {
  constructor(parent, watchId, member) {
    this.path = `/api/fleet/sessions/${encodeURIComponent(watchId)}`;
    this.title = `Session ${watchId}${member ? `, env ${member}` : ""}`;
    Object.assign(this, { parent, member, screen: null, day: null, last: null });
    this.status = el("span", { class: "muted", role: "status" });
    // A speed like the others, set at each frame so as to reach it before the next one comes.
    this.live = el("option", { value: 0 }, "Live");
  }

  async run() {
    show(
      this.parent,
      emptyState("Waiting for the agent", "The map appears when it resets its env."),
    );
    for (;;) {
      try {
        await sleep(document.hidden ? WAIT_S : await this.#look());
      } catch (error) {
        if (error.status && error.status < 500) return this.#end(error);
        if (!this.screen) show(this.parent, errorState(error, "Still trying"));
        this.status.textContent = `${error.message} Still trying.`;
        await sleep(2 * WAIT_S);
      }
    }
  }

  /** Return how long to wait before the next look. */
  async #look() {
    const reply = await getJson(`${this.path}/frame`, { member: this.member });
    if (!reply) return WAIT_S;
    const isNew = reply.view !== this.day?.view || reply.episode !== this.day.episode;
    if (isNew && this.screen && !(this.screen.player.playing && this.live.selected)) {
      this.status.textContent = "The agent has begun another episode. Play at Live to follow it.";
      return WAIT_S;
    }
    const isOver = reply.frame.time_s >= this.day?.stage.end_s;
    this.status.textContent =
      `Episode ${number(reply.episode)}, step ${number(reply.steps)}` + (isOver ? ", over" : "");
    if (reply.view !== this.day?.view) await this.#open(reply);
    else if (isNew || reply.steps !== this.last.steps) this.#advance(reply, isNew);
    this.last = reply;
    if (this.screen) this.live.value = (this.day.end_s - this.screen.player.time_s) / reply.pause_s;
    return reply.pause_s;
  }

  async #open(reply) {
    const staged = await getJson(`${this.path}/stage`, { member: this.member });
    if (staged?.view !== reply.view) return;
    this.screen?.player.close();
    this.day = new WatchedDay(this.path, this.member, staged, this.title);
    this.day.add(reply);
    this.screen = new Screen([this.day], { status: this.status });
    const { player } = this.screen;
    player.speed.prepend(this.live);
    this.live.selected = true;
    player.slider.addEventListener(
      "input",
      () => this.live.selected && player.playing && player.pause(),
    );
    show(this.parent, this.screen.element);
    this.#advance(reply, true);
    player.play();
  }

  #advance(reply, isNew) {
    const { day, screen } = this;
    day.add(reply);
    screen.player.setSpan(day.start_s, day.end_s, true);
    if (isNew) screen.player.seek(day.end_s);
    screen.refresh();
  }

  #end(error) {
    if (!this.screen) return show(this.parent, errorState(error, "Nothing to watch"));
    const { player } = this.screen;
    this.status.textContent = "The session has ended. What this page saw can still be played.";
    this.live.remove();
    player.speed.value = 60;
    player.setSpan(this.day.start_s, this.day.end_s);
    player.seek(this.day.end_s);
    player.pause();
  }
}

export function follow(parent, watchId, member) {
  return new Follower(parent, watchId, member).run();
}
