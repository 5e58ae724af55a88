// The browser's twin of core/cameras/keyframes.py, which makes the real path. A test holds the two equal.

import { aimAlong, axesFrom } from "./camera.js";
import { add, clamp, DEGREE, distance, subtract } from "./vectors.js";

/**
 * @typedef {import("./vectors.js").Vector} Vector
 * @typedef {object} Key
 * @property {number} time 0 to 1
 * @property {Vector} position
 * @property {Vector} [target] what it looks at; without one, `pan` and `tilt` apply
 * @property {number} [pan] degrees
 * @property {number} [tilt]
 * @property {number} [roll]
 * @property {number} [zoom]
 * @property {string} [easing]
 * @property {string} [label]
 * @typedef {{version?: number, keys: Key[], loop?: boolean, fov?: number, focus?: number}} Keyframes
 * @typedef {{pivot: Vector, angles: number[], distance: number, zoom: number}} Crane a camera, some way behind a pivot
 */

export const VERSION = 1;
export const DEFAULT_FOCAL = 0.89;
export const DEFAULT_FOCUS = 3;

/**
 * The state in a widget's text, or null if the editor cannot show it. The server explains why.
 * @param {string} text
 * @returns {Keyframes | null}
 */
export function parseKeyframes(text) {
  /** @type {(value: any) => boolean} */
  const isVector = (value) => value.length === 3 && value.every(Number.isFinite);
  try {
    /** @type {Keyframes} */
    const state = JSON.parse(text.trim());
    const { version = VERSION, keys, focus = DEFAULT_FOCUS } = state;
    const sound = keys.every(
      ({ time, position, target, pan = 0, tilt = 0, roll = 0, zoom = 1 }, i) =>
        [position, target ?? position, [pan, tilt, roll], [time, Math.log(zoom), Math.log(focus)]].every(isVector) &&
        (i ? time > keys[i - 1].time : time === 0) &&
        (state.loop ? time < 1 : time <= 1),
    );
    return version === VERSION && keys.length && sound ? state : null;
  } catch {
    return null;
  }
}

/** @type {(key: Key) => Crane} */
export function craneOf({ position, target, pan = 0, tilt = 0, roll = 0, zoom = 1 }) {
  const aim = target ? aimAlong(subtract(target, position)) : [pan * DEGREE, tilt * DEGREE];
  const pivot = target ?? position;
  return { pivot, angles: [...aim, roll * DEGREE], distance: distance(pivot, position), zoom };
}

/** @param {Crane} crane */
export function poseOf(crane) {
  const axes = axesFrom(crane.angles);
  return { axes, position: add(crane.pivot, axes[2], -crane.distance) };
}

/**
 * The curve through the keys, as a function of the time from 0 to 1.
 * @param {Keyframes} state
 * @returns {(time: number) => Crane}
 */
export function curveThrough({ keys, loop }) {
  if (loop || keys.length === 1) keys = [...keys, { ...keys[0], time: 1 }];
  const values = keys.map(craneOf).map((each) => [...each.pivot, ...each.angles, each.distance, Math.log(each.zoom)]);
  for (let i = 1; i < values.length; i++) {
    for (const angle of [3, 4, 5]) {
      const laps = Math.floor((values[i][angle] - values[i - 1][angle]) / (2 * Math.PI) + 0.5);
      values[i][angle] -= 2 * Math.PI * laps;
    }
  }
  const spans = keys.slice(1).map((key, i) => key.time - keys[i].time);
  const slopes = spans.map((span, i) => subtract(values[i + 1], values[i]).map((rise) => rise / span));
  const last = spans.length - 1;
  const tangents = keys.map(({ easing }, i) => {
    const [a, b] = [i > 0 ? i - 1 : loop ? last : 0, i <= last ? i : loop ? 0 : last];
    if (easing === "linear") return { arriving: slopes[a], leaving: slopes[b] };
    const [near, far] = [2 * spans[b] + spans[a], spans[b] + 2 * spans[a]];
    const monotone = slopes[a].map((before, c) =>
      easing !== "ease" && before * slopes[b][c] > 0 ? (near + far) / (near / before + far / slopes[b][c]) : 0,
    );
    return { arriving: monotone, leaving: monotone };
  });

  return (time) => {
    let i = 0;
    while (i < last && keys[i + 1].time <= time) i++;
    const u = clamp((time - keys[i].time) / spans[i], 0, 1);
    const state = values[i].map((start, c) => {
      const bend = spans[i] * u * (1 - u) * ((1 - u) * tangents[i].leaving[c] - u * tangents[i + 1].arriving[c]);
      return start + (values[i + 1][c] - start) * u * u * (3 - 2 * u) + bend;
    });
    return { pivot: state.slice(0, 3), angles: state.slice(3, 6), distance: state[6], zoom: Math.exp(state[7]) };
  };
}
