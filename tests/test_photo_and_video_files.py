from fractions import Fraction
from pathlib import Path
from unittest import mock

import av
import numpy as np
import pillow_heif
import pytest
import tifffile
import torch
from PIL import ExifTags, Image, ImageCms
from torch.nn.functional import interpolate

from dollyloop.core import DollyLoopError, read_photo, read_video, write_video
from dollyloop.core.files.video import CODECS
from support.comfy_source import CHECKOUT
from support.encoding import encode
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


DEEP_GREY = np.array(PHOTO.convert("L")).astype(np.uint16) * 257


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (np.moveaxis(np.uint16(PHOTO), -1, 0) * 257, {"photometric": "rgb", "planarconfig": "separate"}, PIXELS),
        (np.array(PHOTO).astype(np.uint16) * 257, {"photometric": "rgb"}, PIXELS),
        (DEEP_GREY, {}, GREY),
        (~DEEP_GREY, {"photometric": "miniswhite", "byteorder": "<"}, GREY),  # Pillow refuses the other order
        (~DEEP_GREY.astype(np.uint8), {"photometric": "miniswhite"}, GREY),
        (np.float32(DEEP_GREY / 65535), {}, GREY),
        (np.float32(1 - DEEP_GREY / 65535), {"photometric": "miniswhite"}, GREY),
        (np.rot90(PHOTO), {"extratags": [(ExifTags.Base.Orientation, "H", 1, 6)]}, PIXELS),
    ],
)
def test_tiffs_in_every_layout(tmp_path, values, options, expected, byteorder, compression):
    tifffile.imwrite(tmp_path / "a.tif", values, compression=compression, **{"byteorder": byteorder} | options)
    assert torch.equal(read_photo(tmp_path / "a.tif").image, expected)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.float32(DEEP_GREY / 257), {}, r"values run from \d+ to 2\d\d, but black must be 0"),
        (np.float32(DEEP_GREY / 32768 - 1), {}, "values run from -"),
        (np.int16(DEEP_GREY // 2), {}, "no agreed white"),
        (np.uint32(DEEP_GREY) * 65537, {}, "no agreed white"),
        (np.array(PHOTO), {"extratags": [(ExifTags.Base.DNGVersion, "B", 4, (1, 4, 0, 0))]}, "raw file"),
        (np.array(PHOTO), {"subfiletype": 1}, "thumbnail"),
    ],
)
def test_a_tiff_that_would_be_misread_is_refused(tmp_path, values, options, message):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    with pytest.raises(DollyLoopError, match=message):
        read_photo(tmp_path / "a.tif")


def test_other_programs_pictures(shared):
    folder = shared / "inputs"
    right = Image.open(folder / "right_picture.png")
    colour, grey = (
        torch.from_numpy(np.array(right.convert(mode).convert("RGB"))).movedim(-1, 0) / 255 for mode in ("RGB", "L")
    )
    assert torch.equal(read_photo(folder / "rgb16_planar.tif").image, colour)
    assert psnr(read_photo(folder / "grey16_miniswhite.tif").image, grey) > 50
    assert psnr(read_photo(folder / "IMG_0001.HEIC").image, colour) > 35
    assert read_photo(folder / "f_canon_ff_200mm.jpg").focal == pytest.approx(200 / 36, rel=0.05)
    for name, message in (("grey_f32_0to255.tif", "from 0 to 255"), ("raw.dng", "raw file")):
        with pytest.raises(DollyLoopError, match=message):
            read_photo(folder / name)


def test_a_heic_is_turned_once_and_gives_its_lens(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 72
    pillow_heif.from_pillow(PHOTO.rotate(90, expand=True)).save(tmp_path / "a.HEIC", exif=exif.tobytes(), quality=95)
    photo = read_photo(tmp_path / "a.HEIC")
    assert psnr(photo.image, PIXELS) > 30 and photo.focal == pytest.approx(2)
    (tmp_path / "cut.heic").write_bytes((tmp_path / "a.HEIC").read_bytes()[:3000])
    with pytest.raises(DollyLoopError, match="damaged"):
        read_photo(tmp_path / "cut.heic")


@pytest.mark.parametrize(
    ("changes", "focal"),
    [
        ({}, 50 / 22.5),
        ({"FocalPlaneResolutionUnit": 2, "FocalPlaneXResolution": 5080.0, "FocalPlaneYResolution": 5080.0}, 50 / 22.5),
        ({"FocalLengthIn35mmFilm": 0}, 50 / 22.5),  # EXIF's word for unknown
        ({"FocalLengthIn35mmFilm": 72}, 2),
        ({"FocalPlaneXResolution": 0.0}, None),
        ({"FocalPlaneResolutionUnit": 1}, None),
        ({"FocalLength": 0.0}, None),  # a manual lens
        ({"ExifImageWidth": 150, "ExifImageHeight": 100}, None),  # an editor's size, with the camera's density
    ],
)
def test_the_lens_from_focal_length_and_sensor_size(tmp_path, changes, focal):
    tags = {"FocalLength": 50.0, "ExifImageWidth": 4500, "ExifImageHeight": 3000, "FocalPlaneResolutionUnit": 3}
    tags |= {"FocalPlaneXResolution": 2000.0, "FocalPlaneYResolution": 2000.0} | changes
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    PHOTO.save(tmp_path / "a.jpg", exif=exif)
    assert read_photo(tmp_path / "a.jpg").focal == pytest.approx(focal)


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


def test_200_megapixels_are_reduced_as_they_are_read(tmp_path):
    PHOTO.convert("L").resize((16320, 12240), Image.Resampling.NEAREST).save(tmp_path / "a.jpg")
    pillows_limit = Image.MAX_IMAGE_PIXELS
    image = read_photo(tmp_path / "a.jpg", shorter_side=704).image
    assert (
        image.shape == (3, 1530, 2040)
        and psnr(interpolate(image[None], GREY.shape[1:], mode="nearest-exact")[0], GREY) > 40
    )
    assert pillows_limit == Image.MAX_IMAGE_PIXELS


def test_unreadable_photos_are_named(tmp_path):
    PHOTO.save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:3000])
    (tmp_path / "text.jpg").write_text("no picture")
    Image.new("1", (16_000, 16_000)).save(tmp_path / "huge.png")
    for name, cause in (
        ("cut.png", "damaged"),
        ("text.jpg", "unknown format"),
        ("none.jpg", "No such"),
        ("huge.png", "250 megapixels"),
    ):
        with pytest.raises(DollyLoopError, match=f"{name}.*{cause}"):
            read_photo(tmp_path / name)


