// Asks the server for a session's present moment, and keeps the screen on it.
import { getJson, isSignedOut, link } from "/assets/api.js";
import { el, emptyState, errorState, select, show } from "/assets/dom.js";
import { duration, number } from "/assets/format.js";
import { FinishedList } from "./finished.js";
import { Screen } from "./screen.js";
import { WatchedDay } from "./watched.js";

const WAIT_S = 1;
const SILENT_S = 3;
const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const momentOf = ({ steps, frame, plans }) => [steps, frame.time_s, Object.keys(plans)].join();

class Follower {
  constructor(parent, watchId, member) {
    this.path = `/api/fleet/sessions/${encodeURIComponent(watchId)}`;
    Object.assign(this, { parent, watchId, member, screen: null, day: null, last: null });
    Object.assign(this, { hasEnded: false, finished: new FinishedList() });
    this.status = el("span", { class: "muted", role: "status" });
    // A speed like the others, set at each frame so as to reach it before the next one comes.
    this.live = el("option", { value: 0 }, "Live");
  }

  async run() {
    show(
      this.parent,
      emptyState("Waiting for the agent", "The map appears when it resets its env."),
    );
    // A look waits for as long as the user is signed out.
    const watchdog = setInterval(
      () => isSignedOut() && this.#say("Sign in to go on watching."),
      500,
    );
    let ending = null;
    while (!ending) {
      try {
        const pause_s = await this.#look();
        if (this.hasEnded) ending = "The session has ended.";
        else await sleep(document.hidden ? Math.max(pause_s, WAIT_S) : pause_s);
      } catch (error) {
        if (error.status < 500)
          ending = "The server no longer has this session, and its end was not seen.";
        if (!this.screen)
          show(this.parent, errorState(error, ending ? "Nothing to watch" : "Still trying"));
        if (ending) break;
        this.#say(`${error.message} Still trying.`);
        await sleep(2 * WAIT_S);
      }
    }
    clearInterval(watchdog);
    if (this.screen) this.#end(ending);
  }

  #say(text, isLive = false) {
    this.status.textContent = text;
    this.live.textContent = isLive ? "Live" : "Latest";
  }

  /** Return how long to wait before the next look. */
  async #look() {
    const reply = await getJson(`${this.path}/frame`, {
      member: this.member,
      vehicle: this.day?.vehicle,
    });
    if (!reply) {
      this.#say("Waiting for the agent's next call.");
      return WAIT_S;
    }
    this.finished.add(reply.finished);
    const isNew = reply.view !== this.day?.view || reply.episode !== this.day.episode;
    if (isNew && this.screen && !(this.screen.player.playing && this.live.selected)) {
      this.#say("The agent has begun another episode. Play at Latest to follow it.");
      this.hasEnded = reply.has_ended;
      return WAIT_S;
    }
    if (isNew && !(await this.#open(reply))) return WAIT_S;
    if (isNew || momentOf(reply) !== momentOf(this.last))
      this.#advance(reply, isNew);
    Object.assign(this, { last: reply, hasEnded: reply.has_ended });
    const [isOver, isSilent] = [
      reply.frame.time_s >= this.day.stage.end_s,
      reply.silent_s >= SILENT_S,
    ];
    const progress = `Episode ${number(reply.episode)}, step ${number(reply.steps)}${isOver ? ", over" : ""}.`;
    this.#say(
      isSilent ? `${progress} Silent for ${duration(reply.silent_s)}.` : progress,
      !isSilent,
    );
    // Never slower than real time: ever smaller steps would round to nothing short of the end.
    this.live.value = Math.max(1, (this.day.end_s - this.screen.player.time_s) / reply.pause_s);
    return reply.pause_s;
  }

  /** Make the screen fit the reply's episode. Return false if the session has moved on again. */
  async #open(reply) {
    if (reply.view === this.day?.view && reply.label === this.last.label) return true;
    const staged = await getJson(`${this.path}/stage`, { member: this.member });
    if (staged?.view !== reply.view) return false;
    this.screen?.player.close();
    const title = `${reply.label || "Session"} (${this.watchId})`;
    this.day = new WatchedDay(this.path, this.member, staged, title);
    this.day.add(reply);
    this.screen = new Screen([this.day], { status: [this.#picker(staged.num_envs), this.status] });
    this.screen.sides[0].chosen.after(this.finished.element);
    const { player } = this.screen;
    player.speed.prepend(this.live);
    this.live.selected = true;
    player.slider.addEventListener(
      "input",
      () => this.live.selected && player.playing && player.pause(),
    );
    show(this.parent, this.screen.element);
    player.setSpan(this.day.start_s, this.day.end_s, true);
    player.play();
    return true;
  }

  #picker(num_envs) {
    if (num_envs === 1) return null;
    const onchange = ({ target }) =>
      location.assign(link("./", { session: this.watchId, member: target.value }));
    const members = select([...Array(num_envs).keys()], this.member, { onchange });
    return el("label", { class: "row small" }, "Env of the batch", members);
  }

  #advance(reply, isNew) {
    const { day, screen } = this;
    day.add(reply);
    screen.player.setSpan(day.start_s, day.end_s, true);
    // A hidden tab draws no frames, and so would fall behind.
    if (isNew || (document.hidden && screen.player.playing)) screen.player.seek(day.end_s);
    screen.refresh();
  }

  #end(ending) {
    const { player } = this.screen;
    this.status.textContent = `${ending} What this page saw can still be played.`;
    this.live.remove();
    player.speed.value = 60;
    player.setSpan(this.day.start_s, this.day.end_s);
    if (player.playing) player.seek(this.day.end_s);
    player.pause();
    this.screen.load();
  }
}

export function follow(parent, watchId, member) {
  return new Follower(parent, watchId, member).run();
}
