"""Photos as cameras, phones and editors save them."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import ExifTags, Image, ImageCms, ImageOps, TiffImagePlugin
from PIL.ExifTags import Base as Tag
from torch import Tensor

from ..errors import MAX_PHOTO_PIXELS, DollyLoopError

_FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # mm
_LENSES = (5, 2000)  # full-frame millimetres; EXIF beyond these is a placeholder
_SENSOR_DIAGONALS = (4, 90)  # mm, from a phone's to medium format
_INCH = 2  # EXIF's default unit
_MILLIMETRES_IN = {_INCH: 25.4, 3: 10, 4: 1, 5: 0.001}
_MOST_CLIPPED = 0.05  # the share of a float picture that may lie outside 0..1, as highlights do
_PREVIEW_BIT, _WHITE_IS_ZERO, _SIGNED = 1, 0, 2  # in TIFF's subfile type, photometric and sample format
_PROFILE_SPACES = {"RGB": b"RGB ", "CMYK": b"CMYK", "L": b"GRAY"}  # by Pillow's mode, as an ICC header names them


class Photo(NamedTuple):
    image: Tensor  # (3, H, W), sRGB in 0..1, upright
    focal: float | None  # from EXIF, as a multiple of the longer side


def read_photo(file: Path | str, *, shorter_side: int | None = None) -> Photo:
    """Read HEIC, or any picture that Pillow opens. One much larger than `shorter_side` is reduced as it is read."""
    try:
        with _pillow_for_photos(), Image.open(file) as opened:
            tiff = _prepare_tiff(opened) if isinstance(opened, TiffImagePlugin.TiffImageFile) else {}
            focal, profile = _focal(opened), opened.info.get("icc_profile")
            if shorter_side:
                opened.draft(None, (2 * shorter_side, 2 * shorter_side))
            picture = _srgb(_eight_bit(ImageOps.exif_transpose(opened), tiff), profile)
            if shorter_side:
                picture = picture.reduce(max(1, min(picture.size) // (2 * shorter_side)))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise DollyLoopError(
            f"The photo {file} has over {MAX_PHOTO_PIXELS // 10**6} megapixels, which is the limit; scale it down."
        ) from error
    except DollyLoopError as error:
        raise DollyLoopError(f"Cannot read the photo {file}: {error}.") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, or in an unknown format"
        raise DollyLoopError(
            f"Cannot read the photo {file} ({reason}); give a JPEG, PNG, HEIC, TIFF or WebP."
        ) from error
    return Photo(torch.from_numpy(np.array(picture)).permute(2, 0, 1).contiguous() / 255, focal)


@contextmanager
def _pillow_for_photos() -> Iterator[None]:
    """Pillow takes these settings only as globals. Its own TIFF decoder garbles 16-bit planes, unlike libtiff."""
    from pillow_heif import register_heif_opener

    register_heif_opener()
    before = Image.MAX_IMAGE_PIXELS, TiffImagePlugin.READ_LIBTIFF
    Image.MAX_IMAGE_PIXELS, TiffImagePlugin.READ_LIBTIFF = MAX_PHOTO_PIXELS, True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            yield
    finally:
        Image.MAX_IMAGE_PIXELS, TiffImagePlugin.READ_LIBTIFF = before


def _prepare_tiff(picture: TiffImagePlugin.TiffImageFile) -> dict:
    """Refuse one that would be misread, and give the tags of any other."""
    tags = dict(picture.tag_v2)
    if Tag.DNGVersion in tags or tags.get(Tag.NewSubfileType, 0) & _PREVIEW_BIT:
        raise DollyLoopError("it is a raw file, or starts with a thumbnail; export the picture as a JPEG")
    if picture.mode == "I" or _SIGNED in tags.get(Tag.SampleFormat, ()):
        raise DollyLoopError("its signed or 32-bit values have no agreed white; save it with 8 or 16 bits")
    if picture.mode == "F":  # libtiff gives floats in the machine's byte order, and Pillow would swap them again
        picture.tile = [tile._replace(args=("F;32NF", *tuple(tile.args or ())[1:])) for tile in picture.tile]
    return tags


def _focal(picture: Image.Image) -> float | None:
    exif = picture.getexif().get_ifd(ExifTags.IFD.Exif)
    try:
        millimetres = float(exif.get(Tag.FocalLengthIn35mmFilm) or _full_frame_equivalent(exif))
    except (KeyError, TypeError, ValueError, ZeroDivisionError):  # a tag is absent, or holds no number
        return None
    if not _LENSES[0] <= millimetres <= _LENSES[1]:
        return None
    return millimetres / _FULL_FRAME_DIAGONAL * math.hypot(*picture.size) / max(picture.size)


def _full_frame_equivalent(exif: dict[int, float]) -> float:
    """From the true focal length and the sensor's size, which is its pixel count over its pixel density."""
    width = exif[Tag.ExifImageWidth] / float(exif[Tag.FocalPlaneXResolution])
    height = exif[Tag.ExifImageHeight] / float(exif[Tag.FocalPlaneYResolution])
    diagonal = math.hypot(width, height) * _MILLIMETRES_IN[int(exif.get(Tag.FocalPlaneResolutionUnit, _INCH))]
    if not _SENSOR_DIAGONALS[0] <= diagonal <= _SENSOR_DIAGONALS[1]:
        return math.nan
    return float(exif[Tag.FocalLength]) * _FULL_FRAME_DIAGONAL / diagonal


def _eight_bit(picture: Image.Image, tiff: dict) -> Image.Image:
    """Scale deep grey, which Pillow would only clip. `tiff` holds the file's tags, if it is one."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    white = 1 if picture.mode == "F" else 2 ** tiff.get(Tag.BitsPerSample, (16,))[0] - 1
    values = np.nan_to_num(np.asarray(picture, dtype=np.float32)) / white
    if np.mean((values < 0) | (values > 1)) > _MOST_CLIPPED:
        raise DollyLoopError(
            f"its values run from {values.min():g} to {values.max():g}, but black must be 0 and white 1; "
            "scale it so, or save it with 8 or 16 bits"
        )
    if tiff.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
        values = 1 - values
    return Image.fromarray((values.clip(0, 1) * 255).round().astype(np.uint8))


def _srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    if picture.has_transparency_data:  # what lies under full transparency is arbitrary, so show white as viewers do
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    if picture.mode not in _PROFILE_SPACES:
        picture = picture.convert("RGB")
    if profile and profile[16:20] == _PROFILE_SPACES[picture.mode]:
        try:
            srgb = ImageCms.createProfile("sRGB")
            picture = ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
        except ImageCms.PyCMSError as error:
            raise DollyLoopError("its colour profile is damaged; save it again as sRGB") from error
    return picture.convert("RGB")
