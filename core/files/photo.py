"""Photos as cameras, phones and editors save them."""

import io
import math
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import ExifTags, Image, ImageCms, ImageOps
from torch import Tensor

from ..errors import MAX_PHOTO_PIXELS, DollyLoopError

_FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # mm


class Photo(NamedTuple):
    image: Tensor  # (3, H, W), sRGB in 0..1, upright
    focal: float | None  # from EXIF, as a multiple of the longer side


def read_photo(file: Path | str, *, shorter_side: int | None = None) -> Photo:
    """Read any picture that Pillow opens. One much larger than `shorter_side` is reduced as it is read."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            picture: Image.Image = Image.open(file)
        with picture:
            if picture.width * picture.height > MAX_PHOTO_PIXELS:
                raise Image.DecompressionBombError
            focal, profile = _focal(picture), picture.info.get("icc_profile")
            if shorter_side:
                picture.draft(None, (2 * shorter_side, 2 * shorter_side))
            picture = _srgb(ImageOps.exif_transpose(picture), profile)
    except Image.DecompressionBombError as error:
        raise DollyLoopError(
            f"The photo {file} has over {MAX_PHOTO_PIXELS // 10**6} megapixels, which is the limit; scale it down."
        ) from error
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, or in an unknown format"
        raise DollyLoopError(f"Cannot read the photo {file} ({reason}); give a JPEG, PNG, TIFF or WebP.") from error
    if shorter_side:
        picture = picture.reduce(max(1, min(picture.size) // (2 * shorter_side)))
    return Photo(torch.from_numpy(np.array(picture)).permute(2, 0, 1).contiguous() / 255, focal)


def _focal(picture: Image.Image) -> float | None:
    millimetres = picture.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
    if not isinstance(millimetres, int) or not 5 <= millimetres <= 2000:
        return None
    return millimetres / _FULL_FRAME_DIAGONAL * math.hypot(*picture.size) / max(picture.size)


def _srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    if picture.mode.startswith("I") or picture.mode == "F":  # Pillow would clip these to 8 bits, not scale them
        values = np.asarray(picture, dtype=np.float32) * (255 if picture.mode == "F" else 1 / 257)
        picture = Image.fromarray(np.nan_to_num(values).round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:  # what lies under full transparency is arbitrary, so show white as viewers do
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    if picture.mode not in ("RGB", "CMYK"):
        picture = picture.convert("RGB")
    if profile and profile[16:20].strip() == picture.mode.encode():
        try:
            srgb = ImageCms.createProfile("sRGB")
            picture = ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
        except ImageCms.PyCMSError as error:
            raise OSError(0, "its colour profile is damaged") from error
    return picture.convert("RGB")
