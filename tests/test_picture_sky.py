"""The sky is one distant sheet, and what stands against it stays whole."""

from dataclasses import replace
from functools import cache

import pytest
import torch

from dollyloop.core import Depth, DollyLoopError
from support.cards import SUBJECT, WALL, blur, coverage, estimated, paint, shoot, subject_share

SIZE = (240, 360)
SKY = (0.5, 0.7, 1.0)
MOVE = "truck left 0.1"  # which slides all that is at the subject's distance by 32 pixels
SLIDE = 32
ROOF = 110
PARTS = {
    "building": lambda x, y: (y > ROOF) & (x > 60) & (x < 260) | (y > 200),
    "spire": lambda x, y: (y <= ROOF) & (abs(x - 100) < (y - 25) / 14),
    "mast": lambda x, y: (y <= ROOF) & (y > 40) & (abs(x - 230) < 1.5),
    "wire": lambda x, y: (x > 100) & (x < 230) & (abs(y - 55 - (x - 100) / 10) < 0.6),
}
# Rows and columns that hold a thin part alone.
THIN = {"spire": (slice(35, 50), slice(90, 110)), "mast": (slice(42, 60), slice(222, 238))}
THIN["wire"] = (slice(50, 72), slice(130, 200))


@cache
def skyline():
    """The photo, what is not sky in it, and the building alone."""
    things = coverage(SIZE, lambda x, y: sum(part(x, y) for part in PARTS.values()) > 0)
    photo = paint(SKY, SIZE, 0.003).lerp(paint((0.5, 0.2, 0.1), SIZE, 0.03), blur(things, 0.5))
    return photo.clamp(0, 1), things, coverage(SIZE, PARTS["building"])


def darkness(image):
    """How much of each pixel is not sky."""
    return (SKY[2] - image[..., 2, :, :]) / (SKY[2] - 0.1)


def rough_mask():
    """It knows nothing thin, and rounds the corners."""
    return blur(skyline()[2], 4) < 0.6


def sky_in_front():
    """As ZoeDepth sees it."""
    return estimated(1.3 - 0.3 * skyline()[2])


@cache
def shot(source):
    photo, things, _ = skyline()
    depths = {
        "rough": lambda: replace(sky_in_front(), sky=rough_mask()),
        "painted": lambda: sky_in_front().with_sky(rough_mask()[::2, ::2].float()),
        "sharp": lambda: Depth(torch.where(things > 0.3, 1.0, torch.inf), sky=things <= 0.3),
    }
    return shoot(photo, depths[source](), MOVE)


@pytest.mark.parametrize("source", ["rough", "painted", "sharp"])
@pytest.mark.parametrize("part", THIN)
def test_a_thin_thing_stays_whole_and_moves_with_its_building(source, part):
    rows, columns = THIN[part]
    first, last = darkness(shot(source).video.image)
    before, after = first[rows, columns], last.roll(-SLIDE, 1)[rows, columns]
    assert (before - darkness(skyline()[0])[rows, columns]).abs().sum() < 0.1 * before.sum()
    across = 0 if part == "wire" else 1
    assert (after.sum(across) / before.sum(across)).min() > 0.7
    assert (after - before).abs().sum() < 0.35 * before.sum()


@pytest.mark.parametrize("source", ["rough", "sharp"])
def test_nothing_is_left_behind_in_the_sky(source):
    clear = blur(skyline()[1], 2).roll(SLIDE, 1) < 1e-3
    assert darkness(shot(source).video.image[-1])[:180][clear[:180]].max() < 0.06


@pytest.mark.parametrize("source", ["rough", "painted", "sharp"])
def test_the_sky_is_one_sheet_behind_everything(source):
    disparity, things = shot(source).scene[0].disparity, skyline()[1]
    sky, solid = disparity[blur(things, 3) < 1e-3], disparity[things == 1]
    assert sky.max() - sky.min() < 1e-4 * solid.median()
    assert sky.max() < 0.8 * solid.min()


def test_a_users_mask_replaces_the_models():
    photo, things, _ = skyline()
    depth = replace(sky_in_front(), sky=rough_mask()).with_sky(torch.zeros(SIZE))
    disparity = shoot(photo, depth, MOVE, fill=False).scene[0].disparity
    assert disparity[things == 0].median() > disparity[things == 1].median()


def test_a_mask_of_another_shape_is_refused():
    with pytest.raises(DollyLoopError, match="sky mask is 240x360 and its picture 360x240"):
        sky_in_front().with_sky(rough_mask().T.float())


def test_a_sharp_model_keeps_a_thin_pole_in_front_of_a_wall():
    pole = coverage(SIZE, lambda x, y: (abs(x - 120) < 2) & (y > 30) | (abs(x - 180) < 25) & (y > 80))
    photo = paint(WALL, SIZE, 0.02).lerp(paint(SUBJECT, SIZE), pole)
    depth = Depth(2 - pole.round(), sky=torch.zeros(SIZE, dtype=torch.bool))
    first, last = subject_share(shoot(photo, depth, MOVE).video.image)[:, 40:, 80:180]
    moved = last[:, SLIDE + 35 : SLIDE + 45]
    assert moved.sum(1).min() > 0.8 * first[:, 35:45].sum(1).max() and moved.sum(1).max() < 5
    assert last[:, : SLIDE + 35].max() < 0.05
