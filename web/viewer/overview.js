import { box, button, COLOURS } from "../dom.js";
import { axesFrom, lensFor, toWorld, unproject } from "../math/camera.js";
import { add, clamp, distance, dot, mix, subtract } from "../math/vectors.js";
import { stepsOf } from "./data.js";
import { WorldPane } from "./pane.js";
import { drawFloor, drawStandIn, floorOf, subjectOf } from "./stage.js";

/**
 * @typedef {import("../math/camera.js").Camera} Camera
 * @typedef {import("./data.js").Shot} Shot
 * @typedef {import("./viewer.js").Viewer} Viewer
 */

const FOCAL = 1.3;
const ANGLES = { "3D": [-0.3, -0.45], Top: [0, -Math.PI / 2], Side: [-Math.PI / 2, 0] };
const MOST_MARKS = 150;

/** @type {(shot: Shot, count: number) => Camera[]} */
const spread = (shot, count) => Array.from({ length: count + 1 }, (_, i) => shot.at(i / count));

/** @type {<Item>(items: Item[]) => Item[]} */
const thinned = (items) => items.filter((_, i) => i % Math.ceil(items.length / MOST_MARKS) === 0);

/** The path and the scene from outside. */
export class Overview extends WorldPane {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    super();
    this.viewer = viewer;
    const buttons = Object.entries(ANGLES).map(([name, angles]) =>
      button(name, `Fit the whole path, seen from this angle (${name})`, () => {
        Object.assign(viewer.memory, { angles, orbit: null });
        viewer.redraw(this);
      }),
    );
    this.element = box("pane", this.canvas, box("corner", ...buttons));
    this.onPress((at, event) => (event.button === 0 && viewer.tools?.pressOverview(at)) || this.#navigate(event));
    this.onWheel((notches) => {
      if (viewer.memory.orbit) viewer.memory.orbit.distance *= 1.15 ** notches;
      viewer.redraw(this);
    });
  }

  /**
   * The world's step for a step of the pointer, at a depth.
   * @type {(step: number[], depth: number) => number[]}
   */
  stepAt([x, y], depth) {
    const unit = depth / (this.camera.lens[0] * this.width);
    return add(add([0, 0, 0], this.camera.axes[0], x * unit), this.camera.axes[1], y * unit);
  }

  /** @type {(event: PointerEvent) => import("./pane.js").Gesture} */
  #navigate({ button: pressed, shiftKey }) {
    const { memory } = this.viewer;
    return {
      move: (_, step) => {
        const [pan, tilt] = memory.angles ?? ANGLES["3D"];
        if (pressed === 0 && !shiftKey) {
          memory.angles = [pan + step[0] / 150, clamp(tilt - step[1] / 150, -Math.PI / 2, Math.PI / 2)];
        } else if (memory.orbit) {
          memory.orbit.centre = subtract(memory.orbit.centre, this.stepAt(step, memory.orbit.distance));
        }
        this.viewer.redraw(this);
      },
    };
  }

  /**
   * The centre and the distance from which the path and its subject just fit.
   * @type {(shot: Shot, axes: number[][], lens: number[]) => {centre: number[], distance: number}}
   */
  #fit(shot, axes, lens) {
    const edges = this.viewer.views.length ? [0, 1].map((u) => unproject(shot.at(0), u, 0.1, shot.focus)) : [];
    const points = [...spread(shot, 200).map((camera) => camera.position), subjectOf(shot), ...edges];
    const [low, high] = [Math.min, Math.max].map((pick) => [0, 1, 2].map((i) => pick(...points.map((p) => p[i]))));
    const centre = mix(low, high, 0.5);
    const needs = points.map((point) => {
      const [x, y, z] = axes.map((axis) => dot(axis, subtract(point, centre)));
      const margin = 0.08 * shot.focus;
      return Math.max((Math.abs(x) + margin) * lens[0], (Math.abs(y) + margin) * lens[1]) / 0.45 - z;
    });
    return { centre, distance: Math.max(...needs) };
  }

  /** @param {Shot} shot */
  draw(shot) {
    if (!this.begin()) return;
    const { memory, views, tools } = this.viewer;
    const axes = axesFrom([...(memory.angles ?? ANGLES["3D"]), 0]);
    const lens = lensFor(FOCAL, this.width / this.height);
    memory.orbit ??= this.#fit(shot, axes, lens);
    const { centre, distance: range } = memory.orbit;
    this.camera = { axes, lens, position: add(centre, axes[2], -range) };
    this.frame = [0, 0, this.width, this.height];
    this.near = range / 100;

    drawFloor(this, shot, centre, range * 0.8);
    this.pen.globalAlpha = 0.7; // so that the path stands out against a bright photo
    if (views.length) this.viewer.renderer?.paint(this, this.viewer.viewsAt(memory.time), shot.focus, true);
    else drawStandIn(this, shot);
    this.pen.globalAlpha = 1;

    const route = spread(shot, clamp(stepsOf(shot), 100, 1500));
    // A camera that only turns has no track to draw on, so its marks go where it points.
    const onTheSpot = route.every(({ position }) => distance(position, route[0].position) < shot.focus / 100);
    const size = range / (onTheSpot ? 10 : 18);
    const anchor = (/** @type {Camera} */ camera) => toWorld(camera, [0, 0, onTheSpot ? 1.2 * size : 0]);
    const positions = route.map(anchor);
    const shadow = positions.map(([x, , z]) => [x, floorOf(shot), z]);
    this.curve(shadow, `${COLOURS.path}44`);
    this.curve(positions, COLOURS.back, 4);
    this.curve(positions, COLOURS.path, 2);
    if (!tools) this.#drawFrusta(route, size * 0.6);
    for (const frame of thinned(shot.chunks)) {
      const at = this.project(anchor(shot.at(frame / stepsOf(shot))));
      if (at) this.mark(at, shot.chunks.length > 30 ? 1.5 : 3.5, COLOURS.chunk);
    }
    for (const link of thinned(shot.links)) {
      const [from, to] = link.map((frame) => anchor(shot.at(frame / stepsOf(shot))));
      const lift = Math.max(distance(from, to) / 3, 1.2 * size); // an arc shows even between cameras at one place
      const arc = Array.from({ length: 9 }, (_, i) => add(mix(from, to, i / 8), [0, -1, 0], (lift * i * (8 - i)) / 16));
      this.curve(arc, COLOURS.link, 2);
    }
    const now = shot.at(memory.time);
    this.curve([now.position, [now.position[0], floorOf(shot), now.position[2]]], `${COLOURS.camera}44`);
    this.frustum(now, size, COLOURS.back, 3);
    this.frustum(now, size, COLOURS.camera, 1.5);
    tools?.drawOverview(size);
  }

  /**
   * One wherever the camera has moved or turned enough to stand apart from the last.
   * @type {(route: Camera[], size: number) => void}
   */
  #drawFrusta(route, size) {
    const drawn = [route[0]];
    for (const camera of route) {
      const { position, axes } = drawn[drawn.length - 1];
      if (distance(position, camera.position) > 1.5 * size || distance(axes[2], camera.axes[2]) > 0.7)
        drawn.push(camera);
    }
    for (const camera of thinned(drawn)) this.frustum(camera, size, `${COLOURS.path}aa`);
  }
}
