import assert from "node:assert/strict";
import { test } from "node:test";
import { aimed, dollied, looped, retimed, textOf, turned, withNewKey, withoutKey } from "../../web/math/edits.js";
import { craneOf, curveThrough, parseKeyframes, poseOf } from "../../web/math/keyframes.js";
import { surfaceOf } from "../../web/math/surface.js";
import { distance } from "../../web/math/vectors.js";

const target = [0, 0, 3];
const arc = {
  keys: [
    { time: 0, position: [0, 0, 0], target },
    { time: 1, position: [-3, 0, 3], target },
  ],
};
const close = (a, b) => assert.ok(distance(a, b) < 1e-9, `${a} is not ${b}`);

test("a new key lies on the curve, or carries the move on after the last", () => {
  const { state, index } = withNewKey(arc, 0.25);
  assert.equal(index, 1);
  close(state.keys[1].position, poseOf(curveThrough(arc)(0.25)).position);
  close(state.keys[1].target, target);
  const longer = withNewKey(arc, 1);
  assert.deepEqual([longer.index, longer.state.keys.map((key) => key.time)], [2, [0, 0.5, 1]]);
  assert.deepEqual(withoutKey(longer.state, 2), arc);
});

test("changing how a key aims leaves its camera as it is", () => {
  const key = { time: 1, position: [1, -2, 0.5], target, roll: 20 };
  const free = aimed(arc, key, false);
  assert.equal(free.target, undefined);
  for (const each of [free, aimed(arc, free, true)]) {
    close(each.position, key.position);
    close(poseOf(craneOf(each)).axes.flat(), poseOf(craneOf(key)).axes.flat());
  }
});

test("turning orbits the target, and a dolly never passes it", () => {
  close(turned(arc.keys[0], Math.PI / 2, 0).position, [-3, 0, 3]);
  const near = dollied(arc.keys[0], 1);
  close([...near.position, ...near.target], [0, 0, 1, 0, 0, 3]);
  close(dollied(near, 5).target, [0, 0, 8]);
});

test("any run of edits leaves keyframes that can be read back", () => {
  let [state, seed] = [arc, 1];
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  for (let step = 0; step < 20000; step++) {
    const index = Math.floor(random() * state.keys.length);
    const time = random() < 0.5 ? state.keys[index].time : Math.min(Math.max(random() * 1.4 - 0.2, 0), 1);
    const edits = [
      () => withNewKey(state, time).state,
      () => withoutKey(state, index),
      () => retimed(state, index, random() * 1.4 - 0.2),
      () => looped(state, !state.loop),
    ];
    const text = textOf(edits[state.keys.length > 12 ? 1 : Math.floor(random() * 4)]());
    state = parseKeyframes(text);
    assert.ok(state, text);
  }
});

test("a surface tears at an edge, joins along a slope and leaves out what is unknown", () => {
  const { vertices, indices } = surfaceOf(Float32Array.of(1, 1.02, 0.5, Number.NaN), 4, 0.1);
  const [left, right] = [0, 1].map((corner) => [0, 1, 2].map((quad) => vertices[quad * 12 + corner * 3 + 2]));
  assert.equal(indices.length, 18);
  assert.equal(right[0], left[1]);
  assert.ok(right[1] > 1 && left[2] === 0.5);
});
