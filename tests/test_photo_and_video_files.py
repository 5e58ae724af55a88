from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageCms

from dollyloop.core import DollyLoopError, read_photo, read_video, write_video
from dollyloop.core.files.video import CODECS
from support.comfy_source import CHECKOUT
from support.raycast import psnr

PHOTO = Image.open(CHECKOUT / "examples" / "coffee.jpg").reduce(4)
PIXELS = torch.from_numpy(np.array(PHOTO)).movedim(-1, 0) / 255
GREY = torch.from_numpy(np.array(PHOTO.convert("L"))).expand(3, -1, -1) / 255


@pytest.mark.parametrize(
    ("picture", "name", "expected", "decibels"),
    [
        (PHOTO, "café au lait.PNG", PIXELS, 99),
        (PHOTO, "a.webp", PIXELS, 27),
        (PHOTO, "really a.tiff", PIXELS, 99),
        (PHOTO.convert("RGBA"), "a.png", PIXELS, 99),
        (PHOTO.convert("CMYK"), "a.jpg", PIXELS, 28),
        (PHOTO.quantize(), "a.gif", PIXELS, 33),
        (PHOTO.convert("L"), "a.png", GREY, 99),
        (PHOTO.convert("LA"), "a.png", GREY, 99),
        (Image.fromarray(np.array(PHOTO.convert("L")).astype(np.uint16) * 257), "a.png", GREY, 99),
        (Image.fromarray(np.array(PHOTO.convert("L")).astype(np.float32) / 255), "a.tiff", GREY, 99),
        (Image.new("RGBA", PHOTO.size, (9, 99, 9, 0)), "clear.png", torch.ones_like(PIXELS), 99),
    ],
)
def test_photos_as_people_save_them(tmp_path, picture, name, expected, decibels):
    picture.save(tmp_path / name)
    assert psnr(read_photo(tmp_path / name).image, expected) > decibels


def test_sixteen_bit_colour(tmp_path):
    import cv2

    cv2.imwrite(str(tmp_path / "a.png"), np.array(PHOTO)[..., ::-1].astype(np.uint16) * 257)
    assert torch.equal(read_photo(tmp_path / "a.png").image, PIXELS)


def test_exif_turns_the_photo_and_gives_its_lens(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 72
    PHOTO.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif, quality=98, subsampling=0)
    photo = read_photo(tmp_path / "a.jpg")
    assert psnr(photo.image, PIXELS) > 38
    assert photo.focal == pytest.approx(2)


def test_a_colour_profile_is_applied(tmp_path):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = profile[blue], profile[red]  # a space whose red and blue are swapped
    PHOTO.save(tmp_path / "a.png", icc_profile=bytes(profile))
    assert psnr(read_photo(tmp_path / "a.png").image, PIXELS.flip(0)) > 45


def test_48_megapixels_are_reduced_as_they_are_read(tmp_path):
    PHOTO.resize((8000, 6000), Image.Resampling.NEAREST).save(tmp_path / "a.jpg")
    assert read_photo(tmp_path / "a.jpg", shorter_side=704).image.shape == (3, 1500, 2000)


def test_unreadable_photos_are_named(tmp_path):
    PHOTO.save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:3000])
    (tmp_path / "text.jpg").write_text("no picture")
    Image.new("1", (14_000, 14_000)).save(tmp_path / "huge.png")
    for name, cause in (
        ("cut.png", "damaged"),
        ("text.jpg", "unknown format"),
        ("none.jpg", "No such"),
        ("huge.png", "170"),
    ):
        with pytest.raises(DollyLoopError, match=f"{name}.*{cause}"):
            read_photo(tmp_path / name)


@pytest.mark.parametrize("size", [(64, 96), (63, 95)])
@pytest.mark.parametrize("suffix", [*CODECS, ""])
def test_a_video_keeps_its_frames_and_colours(tmp_path, suffix, size):
    frames = torch.tensor([[0.8, 0.2, 0.1], [0.1, 0.7, 0.3], [0.2, 0.2, 0.9]])[..., None, None].expand(3, 3, *size)
    write_video(frames, tmp_path / "new" / f"concat:a b%d{suffix}", 23.976)
    assert (torch.stack(list(read_video(tmp_path / "new" / f"concat:a b%d{suffix}"))) - frames).abs().max() < 0.02


@pytest.mark.parametrize("name", ["out.mp4", "frames"])
@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_run_leaves_the_old_output_whole(tmp_path, name, fault):
    def failing():
        yield from PIXELS.flip(0).expand(30, -1, -1, -1)
        raise fault

    write_video(PIXELS[None], tmp_path / name, 24)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    with pytest.raises((DollyLoopError, KeyboardInterrupt)):
        write_video(failing(), tmp_path / name, 24)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_a_finished_video_is_kept_when_the_old_one_is_locked(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "replace", mock.Mock(side_effect=PermissionError("in use")))
    with pytest.raises(DollyLoopError, match="the finished one is kept in"):
        write_video(PIXELS[None], tmp_path / "out.mp4", 24)
    monkeypatch.undo()
    write_video(PIXELS[None], tmp_path / "later.mp4", 24)
    (kept,) = tmp_path.rglob("out.mp4")
    assert len(list(read_video(kept))) == 1
