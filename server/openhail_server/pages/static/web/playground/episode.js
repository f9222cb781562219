// The playground's episode on the server, and its calls so far. It outlasts a reload of the page.
import { getJson, postJson } from "/assets/api.js";
import { keep, kept } from "/assets/kept.js";

const MOST_CALLS = 30;

// A duplicated tab has the same episode, and says so. Only an episode that this page began and
// that nobody shares is closed at a reset; the server reaps the others.
const tabs = new BroadcastChannel("playground episodes");
const unshared = new Set();
tabs.onmessage = ({ data }) => unshared.delete(data);

/** A call is `{path, body, reply}`. `isCatchUp` marks one that the page made by itself. */
export class Episode {
  constructor(base) {
    const none = { opening: null, address: {}, calls: [], made: 0, steps: 0, isGone: false };
    Object.assign(this, { base }, none, kept(`episode ${base}`));
    if (this.metadata) tabs.postMessage(this.metadata.episode_id);
  }

  get metadata() {
    return this.opening?.reply.metadata;
  }

  get isOver() {
    return Boolean(this.calls[0]?.reply.done);
  }

  get isOpen() {
    return Boolean(this.opening) && !this.isOver && !this.isGone;
  }

  /** Always a new episode, so that the same request from a shell does not restart this one. */
  async reset(body, address) {
    const path = `${this.base}/reset?private=true`;
    const [reply, old] = [await postJson(path, body), this.metadata?.episode_id];
    const opening = { path, body, reply };
    Object.assign(this, { opening, address, calls: [], made: 0, steps: 0, isGone: false });
    unshared.add(reply.metadata.episode_id);
    this.#keep();
    // If this fails, the server reaps it in time.
    if (unshared.delete(old)) await postJson(`${this.base}/close`, { episode_id: old }).catch(() => {});
  }

  requestFor(tool_name, given) {
    const action = { type: "call_tool", tool_name, arguments: given };
    const episode_id = this.metadata?.episode_id ?? "FROM_RESET";
    return { path: `${this.base}/step`, body: { episode_id, action } };
  }

  async step({ path, body }, isCatchUp = false) {
    const reply = await this.#ask(postJson(path, body));
    this.calls = [{ path, body, reply, isCatchUp }, ...this.calls].slice(0, MOST_CALLS);
    this.made++;
    this.steps++;
    this.#keep();
    // A call from elsewhere has ended the episode, and this refusal does not say how.
    const isBare = reply.done && reply.observation.error && !reply.metadata.grade;
    if (isBare && !isCatchUp) await this.step(this.requestFor("get_situation", {}), true);
  }

  /**
   * If the server has had calls whose replies this page has not, fetch the present situation and
   * return true. Asking also keeps the episode from being reaped.
   */
  async catchUp() {
    const { episode_id } = this.metadata;
    const { step_count } = await this.#ask(getJson(`${this.base}/state`, { episode_id }));
    if (step_count === this.steps) return false;
    await this.step(this.requestFor("get_situation", {}), true);
    this.steps = step_count + 1;
    this.#keep();
    return true;
  }

  async #ask(request) {
    try {
      return await request;
    } catch (error) {
      this.isGone = error.code === "unknown_session";
      throw error;
    }
  }

  #keep() {
    const name = `episode ${this.base}`;
    if (!keep(name, this)) keep(name, { ...this, calls: this.calls.slice(0, 1) });
  }
}
