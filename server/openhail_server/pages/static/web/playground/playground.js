// Reset an environment and call its tools by hand, beside the request that does the same.
import { writeAddress } from "/assets/address.js";
import { el, emptyState, errorState, field, select, show } from "/assets/dom.js";
import { keep, kept } from "/assets/kept.js";
import { callCard, curl, folded, openingCard } from "./replies.js";

const CATCH_UP_EVERY_MS = 30_000;

const card = (title, ...content) => el("section", { class: "card" }, el("h2", {}, title), content);
const exampleOf = ({ input_schema }) => JSON.stringify(input_schema.examples?.[0] ?? {});
const keysOf = ({ input_schema }) => Object.keys(input_schema.properties ?? {});

/** A bare list is taken for the tool's one argument, such as its plan. */
function readArguments(typed, tool) {
  let given;
  try {
    given = JSON.parse(typed.trim() || "{}");
  } catch (error) {
    throw new Error(`The arguments are not JSON: ${error.message}`, { cause: error });
  }
  const [key, ...others] = keysOf(tool);
  const takesList = !others.length && tool.input_schema.properties?.[key]?.type === "array";
  if (Array.isArray(given) && takesList) return { [key]: given };
  if (given?.constructor === Object) return given;
  throw new Error(`Give the arguments by name, in braces, as in ${exampleOf(tool)}.`);
}

export class Playground {
  constructor(environment, episode, chooser, tools) {
    Object.assign(this, { environment, episode, chooser, tools, isBusy: false, examples: {} });
    this.cards = new WeakMap();
    this.draftsName = `drafts ${environment.base}`;
    this.drafts = kept(this.draftsName) ?? { tool: null, texts: {} };
    const names = tools.map(({ name }) => name);
    this.tool = select(names, this.drafts.tool, { onchange: () => this.#chooseTool() });
    this.arguments = el("textarea", {
      rows: 5,
      spellcheck: "false",
      oninput: () => this.#keepDraft(this.arguments.value),
    });
    this.about = el("div", { class: "stack small" });
    this.preview = el("pre", { class: "next" });
    this.resetButton = el("button", { class: "primary" }, "Reset");
    this.stepButton = el("button", { class: "primary" }, "Step");
    this.playing = el("p", { class: "muted small playing" });
    this.state = el("span", { class: "muted small", role: "status" });
    this.replies = el("div", { class: "stack replies" });
    this.element = el("div", { class: "playground" }, this.#controls(), this.replies);
    this.#chooseTool();
    this.#showReplies();
    if (episode.isOpen) this.#run(() => this.#resume());
    setInterval(() => this.#catchUpQuietly(), CATCH_UP_EVERY_MS);
  }

  #controls() {
    const form = (button, send, ...content) => {
      const onsubmit = (event) => {
        event.preventDefault();
        if (button.ariaDisabled !== "true") this.#run(send);
      };
      return el("form", { class: "stack", onsubmit, oninput: () => this.#update() }, content);
    };
    const choice = el("div", { class: "row fields" }, this.chooser.fields, this.resetButton);
    const start = form(this.resetButton, () => this.#reset(), choice, this.playing);
    const step = form(this.stepButton, () => this.#step(), [
      field("Tool", this.tool),
      this.about,
      field("Arguments, in JSON", this.arguments),
      el("div", { class: "row" }, this.stepButton, this.state),
      el("h3", {}, "The request that Step sends"),
      this.preview,
    ]);
    return el(
      "div",
      { class: "stack tools" },
      card("Start an episode", start),
      card("Call a tool", step),
    );
  }

  get #chosen() {
    return this.tools[this.tool.selectedIndex];
  }

  #chooseTool() {
    const tool = this.#chosen;
    const schema = folded("Schema", JSON.stringify(tool.input_schema, null, 2));
    const help = this.environment.help[keysOf(tool)];
    show(this.about, el("p", { class: "muted" }, tool.description, help && ` ${help}`), schema);
    const example = this.examples[keysOf(tool)];
    this.arguments.value =
      this.drafts.texts[keysOf(tool)] ?? (example ? JSON.stringify(example) : exampleOf(tool));
    this.#keepDraft();
    this.#update();
  }

  /** Tools with the same arguments share a draft: a plan that was checked is there to submit. */
  #keepDraft(text) {
    this.drafts.tool = this.tool.value;
    if (text !== undefined) this.drafts.texts[keysOf(this.#chosen)] = text;
    keep(this.draftsName, this.drafts);
  }

  #request() {
    return this.episode.requestFor(
      this.tool.value,
      readArguments(this.arguments.value, this.#chosen),
    );
  }

  #update() {
    const { episode, isBusy } = this;
    try {
      this.preview.textContent = curl(this.#request());
    } catch (error) {
      this.preview.textContent = error.message;
    }
    // A button that is really disabled loses the keyboard's focus.
    this.resetButton.ariaDisabled = String(isBusy);
    this.stepButton.ariaDisabled = String(isBusy || !episode.isOpen);
    const resting = episode.opening ? "The episode is over. Reset for another." : "Reset first.";
    this.state.textContent = isBusy ? "Waiting for the server…" : episode.isOpen ? "" : resting;
    const [played, chosen] = [episode.metadata?.task_id, this.chooser.taskId()];
    const advice = played === chosen ? "" : ` Press Reset to play ${chosen} instead.`;
    this.playing.textContent = played ? `The episode is of ${played}.${advice}` : "";
  }

  /** The newest first. The instructions are last, however many calls there have been. */
  #showReplies(error) {
    const { environment, episode, cards } = this;
    const cardOf = (call, build) => {
      if (!cards.has(call)) cards.set(call, build(environment, call, episode.metadata));
      return cards.get(call);
    };
    const earlier = episode.made - episode.calls.length;
    const cut = earlier > 0 && el("p", { class: "notice" }, `Earlier calls that this page no longer keeps: ${earlier}.`);
    const shown = episode.opening
      ? [episode.calls.map((call) => cardOf(call, callCard)), cut, cardOf(episode.opening, openingCard)]
      : emptyState("No episode yet", "Choose one and press Reset.");
    show(this.replies, error && errorState(error), shown);
  }

  async #run(send) {
    this.isBusy = true;
    this.#update();
    await this.catchingUp;
    this.#showReplies(await send().catch((error) => error));
    this.replies.firstChild.firstChild.scrollIntoView({ block: "nearest" });
    this.isBusy = false;
    this.#update();
  }

  async #reset() {
    await this.episode.reset(this.chooser.body(), this.chooser.address());
    writeAddress(this.episode.address);
    await this.#begin();
  }

  async #resume() {
    await this.episode.catchUp();
    await this.#begin();
  }

  async #begin() {
    this.examples = await this.environment.started(this.episode.metadata);
    this.#chooseTool();
  }

  async #step() {
    const request = this.#request();
    try {
      await this.episode.step(request);
    } catch (error) {
      // The call may have arrived, and only its reply been lost.
      const wasRefused = error.status < 500;
      if (wasRefused || !(await this.episode.catchUp())) throw error;
    }
  }

  /** A failure here is left for the user's next call to report. */
  #catchUpQuietly() {
    if (this.isBusy || !this.episode.isOpen) return;
    this.catchingUp = this.episode.catchUp().then(
      (hasNews) => hasNews && (this.#showReplies(), this.#update()),
      () => {},
    );
  }
}
