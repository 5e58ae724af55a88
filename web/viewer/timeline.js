import { box, button, COLOURS, element } from "../dom.js";
import { clamp } from "../math/vectors.js";
import { frameAt, stepsOf } from "./data.js";
import { Pane } from "./pane.js";

const INSET = 10;
export const TRACK = 18; // the y of the line on which keys and chunks sit

/** The play button and the scrubber, with the share of holes drawn along it. */
export class Timeline extends Pane {
  #play = button("Play", "Play or pause (Space)", () => this.viewer.play(!this.viewer.playing));
  #counter = element("output");
  element = box("timeline", this.#play, box("track", this.canvas), this.#counter);

  /** @param {import("./viewer.js").Viewer} viewer */
  constructor(viewer) {
    super();
    this.viewer = viewer;
    this.onPress((at) => {
      viewer.play(false);
      const gesture = viewer.tools?.pressTimeline(at);
      if (gesture) return gesture;
      viewer.seek(this.timeAt(at[0]));
      return { move: ([x]) => viewer.seek(this.timeAt(x)) };
    });
  }

  /** @param {number} time */
  xOf(time) {
    return INSET + time * (this.width - 2 * INSET);
  }

  /**
   * The time of the frame nearest to `x`.
   * @param {number} x
   */
  timeAt(x) {
    const { shot } = this.viewer;
    return shot ? frameAt(shot, clamp((x - INSET) / (this.width - 2 * INSET), 0, 1)) / stepsOf(shot) : 0;
  }

  /** @param {import("./data.js").Shot} shot */
  draw(shot) {
    const { memory, playing, holes, tools } = this.viewer;
    const frame = frameAt(shot, memory.time);
    this.#play.textContent = playing ? "Pause" : "Play";
    this.#counter.value = `frame ${frame} · ${(frame / shot.fps).toFixed(1)} of ${(shot.frames / shot.fps).toFixed(1)} s`;
    if (!this.begin()) return;
    const { pen, height } = this;
    /** @type {(time: number, reach: number, colour: string, width?: number) => void} */
    const tick = (time, reach, colour, width) => {
      const ends = [-reach, reach].map((offset) => [this.xOf(time), TRACK + offset]);
      this.line(ends, colour, width);
    };

    pen.beginPath();
    holes.forEach((share, i) => void pen.lineTo(this.xOf(i / (holes.length - 1)), height * (1 - Math.sqrt(share))));
    for (const time of [1, 0]) pen.lineTo(this.xOf(time), height);
    pen.fillStyle = `${COLOURS.hole}55`;
    pen.fill();
    const track = [0, 1].map((time) => [this.xOf(time), TRACK]);
    this.line(track, COLOURS.path, 2);
    if (shot.chunks.length < this.width / 8) {
      for (const boundary of shot.chunks) tick(boundary / stepsOf(shot), 6, COLOURS.chunk, 2);
    }
    tick(memory.time, TRACK, COLOURS.camera, 2);
    tools?.drawTimeline();
  }
}
