// Changes to keyframes. Each returns a new state or key. The first key is the photo's camera, and stays.

import { craneOf, curveThrough, DEFAULT_FOCUS, poseOf } from "./keyframes.js";
import { add, clamp, DEGREE, distance, subtract } from "./vectors.js";

/**
 * @typedef {import("./keyframes.js").Keyframes} Keyframes
 * @typedef {import("./keyframes.js").Key} Key
 * @typedef {import("./keyframes.js").Crane} Crane
 */

const MIN_GAP = 0.001;

/** @type {(state: Keyframes) => string} */
export const textOf = (state) =>
  JSON.stringify(state, (_, value) => (typeof value === "number" ? Number(value.toFixed(5)) : value));

/** @type {(state: Keyframes, index: number, key: Key) => Keyframes} */
export const withKey = (state, index, key) => ({ ...state, keys: state.keys.with(index, key) });

/**
 * `key` moved to where a crane holds the camera. With no distance it turns freely.
 * @type {(key: Partial<Key> & {time: number}, crane: Crane) => Key}
 */
function held({ target: _target, pan: _pan, tilt: _tilt, ...key }, crane) {
  const [pan, tilt] = crane.angles.map((angle) => angle / DEGREE);
  return { ...key, position: poseOf(crane).position, ...(crane.distance ? { target: crane.pivot } : { pan, tilt }) };
}

/**
 * The same camera, looking at a point ahead of it or turning freely.
 * @type {(state: Keyframes, key: Key, looksAt: boolean) => Key}
 */
export function aimed(state, key, looksAt) {
  const crane = craneOf(key);
  const first = poseOf(craneOf(state.keys[0]));
  const subject = add(first.position, first.axes[2], state.focus ?? DEFAULT_FOCUS);
  const reach = looksAt ? Math.max(distance(subject, key.position), 0.1) : 0;
  return held(key, { ...crane, distance: reach, pivot: add(key.position, poseOf(crane).axes[2], reach) });
}

/**
 * Turned by radians: about its target if it has one, else on the spot.
 * @type {(key: Key, pan: number, tilt: number) => Key}
 */
export function turned(key, pan, tilt) {
  const crane = craneOf(key);
  const angles = [crane.angles[0] + pan, clamp(crane.angles[1] + tilt, -89 * DEGREE, 89 * DEGREE), crane.angles[2]];
  return held(key, { ...crane, angles });
}

/** @type {(key: Key, offset: number[]) => Key} */
export const shifted = (key, offset) => ({
  ...key,
  position: add(key.position, offset),
  ...(key.target && { target: add(key.target, offset) }),
});

/**
 * Moved forward. A target that it would reach is pushed along.
 * @type {(key: Key, step: number) => Key}
 */
export function dollied(key, step) {
  const crane = craneOf(key);
  const forward = poseOf(crane).axes[2];
  const passes = !key.target || crane.distance - step < Math.abs(step);
  return shifted(passes ? key : { ...key, target: add(crane.pivot, forward, -step) }, add([0, 0, 0], forward, step));
}

/** @type {(state: Keyframes, index: number, time: number) => Keyframes} */
export function retimed(state, index, time) {
  const latest = state.keys[index + 1]?.time ?? (state.loop ? 1 : 1 + MIN_GAP);
  const earliest = index ? state.keys[index - 1].time : latest;
  if (latest - earliest < 2 * MIN_GAP) return state;
  return withKey(state, index, { ...state.keys[index], time: clamp(time, earliest + MIN_GAP, latest - MIN_GAP) });
}

/** @type {(keys: Key[], factor: number) => Key[]} */
const stretched = (keys, factor) => keys.map((key) => ({ ...key, time: Math.min(key.time * factor, 1) }));

/**
 * A new key on the curve at `time`. On a key it goes halfway to the next, and after the last it carries the move on.
 * @type {(state: Keyframes, time: number) => {state: Keyframes, index: number}}
 */
export function withNewKey(state, time) {
  const { keys } = state;
  const before = keys.findLastIndex((key) => key.time <= time + MIN_GAP);
  const [from, to] = [keys[before], keys[before + 1] ?? (state.loop ? keys[0] : keys[before])];
  const end = keys[before + 1]?.time ?? 1;
  if (time - from.time < MIN_GAP || end - time < MIN_GAP) {
    if (before === keys.length - 1 && !state.loop) return { state: extended(state), index: keys.length };
    if (end - from.time < 2 * MIN_GAP) return { state, index: before };
    time = (from.time + end) / 2;
  }
  const crane = curveThrough(state)(time);
  const key = held({ time, roll: crane.angles[2] / DEGREE, zoom: crane.zoom }, crane);
  const added = from.target && to.target ? key : aimed(state, key, false);
  return { state: { ...state, keys: keys.toSpliced(before + 1, 0, added) }, index: before + 1 };
}

/** @type {(state: Keyframes) => Keyframes} */
function extended(state) {
  const { keys } = state;
  const { label: _label, ...last } = keys[keys.length - 1];
  const step = keys.length > 1 ? subtract(last.position, keys[keys.length - 2].position) : [-0.4, 0, 0];
  const earlier = stretched(keys, (keys.length - 1) / keys.length / (last.time || 1));
  if (keys.length > 1 && last.easing === "ease") earlier[keys.length - 1].easing = "smooth"; // it is no end any more
  return { ...state, keys: [...earlier, { ...last, time: 1, position: add(last.position, step, 0.5) }] };
}

/** @type {(state: Keyframes, index: number) => Keyframes} */
export function withoutKey(state, index) {
  if (index === 0) return state;
  const keys = state.keys.toSpliced(index, 1);
  const wasLast = index === keys.length && !state.loop;
  return { ...state, keys: wasLast ? stretched(keys, state.keys[index].time / (keys[index - 1].time || 1)) : keys };
}

/**
 * Closing the loop makes room for the way back, and passes through the seam at an even speed.
 * @type {(state: Keyframes, loop: boolean) => Keyframes}
 */
export function looped(state, loop) {
  const count = state.keys.length;
  const keys = stretched(state.keys, (loop ? (count - 1) / count : 1) / (state.keys[count - 1].time || 1));
  for (const end of [keys[0], keys[count - 1]]) if (loop && end.easing === "ease") end.easing = "smooth";
  return { ...state, loop, keys };
}
