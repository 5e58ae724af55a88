"""A draft stays on its photo, and bars and paper borders are no part of that."""

from functools import cache

import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from dollyloop.cli import main, score
from dollyloop.core import Depth, DollyLoopError, load_path, parse_moves, read_photo, save_path, write_video
from dollyloop.core.bars import WHOLE, content_of, pixels_in
from support import looks
from support.cards import WALL, blur, checked_shot, disc, paint, shoot

SIZE = (120, 180)


def slope():
    """A photo of one plane, so that all that can be missing from a frame lies beyond its borders."""
    return paint(WALL, SIZE, 0.02).clamp(0, 1), Depth(1 / torch.linspace(0.6, 1.4, SIZE[0])[:, None].expand(SIZE))


@cache
def shot(move, borders="auto", **settings):
    return checked_shot(*slope(), move, frames=7, fill=False, borders=borders, **settings)


@pytest.mark.parametrize(
    ("move", "settings"),
    [
        ("orbit left 10", {}),
        ("pedestal up 0.08", {}),
        ("dolly zoom in 0.2", {}),
        ("truck left 0.06, truck right 0.1, roll right 3", {}),
        ("orbit right 8", {"subject": (0.25, 0.7)}),
        ("orbit left 10", {"size": (128, 72)}),
    ],
)
def test_nothing_beyond_the_photo_is_seen(move, settings):
    _, plain, uncut = shot(move, "fill", **settings)
    _, path, video = shot(move, **settings)
    assert not uncut.visible.all() and video.visible.all()
    # The cameras are the same, and one crop serves all of them.
    torch.testing.assert_close(path.world_from_camera, plain.world_from_camera, atol=0.02, rtol=0)
    crops = path.intrinsics @ plain.intrinsics.inverse()
    torch.testing.assert_close(crops, crops[:1].expand_as(crops), atol=1e-4, rtol=0)
    assert f"Framed {1 / path.framing.inset.share:.2f}x tighter" in path.framing.inset.report()
    assert crops[0, 0, 0] == pytest.approx(crops[0, 1, 1]) == pytest.approx(1 / path.framing.inset.share, rel=0.01)


def test_the_frame_is_no_tighter_than_it_must_be():
    photo, _ = slope()
    path = shoot(photo, Depth(torch.ones(SIZE)), "truck left 0.1", fill=False, borders="inside").path
    assert path.framing.inset.share == pytest.approx(1 - 0.89 * 0.1, abs=0.02)


@pytest.mark.parametrize(("move", "size"), [("dolly in 0.25", None), ("truck left 0.1", (128, 72))])
def test_a_shot_with_room_to_move_is_not_tightened(move, size):
    _, path, video = shot(move, size=size)
    assert video.visible.all() and path.framing.inset.share == 1


def test_past_the_limit_the_rest_is_filled_and_the_report_says_so():
    _, path, video = checked_shot(*slope(), "truck left 0.4", frames=3, borders="inside")
    assert path.intrinsics[0, 0, 0] == pytest.approx(1.4 * 0.89, rel=0.01)
    assert "1.4x" in path.framing.inset.report() and "the rest is filled" in path.framing.inset.report()
    assert video.invented[-1].any() and video.visible.float().mean() > 0.995
    assert not video.invented[0].any()


def test_fill_starts_on_the_whole_photo():
    assert torch.equal(shot("orbit left 10", "fill").video.image[0], slope()[0])


def test_a_camera_file_keeps_its_lens_unless_told_otherwise(tmp_path):
    save_path(parse_moves("orbit left 10", 3), tmp_path / "shot.json", size=SIZE)
    filed = load_path(tmp_path / "shot.json")
    auto, inside = (checked_shot(*slope(), filed, fill=False, borders=each) for each in ("auto", "inside"))
    torch.testing.assert_close(auto.path.intrinsics, filed.fitted(SIZE).intrinsics)
    assert not auto.video.visible.all() and inside.video.visible.all()


def test_other_borders_are_refused():
    with pytest.raises(DollyLoopError, match="fill, inside, auto"):
        shot("orbit left 10", "mirror")


