import { box, COLOURS } from "../dom.js";
import { clamp } from "../math/vectors.js";
import { Pane } from "../viewer/pane.js";

/** @typedef {{frames: number, chunk: number, overlap: number, temporal: number[][], spatial: number[][]}} Plan */

const [LEFT, TOP, RIGHT, BOTTOM] = [10, 22, 10, 22];

/**
 * Frame numbers as ranges, such as "22–23, 0–5".
 * @param {number[]} frames
 */
const ranges = (frames) =>
  frames
    .map((frame, i) => (frames[i - 1] !== frame - 1 ? `, ${frame}` : frames[i + 1] !== frame + 1 ? `–${frame}` : ""))
    .join("")
    .slice(2);

/** The Window Scheduler's panel: a row for each window, and a column for each frame. */
export class WindowChart extends Pane {
  #caption = box("hint", "Run to see the windows.");
  element = box("chart", box("pane", this.canvas), this.#caption);
  #resizes = new ResizeObserver(() => this.#draw());
  /** @type {Plan | null} */
  #plan = null;
  /** @type {number[][]} */
  #rows = [];
  #pointed = -1;

  constructor() {
    super();
    this.canvas.onpointermove = (event) => {
      const share = (this.locate(event)[1] - TOP) / (this.height - TOP - BOTTOM);
      this.#point(share >= 0 && share < 1 ? Math.floor(share * this.#rows.length) : -1);
    };
    this.canvas.onpointerleave = () => this.#point(-1);
  }

  /** @param {any} output */
  show(output) {
    const plan = output.dollyloop_windows?.at(-1);
    if (!plan) return;
    this.#plan = plan;
    this.#rows = [
      ...plan.temporal,
      ...new Map(plan.spatial.map((/** @type {number[]} */ row) => [`${row}`, row])).values(),
    ];
    this.#resizes.observe(this.element);
    this.#point(-1);
    this.#draw();
  }

  release() {
    this.#resizes.disconnect();
  }

  /** @param {number} row */
  #point(row) {
    if (!this.#plan) return;
    const { frames, chunk, overlap } = this.#plan;
    /** @param {number[]} places */
    const real = (places) => ranges(places.filter((frame) => frame >= 0 && frame < frames));
    const window = this.#rows[row];
    this.#caption.textContent = window
      ? `Updates frames ${real(window.slice(overlap, overlap + chunk))}, and sees ${real(window)}.`
      : "Each row is a window. Bright: updated. Dim: context.";
    if (row === this.#pointed) return;
    this.#pointed = row;
    this.#draw();
  }

  #draw() {
    if (!this.#plan || !this.begin()) return;
    const { frames, chunk, overlap, temporal } = this.#plan;
    const { pen, width, height } = this;
    const [cell, tall] = [(width - LEFT - RIGHT) / frames, (height - TOP - BOTTOM) / this.#rows.length];
    const [gapX, gapY] = [cell, tall].map((side) => (side > 5 ? 1 : 0));
    if (this.#pointed >= 0) {
      pen.fillStyle = COLOURS.grid;
      pen.fillRect(0, TOP + this.#pointed * tall, width, Math.max(tall, 1));
    }
    const every = Math.ceil(this.#rows.length / (4 * height)); // more rows than pixels would only take time
    this.#rows.forEach((window, row) => {
      if (row % every) return;
      const colour = row < temporal.length ? COLOURS.path : COLOURS.link;
      window.forEach((frame, place) => {
        if (frame < 0 || frame >= frames) return;
        pen.fillStyle = place >= overlap && place < overlap + chunk ? colour : `${colour}55`;
        pen.fillRect(LEFT + frame * cell, TOP + row * tall, Math.max(cell - gapX, 1), Math.max(tall - gapY, 1));
      });
    });
    const closing = this.#rows.length - temporal.length;
    this.write(`${temporal.length} windows in time`, [LEFT, TOP / 2], COLOURS.path);
    this.write(closing ? `${closing} that close loops` : "no loop", [width - RIGHT, TOP / 2], COLOURS.link, "right");
    const step = chunk * Math.ceil(64 / (cell * chunk));
    for (let frame = 0; frame < frames; frame += step) {
      const x = clamp(LEFT + (frame + 0.5) * cell, LEFT, width - 16);
      this.write(
        frame ? String(frame) : "frame 0",
        [frame ? x : LEFT, height - BOTTOM / 2],
        COLOURS.faint,
        frame ? "center" : "left",
      );
    }
  }
}
