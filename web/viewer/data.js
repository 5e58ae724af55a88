// Reads what core/preview/payload.py wrote.

import { tempUrl } from "../host.js";
import { cameraFrom } from "../math/camera.js";

/**
 * @typedef {import("../math/camera.js").Camera} Camera
 * @typedef {object} View
 * @property {Camera} camera
 * @property {ImageBitmap} picture
 * @property {Float32Array} inverseDepth
 * @property {number} width of the depth map
 * @property {number | null} frame for a frame of a clip, the only one that it shows in
 * @typedef {object} Shot a path, with what is drawn on it
 * @property {(time: number) => Camera} at the camera at a time from 0 to 1
 * @property {number} frames
 * @property {number} fps
 * @property {number} focus
 * @property {boolean} loop
 * @property {number[]} chunks the frames at which one chunk ends and the next starts
 * @property {number[][]} links pairs of frames that show the same place
 * @typedef {{shot: Shot, views: View[]}} Preview
 */

/**
 * The steps between frames that the time from 0 to 1 spans. On a loop the last one leads back to the start.
 * @param {{frames: number, loop: boolean}} shot
 */
export const stepsOf = ({ frames, loop }) => Math.max(loop ? frames : frames - 1, 1);

/** @type {(shot: {frames: number, loop: boolean}, time: number) => number} */
export const frameAt = (shot, time) => Math.min(Math.round(time * stepsOf(shot)), shot.frames - 1);

/** @param {string} name */
async function fetchTemp(name) {
  const response = await fetch(tempUrl(name));
  if (!response.ok) throw new Error(`${name}: ${response.status}`);
  return response;
}

/**
 * @param {any} message
 * @returns {Promise<Preview>}
 */
export async function loadPreview(message) {
  const numbers = new Float32Array(await (await fetchTemp(message.numbers)).arrayBuffer());
  /** @type {(view: any) => Promise<View>} */
  const load = async ({ picture, offset, width, height, frame }) => ({
    camera: cameraFrom(numbers.subarray(offset)),
    inverseDepth: numbers.subarray(offset + 16, offset + 16 + width * height),
    picture: await createImageBitmap(await (await fetchTemp(picture)).blob()),
    width,
    frame,
  });
  /** @param {number} time */
  const at = (time) => cameraFrom(numbers.subarray(16 * frameAt(message, time)));
  return { shot: { ...message, at }, views: await Promise.all(message.views.map(load)) };
}
