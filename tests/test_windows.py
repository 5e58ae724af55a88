import contextlib
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dollyloop.core.cameras.path import CameraPath
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.errors import DollyLoopError
from dollyloop.core.stitching import Window, plan_windows
from dollyloop.core.stitching.windows import parse_windows


def undeclared(text, frames=None):
    """As a camera file would give it."""
    return replace(parse_moves(text, frames), closure=None)


def joined(*poses):
    poses = torch.cat(poses)
    return CameraPath(poses, parse_moves("hold", len(poses)).intrinsics)


def walk(frames=24, x=0.0, y=0.0):
    poses = parse_moves("straight line").world_from_camera[:frames].clone()
    poses[:, 0, 3], poses[:, 1, 3] = x, y
    return poses


@pytest.mark.parametrize("build", [parse_moves, undeclared])
@pytest.mark.parametrize(
    ("text", "n"), [("panorama", 24), ("circle", 24), ("panorama", 32), ("staircase circuit", 120)]
)
def test_one_lap_gets_the_authors_windows(build, text, n):
    first, last = [n - 2, n - 1, 0, 1, 2, 3, 4, 5], [*range(n - 6, n), 0, 1]
    assert plan_windows(build(text, n)).spatial == [first, first, last, last]


@pytest.mark.parametrize("build", [parse_moves, undeclared])
@pytest.mark.parametrize(("text", "lap"), [("panorama 2", 24), ("circle 2", 24), ("circle 2", 32)])
def test_two_laps_get_the_authors_windows(build, text, lap):
    pairs = [(a, (a + lap) % (2 * lap)) for a in range(0, 2 * lap, 4)]
    assert plan_windows(build(text, 2 * lap)).spatial == [[b + 1, b, *range(a, a + 4), b + 3, b + 2] for a, b in pairs]


def test_later_laps_all_follow_the_first():
    windows = plan_windows(parse_moves("panorama 4")).spatial
    assert [window[1] for window in windows[6:]] == list(range(0, 24, 4)) * 3


@pytest.mark.parametrize(
    "text", ["straight line", "stairs", "indefinite staircase", "orbit left 200", "pan left 5", "hold"]
)
def test_a_path_that_never_comes_back_gets_none(text):
    assert plan_windows(parse_moves(text)).spatial == []


def test_a_way_back_is_linked_to_the_way_out_in_mirrored_order():
    windows = plan_windows(joined(walk(), walk().flip(0))).spatial
    assert [38, 39, 8, 9, 10, 11, 36, 37] in windows
    assert [10, 11, 36, 37, 38, 39, 8, 9] in windows


def test_a_second_pass_is_linked_only_if_it_is_near_and_faces_the_same_way():
    turned = walk().flip(0) @ torch.diag(torch.tensor([-1.0, 1, -1, 1]))
    assert len(plan_windows(joined(walk(), walk(x=0.3))).spatial) == 12
    assert plan_windows(joined(walk(), turned)).spatial == []
    for focus in (3, 100):
        assert plan_windows(replace(joined(walk(), walk(y=-2.5)), focus=focus)).spatial == []


def test_the_impossible_staircases_seam_windows_see_a_level_straight_walk():
    plan = plan_windows(parse_moves("impossible staircase"))
    assert plan.spatial == plan_windows(parse_moves("staircase circuit")).spatial
    for chunk in (0, 29):
        strides = plan.cameras(plan.window(chunk, 1)).positions.diff(dim=0)
        assert torch.allclose(strides, torch.tensor([0, 0, 0.4]), atol=1e-4)
    assert plan_windows(undeclared("impossible staircase")).spatial == []


def test_ten_thousand_frames_are_planned():
    assert len(plan_windows(parse_moves("circle 5", 10_000)).spatial) == 2500


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    text=st.sampled_from(
        ["panorama", "circle 3", "impossible staircase", "orbit left 40, loop", "pan left 500", "hold"]
    ),
    count=st.integers(1, 70),
    chunk=st.integers(1, 8),
    overlap=st.integers(0, 3),
)
def test_every_frame_is_a_target_exactly_once_a_step(text, count, chunk, overlap):
    plan = plan_windows(parse_moves(text, count), chunk=chunk, overlap=overlap)
    for step in range(3):
        updated = []
        for index in range(len(plan.cycles)):
            window = plan.window(index, step)
            assert len(window.frames) == len(plan.cameras(window)) == chunk + 2 * overlap
            updated += [frame for frame in window.frames[plan.middle] if frame in plan.targets(index)]
        assert updated == list(range(count))
    assert plan_windows(plan.path, chunk=chunk, overlap=overlap, spatial=plan.spatial).spatial == plan.spatial


def test_steps_take_a_chunks_windows_in_turn():
    plan = plan_windows(parse_moves("panorama"))
    assert [plan.window(0, step).frames[0] for step in range(4)] == [-2, 22, 22, -2]


def test_padding_repeats_the_end_cameras_in_order():
    plan = plan_windows(parse_moves("straight line")[:4])
    assert (plan.cameras(plan.window(0, 0)).positions[:, 2] * 4).tolist() == [0, 1, 0, 1, 2, 3, 2, 3]


def test_a_hand_written_window_can_carry_its_own_cameras():
    plan = plan_windows(parse_moves("stairs"), spatial=[Window((20, 21, 0, 1, 2, 3, 4, 5), walk(8))])
    assert torch.equal(plan.cameras(plan.window(0, 1)).world_from_camera, walk(8))


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ([0, 1, 2], "needs 8 frames"),
        ([22, 24, 0, 1, 2, 3, 4, 5], "0 to 23"),
        ([0, 1, 5, 6, 7, 8, 9, 9], "such as 4-7"),
        ([0, 1, 4, 6, 5, 7, 9, 9], "such as 4-7"),
    ],
)
def test_bad_hand_written_windows_are_refused(window, message):
    with pytest.raises(DollyLoopError, match=message):
        plan_windows(parse_moves("panorama"), spatial=[window])


@pytest.mark.parametrize("text", ["22 23 0-3 5-4\r\n\n7", "[[22, 23, 0..3, 5, 4], [7]]", " 22,23, 0 - 3 5\t4; 7;"])
def test_windows_are_read_as_people_write_them(text):
    assert parse_windows(text) == [[22, 23, 0, 1, 2, 3, 5, 4], [7]]


@settings(deadline=None, derandomize=True)
@given(st.text("0123456789 -.,;[]\nx²", max_size=40))
def test_any_text_gives_a_plan_or_our_own_error(text):
    with contextlib.suppress(DollyLoopError):
        assert plan_windows(parse_moves("stairs"), spatial=parse_windows(text)).cycles
