"""The frame as a window on the whole photo, and a move bound to that photo once."""

import pytest
import torch

from dollyloop.core import (
    CameraPath,
    Depth,
    DollyLoopError,
    Move,
    frame_photo,
    frame_size,
    load_path,
    parse_moves,
    save_path,
    start_scene,
    warp,
)
from dollyloop.core.cameras.geometry import focal_from_fov, pixel_centres
from dollyloop.core.filters import size_of
from dollyloop.core.scene.framing import subject_of_mask
from support.raycast import Room, psnr

WIDE = (120, 360)


def flat_scene(photo, text, size, frames=3, fov=None, **framing):
    image, path = frame_photo(photo, parse_moves(text, frames, fov=fov), size, **framing)
    return start_scene(image, Depth(torch.ones(size_of(image)), measured=True), path)


def dot(size, x, y):
    away = (pixel_centres(size)[..., :2] - torch.tensor([x, y])) * torch.tensor(size[::-1])
    return (-away.square().sum(-1) / 6).exp().expand(3, -1, -1)


def dot_places(frames):
    weights = frames.image[:, 0, ..., None] * frames.visible[..., None]
    size = size_of(frames.depth)
    return (weights * pixel_centres(size)[..., :2] * torch.tensor(size[::-1])).sum((1, 2)) / weights.sum((1, 2))


@pytest.mark.parametrize(("subject", "left"), [(None, 150), ((0.25, 0.9), 60), ((0.02, 0.5), 0), ((1, 0), 300)])
def test_the_first_frame_is_the_window_that_holds_the_subject(subject, left):
    photo = torch.rand(3, *WIDE)
    scene, path = flat_scene(photo, "orbit left 5", (120, 60), subject=subject)
    assert torch.equal(scene[0].image, photo)
    assert torch.equal(warp(scene, path).image[0], photo[..., left : left + 60])


def test_a_pan_across_a_wide_photo_shows_its_real_pixels():
    wide = parse_moves("hold", fov=100).fitted(WIDE)
    scene, path = flat_scene(Room().view(wide, WIDE).image, "pan right 15", (80, 60), fov=100)
    frames = warp(scene, path)
    assert frames.visible[:, 4:-4].all() and psnr(frames.image, Room().render(path, (80, 60))[0]) > 30


