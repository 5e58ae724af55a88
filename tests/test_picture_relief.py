"""The low relief: how far a tear may open, what stays joined and upright, and how distant the sky is."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from dollyloop.core import Depth, parse_moves
from dollyloop.core.arrays import as_array
from dollyloop.core.depth.edges import find_outlines
from dollyloop.core.depth.tears import near_pixels
from dollyloop.core.fill.draft import patch_filler
from support.cards import (
    SUBJECT,
    WALL,
    blur,
    checked_shot,
    coverage,
    disc,
    estimated,
    paint,
    shoot,
    subject_on_wall,
    subject_share,
)

SIZE = (240, 360)
Y, X = torch.from_numpy(np.indices(SIZE, np.float32)) + 0.5
STEP = 0.5  # between the disc of `subject_on_wall` and its wall, whose left outline is at x = 108


def shelves():
    return paint(WALL, SIZE, 0.01) + 0.35 * ((X // 9 + Y // 7) % 2)


def tear_height(wall, move, sharp=False):
    photo, depth, _ = subject_on_wall(SIZE, wall=wall)
    depth = Depth(1 / (1 - STEP + STEP * disc(SIZE).round())) if sharp else depth
    scene = shoot(photo, depth, move, fill=False).scene
    return float(scene[0].disparity[120, 111] - scene[0].disparity[120, 105]) * scene.unit


def test_a_tear_keeps_its_height_before_a_plain_wall_and_a_part_of_it_in_clutter():
    assert tear_height(None, "orbit left 10") > 0.8 * STEP
    assert 0.2 * STEP < tear_height(shelves(), "orbit left 10") < 0.5 * STEP


@pytest.mark.parametrize(
    ("move", "sharp"),
    [
        ("orbit left 1.5", False),
        ("orbit left 40", False),
        (replace(parse_moves("orbit left 10", 2).final(), designed=False), False),
        ("orbit left 10", True),
    ],
    ids=["slight move", "wide move", "real cameras", "sharp depth"],
)
def test_clutter_lowers_no_tear_for(move, sharp):
    assert tear_height(shelves(), move, sharp) > 0.8 * STEP


def test_a_handle_that_the_depth_only_hints_at_stays_on_its_thing():
    handle = coverage(SIZE, lambda x, y: (abs(y - 120) < 2) & (x > 70) & (x < 115))
    photo = subject_on_wall(SIZE)[0].lerp(paint(SUBJECT, SIZE), blur(handle, 0.7))
    depth = estimated(torch.maximum(0.5 + STEP * disc(SIZE), 0.5 + 0.08 * handle))
    video = checked_shot(photo, depth, "orbit left 10").video
    on = (subject_share(video.image[-1])[119] > 0.5) & (X[0] < 180)
    first = int(on.nonzero()[0])
    assert first < 70 and on[first:180].all() and not video.invented[-1, 119, first:180].any()


def test_what_shows_through_a_narrow_gap_moves_with_the_thing_around_it():
    slit = (X - 150).abs() < 3
    photo = paint(SUBJECT, SIZE, 0.02).where(~slit, paint(WALL, SIZE))
    scene = shoot(photo, Depth(1 + slit.float()), "orbit left 40", fill=False).scene
    assert scene[0].disparity[slit].min() * scene.unit > 0.95


def test_a_patch_of_the_walls_colour_bites_no_notch_out_of_a_thing():
    box, patch = (X > 100) & (X < 260) & (Y > 80), ((X - 180).abs() < 5) & (Y < 83)
    photo = paint(SUBJECT, SIZE, 0.02).where(box & ~patch, paint(WALL, SIZE, 0.02))
    outlines = find_outlines(1 / estimated(0.5 + STEP * box).values.numpy())
    solid = near_pixels(as_array(photo), outlines)
    assert solid[82, 175:185].all() and not solid[79].any()


def test_a_small_post_on_a_steep_floor_stays_upright():
    post = coverage(SIZE, lambda x, y: (abs(x - 120) < 4) & (y > 185) & (y < 205))
    floor = 1 + 0.007 * (Y - 160).clamp(min=0)
    photo = paint(WALL, SIZE, 0.005).lerp(paint(SUBJECT, SIZE), post)
    last = checked_shot(photo, estimated(floor.lerp(floor[205], post)), "orbit left 10").video.image[-1]
    share = subject_share(last).where(subject_share(last) > 0.2, 0)[:, 60:240]
    rows = share.sum(1) > 5
    middles = (share * X[:, 60:240]).sum(1)[rows] / share.sum(1)[rows]
    assert len(middles) >= 17 and middles.mean() > 128  # it has slid to the right, with the floor at its foot
    assert middles.max() - middles.min() < 2  # where the floor's own slope would make it 8


def test_the_fill_of_a_graded_wall_has_no_blocks():
    graded = paint(WALL, SIZE) + 0.4 * Y / SIZE[0]
    photo, depth, _ = subject_on_wall(SIZE, wall=graded)
    video = shoot(photo, depth, "truck left 0.2").video
    fill = (blur(video.invented[-1], 1.5) > 0.99) & (X > 100) & (X < 240)
    assert fill.sum() > 2000 and (video.image[-1] - graded).abs().amax(0)[fill].max() < 4 / 255


def test_a_walls_pattern_fills_a_hole_at_its_own_strength_with_nothing_of_the_thing_in_it():
    pattern = paint(WALL, SIZE, 0.003) + 0.1 * torch.sin(X * 1.1) * torch.sin(Y * 0.9) + 0.1
    thing, holes = (X > 200) & (Y > 40), (X > 200) & (X < 216) & (Y > 40)
    photo = paint(SUBJECT, SIZE, 0.1).where(thing, pattern)
    fills = [patch_filler(photo, holes, 2 - (thing & ~holes).float(), seed)[0] for seed in (0, 1)]
    for fill in fills:
        assert fill[1, holes].std() == pytest.approx(pattern[1, holes].std(), rel=0.25)
        assert subject_share(fill)[holes].max() < 0.02
    assert not torch.equal(*fills)


def test_a_lenss_colour_fringe_is_not_left_on_the_wall():
    photo, depth, alpha = subject_on_wall(SIZE)
    fringe = (disc(SIZE, 0.306) - disc(SIZE, 0.3)) * (1 - alpha)
    photo[1] -= 0.3 * fringe
    video = shoot(photo.clamp(0, 1), depth, "truck left 0.2").video
    last, wall = video.image[-1], blur(subject_share(video.image[-1]) > 0.3, 2.5) < 0.01
    assert video.invented[-1][wall].sum() > 2000 and (last[2] - last[1] - (WALL[2] - WALL[1]))[wall].max() < 0.08


def sky_distance(land, move="orbit left 10", sharp=False):
    """In the subject's distances."""
    is_sky = Y < 100
    photo = paint((0.6, 0.7, 0.9), SIZE, 0.003).lerp(paint(land, SIZE, 0.01), blur(~is_sky, 0.7))
    depth = Depth(torch.ones(SIZE).masked_fill(is_sky, torch.inf)) if sharp else Depth(torch.ones(SIZE), sky=is_sky)
    scene = shoot(photo, depth, move, fill=False).scene
    return float(scene[0].depth[:60].min()) / scene.unit


def test_the_sky_is_as_distant_as_its_skyline_allows():
    dark, hazy = (0.2, 0.2, 0.1), (0.5, 0.6, 0.75)
    assert 1.25 < sky_distance(hazy) < 2 < sky_distance(dark)
    assert sky_distance(hazy, "orbit left 40") == sky_distance(hazy, sharp=True) == torch.inf
