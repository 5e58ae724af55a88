"""The text form, and what each move does to pixels."""

import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dollyloop.core import CameraPath, DollyLoopError, View, frame_photo, parse_moves, warp
from dollyloop.core.cameras.geometry import blend_poses, crop_lens, invert, lens, pixel_centres, rotation_angle
from dollyloop.core.cameras.moves import MOVES

SIZE = (96, 128)
seeded = settings(derandomize=True, deadline=None, max_examples=60)


def shift_of_dot(text, at=(0.5, 0.5), depth=3.0, subject=None):
    """How far, in pixels right and down, a dot at `at` on a wall at `depth` has moved by the last frame."""
    path = frame_photo(torch.zeros(3, *SIZE), parse_moves(text, 2), SIZE, subject=subject)[1]
    pixels = pixel_centres(SIZE)[..., :2] * torch.tensor(SIZE[::-1])
    dot = (-(pixels - torch.tensor(at) * torch.tensor(SIZE[::-1])).square().sum(-1) / 4).exp()
    view = View(dot.expand(3, -1, -1), torch.full(SIZE, depth), path.world_from_camera[0], path.intrinsics[0])
    result = warp([view], path)
    weights = result.image[:, :1].movedim(1, -1) * result.visible[..., None]
    before, after = (weights * pixels).sum((1, 2)) / weights.sum((1, 2))
    return (after - before).tolist()


FOCAL = 0.89 * 128
TURN = FOCAL * math.tan(math.radians(10))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("truck right 0.1", (-FOCAL / 10, 0)),
        ("truck left 0.1", (FOCAL / 10, 0)),
        ("pedestal up 0.1", (0, FOCAL / 10)),
        ("pedestal down 0.1", (0, -FOCAL / 10)),
        ("pan right 10", (-TURN, 0)),
        ("pan left 10", (TURN, 0)),
        ("tilt up 10", (0, TURN)),
        ("tilt down 10", (0, -TURN)),
        ("wave up 0.1 cycles 0.25", (0, FOCAL / 10)),
        ("wave right 0.1 cycles 0.25", (-FOCAL / 10, 0)),
        ("truck right 0.1 + pedestal up 0.1", (-FOCAL / 10, FOCAL / 10)),
    ],
)
def test_the_centre_moves_as_the_camera_says(text, expected):
    assert shift_of_dot(text) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dolly in 0.2", (4, 0)),
        ("dolly out 0.25", (-3.2, 0)),
        ("zoom in 1.5", (8, 0)),
        ("zoom out 2", (-8, 0)),
        ("roll right 90", (-16, -16)),
        ("roll left 90", (-16, 16)),
        ("dolly zoom in 0.4", (0, 0)),
        ("dolly zoom out 0.4", (0, 0)),
    ],
)
def test_a_dot_16_pixels_right_of_the_centre(text, expected):
    assert shift_of_dot(text, at=(0.625, 0.5)) == pytest.approx(expected, abs=0.2)


def test_a_dolly_zoom_in_pushes_the_background_away():
    assert shift_of_dot("dolly zoom in 0.5", at=(0.625, 0.5), depth=6.0)[0] == pytest.approx(-16 / 3, abs=0.2)


@pytest.mark.parametrize(("way", "signs"), [("left", (-1, 0)), ("right", (1, 0)), ("up", (0, -1)), ("down", (0, 1))])
def test_an_orbit_holds_the_subject_and_the_background_goes_with_the_camera(way, signs):
    assert shift_of_dot(f"orbit {way} 12") == pytest.approx((0, 0), abs=0.2)
    assert shift_of_dot(f"orbit {way} 12", (0.3, 0.7), subject=(0.3, 0.7)) == pytest.approx((0, 0), abs=0.2)
    assert shift_of_dot(f"orbit {way} 12", depth=6.0) == pytest.approx([11.97 * sign for sign in signs], abs=0.3)


def test_a_subject_leaves_pans_alone():
    assert not frame_photo(torch.zeros(3, *SIZE), parse_moves("pan left 30"), SIZE, subject=(0.2, 0.3))[
        1
    ].positions.any()


def test_steps_share_the_time_by_their_durations():
    path = parse_moves("truck right 1 for 2, hold, dolly in 1", 5)
    assert (path.positions / 3).tolist() == [[0, 0, 0], [0.5, 0, 0], [1, 0, 0], [1, 0, 0], [1, 0, 1]]


@pytest.mark.parametrize(("easing", "quarter"), [("linear", 0.25), ("in", 1 / 16), ("out", 7 / 16), ("in-out", 5 / 32)])
def test_easing(easing, quarter):
    for path in (parse_moves(f"dolly in 1 ease {easing}", 5), parse_moves("dolly in 1", 5, easing=easing)):
        assert float(path.positions[1, 2]) / 3 == pytest.approx(quarter)


