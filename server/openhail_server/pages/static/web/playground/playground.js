// Reset an environment and call its tools by hand, beside the request that does the same.
import { writeAddress } from "/assets/address.js";
import { postJson } from "/assets/api.js";
import { el, emptyState, errorState, field, select, show } from "/assets/dom.js";
import { outline, text } from "./outline.js";

const MOST_REPLIES = 30;
const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

function curl(path, body) {
  return [
    `curl ${quoted(location.origin + path)}`,
    '-H "Authorization: Bearer $OPENHAIL_TOKEN"',
    `--json ${quoted(JSON.stringify(body))}`,
  ].join(" \\\n  ");
}

const folded = (title, content, open = false) =>
  el("details", { open }, el("summary", {}, title), el("pre", {}, content));
const card = (title, ...content) => el("section", { class: "card" }, el("h2", {}, title), content);

export class Playground {
  constructor(environment, chooser, tools) {
    Object.assign(this, {
      environment,
      chooser,
      tools,
      episode: null,
      isOver: false,
      isBusy: false,
    });
    this.tool = select(
      tools.map(({ name }) => name),
      null,
      { onchange: () => this.#chooseTool() },
    );
    this.drafts = new Map(
      tools.map(({ name, input_schema }) => [
        name,
        JSON.stringify(input_schema.examples?.[0] ?? {}),
      ]),
    );
    this.arguments = el("textarea", {
      rows: 5,
      spellcheck: "false",
      oninput: () => this.#keepDraft(),
    });
    this.about = el("div", { class: "stack small" });
    this.preview = el("pre", { class: "next" });
    this.resetButton = el("button", { class: "primary" }, "Reset");
    this.stepButton = el("button", { class: "primary" }, "Step");
    this.state = el("span", { class: "muted small", role: "status" });
    this.replies = el(
      "div",
      { class: "stack replies" },
      emptyState("No episode yet", "Choose one and press Reset."),
    );
    const form = (send, ...content) =>
      el("form", { class: "stack", onsubmit: (event) => this.#submit(event, send) }, content);
    const start = form(
      () => this.#reset(),
      el("div", { class: "row fields" }, chooser.fields, this.resetButton),
    );
    const step = form(
      () => this.#step(),
      [
        field("Tool", this.tool),
        this.about,
        field("Arguments, in JSON", this.arguments),
        el("div", { class: "row" }, this.stepButton, this.state),
        el("h3", {}, "The request that Step sends"),
        this.preview,
      ],
    );
    const controls = el(
      "div",
      { class: "stack" },
      card("Start an episode", start),
      card("Call a tool", step),
    );
    this.element = el("div", { class: "playground" }, controls, this.replies);
    this.#chooseTool();
    addEventListener("pagehide", () => this.#close());
  }

  #chooseTool() {
    const { name, description, input_schema } = this.tools[this.tool.selectedIndex];
    show(
      this.about,
      el("p", { class: "muted" }, description),
      folded("Schema", JSON.stringify(input_schema, null, 2)),
    );
    this.arguments.value = this.drafts.get(name);
    this.#update();
  }

  /** A plan that has been checked is there to submit, too. */
  #keepDraft() {
    const keys = ({ input_schema }) => Object.keys(input_schema.properties ?? {}).join();
    const chosen = this.tools[this.tool.selectedIndex];
    for (const tool of this.tools) {
      if (keys(tool) === keys(chosen)) this.drafts.set(tool.name, this.arguments.value);
    }
    this.#update();
  }

  #stepBody() {
    let given;
    try {
      given = JSON.parse(this.arguments.value.trim() || "{}");
    } catch (error) {
      throw new Error(`The arguments are not JSON: ${error.message}`);
    }
    const action = { type: "call_tool", tool_name: this.tool.value, arguments: given };
    return { episode_id: this.episode?.episode_id ?? "FROM_RESET", action };
  }

  #update() {
    try {
      this.preview.textContent = curl(`${this.environment.base}/step`, this.#stepBody());
    } catch (error) {
      this.preview.textContent = error.message;
    }
    this.resetButton.disabled = this.isBusy;
    this.stepButton.disabled = this.isBusy || !this.episode || this.isOver;
    const resting = this.isOver
      ? "The episode is over. Reset for another."
      : this.episode
        ? ""
        : "Reset first.";
    this.state.textContent = this.isBusy ? "Waiting for the server…" : resting;
  }

  async #submit(event, send) {
    event.preventDefault();
    this.isBusy = true;
    this.#update();
    await send().catch((error) => {
      // The server has reaped the episode, so the next reset must not name it.
      if (error.status === 404) this.episode = null;
      this.#add(errorState(error));
    });
    this.isBusy = false;
    this.#update();
  }

  async #reset() {
    const body = { ...this.chooser.body(), episode_id: this.episode?.episode_id };
    const reply = await postJson(`${this.environment.base}/reset`, body);
    Object.assign(this, { episode: reply.metadata, isOver: false });
    writeAddress(this.chooser.address());
    const { description, instructions } = reply.metadata;
    show(this.replies);
    const content = [
      el("p", {}, description),
      folded("The agent's instructions", instructions, true),
    ];
    this.#addReply("reset", content, {}, ["/reset", body, reply]);
    await this.environment.started(this.episode);
  }

  async #step() {
    const body = this.#stepBody();
    const reply = await postJson(`${this.environment.base}/step`, body);
    const { tool_name, result, error } = reply.observation;
    this.isOver = reply.done;
    const content = error ? errorState(error, "The tool refused") : outline(result.data);
    this.#addReply(tool_name, content, error ? {} : body.action.arguments, ["/step", body, reply]);
  }

  #addReply(title, content, given, [path, body, reply]) {
    const outcome = el(
      "span",
      { class: "outcome" },
      `reward ${text(reply.reward)}${reply.done ? ", done" : ""}`,
    );
    const links = this.environment.links(this.episode, given ?? {});
    const request = folded("Request", curl(this.environment.base + path, body));
    const parts = [
      el("div", { class: "row apart" }, el("h2", {}, title), outcome),
      links.length > 0 && el("div", { class: "row" }, links),
      content,
      request,
      folded("Reply", JSON.stringify(reply, null, 2)),
    ];
    this.#add(el("section", { class: "card" }, parts));
  }

  #add(entry) {
    show(
      this.replies,
      entry,
      [...this.replies.querySelectorAll(":scope > .card")].slice(0, MOST_REPLIES),
    );
    entry.firstChild.scrollIntoView({ block: "nearest" });
  }

  #close() {
    if (!this.episode) return;
    navigator.sendBeacon(
      `${this.environment.base}/close`,
      JSON.stringify({ episode_id: this.episode.episode_id }),
    );
    this.episode = null;
    this.#update();
  }
}
