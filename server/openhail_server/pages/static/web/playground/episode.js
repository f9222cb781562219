// The playground's episode on the server, and its calls so far. It outlasts a reload of the page.
import { getJson, postJson } from "/assets/api.js";
import { keep, kept } from "/assets/kept.js";

const MOST_CALLS = 30;

/** A call is `{path, body, reply}`. `isCatchUp` marks one that the page made by itself. */
export class Episode {
  constructor(base) {
    const none = { opening: null, address: {}, calls: [], steps: 0, isGone: false };
    Object.assign(this, { base }, none, kept(`episode ${base}`));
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
    const [reply, old] = [await postJson(path, body), !this.isGone && this.metadata];
    const opening = { path, body, reply };
    Object.assign(this, { opening, address, calls: [], steps: 0, isGone: false });
    this.#keep();
    // If this fails, the server reaps it in time.
    if (old) await postJson(`${this.base}/close`, { episode_id: old.episode_id }).catch(() => {});
  }

  requestFor(tool_name, given) {
    const action = { type: "call_tool", tool_name, arguments: given };
    const episode_id = this.metadata?.episode_id ?? "FROM_RESET";
    return { path: `${this.base}/step`, body: { episode_id, action } };
  }

  async step({ path, body }, isCatchUp = false) {
    const reply = await this.#ask(postJson(path, body));
    this.calls = [{ path, body, reply, isCatchUp }, ...this.calls].slice(0, MOST_CALLS);
    this.steps++;
    this.#keep();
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
