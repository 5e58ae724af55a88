import { button } from "../dom.js";
import { commit, isWired, widgetOf } from "../host.js";
import { focalFromFov, lensFor } from "../math/camera.js";
import { textOf, withNewKey, withoutKey } from "../math/edits.js";
import { curveThrough, DEFAULT_FOCAL, DEFAULT_FOCUS, parseKeyframes, poseOf } from "../math/keyframes.js";
import { stepsOf } from "../viewer/data.js";
import { Viewer } from "../viewer/viewer.js";
import { Inspector } from "./inspector.js";
import { Tools } from "./tools.js";

/**
 * @typedef {import("../math/keyframes.js").Keyframes} Keyframes
 * @typedef {import("../math/camera.js").Camera} Camera
 */

/** Camera Keyframes' panel. The node's `keyframes` text is the state; a drag writes it when it ends. */
export class Editor {
  /** @type {import("../viewer/data.js").Preview | null} the last run's */
  #run = null;
  #editable = true;
  #seenText = "";

  /** @param {import("../host.js").ComfyNode} node */
  constructor(node) {
    this.node = node;
    this.defaultText = this.#text;
    this.state = /** @type {Keyframes} */ (parseKeyframes(this.defaultText));
    this.viewer = new Viewer(node);
    this.element = this.viewer.element;
    this.inspector = new Inspector(this);
    this.viewer.tools = new Tools(this);
    this.element.prepend(this.inspector.toolbar);
    this.element.append(this.inspector.form);
    // Other extensions may set the widget without telling anyone.
    this.element.addEventListener("pointerenter", () => this.#text === this.#seenText || this.sync());
  }

  get #text() {
    return String(widgetOf(this.node, "keyframes").value);
  }

  get chosen() {
    return Math.min(this.viewer.memory.chosen ?? Infinity, this.state.keys.length - 1);
  }

  get focus() {
    return this.state.focus ?? DEFAULT_FOCUS;
  }

  get hasPhoto() {
    return isWired(this.node, "photo");
  }

  get #views() {
    return this.hasPhoto && this.#run ? this.#run.views : [];
  }

  /**
   * The focal length of a key with this zoom, as a multiple of the longer side.
   * @param {number} zoom
   */
  focalAt(zoom) {
    const [fx, fy] = this.#views[0]?.camera.lens ?? [DEFAULT_FOCAL, DEFAULT_FOCAL];
    const photo = this.state.fov ? focalFromFov(this.state.fov) : Math.min(fx, fy);
    return (photo * zoom) / (this.state.keys[0].zoom ?? 1);
  }

  release() {
    this.viewer.release();
  }

  /** @param {any} output */
  async show(output) {
    this.#run = (await this.viewer.load(output)) ?? this.#run;
    this.preview(this.state);
  }

  sync() {
    if (!this.node.graph) return;
    const wired = isWired(this.node, "keyframes");
    const state = wired ? null : parseKeyframes(this.#text);
    this.#seenText = this.#text;
    this.#editable = Boolean(state);
    if (state) this.viewer.notify();
    else if (wired) this.viewer.notify("The keyframes come through a wire. Preview Camera Path shows their path.");
    else {
      const reset = button("Reset", "Start again from two keyframes", () => this.reset());
      this.viewer.notify("The editor cannot read the keyframes' text. Run the node to learn why, or:", reset);
    }
    this.inspector.toolbar.inert = this.inspector.form.inert = !state;
    if (!state) return;
    // Until the user has chosen, show the last key: the first cannot be moved.
    if (this.viewer.memory.chosen === undefined) this.viewer.memory.time = state.keys[state.keys.length - 1].time;
    this.preview(state);
  }

  /**
   * Shows a state without storing it.
   * @param {Keyframes} state
   * @param {number} [index] a key to choose
   */
  preview(state, index) {
    this.state = state;
    if (index !== undefined) this.choose(index);
    const [fx, fy] = this.#views[0]?.camera.lens ?? [9, 16];
    const curve = curveThrough(state);
    /** @type {(time: number) => Camera} */
    const at = (time) => {
      const crane = curve(time);
      return { ...poseOf(crane), lens: lensFor(this.focalAt(crane.zoom), fy / fx) };
    };
    /** @type {(name: "frames" | "fps") => number} */
    const value = (name) => (isWired(this.node, name) && this.#run?.shot[name]) || widgetOf(this.node, name).value;
    const shot = { at, frames: value("frames"), fps: value("fps"), focus: this.focus, loop: Boolean(state.loop) };
    const views = this.#views.map((view) => ({ ...view, camera: at(0) })); // the first key is the photo's camera
    this.viewer.present({ ...shot, chunks: [], links: [] }, views);
    this.describe();
  }

  /** Brings the form and the caption up to date. */
  describe() {
    this.inspector.update();
    const index = this.indexAtPlayhead();
    const turn = this.state.keys[this.chosen].target ? "orbit" : "look around";
    this.viewer.caption =
      index === 0
        ? "Key 1 is the photo's own camera, and stays put."
        : `Drag to ${index < 0 ? "add a key" : turn} · Shift-drag to slide · Scroll to dolly`;
    const hint = this.hasPhoto ? "Press Load photo to see it here." : "Connect a photo and its depth to see them.";
    this.inspector.hint.textContent = this.#views.length ? "Drag the keys, their arrows or the picture." : hint;
  }

  commit() {
    if (!this.#editable || !this.node.graph) return;
    const stored = parseKeyframes(this.#text);
    if (!stored || textOf(stored) !== textOf(this.state)) commit(this.node, "keyframes", textOf(this.state));
  }

  /** @type {(state: Keyframes, index: number) => void} */
  apply(state, index) {
    if (!this.#editable) return;
    this.preview(state, index);
    this.commit();
  }

  /** @param {number} index */
  choose(index) {
    this.viewer.play(false);
    this.viewer.seek(this.state.keys[index].time);
    this.viewer.memory.chosen = index;
    this.describe();
  }

  /** The key within half a frame of the playhead, or -1. */
  indexAtPlayhead() {
    const { shot, memory } = this.viewer;
    const gaps = this.state.keys.map((key) => Math.abs(key.time - memory.time));
    return Math.min(...gaps) <= Math.max(shot ? 0.5 / stepsOf(shot) : 0, 0.001) ? gaps.indexOf(Math.min(...gaps)) : -1;
  }

  /** Chooses the key at the playhead, adding one if need be. False if it is the first, which cannot move. */
  keyAtPlayhead() {
    const index = this.indexAtPlayhead();
    if (index >= 0) this.choose(index);
    else {
      const added = withNewKey(this.state, this.viewer.memory.time);
      this.preview(added.state, added.index);
    }
    return this.chosen > 0;
  }

  addKey() {
    const time = this.state.keys[this.indexAtPlayhead()]?.time ?? this.viewer.memory.time;
    const { state, index } = withNewKey(this.state, time);
    this.apply(state, index);
  }

  deleteKey() {
    if (this.chosen > 0)
      this.apply(withoutKey(this.state, this.chosen), Math.min(this.chosen, this.state.keys.length - 2));
  }

  reset() {
    Object.assign(this.viewer.memory, { chosen: undefined, orbit: null });
    commit(this.node, "keyframes", this.defaultText);
  }
}
