// The floor and the stand-in subject, which give a path its scale.

import { COLOURS } from "../dom.js";
import { toWorld } from "../math/camera.js";
import { add } from "../math/vectors.js";

/**
 * @typedef {import("./pane.js").WorldPane} WorldPane
 * @typedef {import("./data.js").Shot} Shot
 */

/** @type {(shot: Shot) => number[]} */
export const subjectOf = (shot) => toWorld(shot.at(0), [0, 0, shot.focus]);

/** @type {(shot: Shot) => number} */
export const floorOf = (shot) => shot.at(0).position[1] + 0.25 * shot.focus;

/**
 * @param {WorldPane} pane
 * @param {Shot} shot
 * @param {number[]} centre
 * @param {number} reach how far from the centre the floor is drawn
 */
export function drawFloor(pane, shot, centre, reach) {
  const cell = (shot.focus / 3) * 2 ** Math.ceil(Math.log2(reach / (4 * shot.focus)));
  const count = Math.ceil(reach / cell);
  const middle = [Math.round(centre[0] / cell) * cell, floorOf(shot), Math.round(centre[2] / cell) * cell];
  for (let i = -count; i <= count; i++) {
    const across = [-count, count].map((end) => add(middle, [end, 0, i], cell));
    const along = [-count, count].map((end) => add(middle, [i, 0, end], cell));
    for (const line of [across, along]) pane.curve(line, COLOURS.grid);
  }
}

/** @type {(pane: WorldPane, shot: Shot) => void} */
export function drawStandIn(pane, shot) {
  const subject = subjectOf(shot);
  const corners = [-1, 1, 1, -1, -1].map((x, i) => [x, i === 2 || i === 3 ? 1 : -1]);
  const [top, bottom] = [-1.5, 2.5].map((y) => corners.map(([x, z]) => add(subject, [x, y, z], 0.1 * shot.focus)));
  for (const line of [top, bottom, ...top.map((corner, i) => [corner, bottom[i]])]) pane.curve(line, COLOURS.faint);
}