@pytest.mark.parametrize("frames", [2, 3, 8, 9, 53])
@pytest.mark.parametrize("text", ["pan right 360", "orbit left 20", "truck left 0.2, truck right 0.2"])
def test_a_loop_doubles_no_frame_and_keeps_its_pace_over_the_seam(text, frames):
    poses = parse_moves(f"{text}, loop", frames).world_from_camera
    gaps = (poses - poses.roll(1, 0)).flatten(1).norm(dim=1)
    assert len(poses) == frames
    assert gaps.min() > 1e-3
    assert float(gaps[0]) == pytest.approx(float(gaps[-1]), rel=0.02) or frames <= 3


def test_a_chain_equals_the_same_steps_in_one_text():
    chain = parse_moves("orbit up 10 + zoom in 1.2", 4, after=parse_moves("orbit left 20 + zoom in 1.1", 5))
    whole = parse_moves("orbit left 20 + zoom in 1.1, orbit up 10 + zoom in 1.2", 9)
    for part in ("world_from_camera", "intrinsics", "swing"):
        assert torch.allclose(getattr(chain, part), getattr(whole, part), atol=1e-5)


@pytest.mark.parametrize("text", ["Orbit  LEFT 12°;dolly in 20%", "orbit_left 12 deg then dolly in .2\n"])
def test_other_spellings(text):
    assert torch.equal(parse_moves(text).positions, parse_moves("orbit left 12, dolly in 0.2").positions)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no move"),
        ("orbt left 12", "'orbit left 12'"),
        ("orbit 12", "left or right or up or down"),
        ("orbit left -12", "-12.0, but it must be from 0"),
        ("orbit left 1e999", "inf"),
        ("dolly in 0,2", "point for decimals"),
        ("dolly in 20 degrees", "share of the subject's distance"),
        ("zoom in 0.2", "magnification .* from 1 to 100"),
        ("dolly zoom in 1", "stop short"),
        ("pan left 5 ease wildly", "no easing 'wildly'"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(DollyLoopError, match=message):
        parse_moves(text)


WORDS = [
    *MOVES,
    "left",
    "in",
    "up",
    "ease",
    "for",
    "loop",
    "hold",
    "+",
    ",",
    "cycles",
    "panorama",
    "0",
    "1e9",
    ".5",
    "7",
]


@settings(seeded, max_examples=400)
@given(st.text(max_size=30) | st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join), st.integers(-1, 9))
def test_any_text_is_a_path_or_our_own_error(text, frames):
    try:
        path = parse_moves(text, frames)
    except DollyLoopError:
        return
    assert len(path) == frames


moves = st.sampled_from([f"{name} {way}" for name, kind in MOVES.items() for way in kind.directions])
paths = st.lists(moves, min_size=1, max_size=3).map(lambda parts: parse_moves(" + ".join(parts), 4))


@seeded
@given(paths)
def test_poses_invert_and_blend(path):
    start, end = path.world_from_camera[1:2], path.world_from_camera[3:]
    assert torch.allclose(invert(end) @ end, torch.eye(4), atol=1e-5)
    half = blend_poses(start, end, torch.tensor([0.5]))
    assert torch.allclose(invert(start) @ half, invert(half) @ end, atol=1e-5)
    assert torch.allclose(path[1:].relative().world_from_camera[-1], (invert(start) @ end)[0], atol=1e-5)


@seeded
@given(st.integers(1, 4000), st.integers(1, 4000), st.floats(0.3, 3), st.floats(0.3, 3))
def test_a_cropped_lens_has_square_pixels_and_sees_no_more(height, width, fx, fy):
    cropped = crop_lens(lens(fx, fy), (height, width))
    assert float(cropped[0, 0] * width) == pytest.approx(float(cropped[1, 1] * height), rel=1e-4)
    assert min(float(cropped[0, 0]) / fx, float(cropped[1, 1]) / fy) == pytest.approx(1, rel=1e-4)


def test_resampling_stays_on_an_orbit():
    dense = parse_moves("orbit left 90", 2).resampled(7)
    assert torch.allclose(dense.world_from_camera, parse_moves("orbit left 90", 7).world_from_camera, atol=1e-5)
    assert float(rotation_angle(dense.world_from_camera[1, :3, :3]).rad2deg()) == pytest.approx(15, abs=1e-3)


def test_the_users_lens_comes_before_the_photos():
    assert frame_photo(torch.zeros(3, *SIZE), parse_moves("hold", fov=40), SIZE, focal=2)[
        1
    ].fov_degrees == pytest.approx(40)
    upright = frame_photo(torch.zeros(3, *SIZE[::-1]), parse_moves("hold"), SIZE[::-1], focal=2)[1]
    assert upright.intrinsics[0, 1, 1] == pytest.approx(2)


def test_bad_cameras_are_refused():
    path = parse_moves("hold", 3)
    for value, message in ((torch.nan, "frame 1 holds NaN"), (2.0, "frame 1 is scaled"), (-1.0, "mirrored")):
        poses = path.world_from_camera.clone()
        poses[1, 0, 0] = value
        with pytest.raises(DollyLoopError, match=message):
            replace(path, world_from_camera=poses)
    with pytest.raises(DollyLoopError, match=r"\(T, 4, 4\)"):
        CameraPath(torch.eye(4), torch.eye(3))
    with pytest.raises(DollyLoopError, match="100000"):
        parse_moves("hold", 10**9)