@pytest.mark.parametrize(("subject", "size"), [((0.12, 0.3), None), ((0.85, 0.8), None), ((0.2, 0.5), (128, 72))])
def test_an_orbit_holds_a_subject_off_the_centre_in_its_place(subject, size):
    mark = disc(SIZE, 0.05, subject)
    photo, depth = slope()
    _, _, video = checked_shot(
        photo + 0.25 * blur(mark, 0.7) * torch.tensor([3, 0, 0])[:, None, None],
        depth,
        "orbit left 8",
        frames=3,
        fill=False,
        borders="inside",
        subject=subject,
        size=size,
    )
    marked = video.image[:, 0] > 0.5
    assert marked.sum((1, 2)).min() > 0.8 * mark.sum() and video.visible.all()
    first, _, last = (each.nonzero().float().mean(0) for each in marked)
    assert (last - first).abs().max() < 1


@pytest.mark.parametrize("name", ["out.mp4", "frames"])
def test_a_videos_note_rebuilds_its_cameras(tmp_path, monkeypatch, name):
    photo, depth = slope()
    barred, depth = F.pad(photo, (0, 0, 15, 15)), Depth(F.pad(depth.values, (0, 0, 15, 15), value=1))
    move = "orbit left 10 + truck left 0.15 + zoom in 1.05"
    _, path, video = shoot(barred, depth, move, frames=5, size=(96, 128), borders="auto", subject=(0.4, 0.6), focal=1.3)
    assert path.framing.inset.share < 0.97
    write_video(video.image, tmp_path / name, path.fps, path.framing)

    file = tmp_path / "cameras.json"
    assert main(["path", move, "--frames", "5", "--video", str(tmp_path / name), "-o", str(file)]) == 0
    scored, as_shot = [], score.as_shot
    monkeypatch.setattr(score, "as_shot", lambda *given: scored.append(as_shot(*given)) or scored[0])
    assert main(["score", str(tmp_path / name), "--path", move]) == 0
    for rebuilt in (load_path(file), scored[0]):
        torch.testing.assert_close(rebuilt.intrinsics, path.intrinsics, atol=1e-4, rtol=0)
        torch.testing.assert_close(rebuilt.world_from_camera, path.world_from_camera, atol=1e-4, rtol=0)


BARS = {  # left, right, top and bottom, and their grey
    "letterbox": ((0, 0, 22, 22), 0.02),
    "pillarbox": ((60, 60, 0, 0), 0.0),
    "paper": ((8, 8, 8, 8), 0.95),
    "paper with a wide foot": ((6, 6, 6, 14), 0.9),
}


@pytest.mark.parametrize("kind", BARS)
def test_bars_are_cropped_and_never_come_into_view(tmp_path, kind):
    (left, _, top, _), grey = sides, _ = BARS[kind]
    photo, depth = slope()
    Image.fromarray(looks.as_bytes(F.pad(photo, sides, value=grey))).save(tmp_path / "photo.jpg", quality=85)
    barred = read_photo(tmp_path / "photo.jpg").image
    for span, start, side in zip(pixels_in(content_of(barred), barred.shape[1:]), (top, left), SIZE):
        assert start <= span.start <= start + 4 and start + side - 4 <= span.stop <= start + side
    video = checked_shot(barred, Depth(F.pad(depth.values, sides, value=0.5)), "orbit left 10", size=SIZE).video
    assert (video.image.amax(1) - video.image.amin(1)).min() > 0.1  # no pixel is grey


def painted(*bands):
    photo = paint(WALL, SIZE, 0.03)
    for where, grey in bands:
        photo[:, where] = grey
    return photo


ROWS, COLUMNS = torch.meshgrid(*map(torch.arange, SIZE), indexing="ij")
NO_BARS = {
    "white sky": [(ROWS < 12, 1)],
    "dark floor": [(ROWS > 100, 0)],
    "white sky over a dark floor": [(ROWS < 12, 1), (ROWS > 100, 0)],
    "night sky over a dark floor": [(25 + 8 * torch.sin(COLUMNS / 9) > ROWS, 0), (ROWS > 100, 0)],
    "a thing on white": [(disc(SIZE, 0.42) < 0.5, 1)],
    "a box on white": [(((ROWS - 60).abs() > 30) | ((COLUMNS - 90).abs() > 40), 1)],
}


@pytest.mark.parametrize("kind", NO_BARS)
def test_what_the_photo_shows_is_no_bar(kind):
    assert content_of(painted(*NO_BARS[kind])) == WHOLE
