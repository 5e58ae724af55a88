import { add, DEGREE, dot, scale, subtract } from "./vectors.js";

/**
 * @typedef {import("./vectors.js").Vector} Vector
 * @typedef {object} Camera
 * @property {Vector[]} axes its right, down and forward, in the world
 * @property {Vector} position
 * @property {number[]} lens fx, fy, cx, cy, for an image that spans 0 to 1
 */

/**
 * A camera's axes after it pans to the right, tilts upwards and rolls clockwise, in radians.
 * @param {number[]} angles
 */
export function axesFrom([pan, tilt, roll]) {
  const level = [Math.cos(pan), 0, -Math.sin(pan)];
  const ahead = [Math.sin(pan), 0, Math.cos(pan)];
  const down = add([0, Math.cos(tilt), 0], ahead, Math.sin(tilt));
  return [
    add(scale(level, Math.cos(roll)), down, Math.sin(roll)),
    add(scale(down, Math.cos(roll)), level, -Math.sin(roll)),
    add([0, -Math.sin(tilt), 0], ahead, Math.cos(tilt)),
  ];
}

/**
 * The pan and tilt that look along a direction.
 * @param {Vector} direction
 */
export const aimAlong = ([x, y, z]) => [Math.atan2(x, z), Math.atan2(-y, Math.hypot(x, z))];

/** @type {(camera: Camera, point: Vector) => Vector} */
export const toLocal = ({ axes, position }, point) => axes.map((axis) => dot(axis, subtract(point, position)));

/** @type {(camera: Camera, local: Vector) => Vector} */
export const toWorld = ({ axes, position }, local) => axes.reduce((sum, axis, i) => add(sum, axis, local[i]), position);

/**
 * The point that a camera shows at (u, v), at a depth.
 * @type {(camera: Camera, u: number, v: number, depth: number) => Vector}
 */
export function unproject(camera, u, v, depth) {
  const [fx, fy, cx, cy] = camera.lens;
  return toWorld(camera, scale([(u - cx) / fx, (v - cy) / fy, 1], depth));
}

/**
 * A centred lens with square pixels.
 * @param {number} focal as a multiple of the frame's longer side
 * @param {number} aspect the frame's width over its height
 */
export const lensFor = (focal, aspect) => [focal / Math.min(aspect, 1), focal * Math.max(aspect, 1), 0.5, 0.5];

/** @type {(degrees: number) => number} */
export const focalFromFov = (degrees) => 0.5 / Math.tan((degrees * DEGREE) / 2);

/** @type {(focal: number) => number} */
export const fovFromFocal = (focal) => (2 * Math.atan(0.5 / focal)) / DEGREE;

/**
 * A camera as the server sends it: a 3x4 world-from-camera matrix by rows, then the lens.
 * @param {ArrayLike<number>} n
 * @returns {Camera}
 */
export const cameraFrom = (n) => ({
  axes: [0, 1, 2].map((column) => [n[column], n[4 + column], n[8 + column]]),
  position: [n[3], n[7], n[11]],
  lens: [n[12], n[13], n[14], n[15]],
});
