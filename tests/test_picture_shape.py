"""What becomes of estimated depth: straight lines, soft edges, a quiet fill, and any lens."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from dollyloop.core import Depth, parse_moves, read_photo
from dollyloop.core.filters import resize
from support import looks
from support.cards import (
    WALL,
    checked_shot,
    coverage,
    disc,
    estimated,
    paint,
    shoot,
    soft_edge,
    subject_on_wall,
    subject_share,
)
from support.comfy_source import CHECKOUT

SIZE = (240, 360)
Y, X = torch.from_numpy(np.indices(SIZE, np.float32)) + 0.5
MIDDLE = (..., slice(30, -30), slice(60, -60))  # where no border comes into view


def panelled_wall():
    """A wall that recedes to the right, with upright and level lines, whose depth ripples by 8%."""
    lines = coverage(SIZE, lambda x, y: (abs(x % 60 - 30) < 3) & (y > 70) & (y < 225) | (abs(y - 40) < 3))
    ripple = 0.08 * torch.sin(Y / 14 + X / 40)
    return paint((0.8, 0.75, 0.7), SIZE, 0.005) - 0.5 * lines, 1.2 - 0.4 * X / SIZE[1] + ripple


def upright_lines(image):  # (rows, 4): where the wall's four middle lines cross each row
    darkness, places = (0.7 - image[0, 90:205]).clamp(min=0), X[:1]
    profile = darkness.mean(0)
    peaks = [start + int(profile[start : start + 60].argmax()) for start in range(60, 300, 60)]
    near = [darkness * ((places - peak).abs() < 14) for peak in peaks]
    return torch.stack([(each * places).sum(1) / each.sum(1) for each in near], 1)


@pytest.mark.parametrize("measured", [False, True])
def test_lines_on_a_rippled_wall_come_out_straight_and_upright_unless_it_was_measured(measured):
    photo, disparity = panelled_wall()
    places = upright_lines(
        checked_shot(photo, Depth(1 / disparity, measured=measured), "orbit left 12").video.image[-1]
    )
    strays = (places.amax(0) - places.amin(0)) / SIZE[1] * 1000
    assert strays.min() > 10 if measured else strays.max() < looks.BENT


def test_the_measures_of_bend_find_a_known_one():
    photo, _ = panelled_wall()
    bulge = 0.05 * (1 - ((Y - 150) / 50) ** 2).clamp(min=0)
    scene, path, _ = shoot(photo, Depth(1 / (1 + bulge), measured=True), "truck left 0.1", fill=False, subject=(0.5, 0))
    ends = np.array([[[150, 80], [150, 220]], [[60, 40], [250, 40]]], float)
    for measure in (looks.bends_by_depth, looks.bends_as_drawn):
        assert measure(scene[0], path, ends) == pytest.approx([0.89 * 0.1 * 0.05 * 1000, 0], abs=0.3)


@pytest.mark.parametrize("case", [{}, {"bloat": 2}, {"softness": 1.5}], ids=["plain", "swollen depth", "out of focus"])
def test_a_soft_edge_takes_no_rim_and_leaves_no_trace(case):
    edge = soft_edge(**case)
    assert edge.rim < 0.5 and abs(edge.lost) < 0.5 and edge.ragged < 0.1
    assert edge.in_fill < 0.002 and edge.trace < 0.02


@pytest.mark.parametrize("slope", [0, 0.4])
def test_a_walls_line_goes_on_through_a_hole(slope):
    def rail(shift):
        return coverage(SIZE, lambda x, y: abs(y - 120 - slope * (x - shift - 110)) < 4)

    photo, depth, _ = subject_on_wall(SIZE, wall=paint(WALL, SIZE, 0.01) + 0.25 * rail(0))
    # With real cameras the wall stays flat, so that the rail's true place is known.
    scene, path, video = checked_shot(photo, depth, replace(parse_moves("truck left 0.15", 2).final(), designed=False))
    shift = float(-path.positions[-1, 0] * path.intrinsics[0, 0, 0] * SIZE[1] * scene[0].disparity[20, 20])
    lift, truth = (video.image[-1, 1] - WALL[1]) / 0.25, rail(shift)
    hole = video.invented[-1] & (subject_share(video.image[-1]) < 0.02) & (X > 60)
    on, off = hole & (truth == 1), hole & (truth.roll(3, 0) + truth + truth.roll(-3, 0) == 0)
    assert on.sum() > 80 and lift[on].mean() > 0.75 and lift[off].abs().mean() < 0.1


def holes_between_things(disparity):
    photo = paint(WALL, SIZE, 0.02) + 0.25 * (disparity > disparity.min())
    return int(
        (~checked_shot(photo, estimated(disparity), "orbit left 10", fill=False).video.visible[-1][MIDDLE]).sum()
    )


@pytest.mark.parametrize(("step", "tears"), [(0.1, False), (0.5, True)])
def test_only_a_high_step_tears(step, tears):
    assert (holes_between_things(1 - step + step * disc(SIZE).round()) > 0) == tears


@pytest.mark.parametrize(("width", "tears"), [(4, False), (40, True)])
def test_only_a_wide_gap_tears(width, tears):
    assert (holes_between_things(torch.where((X - 120).abs() < width / 2, 0.5, 1)) > 0) == tears


@cache
def through(millimetres):
    """A disc on a receding floor: its parallax, its holes, and its width over its height after an orbit."""
    photo, _, alpha = subject_on_wall(SIZE)
    depth = estimated((0.55 + 0.2 * Y / SIZE[0]).lerp(1 + 0.15 * (1 - ((X - 180) / 72) ** 2), alpha))
    scene, path, video = checked_shot(photo, depth, "orbit left 12", fill=False, focal=millimetres and millimetres / 36)
    subject = (subject_share(video.image[-1]) > 0.5) & video.visible[-1]
    shape = float(subject.any(0).sum() / subject.any(1).sum())
    return looks.parallax(scene[0], path), float((~video.visible[-1]).float().mean()), shape


@pytest.mark.parametrize("millimetres", [13, 85, 200, 600])
def test_any_lens_gives_about_the_same_parallax_and_shape(millimetres):
    (parallax, _, shape), (usual_parallax, _, usual_shape) = through(millimetres), through(None)
    assert abs(math.log(parallax / usual_parallax)) < math.log(1.25) and shape == pytest.approx(usual_shape, abs=0.05)


@pytest.mark.parametrize("millimetres", [85, 200, 600])
def test_no_long_lens_opens_many_more_holes(millimetres):
    assert through(millimetres)[1] < 1.25 * through(None)[1]


@pytest.mark.parametrize("focal", [None, 200 / 36])
def test_measured_depth_is_only_scaled(focal):
    photo, disparity = panelled_wall()
    depth = 1 / (disparity + 3 * disc(SIZE, 0.2, (0.2, 0.6)) + 0.05 * (X > 300) - 0.5 * ((X - 250).abs() < 1))
    view = shoot(photo, Depth(depth, measured=True), "orbit left 12", fill=False, focal=focal).scene[0]
    assert view.matte is None and torch.equal(view.image, photo)
    torch.testing.assert_close(view.depth / view.depth[0, 0], depth / depth[0, 0])


@cache
def smooth_shot(move, borders):
    photo, depth, _ = subject_on_wall(SIZE, wall=paint(WALL, SIZE, 0.06))
    return checked_shot(photo, depth, move, frames=14, borders=borders)


@pytest.mark.parametrize(
    ("move", "borders"),
    [("orbit left 8 ease in-out", "fill"), ("orbit right 8", "inside"), ("dolly zoom in 0.2", "inside")],
)
def test_a_smooth_move_has_no_pop(move, borders):
    _, path, video = smooth_shot(move, borders)
    assert looks.pops(video.image, video.depth, path).max() < looks.POP


def test_the_first_frame_is_what_the_slightest_move_would_draw():
    """An outline is cut through a real photo, where it fits few of the colours."""
    photo = resize(read_photo(CHECKOUT / "examples" / "coffee.jpg").image, SIZE)
    first, second = shoot(photo, subject_on_wall(SIZE)[1], "orbit left 0.001").video.image
    assert (first - photo).abs().mean() < 1 / 255
    assert (second - first)[MIDDLE].abs().max() < 16 / 255


@pytest.mark.parametrize(("kind", "frame"), [("tint", 1), ("tint", 7), ("flash", 7), ("flash", 13)])
def test_a_planted_pop_is_caught_at_its_step(kind, frame):
    _, path, video = smooth_shot("orbit right 8", "inside")
    caught = np.flatnonzero(looks.pops(looks.with_pop(video.image, kind, frame), video.depth, path) > looks.POP)
    assert caught[0] == frame - 1 and caught[-1] <= frame


def noise(*size):
    return torch.rand(size, generator=torch.Generator().manual_seed(0))


ODD = {
    "one pixel": lambda: (noise(3, 1, 1), Depth(torch.ones(1, 1))),
    "tiny": lambda: (noise(3, 4, 6), Depth(1 + noise(4, 6), sky=noise(4, 6) > 0.5)),
    "small": lambda: subject_on_wall((16, 24))[:2],
    "flat": lambda: (torch.full((3, 40, 60), 0.5), Depth(torch.ones(40, 60))),
    "black": lambda: (torch.zeros(3, 40, 60), Depth(torch.ones(40, 60), relative=True)),
    "all sky by its mask": lambda: (noise(3, 40, 60), Depth(1 + noise(40, 60)).with_sky(torch.ones(40, 60))),
    "all sky by its depth": lambda: (noise(3, 40, 60), Depth(torch.full((40, 60), torch.inf))),
    "all sky but a speck": lambda: (noise(3, 40, 60), Depth(1 + noise(40, 60), sky=noise(40, 60) > 0.001)),
    "unknown depth": lambda: (noise(3, 40, 60), Depth(torch.zeros(40, 60))),
    "very wide": lambda: (noise(3, 8, 900), Depth(1 + (noise(1, 9) > 0.5).repeat_interleave(100, 1).expand(8, -1))),
    "very tall": lambda: (noise(3, 900, 2), Depth(1 + noise(900, 2), sky=noise(900, 2).cumsum(0) < 100)),
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_picture_still_gives_a_video(name):
    photo, depth = ODD[name]()
    image = shoot(photo, depth, "orbit left 10", borders="auto").video.image
    assert image.shape == (2, *photo.shape) and image.isfinite().all()


def test_a_frame_that_has_left_the_photo_is_not_black():
    photo = paint(WALL, (300, 20), 0.02)
    video = shoot(photo, Depth(torch.ones(300, 20)), "truck left 0.1", frames=9).video
    photographed = video.visible & ~video.invented
    assert photographed[2, :, -1].all() and not photographed[2, :, 0].any() and not photographed[-1].any()
    assert video.image.mean((1, 2, 3)).min() > 0.3
    assert (video.image[:3].mean((2, 3)) - torch.tensor(WALL)).abs().max() < 0.05
