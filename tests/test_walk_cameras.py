"""Finding the photos' cameras, before any depth is estimated."""

from unittest import mock

import cv2
import numpy as np
import pytest
import torch

from dollyloop.core import DollyLoopError, read_photo, scene_from_photos
from dollyloop.core.arrays import as_array, as_image
from dollyloop.core.cameras.geometry import invert, rotation_angle
from dollyloop.core.filters import resize
from dollyloop.core.walk.locating import locate
from support import looks
from support.motion import COFFEE
from support.motorcycle import FOCAL as MOTORCYCLE_FOCAL
from support.motorcycle import motorcycle
from support.places import FAR_RIGHT, FOCAL, LEFT, MIDDLE, RIGHT, SIZE, cameras, photographed, room
from support.raycast import psnr

THREE = cameras(LEFT, RIGHT, FAR_RIGHT)


@pytest.fixture(scope="module")
def photos():
    return photographed(room(), THREE)[0]


def errors(found, truth):
    """The worst turn in degrees, and the worst position as a share of the way."""
    true = invert(truth.world_from_camera[0]) @ truth.world_from_camera
    turns = rotation_angle(found.world_from_camera[:, :3, :3].mT @ true[:, :3, :3]).rad2deg()
    ours, theirs = (each / each.norm(dim=1).max().clamp(min=1e-9) for each in (found.positions, true[:, :3, 3]))
    return float(turns.max()), float((ours - theirs).norm(dim=1).max())


def test_cameras_and_lens_are_found_in_any_order_and_at_any_size(photos):
    order = [1, 2, 0]
    mixed = [photos[1], resize(photos[2], (180, 240), "bicubic"), photos[0]]
    found = locate(mixed).pinholes
    degrees, share = errors(found, THREE[order])
    assert degrees < 0.3 and share < 0.02
    assert [found[index].focal for index in range(3)] == pytest.approx([FOCAL] * 3, rel=0.02)


@pytest.mark.parametrize("focal", [0.45, 1.5])
def test_a_lens_far_from_the_usual_one_is_found(focal):
    truth = cameras((-0.6, -1, 8), (0, -1, 0), (0.7, -0.7, -10), focal=focal)
    assert locate(photographed(room(), truth)[0]).pinholes.focal == pytest.approx(focal, rel=0.05)


def test_a_lens_that_is_given_stays_and_an_upright_photo_joins_in(photos):
    upright = photographed(room(), cameras(RIGHT, size=SIZE[::-1]), SIZE[::-1])[0][0]
    found = locate([photos[0], upright], focal=FOCAL).pinholes
    assert errors(found, THREE[:2])[0] < 0.3
    assert found.intrinsics[1].diagonal()[:2].tolist() == pytest.approx([FOCAL * SIZE[1] / SIZE[0], FOCAL])


def test_photos_from_one_spot_stay_there_and_a_full_turn_closes():
    truth = cameras(*((0, 0, degrees) for degrees in range(0, 360, 30)))
    found = locate(photographed(room(), truth)[0]).pinholes
    assert not found.positions.any() and errors(found, truth)[0] < 0.2
    assert found.focal == pytest.approx(FOCAL, rel=0.005)


def test_a_flat_wall_gives_the_true_one_of_its_two_poses():
    truth = cameras((0, 3.0, 0), (0.6, 3.1, -5))
    degrees, share = errors(locate(photographed(room(boxes=()), truth)[0], focal=FOCAL).pinholes, truth)
    assert degrees < 0.5 and share < 0.06


def test_the_motorcycles_second_camera_stands_to_the_right():
    left, _, right = motorcycle()
    found = locate([left.image, right], focal=MOTORCYCLE_FOCAL / right.shape[2]).pinholes
    assert found.positions[1, 0] / found.positions[1].norm() > 0.995


@pytest.mark.parametrize("barrel", [-0.12, 0.1])
def test_distortion_is_removed_with_no_empty_corner(photos, barrel):
    height, width = SIZE
    lens = np.array([[FOCAL * width, 0, width / 2 - 0.5], [0, FOCAL * width, height / 2 - 0.5], [0, 0, 1]])
    places = looks.pixels(SIZE).reshape(-1, 1, 2).astype(np.float32)
    sources = cv2.undistortPoints(places, lens, np.array([barrel, 0, 0, 0]), P=lens).reshape(height, width, 2)
    bent = [cv2.remap(as_array(each), sources, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE) for each in photos]
    located = locate([as_image(each) for each in bent], focal=FOCAL)
    straight = as_image(located.straightened(0, bent[0], np.ones(SIZE, np.float32))[0])
    true = photographed(room(), cameras(LEFT, focal=located.pinholes.focal))[0][0]
    assert psnr(straight, true) > 31 and psnr(as_image(bent[0]), true) < 25


def test_a_straight_lens_leaves_the_photos_alone(photos):
    assert not locate(photos).bundle.cameras.barrel.any()


def test_true_cameras_are_kept_and_rough_ones_mended(photos):
    located = locate(photos, cameras=THREE)
    assert torch.allclose(located.pinholes.positions * located.scale, THREE.relative().positions, atol=1e-5)
    rough = cameras(LEFT, (0.43, 0, -5), (1.1, 0.25, -17))
    assert errors(rough.relative(), THREE)[0] > 0.9 and errors(locate(photos, cameras=rough).pinholes, THREE)[0] < 0.2


def test_the_cameras_of_other_photos_are_refused(photos):
    with pytest.raises(DollyLoopError, match="do not fit what the photos show"):
        locate(photos, cameras=THREE[[2, 1, 0]])
    with pytest.raises(DollyLoopError, match="photo 1 is for a picture of another shape"):
        locate(photos, cameras=THREE.fitted((100, 100)))


@pytest.mark.parametrize("stray", ["coffee", "blank", "behind"])
def test_a_photo_that_overlaps_no_other_is_named_before_any_depth(photos, stray):
    other = {
        "coffee": read_photo(COFFEE).image,
        "blank": torch.full((3, *SIZE), 0.5),
        "behind": photographed(room(), cameras((0, 0, 100)))[0][0],
    }[stray]
    with pytest.raises(DollyLoopError, match=r"Cannot join odd\.jpg to the other 2 photos.*two thirds of each"):
        scene_from_photos([other, *photos[:2]], depth := mock.Mock(), names=["odd.jpg", "a.jpg", "b.jpg"])
    depth.assert_not_called()


def test_one_photo_twice_is_no_error(photos):
    assert errors(locate(photos[:1] * 2).pinholes, cameras(MIDDLE, MIDDLE)) == pytest.approx((0, 0), abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda photos: {"photos": photos[:1]}, "Got 1 photo, but a walk takes 2 to 30"),
        (lambda photos: {"photos": photos[:1] * 31}, "Got 31 photos"),
        (lambda photos: {"photos": [photos[0], photos[1].movedim(0, -1)]}, "shape of photo 2"),
        (lambda photos: {"photos": [photos[0], photos[1] * torch.nan]}, "pixels of photo 2"),
        (lambda photos: {"photos": photos, "focal": 800}, "focal length of photo 1"),
        (lambda photos: {"photos": photos, "focal": [1, 1]}, "2 focal lengths for 3 photos"),
        (lambda photos: {"photos": photos, "cameras": THREE[:2]}, "2 cameras for 3 photos"),
    ],
)
def test_bad_input_is_refused(photos, change, message):
    with pytest.raises(DollyLoopError, match=message):
        locate(**change(photos))