@pytest.mark.parametrize(
    ("text", "rows"), [("orbit left 9", 100), ("dolly in 0.3", 140), ("zoom in 2", 200), ("zoom in 4", 300)]
)
def test_the_photo_keeps_the_detail_that_the_closest_frame_needs(text, rows):
    assert frame_photo(torch.rand(3, 300, 450), parse_moves(text), (100, 100))[0].shape == (3, rows, rows * 3 // 2)


def test_a_zoom_shows_detail_that_the_first_frame_is_too_small_for():
    photo = (torch.arange(400) // 2 % 2).float().expand(3, 400, 400)
    frames = warp(*flat_scene(photo, "zoom in 4", (100, 100), frames=7)).image
    assert frames[0].std() < 0.05 and frames[-1].std() > 0.4


@pytest.mark.parametrize("size", [(90, 160), (160, 90), (120, 180)])
@pytest.mark.parametrize(
    ("text", "growth"),
    [
        ("dolly in 0.5", 2),
        ("zoom in 2", 2),
        ("dolly zoom in 0.4", 1),
        ("orbit up 9, dolly in 0.3", 1.43),
        ("zoom out 1.3", 0.77),
    ],
)
def test_an_off_centre_subject_holds_its_place(text, growth, size):
    frames = warp(*flat_scene(dot((120, 180), 0.15, 0.2), text, size, subject=(0.15, 0.2)))
    places, areas = dot_places(frames), (frames.image[:, 0] * frames.visible).sum((1, 2))
    assert (places - places[0]).abs().max() < 0.3 and places[0, 0] < 0.45 * size[1]
    assert float(areas[-1] / areas[0]) ** 0.5 == pytest.approx(growth, rel=0.06)


def test_a_roll_turns_about_the_middle_of_a_shifted_frame():
    middle, above = (
        dot_places(warp(*flat_scene(dot(WIDE, 0.25, y), "roll left 40", (120, 60), subject=(0.25, 0.5))))
        for y in (0.5, 0.25)
    )
    assert (middle - torch.tensor([30, 60])).abs().max() < 0.3
    assert (above[-1] - middle[-1]).tolist() == pytest.approx([19.3, -23], abs=0.3)  # 30 pixels, 40 degrees clockwise


def test_a_move_that_goes_straight_to_the_warp_takes_the_scenes_subject_and_lens():
    scene, path = flat_scene(torch.rand(3, *WIDE), "orbit left 20", (90, 90), subject=(0.2, 0.3), focal=0.6)
    move = parse_moves("orbit left 20", 3)
    assert isinstance(move, Move) and type(path) is CameraPath
    assert psnr(warp(scene, move).image, warp(scene, path).image) > 50
    frames, first = warp(scene, move).image, scene[0].image[..., 9:99]
    assert psnr(frames[0], first) > 50 and psnr(frames[-1], first) < 15
    assert psnr(warp(scene, move[1:]).image, warp(scene, path).image[1:]) > 50


def test_final_cameras_are_never_moved_and_a_slice_keeps_its_subject():
    _, path = flat_scene(torch.rand(3, *WIDE), "orbit left 40", (90, 90), subject=(0.2, 0.3))
    other, _ = flat_scene(torch.rand(3, 50, 50), "hold", (50, 50), subject=(0.9, 0.9), focal=3)
    assert other.bound(path) is path
    for part in (path[2], path.at(torch.tensor([1.5]))):
        assert torch.equal(part.subject_position, path.subject_position)
    assert torch.equal(parse_moves("orbit left 40")[30:].subject_position, torch.tensor([0.0, 0, 3]))


def test_a_lens_that_arrives_with_the_depth_equals_one_known_before():
    photo, move, framing = torch.rand(3, *WIDE), parse_moves("orbit left 30 + dolly in 0.2"), {"subject": (0.2, 0.3)}
    early = frame_photo(photo, move, (120, 90), focal=2.0, **framing)[1]
    _, late = start_scene(photo, Depth(torch.ones(WIDE), focal=2.0), frame_photo(photo, move, (120, 90), **framing)[1])
    assert torch.allclose(late.world_from_camera, early.world_from_camera, atol=1e-5)
    assert torch.allclose(late.intrinsics, early.intrinsics, atol=1e-5)


def test_a_given_field_of_view_and_exif_both_describe_the_whole_photo():
    photo = torch.rand(3, *WIDE)
    given, exif = (
        flat_scene(photo, "hold", (120, 60), fov=40),
        flat_scene(photo, "hold", (120, 60), focal=focal_from_fov(40)),
    )
    assert torch.allclose(given[1].intrinsics, exif[1].intrinsics)
    assert given[0][0].camera.fov_degrees == pytest.approx(40)
    assert flat_scene(photo, "hold", (120, 60), fov=40, focal=5)[0][0].camera.fov_degrees == pytest.approx(40)


def test_a_camera_files_lens_stays_the_frames_or_the_photos_whichever_has_its_shape():
    photo = torch.rand(3, 120, 180)
    for shape, picture in (((90, 160), "frame"), ((120, 180), "photo")):
        filed = parse_moves("truck left 0.1", fov=50).fitted(shape).final()
        image, path = frame_photo(photo, filed, (90, 160))
        scene, path = start_scene(image, Depth(image[0] + 1), path)
        lens = path.intrinsics[0] if picture == "frame" else scene[0].intrinsics
        assert torch.allclose(lens, filed.intrinsics[0], atol=0.006)


def test_framing_again_keeps_the_subject():
    photo = torch.rand(3, *WIDE)
    once = frame_photo(photo, parse_moves("orbit left 20"), (120, 90), subject=(0.2, 0.3))[1]
    assert torch.allclose(frame_photo(photo, once, (60, 45))[1].positions, once.positions, atol=1e-5)


@pytest.mark.parametrize("size", [(90, 160), (160, 90)])
def test_a_plain_view_of_any_shape_is_not_squashed_by_a_bare_move(size):
    path = parse_moves("orbit left 10", 3, fov=45).fitted(size)
    frames = warp([Room().view(path, size)], parse_moves("orbit left 10", 3))
    assert psnr(frames.image, Room().render(path, size)[0], ~frames.holes()) > 30


@pytest.mark.parametrize("name", ["shot.glb", "shot.chan"])
def test_a_format_without_lens_shift_gets_turned_cameras_and_says_so(tmp_path, name):
    _, path = flat_scene(dot(WIDE, 0.2, 0.5), "orbit left 10", (120, 90), subject=(0.2, 0.5))
    assert "turned" in save_path(path, tmp_path / name)[0] and not save_path(path, tmp_path / "shot.npz")
    loaded = load_path(tmp_path / name, focus=float(path.subject_position.norm()))
    for frame in range(3):  # the subject is in the middle of our frames, so the file's cameras must face it
        assert loaded.subject_from(frame)[:2].abs().max() < 0.01


@pytest.mark.parametrize(
    ("photo", "wanted", "multiple", "expected"),
    [
        ((6000, 8000), (0, 0), 2, (712, 950)),
        ((401, 601), (0, 0), 2, (400, 600)),
        ((4000, 3000), (0, 600), 2, (800, 600)),
        ((400, 600), (700, 900), 64, (704, 896)),
    ],
)
def test_frame_sizes(photo, wanted, multiple, expected):
    assert frame_size(photo, wanted, multiple) == expected


def test_a_photo_that_would_have_to_be_huge_is_refused():
    with pytest.raises(DollyLoopError, match="20000 pixels long"):
        frame_photo(torch.rand(3, 10, 100), parse_moves("hold"), (2000, 1000))


def test_the_subject_of_a_ring_lies_on_it():
    ring = torch.zeros(100, 100)
    ring[20:80, 20:80], ring[30:70, 30:70] = 1, 0
    x, y = subject_of_mask(ring)
    assert ring[int(y * 100), int(x * 100)]
    with pytest.raises(DollyLoopError, match="empty"):
        subject_of_mask(ring * 0)
