"""The path through the photos' viewpoints."""

import pytest
import torch

from dollyloop.core import DollyLoopError, Scene, View, viewpoints, walk_through
from dollyloop.core.cameras.binding import lens_for
from dollyloop.core.cameras.geometry import rotation_angle
from dollyloop.core.stitching.photos import pins_along
from support.places import cameras

ARC = [(0, 0, 0), (0.3, 0.02, -5), (1.2, 0.25, -20), (1.7, 0.5, -30), (2.0, 0.75, -36)]


def scene_at(places, sizes=((6, 8),)):
    poses, sizes = cameras(*places).world_from_camera, sizes * len(places)
    return Scene.of(
        [View(torch.zeros(3, *s), torch.full(s, 3.0), pose, lens_for(1, s)) for pose, s in zip(poses, sizes)]
    )


def frames_at_photos(scene, path):
    off = (path.world_from_camera - viewpoints(scene).world_from_camera[:, None]).abs().amax((2, 3))
    return [(each < 1e-5).nonzero()[:, 0].tolist() for each in off]


def speeds(path):
    return torch.cat([path.positions, path.positions[: path.closure is not None]]).diff(dim=0).norm(dim=1)


def test_the_speed_is_even_however_the_photos_are_spaced_and_each_gets_a_frame():
    path = walk_through(scene := scene_at(ARC), frames=120)
    assert len(path) == 120 and speeds(path).max() < 1.1 * speeds(path).min()
    assert path.positions.diff(n=2, dim=0).norm(dim=1).max() < 0.05 * speeds(path).mean()  # no corner
    frames = frames_at_photos(scene, path)
    assert frames == sorted(frames) and list(map(len, frames)) == [1] * 5 and (frames[0], frames[-1]) == ([0], [119])
    assert [pin.frame for pin in pins_along(scene, path)] == [each for (each,) in frames]


@pytest.mark.parametrize(("given", "way"), [([2, 0, 4, 1, 3], [1, 3, 0, 4, 2]), ([3, 4, 1, 2, 0], [1, 0, 3, 2, 4])])
def test_shuffled_photos_are_taken_by_the_shortest_way_unless_told(given, way):
    scene = scene_at([ARC[each] for each in given])
    for options, expected in (({}, way), ({"keep_order": True}, list(range(5)))):
        frames = frames_at_photos(scene, walk_through(scene, **options))
        assert sorted(range(5), key=frames.__getitem__) == expected


def test_a_longer_way_takes_longer():
    short, long = (len(walk_through(scene_at([(0, 0, 0), (far, 0, 0)]), fps=10)) for far in (1.2, 2.4))
    assert (short, long) == (41, 81)


@pytest.mark.parametrize("frames", [None, 60])
def test_holds_stand_still_and_are_reached_gently(frames):
    path = walk_through(scene := scene_at(ARC[1:4]), frames=frames, fps=10, hold=0.5)
    held = frames_at_photos(scene, path)
    assert list(map(len, held)) == [6] * 3 and len(path) == (frames or len(path))
    assert 0 < speeds(path)[held[1][0] - 1] < 0.25 * speeds(path).max()


def test_easing_slows_the_ends_and_still_meets_each_photo():
    path = walk_through(scene := scene_at(ARC), frames=60, ease="in-out")
    assert all(frames_at_photos(scene, path)) and speeds(path)[[0, -1]].max() < 0.1 * speeds(path).max()


@pytest.mark.parametrize("count", [2, 5])
def test_a_loop_doubles_no_frame_and_has_no_jump_at_its_seam(count):
    path = walk_through(scene := scene_at(ARC[:count]), frames=80, loop=True)
    steps = speeds(path)
    assert len(path) == 80 and [len(each) for each in frames_at_photos(scene, path)] == [1] * count
    assert steps.min() > 0 and (steps - steps.roll(1)).abs().max() < 0.3 * steps.max()


def test_a_full_turn_goes_once_round_at_one_rate():
    path = walk_through(scene_at([(0, 0, degrees) for degrees in (0, 120, 240, 60, 300, 180)]), frames=72, loop=True)
    turns = path.world_from_camera[:, :3, :3]
    assert rotation_angle(turns.mT @ turns.roll(-1, 0)).rad2deg().tolist() == pytest.approx([5] * 72, abs=0.2)


def test_a_photo_of_another_shape_fills_the_frame():
    path = walk_through(scene_at(ARC[:2], ((6, 8), (8, 6))))
    assert path.frame_size == (6, 8)
    assert path.intrinsics[[0, -1], 0, 0].tolist() == pytest.approx([1, 8 / 6])
    assert torch.allclose(path.intrinsics[:, 1, 1] / path.intrinsics[:, 0, 0], torch.tensor(8 / 6))


@pytest.mark.parametrize("loop", [False, True])
def test_the_fewest_frames_are_the_photos_even_if_two_are_in_one_place(loop):
    scene = scene_at([ARC[0], *ARC])
    assert all(frames_at_photos(scene, walk_through(scene, frames=6, loop=loop)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frames": 4}, "at least 5 to show its 5 photos"),
        ({"frames": 50, "hold": 1}, "at least 125 .* and hold on each"),
        ({"hold": -1}, "hold in seconds"),
        ({"ease": "bounce"}, "no easing"),
        ({"fps": 0}, "frame rate"),
    ],
)
def test_bad_timing_is_refused(options, message):
    with pytest.raises(DollyLoopError, match=message):
        walk_through(scene_at(ARC), **options)


def test_one_photo_is_no_walk():
    with pytest.raises(DollyLoopError, match="only one"):
        walk_through(scene_at(ARC[:1]))
