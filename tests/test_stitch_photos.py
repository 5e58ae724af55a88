from dataclasses import replace

import pytest
import torch

from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.depth.sources import Depth
from dollyloop.core.errors import DollyLoopError
from dollyloop.core.stitching import Pin, pin_photos, stitch
from support.gaussian_world import GaussianWorld, photographed, seen_correlations

SIZE = (16, 16)
GREY = torch.full((3, 30, 40), 0.5)


@pytest.fixture(scope="module")
def world():
    return GaussianWorld()


@pytest.mark.parametrize("text", ["pan right 40", "truck right 0.46 + dolly in 0.2"])
def test_a_warped_photo_reaches_the_frames_that_pinning_misses(world, text):
    path = parse_moves(text, 24)
    truth, (_, given, sketch) = photographed(world, path, seed=100)
    guided, pinned = (
        seen_correlations(stitch(world, path, guidance=0, given=given, sketch=each), truth, sketch)
        for each in (sketch, None)
    )
    assert len(guided) > 20
    assert min(guided.values()) > 0.9
    assert sum(guided[frame] - pinned[frame] for frame in range(5, 13)) / 8 > 0.05


def test_two_photos_are_joined_into_one_loop(world):
    path = parse_moves("panorama")
    truth, (_, given, sketch) = photographed(world, path, seed=5, frames=(0, 12))
    video = stitch(world, path, guidance=0, given=given, sketch=sketch)
    seen = seen_correlations(video, truth, sketch)
    assert sorted(seen) == [0, 1, 2, 3, 9, 10, 11, 12, 13, 14, 15, 21, 22, 23]
    assert min(seen.values()) > 0.9
    assert max(world.mismatch(video, path, frame, (frame + 1) % 24) for frame in range(24)) < 0.05


def test_the_model_has_the_last_word(world):
    path = parse_moves("pan right 10", 8)
    _, given, sketch = pin_photos([Pin(0, GREY)], path, SIZE)
    errors = [
        (stitch(world, path, guidance=0, given=given, sketch=each)[4] - 0.5)[:, sketch.visible[4]].abs().mean()
        for each in (replace(sketch, hold=1), sketch)
    ]
    assert errors[0] < 1e-5 < 1e-3 < errors[1]


def test_a_wide_photo_is_cropped_for_its_frame_and_its_sides_guide_the_neighbours():
    photo = torch.zeros(3, 32, 64)
    photo[0, :, 50:] = photo[2, :, :14] = 1
    _, given, sketch = pin_photos([Pin(0, photo)], parse_moves("pan right 15", 2), SIZE)
    assert given[0].max() < 0.05
    assert sketch.visible[1][8].all()
    assert sketch.images[1][:, 8, -1].tolist() == pytest.approx([1, 0, 0], abs=0.05)


def test_the_photos_lens_is_used_unless_the_path_has_its_own():
    pins = [Pin(0, GREY, focal=0.75)]
    assert pin_photos(pins, parse_moves("panorama"), (24, 24)).path.intrinsics[5, 0, 0] == pytest.approx(1)
    assert pin_photos(pins, parse_moves("panorama", fov=90), (24, 24)).path.intrinsics[5, 0, 0] == pytest.approx(0.5)


def test_a_photo_needs_depth_to_guide_a_camera_that_moves():
    pin, path = Pin(0, GREY), parse_moves("pan left 10, truck right 0.2", 9)
    assert sorted(pin_photos([pin], path[:5], SIZE).sketch.images) == [0, 1, 2, 3, 4]
    with pytest.raises(DollyLoopError, match="moves away from the photo at frame 0"):
        pin_photos([pin], path, SIZE)
    assert list(pin_photos([pin], path, SIZE, hold=0).given) == [0]


def test_a_photo_guides_across_an_impossible_seam_but_not_through_the_building():
    pin = Pin(0, GREY, Depth(torch.full((30, 40), 7.0)))
    frames = sorted(pin_photos([pin], parse_moves("impossible staircase"), SIZE).sketch.images)
    assert {0, 1, 2, 3, 4, 116, 117, 118, 119} <= set(frames) <= {*range(6), *range(115, 120)}


@pytest.mark.parametrize(("frames", "message"), [((24,), "0 to 23"), ((-1,), "0 to 23"), ((3, 3), "Two photos")])
def test_misplaced_photos_are_refused(frames, message):
    with pytest.raises(DollyLoopError, match=message):
        pin_photos([Pin(frame, GREY) for frame in frames], parse_moves("panorama"), SIZE)


def test_a_sliver_of_a_photo_is_refused():
    with pytest.raises(DollyLoopError, match="9000x1"):
        pin_photos([Pin(0, torch.zeros(3, 1, 9000))], parse_moves("panorama"), (256, 256))
