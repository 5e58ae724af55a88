"""Keyframes in Python, which makes the real path. test_editor.py holds the browser's preview to it."""

import contextlib
import json

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dollyloop.core.cameras.keyframes import DEFAULT_KEYFRAMES, parse_keyframes
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.errors import DollyLoopError

SUBJECT = [0, 0, 3]


def key(time, *position, **more):
    return {"time": time, "position": list(position or (0, 0, 0)), **more}


def play(*keys, frames=13, **state):
    return parse_keyframes(json.dumps({"keys": keys, **state}), frames)


@pytest.mark.parametrize(
    ("start", "end", "moves"),
    [
        ({"target": SUBJECT}, key(1, -3, 0, 3, target=SUBJECT), "orbit left 90"),
        ({}, key(1, pan=40), "pan right 40"),
        ({}, key(1, tilt=20, roll=-10), "tilt up 20 + roll left 10"),
        ({}, key(1, 0.6, 0, 0, zoom=2), "truck right 0.2 + zoom in 2"),
        ({"easing": "ease"}, key(1, 0, 0, 1.5, easing="ease"), "dolly in 0.5 ease in-out"),
    ],
)
def test_two_keys_give_the_move_that_one_would_name(start, end, moves):
    path, expected = play(key(0, **start), end), parse_moves(moves, 13)
    torch.testing.assert_close(path.world_from_camera, expected.world_from_camera)
    torch.testing.assert_close(path.intrinsics, expected.intrinsics)
    assert not path.lens_given


def test_a_loop_of_keys_around_the_subject_is_an_even_circle_with_no_doubled_frame():
    places = [(0, 0, 0), (-3, 0, 3), (0, 0, 6), (3, 0, 3)]
    path = play(*(key(i / 4, *place, target=SUBJECT) for i, place in enumerate(places)), frames=24, loop=True)
    torch.testing.assert_close(path.world_from_camera, parse_moves("orbit left 360, loop", 24).world_from_camera)
    assert path.closure is not None


def test_the_camera_meets_each_key_and_rests_between_equal_ones():
    x = play(key(0), key(0.25, 1, 0, 0), key(0.5, 1, 0, 0), key(0.75, 5, 0, 0)).positions[:, 0]
    assert x[3:7].tolist() == [1] * 4
    assert x[9:].tolist() == [5] * 4
    assert (x.diff() >= 0).all()


def test_easing_sets_the_speed_at_a_key():
    def speeds(easing):
        x = play(key(0), key(0.5, 1, 0, 0, easing=easing), key(1, 4, 0, 0), frames=1001).positions[:, 0]
        return (x.diff() * 1000)[499:501].tolist()

    assert speeds("smooth") == pytest.approx([3, 3], abs=0.05)
    assert speeds("ease") == pytest.approx([0, 0], abs=0.05)
    assert speeds("linear") == pytest.approx([2, 6], abs=0.05)


def test_the_path_starts_at_the_photo_and_a_field_of_view_is_the_photos():
    path = play(key(0, 5, 5, 5, pan=90, zoom=2), key(1, 6, 5, 5, pan=90, zoom=4), fov=90)
    torch.testing.assert_close(path.positions[[0, -1]], torch.tensor([[0.0, 0, 0], [0, 0, 1]]))
    assert path.lens_given
    assert path.intrinsics[[0, -1], 0, 0].tolist() == pytest.approx([0.5, 1])


@pytest.mark.parametrize("keys", [[key(0)], [key(0, target=[0, 0, 0]), key(1, target=[0, -1, 0])]])
@pytest.mark.parametrize("frames", [1, 5])
def test_degenerate_keys_stay_finite(keys, frames):
    assert play(*keys, frames=frames).world_from_camera.isfinite().all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DEFAULT_KEYFRAMES[:-9], "not JSON"),
        ("[" * 100_000, "not JSON"),
        ('{"keys": []}', "no list"),
        (DEFAULT_KEYFRAMES.replace('"version":1', '"version":2'), "version 2"),
        (DEFAULT_KEYFRAMES.replace("target", "taget"), "'taget' in keyframe 1"),
        (DEFAULT_KEYFRAMES.replace("-0.6", "NaN"), "position of keyframe 2 is nan"),
        (DEFAULT_KEYFRAMES.replace('"time":1', '"time":0'), "must rise"),
        (DEFAULT_KEYFRAMES.replace('"version":1', '"loop":true'), "keeps 1 for its return"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(DollyLoopError, match=message):
        parse_keyframes(text, 5)


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=2), st.lists, max_leaves=4
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["time", "position", "target", "pan", "zoom", "easing", "keys", "loop", "fov", "focus"]), VALUES)
def test_any_value_gives_a_path_or_our_error(field, value):
    state = json.loads(DEFAULT_KEYFRAMES)
    (state if field in ("keys", "loop", "fov", "focus") else state["keys"][1])[field] = value
    with contextlib.suppress(DollyLoopError):
        assert len(parse_keyframes(json.dumps(state), 5)) == 5
