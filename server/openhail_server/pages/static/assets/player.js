// Play, pause, speed and scrubbing over a span of simulated seconds.
import { el, select } from "./dom.js";
import { clock } from "./format.js";

export class Player {
  /**
   * `onTime(time_s)` draws a moment, at most once a frame. `onRest(time_s)` follows a pause or a
   * scrub: the place to write the address. Speeds are simulated seconds a second.
   */
  constructor({ start_s, end_s, time_s, speeds, speed, label, onTime, onRest }) {
    Object.assign(this, { start_s, end_s, onTime, onRest, playing: false, frame: null });
    this.label = label ?? ((time_s) => clock(time_s, true));
    this.button = el("button", { class: "primary", onclick: () => this.toggle() }, "Play");
    this.slider = el("input", {
      type: "range",
      min: start_s,
      max: end_s,
      step: "any",
      "aria-label": "Time",
      oninput: () => this.seek(this.slider.valueAsNumber),
      onchange: () => this.onRest?.(this.time_s),
    });
    this.readout = el("output", { "aria-live": "off" });
    const choices = (speeds ?? [1, 10, 60, 300]).map((factor) => [factor, `${factor}×`]);
    this.speed = select(choices, speed ?? 60, { "aria-label": "Speed" });
    this.element = el(
      "div",
      { class: "player" },
      this.button,
      this.readout,
      this.slider,
      this.speed,
    );
    this.seek(Number.isFinite(time_s) ? time_s : start_s);
  }

  seek(time_s) {
    this.time_s = Math.min(Math.max(time_s, this.start_s), this.end_s);
    this.redraw();
  }

  /** For a span that is still `growing`, playing waits at its end instead of stopping. */
  setSpan(start_s, end_s, growing = false) {
    Object.assign(this, { start_s, end_s, growing });
    Object.assign(this.slider, { min: start_s, max: end_s });
    this.seek(this.time_s);
  }

  redraw() {
    this.frame ??= requestAnimationFrame((now_ms) => this.#draw(now_ms));
  }

  play() {
    if (this.time_s >= this.end_s && !this.growing) this.time_s = this.start_s;
    this.#setPlaying(true);
  }

  pause() {
    this.#setPlaying(false);
    this.onRest?.(this.time_s);
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  /** Stop for good, before the element is thrown away. */
  close() {
    this.playing = false;
    cancelAnimationFrame(this.frame);
  }

  #setPlaying(playing) {
    Object.assign(this, { playing, last_ms: null });
    this.button.textContent = playing ? "Pause" : "Play";
    this.redraw();
  }

  /** Nothing is drawn while waiting for the span to grow. */
  #reachEnd() {
    if (!this.growing) return this.pause();
    cancelAnimationFrame(this.frame);
    Object.assign(this, { frame: null, last_ms: null });
  }

  #draw(now_ms) {
    this.frame = null;
    if (this.playing) {
      // A hidden tab gets no frames; do not leap when it comes back.
      const elapsed_s = Math.min((now_ms - (this.last_ms ?? now_ms)) / 1000, 0.5);
      this.last_ms = now_ms;
      this.seek(this.time_s + elapsed_s * Number(this.speed.value));
      if (this.time_s >= this.end_s) this.#reachEnd();
    }
    this.slider.value = this.time_s;
    this.readout.value = this.label(this.time_s);
    this.slider.setAttribute("aria-valuetext", this.readout.value);
    this.onTime(this.time_s);
  }
}
