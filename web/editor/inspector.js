import { box, button, element } from "../dom.js";
import { runCommand, runUpTo } from "../host.js";
import { focalFromFov, fovFromFocal } from "../math/camera.js";
import { aimed, looped, withKey } from "../math/edits.js";
import { clamp } from "../math/vectors.js";

/** @typedef {import("../math/keyframes.js").Key} Key */

const EASINGS = { smooth: "Pass through", ease: "Ease to rest", linear: "Sharp corner" };
const AXES = ["right", "down", "forward"];

/** The editor's buttons, and the chosen key's values as a form. */
export class Inspector {
  /** @type {((key: Key, isFirst: boolean) => void)[]} */
  #updates = [];
  hint = box("hint");

  /** @param {import("./editor.js").Editor} editor */
  constructor(editor) {
    this.editor = editor;
    const remove = button("Delete key", "Delete the chosen keyframe (Delete)", () => editor.deleteKey());
    const load = button("Load photo", "Run this node and what it needs, and nothing after it", () =>
      runUpTo(editor.node),
    );
    const loop = element("input", { type: "checkbox", name: "loop" });
    loop.onchange = () => editor.apply(looped(editor.state, loop.checked), editor.chosen);
    /** @param {string} command */
    const travel = (command) => {
      editor.viewer.expectUndo();
      runCommand(command);
    };
    this.toolbar = box(
      "row",
      button("Add key", "Add a keyframe at the playhead, or after the last (K)", () => editor.addKey()),
      remove,
      element("label", { title: "Come back to the first keyframe, with no doubled frame" }, loop, "Closed loop"),
      this.hint,
      button("Undo", "Undo (Ctrl+Z)", () => travel("Comfy.Undo")),
      button("Redo", "Redo (Ctrl+Y)", () => travel("Comfy.Redo")),
      button("Reset", "Start again from two keyframes", () => editor.reset()),
      load,
    );

    const heading = element("b");
    const label = element("input", { name: "label", placeholder: "label", maxLength: 200 });
    label.onchange = () => this.#change((key) => ({ ...key, label: label.value || undefined }));
    const easing = this.#choice("easing", EASINGS, (key) => key.easing ?? "smooth");
    easing.onchange = () => this.#change((key) => ({ ...key, easing: easing.value }));
    const aim = this.#choice("aim", { target: "Look at", free: "Free rotation" }, (key) =>
      key.target ? "target" : "free",
    );
    aim.onchange = () => this.#change((key) => aimed(editor.state, key, aim.value === "target"));
    const target = box("row", ...this.#vector("target"));
    const angles = box("row", this.#angle("pan", "Pan"), this.#angle("tilt", "Tilt"));
    this.form = box(
      "form",
      box("row", heading, label, element("label", {}, "Easing", easing), this.#fov(), this.#angle("roll", "Roll")),
      box("row", element("b", {}, "Position"), ...this.#vector("position"), aim, target, angles),
    );
    this.#updates.push((key, isFirst) => {
      heading.textContent = `Key ${editor.chosen + 1} of ${editor.state.keys.length}`;
      if (label !== document.activeElement) label.value = key.label ?? "";
      [target.hidden, angles.hidden] = [!key.target, Boolean(key.target)];
      [loop.checked, remove.disabled, load.disabled] = [Boolean(editor.state.loop), isFirst, !editor.hasPhoto];
    });
  }

  update() {
    const { state, chosen } = this.editor;
    for (const update of this.#updates) update(state.keys[chosen], chosen === 0);
  }

  /** @param {(key: Key) => Key} change */
  #change(change) {
    const { state, chosen } = this.editor;
    this.editor.apply(withKey(state, chosen, change(state.keys[chosen])), chosen);
  }

  /** @type {(name: string, options: Record<string, string>, read: (key: Key) => string) => HTMLSelectElement} */
  #choice(name, options, read) {
    const entries = Object.entries(options).map(([value, text]) => element("option", { value }, text));
    const select = element("select", { name }, ...entries);
    this.#updates.push((key) => {
      select.value = read(key);
    });
    return select;
  }

  /**
   * @param {string} name
   * @param {string} text
   * @param {{step: number, read: (key: Key) => number, write: (value: number) => void, onFirst?: boolean}} how
   */
  #number(name, text, { step, read, write, onFirst = false }) {
    const input = element("input", { type: "number", name, step: String(step) });
    input.onchange = () =>
      Number.isFinite(input.valueAsNumber) ? write(clamp(input.valueAsNumber, -1e5, 1e5)) : this.update();
    this.#updates.push((key, isFirst) => {
      input.value = String(Number(read(key).toFixed(step < 1 ? 2 : 1)));
      input.disabled = isFirst && !onFirst;
    });
    return element("label", {}, text, input);
  }

  /** @param {"position" | "target"} part */
  #vector(part) {
    return AXES.map((direction, i) => {
      const field = this.#number(`${part} ${"xyz"[i]}`, "xyz"[i], {
        step: 0.05,
        read: (key) => key[part]?.[i] ?? 0,
        write: (value) => this.#change((key) => ({ ...key, [part]: key[part]?.with(i, value) })),
      });
      return Object.assign(field, { title: `How far ${direction} of the photo's camera. The subject is 3 forward.` });
    });
  }

  /** @type {(name: "pan" | "tilt" | "roll", text: string) => HTMLElement} */
  #angle(name, text) {
    return this.#number(name, `${text} °`, {
      step: 1,
      read: (key) => key[name] ?? 0,
      write: (value) => this.#change((key) => ({ ...key, [name]: value })),
    });
  }

  /** The first key's says what the photo's lens is. The others are zooms from it, and so follow it. */
  #fov() {
    const { editor } = this;
    const field = this.#number("fov", "Field of view °", {
      step: 1,
      onFirst: true,
      read: (key) => fovFromFocal(editor.focalAt(key.zoom ?? 1)),
      write: (value) => {
        const fov = clamp(value, 1, 170);
        if (editor.chosen === 0) editor.apply({ ...editor.state, fov }, 0);
        else this.#change((key) => ({ ...key, zoom: focalFromFov(fov) / editor.focalAt(1) }));
      },
    });
    return Object.assign(field, { title: "Across the longer side. On the first key, this is the photo's own lens." });
  }
}
