import { box } from "../dom.js";
import { frameAt, loadPreview, stepsOf } from "./data.js";
import { Overview } from "./overview.js";
import { Renderer } from "./renderer.js";
import { Through } from "./through.js";
import { Timeline } from "./timeline.js";

/**
 * @typedef {import("./data.js").Shot} Shot
 * @typedef {import("./data.js").View} View
 * @typedef {import("./data.js").Preview} Preview
 * @typedef {object} Memory what the user is looking at
 * @property {number} time 0 to 1
 * @property {number[]} [angles]
 * @property {{centre: number[], distance: number} | null} [orbit] null to fit the path
 * @property {number} [chosen] the editor's key
 * @property {boolean} [refocus] an undo from within the panel has replaced it, so the new one takes the keyboard
 */

const HOLE_SAMPLES = 17;

/**
 * Undoing builds every node anew, so this is kept by graph and node id.
 * @type {Map<string, Memory>}
 */
const memories = new Map();

/** Two views of one shot, and a timeline. */
export class Viewer {
  /** @type {Shot | null} */
  shot = null;
  /** @type {View[]} */
  views = [];
  /** @type {number[]} the share of holes at even times */
  holes = [];
  /** @type {import("../editor/tools.js").Tools | null} */
  tools = null;
  caption = "";
  playing = false;

  overview = new Overview(this);
  through = new Through(this);
  timeline = new Timeline(this);
  #notice = box("notice");
  element = box(
    "viewer",
    box("panes", this.overview.element, this.through.element, this.#notice),
    this.timeline.element,
  );

  /** @type {Renderer | null | undefined} */
  #renderer;
  /** @type {Set<Overview | Through | Timeline>} */
  #stale = new Set();
  #resizes = new ResizeObserver(() => this.redraw());
  #timers = { draw: 0, play: 0, holes: 0 };
  #loaded = "";
  #undoing = false;
  /** @type {Memory} */
  #memory = { time: 0 };

  /** @param {import("../host.js").ComfyNode} node */
  constructor(node) {
    this.node = node;
    this.element.tabIndex = 0;
    this.element.dataset.captureWheel = "true";
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    this.element.addEventListener("pointerenter", () => this.redraw()); // the graph's zoom may have changed
  }

  /** @returns {Memory} */
  get memory() {
    if (this.node.graph) {
      const key = `${this.node.graph.id} ${this.node.type} ${this.node.id}`;
      this.#memory = memories.get(key) ?? { time: 0 };
      memories.set(key, this.#memory);
    }
    return this.#memory;
  }

  /** Made when a scene is first drawn, and again if the browser has taken the context away. */
  get renderer() {
    if (this.#renderer === undefined || this.#renderer?.gl.isContextLost()) this.#renderer = Renderer.create();
    return this.#renderer;
  }

  expectUndo() {
    this.memory.refocus = this.#undoing = true;
  }

  release() {
    this.play(false);
    cancelAnimationFrame(this.#timers.draw);
    clearTimeout(this.#timers.holes);
    this.#stale.clear();
    this.#resizes.disconnect();
    this.#renderer?.release();
    this.#renderer = undefined;
  }

  /**
   * Covers the views with a message; empty text uncovers them.
   * @param {(Node | string)[]} content
   */
  notify(...content) {
    this.#notice.replaceChildren(...content.filter(Boolean));
  }

  /**
   * Fetches a run's files. Null if they are shown already, or if a later run has overtaken them.
   * @type {(output: any) => Promise<Preview | null>}
   */
  async load(output) {
    const message = output.dollyloop_preview?.at(-1);
    if (!message || message.numbers === this.#loaded) return null;
    this.#loaded = message.numbers;
    const preview = await loadPreview(message).catch(() => null); // ComfyUI empties its temp folder when it starts
    return message.numbers === this.#loaded ? preview : null;
  }

  /** @type {(shot: Shot, views: View[]) => void} */
  present(shot, views) {
    Object.assign(this, { shot, views });
    if (!this.node.graph) return;
    this.#renderer?.keepOnly(views);
    this.#resizes.observe(this.element);
    this.redraw();
    clearTimeout(this.#timers.holes);
    if (!views.length) this.holes = [];
    else this.#timers.holes = setTimeout(() => this.#measureHoles(shot, []), 400);
  }

  /**
   * One sample at a time, so that the page stays responsive on a slow GPU.
   * @type {(shot: Shot, holes: number[]) => void}
   */
  #measureHoles(shot, holes) {
    const time = holes.length / (HOLE_SAMPLES - 1);
    holes.push(this.renderer?.holes(shot.at(time), this.viewsAt(time), shot.focus) ?? 0);
    if (holes.length < HOLE_SAMPLES) {
      this.#timers.holes = setTimeout(() => this.#measureHoles(shot, holes), 10);
      return;
    }
    this.holes = holes;
    this.redraw(this.timeline);
  }

  /**
   * The photos, and of a clip's frames the one nearest in time.
   * @param {number} time
   */
  viewsAt(time) {
    const now = this.shot ? frameAt(this.shot, time) : 0;
    const gap = (/** @type {View} */ view) => Math.abs((view.frame ?? Infinity) - now);
    const [nearest] = this.views.toSorted((a, b) => gap(a) - gap(b));
    return this.views.filter((view) => view.frame === null || view === nearest);
  }

  /** @param {(Overview | Through | Timeline)[]} panes by default, all */
  redraw(...panes) {
    if (!this.#stale.size) {
      this.#timers.draw = requestAnimationFrame(() => {
        const stale = [...this.#stale];
        this.#stale.clear();
        for (const pane of stale) if (this.shot && this.node.graph) pane.draw(this.shot);
        if (this.memory.refocus && !this.#undoing && this.element.checkVisibility()) {
          this.memory.refocus = false;
          this.element.focus({ preventScroll: true });
        }
      });
    }
    for (const pane of panes.length ? panes : [this.overview, this.through, this.timeline]) this.#stale.add(pane);
  }

  /** @param {number} time */
  seek(time) {
    this.memory.time = time;
    this.tools?.sought();
    this.redraw();
  }

  /** @param {boolean} playing */
  play(playing) {
    if (playing === this.playing) return;
    this.playing = playing;
    cancelAnimationFrame(this.#timers.play);
    const [start, first] = [performance.now(), this.shot ? frameAt(this.shot, this.memory.time) : 0];
    const advance = () => {
      const { shot } = this;
      if (!shot || !this.element.checkVisibility()) return this.play(false);
      const time = (Math.floor(first + ((performance.now() - start) / 1000) * shot.fps) % shot.frames) / stepsOf(shot);
      if (time !== this.memory.time) this.seek(time);
      this.#timers.play = requestAnimationFrame(advance);
    };
    if (playing) advance();
    this.redraw(this.timeline);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { shot } = this;
    if (!shot || (event.target instanceof Element && event.target.matches("input, select"))) return;
    if (event.ctrlKey || event.metaKey || event.altKey) {
      if (!/^[yz]$/i.test(event.key)) return;
      event.preventDefault(); // ComfyUI undoes; the browser must not undo typing too
      this.expectUndo();
      return;
    }
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -shot.frames, End: shot.frames }[event.key];
    if (step) {
      this.play(false);
      this.seek(Math.max(0, Math.min(frameAt(shot, this.memory.time) + step, shot.frames - 1)) / stepsOf(shot));
    } else if (event.key === " ") this.play(!this.playing);
    else if (!this.tools?.onKey(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
  }
}