@pytest.mark.parametrize("size", [(64, 96), (63, 95)])
@pytest.mark.parametrize("suffix", [*CODECS, ""])
def test_a_video_keeps_its_frames_and_colours(tmp_path, suffix, size):
    frames = torch.tensor([[0.8, 0.2, 0.1], [0.1, 0.7, 0.3], [0.2, 0.2, 0.9]])[..., None, None].expand(3, 3, *size)
    write_video(frames, tmp_path / "new" / f"concat:a b%d{suffix}", 23.976)
    assert (torch.stack(list(read_video(tmp_path / "new" / f"concat:a b%d{suffix}"))) - frames).abs().max() < 0.02


def test_a_folder_of_jpegs_is_read_in_the_order_of_its_numbers(tmp_path):
    for name, shade in (("shot10.JPG", 200), ("shot9.jpeg", 100), ("._shot9.jpeg", 0)):
        Image.new("L", (8, 8), shade).save(tmp_path / name)
    assert [round(float(frame.mean()) * 255) for frame in read_video(tmp_path)] == [100, 200]
    PHOTO.save(tmp_path / "plots.png")
    with pytest.raises(DollyLoopError, match="holds JPEG and PNG pictures"):
        next(read_video(tmp_path))


def test_anamorphic_frames_get_square_pixels(tmp_path):
    encode(tmp_path / "a.mp4", PIXELS[None, ..., ::3], pixel_shape=Fraction(3))
    (frame,) = read_video(tmp_path / "a.mp4")
    assert frame.shape == PIXELS.shape and psnr(frame, PIXELS) > 22


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_a_video_that_is_cut_short_is_refused_but_longer_sound_is_no_cut(tmp_path, suffix):
    whole, cut = tmp_path / f"whole{suffix}", tmp_path / f"cut{suffix}"
    encode(whole, [PIXELS.roll(7 * index, 2) * (1 - index / 24) for index in range(12)], seconds_of_sound=2)
    assert len(list(read_video(whole))) == 12
    with av.open(whole) as container:
        eighth = list(container.demux(video=0))[8].pos
    for end in (eighth, eighth + 20):
        cut.write_bytes(whole.read_bytes()[:end])
        with pytest.raises(DollyLoopError, match="cut short"):
            list(read_video(cut))


def test_a_gif_that_is_cut_short_is_refused_but_padding_is_no_cut(tmp_path):
    PHOTO.save(tmp_path / "a.gif", append_images=[PHOTO.rotate(9), PHOTO.rotate(18)], save_all=True, duration=40)
    whole = (tmp_path / "a.gif").read_bytes()
    with av.open(tmp_path / "a.gif") as container:
        third = list(container.demux(video=0))[2].pos
    for padding in (b"", b"\r\n", bytes(500)):
        (tmp_path / "a.gif").write_bytes(whole + padding)
        assert len(list(read_video(tmp_path / "a.gif"))) == 3
    for end in (third, third + 900, -20):
        (tmp_path / "a.gif").write_bytes(whole[:end])
        with pytest.raises(DollyLoopError, match="cut short"):
            list(read_video(tmp_path / "a.gif"))


@pytest.mark.parametrize(("suffix", "packet"), [(".ts", 188), (".m2ts", 192)])
def test_an_mpeg_ts_that_is_cut_inside_a_packet_or_a_frame_is_refused(tmp_path, suffix, packet):
    whole, cut = tmp_path / f"whole{suffix}", tmp_path / f"cut{suffix}"
    encode(whole, [PIXELS.roll(7 * index, 2) * (1 - index / 24) for index in range(12)])
    assert len(list(read_video(whole))) == 12
    with av.open(whole) as container:
        eighth = round(list(container.demux(video=0))[8].pos / packet) * packet
    for end in (eighth + 3, eighth + 2 * packet):
        cut.write_bytes(whole.read_bytes()[:end])
        with pytest.raises(DollyLoopError, match="cut short"):
            list(read_video(cut))


def test_a_tag_in_latin_1_does_no_harm(tmp_path):
    write_video(PIXELS[None], tmp_path / "a.mp4", 24)
    (tmp_path / "b.mp4").write_bytes((tmp_path / "a.mp4").read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert torch.equal(next(read_video(tmp_path / "b.mp4")), next(read_video(tmp_path / "a.mp4")))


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
