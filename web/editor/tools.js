import { COLOURS } from "../dom.js";
import { dollied, retimed, shifted, turned, withKey } from "../math/edits.js";
import { add, distance, dot, subtract } from "../math/vectors.js";
import { TRACK } from "../viewer/timeline.js";

/**
 * @typedef {import("../viewer/pane.js").Gesture} Gesture
 * @typedef {object} Handle something in the overview that can be dragged
 * @property {number} index its key
 * @property {"position" | "target"} part
 * @property {number[]} at x, y and depth in the pane
 * @property {number[]} [axis] for an arrow: the world's step for one along it,
 * @property {number[]} [along] and the pane's
 */

const REACH = 11; // of a handle, in pixels
const ARROW = 42;
const ARROWS = [
  { axis: [1, 0, 0], colour: "#ff6b6b" },
  { axis: [0, -1, 0], colour: "#7ee08a" },
  { axis: [0, 0, 1], colour: "#6ba6ff" },
];

/** What the pointer and the keyboard do to keyframes in the viewer's panes, and the handles drawn for it. */
export class Tools {
  /** @type {Handle[]} */
  handles = [];
  #wheelTimer = 0;

  /** @param {import("./editor.js").Editor} editor */
  constructor(editor) {
    this.editor = editor;
    this.viewer = editor.viewer;
    const { overview, through, timeline } = this.viewer;
    through.canvas.style.cursor = "move";
    overview.canvas.addEventListener("pointermove", (event) => {
      overview.canvas.style.cursor = this.#handleAt(overview.locate(event)) ? "pointer" : "";
    });
    overview.canvas.addEventListener("dblclick", (event) => this.#addOnPath(overview.locate(event)));
    timeline.canvas.addEventListener("dblclick", (event) => {
      if (this.#keyOnTimeline(timeline.locate(event)) < 0) editor.addKey();
    });
  }

  /** @param {number} size of a frustum */
  drawOverview(size) {
    const { overview: pane, shot } = this.viewer;
    const { state, chosen } = this.editor;
    this.handles = [];
    state.keys.forEach((key, index) => {
      const at = pane.project(key.position);
      if (!at || !shot) return;
      const colour = index === chosen ? COLOURS.chosen : COLOURS.key;
      if (key.time !== this.viewer.memory.time) pane.frustum(shot.at(key.time), size * 0.7, `${colour}bb`);
      pane.mark(at, index === chosen ? 8 : 6.5, colour, 4);
      const name = String(key.label || (index ? index + 1 : "1 (photo)"));
      pane.write(name.length > 24 ? `${name.slice(0, 23)}…` : name, [at[0], at[1] + 17], colour, "center");
      this.handles.push({ index, part: "position", at });
    });
    if (chosen === 0) return;

    const { position, target } = state.keys[chosen];
    const [origin, aim] = [pane.project(position), target && pane.project(target)];
    if (target && aim) {
      pane.pen.setLineDash([4, 4]);
      pane.curve([position, target], COLOURS.chosen);
      pane.pen.setLineDash([]);
      pane.mark(aim, 7, COLOURS.chosen);
      pane.mark(aim, 2.5, COLOURS.camera);
      pane.write("looks at", [aim[0], aim[1] - 16], COLOURS.chosen, "center");
      this.handles.push({ index: chosen, part: "target", at: aim });
    }
    for (const { axis, colour } of ARROWS) {
      const step = origin && add([0, 0, 0], axis, Math.hypot(...pane.stepAt([ARROW, 0], origin[2])));
      const tip = step && pane.project(add(position, step));
      const along = origin && tip && subtract(tip.slice(0, 2), origin);
      if (!along || Math.hypot(...along) < 1.5 * REACH) continue; // it points at the viewer
      pane.line([add(origin.slice(0, 2), along, 9 / Math.hypot(...along)), tip], colour, 2);
      pane.mark(tip, 4.5, colour);
      this.handles.push({ index: chosen, part: "position", at: tip, axis: step, along });
    }
  }

  drawTimeline() {
    const { timeline } = this.viewer;
    this.editor.state.keys.forEach(({ time }, index) => {
      const isChosen = index === this.editor.chosen;
      timeline.mark([timeline.xOf(time), TRACK], isChosen ? 8 : 6.5, isChosen ? COLOURS.chosen : COLOURS.key, 4);
    });
  }

  /** @param {number[]} at */
  #handleAt(at) {
    // Of keys at one place the chosen one wins, so that it can be dragged away.
    const gap = (/** @type {Handle} */ handle) => distance(at, handle.at) - Number(handle.index === this.editor.chosen);
    return this.handles.filter((handle) => gap(handle) < REACH).sort((a, b) => gap(a) - gap(b))[0];
  }

  /** @type {(at: number[]) => Gesture | undefined} */
  pressOverview(at) {
    const handle = this.#handleAt(at);
    if (!handle) return undefined;
    const { index, part, axis, along } = handle;
    this.editor.choose(index);
    return this.#editing((key, step) => {
      const offset =
        axis && along
          ? add([0, 0, 0], axis, dot(step, along) / dot(along, along))
          : this.viewer.overview.stepAt(step, handle.at[2]);
      return { ...key, [part]: add(key[part] ?? key.position, offset) };
    });
  }

  /**
   * The picture follows the pointer.
   * @type {(event: PointerEvent) => Gesture}
   */
  pressThrough({ button, shiftKey }) {
    const pane = this.viewer.through;
    return this.#editing((key, [x, y]) => {
      const pixels = pane.camera.lens[0] * pane.frame[2];
      const [right, down] = pane.camera.axes;
      if (button === 0 && !shiftKey) {
        return key.target ? turned(key, x / 400, -y / 400) : turned(key, -x / pixels, y / pixels);
      }
      const unit = -(key.target ? distance(key.target, key.position) : this.editor.focus) / pixels;
      return shifted(key, add(add([0, 0, 0], right, x * unit), down, y * unit));
    });
  }

  /** @param {number} notches */
  wheelThrough(notches) {
    const { move, end } = this.#editing((key) => dollied(key, -0.03 * notches * this.editor.focus));
    move([], [0, 1]);
    clearTimeout(this.#wheelTimer);
    this.#wheelTimer = setTimeout(() => end?.(), 150); // one step to undo, not one a notch
  }

  /**
   * A gesture that changes the key under the playhead, which it adds if there is none.
   * @type {(change: (key: import("../math/keyframes.js").Key, step: number[]) => typeof key) => Gesture}
   */
  #editing(change) {
    const { editor } = this;
    return {
      move: (_, step) => {
        if (!step.some(Boolean) || !editor.keyAtPlayhead()) return;
        editor.preview(withKey(editor.state, editor.chosen, change(editor.state.keys[editor.chosen], step)));
      },
      end: () => editor.commit(),
    };
  }

  /** @param {number[]} at */
  #keyOnTimeline([x, y]) {
    const gaps = this.editor.state.keys.map(({ time }) => Math.hypot(this.viewer.timeline.xOf(time) - x, TRACK - y));
    return Math.min(...gaps) < REACH ? gaps.indexOf(Math.min(...gaps)) : -1;
  }

  /** @type {(at: number[]) => Gesture | undefined} */
  pressTimeline(at) {
    const { editor } = this;
    const index = this.#keyOnTimeline(at);
    if (index < 0) return undefined;
    editor.choose(index);
    if (index === 0) return undefined; // it cannot move, so the drag scrubs
    let dragged = false;
    return {
      move: ([x]) => {
        dragged ||= Math.abs(x - at[0]) > 3;
        if (dragged) editor.preview(retimed(editor.state, index, this.viewer.timeline.timeAt(x)), index);
      },
      end: () => editor.commit(),
    };
  }

  /** @param {number[]} at */
  #addOnPath(at) {
    const { overview, shot } = this.viewer;
    if (!shot || this.#handleAt(at)) return;
    const gaps = Array.from({ length: 401 }, (_, i) => {
      const place = overview.project(shot.at(i / 400).position);
      return place ? distance(at, place) : Infinity;
    });
    if (Math.min(...gaps) > REACH) return;
    this.viewer.seek(gaps.indexOf(Math.min(...gaps)) / 400);
    this.editor.addKey();
  }

  /** The playhead has moved: a key under it becomes the chosen one. */
  sought() {
    const index = this.editor.indexAtPlayhead();
    if (index >= 0 && !this.viewer.playing) this.viewer.memory.chosen = index;
    this.editor.describe();
  }

  /**
   * Whether the key was the editor's. Delete always is: ComfyUI would delete the node.
   * @param {string} key
   */
  onKey(key) {
    if (key === "Delete" || key === "Backspace") this.editor.deleteKey();
    else if (key === "k") this.editor.addKey();
    else return false;
    return true;
  }
}
