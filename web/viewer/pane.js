import { COLOURS, element } from "../dom.js";
import { toLocal, unproject } from "../math/camera.js";
import { clamp, mix } from "../math/vectors.js";

/**
 * @typedef {import("../math/camera.js").Camera} Camera
 * @typedef {import("../math/vectors.js").Vector} Vector
 * @typedef {object} Gesture what a pressed pointer does until it is released
 * @property {(at: number[], step: number[]) => void} move
 * @property {() => void} [end]
 */

/** A canvas that is drawn on, and pointed at, in CSS pixels, however far the graph is zoomed. */
export class Pane {
  canvas = element("canvas");
  pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
  width = 0;
  height = 0;
  resolution = 1;

  /** Clears it at its current size. False while it is not shown. */
  begin() {
    const { canvas } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    if (!this.width || !this.height) return false;
    this.resolution = clamp(
      (devicePixelRatio * canvas.getBoundingClientRect().width) / this.width,
      devicePixelRatio,
      3,
    );
    const [width, height] = [this.width, this.height].map((side) => Math.round(side * this.resolution));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.pen.setTransform(this.resolution, 0, 0, this.resolution, 0, 0);
    this.pen.clearRect(0, 0, this.width, this.height);
    Object.assign(this.pen, { font: "11px system-ui, sans-serif", textBaseline: "middle", lineJoin: "round" });
    return true;
  }

  /** @param {MouseEvent} event */
  locate(event) {
    const { left, top, width } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top].map((offset) => (offset * this.canvas.clientWidth) / width);
  }

  /** @param {(at: number[], event: PointerEvent) => Gesture | undefined} press */
  onPress(press) {
    const { canvas } = this;
    canvas.addEventListener("contextmenu", (event) => {
      event.preventDefault();
      event.stopPropagation();
    });
    canvas.addEventListener("pointerdown", (event) => {
      let last = this.locate(event);
      const gesture = press(last, event);
      if (!gesture) return;
      const pressed = new AbortController();
      const { signal } = pressed;
      /** @param {PointerEvent} moved */
      const move = (moved) => {
        const at = this.locate(moved);
        gesture.move(at, [at[0] - last[0], at[1] - last[1]]);
        last = at;
      };
      const end = () => {
        pressed.abort();
        gesture.end?.();
      };
      canvas.setPointerCapture(event.pointerId);
      canvas.addEventListener("pointermove", move, { signal });
      for (const type of ["pointerup", "lostpointercapture"]) canvas.addEventListener(type, end, { signal });
    });
  }

  /**
   * The wheel is the graph's until the panel has been clicked.
   * @param {(notches: number) => void} turn
   */
  onWheel(turn) {
    /** @param {WheelEvent} event */
    const listener = (event) => {
      event.preventDefault();
      if (!this.canvas.closest(".dollyloop")?.contains(document.activeElement)) {
        document.getElementById("graph-canvas")?.dispatchEvent(new WheelEvent(event.type, event));
        return;
      }
      event.stopPropagation();
      turn(clamp(event.deltaMode ? event.deltaY / 3 : event.deltaY / 100, -2, 2));
    };
    this.canvas.addEventListener("wheel", listener, { passive: false });
  }

  /** @type {(points: number[][], colour: string, width?: number) => void} */
  line(points, colour, width = 1) {
    this.pen.beginPath();
    for (const [x, y] of points) this.pen.lineTo(x, y);
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width }).stroke();
  }

  /** @type {(at: number[], radius: number, colour: string, corners?: number) => void} */
  mark([x, y], radius, colour, corners = 16) {
    this.pen.beginPath();
    for (let i = 0; i < corners; i++) {
      const angle = (2 * Math.PI * i) / corners;
      this.pen.lineTo(x + radius * Math.cos(angle), y + radius * Math.sin(angle));
    }
    this.pen.closePath();
    Object.assign(this.pen, { fillStyle: colour, strokeStyle: COLOURS.back, lineWidth: 2 }).stroke();
    this.pen.fill();
  }

  /** @type {(text: string, at: number[], colour?: string, align?: CanvasTextAlign) => void} */
  write(text, [x, y], colour = COLOURS.text, align = "left") {
    Object.assign(this.pen, { fillStyle: colour, strokeStyle: COLOURS.back, lineWidth: 3, textAlign: align });
    this.pen.strokeText(text, x, y);
    this.pen.fillText(text, x, y);
  }
}

/** A pane that shows the world through a camera. */
export class WorldPane extends Pane {
  /** @type {Camera} */
  camera = { axes: [], position: [], lens: [] };
  /** The part of the pane that the camera's image fills: x, y, width, height. */
  frame = [0, 0, 1, 1];
  near = 1e-3;

  /** @param {Vector} local */
  #place([x, y, z]) {
    const [fx, fy, cx, cy] = this.camera.lens;
    const [left, top, width, height] = this.frame;
    return [left + width * ((fx * x) / z + cx), top + height * ((fy * y) / z + cy), z];
  }

  /**
   * A point's x and y in the pane and its depth, or null behind the camera.
   * @param {Vector} point
   */
  project(point) {
    const local = toLocal(this.camera, point);
    return local[2] > this.near ? this.#place(local) : null;
  }

  /** @type {(points: Vector[], colour: string, width?: number) => void} */
  curve(points, colour, width = 1) {
    const { pen, near } = this;
    const locals = points.map((point) => toLocal(this.camera, point));
    pen.beginPath();
    for (let i = 1; i < locals.length; i++) {
      const [a, b] = [locals[i - 1], locals[i]];
      if (a[2] < near && b[2] < near) continue;
      const [from, to] = [a, b].map((end) =>
        this.#place(end[2] < near ? mix(a, b, (near - a[2]) / (b[2] - a[2])) : end),
      );
      if (i === 1 || a[2] < near) pen.moveTo(from[0], from[1]);
      pen.lineTo(to[0], to[1]);
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
  }

  /** @type {(camera: Camera, depth: number, colour: string, width?: number) => void} */
  frustum(camera, depth, colour, width = 1) {
    const reach = depth * Math.min(camera.lens[0], camera.lens[1], 1);
    const [a, b, c, d] = [0, 1, 3, 2].map((corner) => unproject(camera, corner & 1, corner >> 1, reach));
    const up = [0.35, 0.5, 0.65].map((u) => unproject(camera, u, u === 0.5 ? -0.22 : 0, reach));
    for (const points of [[a, b, c, d, a, camera.position, b], [c, camera.position, d], up]) {
      this.curve(points, colour, width);
    }
  }
}
