"""Fitting a photo and a path to the video's frame."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from ..bars import WHOLE, Box, content_of, size_within
from ..cameras.binding import for_picture, framed, lens_for
from ..cameras.framing import CENTRE, MOST_TIGHTENED, Framing, cover_scale, frame_size
from ..cameras.geometry import Size, focal_of
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..filters import resize, size_of

LONGEST_SIDE = 16_384  # of a photo in a scene
BORDERS = ("fill", "inside", "auto")
# In steps, so that a small change of the move leaves the photo and its depth as they are.
_DETAILS = (1, 1.4, 2, 2.8, 4)
_UNSEEN = 1.15  # a magnification that no one takes for softness
_MOST_DETAILED = 12_000_000  # pixels; no detail is added beyond these
_MARKED = 0.5  # a soft mask's outline


def frame_photo(
    photo: Tensor,  # (..., 3, H, W)
    path: CameraPath,
    size: Size,
    *,
    focal: float | None = None,
    subject: tuple[float, float] | None = None,
    borders: str = "fill",
) -> tuple[Tensor, CameraPath]:
    """The whole photo at the detail that frames of `size` need, and the path with those frames as a window on it.

    `focal` (a multiple of the longer side) and `subject` (x, y in 0..1) describe the whole photo. If the path was
    framed before, they default to what was said then.

    With `borders` "inside", the scene will tighten the frames until the shot stays on the photo. "auto" does so unless
    the path has its own lens. With "fill", the shot starts on the whole photo.
    """
    path = for_picture(path, size_of(photo))
    own, before, content = size_of(photo), path.framing, _content(photo, path)
    scale = cover_scale(size_within(content, own), size)
    if max(own) * scale > LONGEST_SIDE:
        raise DollyLoopError(
            f"To cover {size[1]}x{size[0]}, the {own[1]}x{own[0]} photo would be {max(own) * scale:.0f} pixels long, "
            f"but the limit is {LONGEST_SIDE}; crop it, or choose a size nearer to its shape."
        )
    most = min(1, LONGEST_SIDE / max(own), math.sqrt(_MOST_DETAILED / math.prod(own)))
    scale = max(scale, min(scale * detail_for(path, borders), most))
    whole = (max(round(own[0] * scale), size[0]), max(round(own[1] * scale), size[1]))
    subject = subject or (before.subject if before else CENTRE)
    framing = Framing(whole, size, subject, content=content, inside=stays_inside(path, borders))
    if focal is not None:
        framing = replace(framing, lens=lens_for(focal, whole))
    elif before and before.lens is not None:
        framing = replace(framing, lens=lens_for(focal_of(before.lens), whole))
    return resize(photo.float(), whole, "bicubic").clamp(0, 1), framed(path, framing)


def content_size(photo: Tensor, path: CameraPath) -> Size:
    """The photo's size without its bars, which is the shape that a video of it has by default."""
    return size_within(_content(photo, path), size_of(photo))


def _content(photo: Tensor, path: CameraPath) -> Box:
    """A camera file describes the whole picture, bars and all."""
    return content_of(photo.reshape(-1, *photo.shape[-3:])[0]) if path.designed else WHOLE


def stays_inside(path: CameraPath, borders: str) -> bool:
    if borders not in BORDERS:
        raise DollyLoopError(f"The borders cannot be {borders!r}; choose one of {', '.join(BORDERS)}.")
    return path.designed if borders == "auto" else borders == "inside"


def detail_for(path: CameraPath, borders: str = "fill") -> float:
    """How many of the photo's pixels to keep for each of the first frame's, for the frame that comes closest."""
    closest = float((path.intrinsics[:, 0, 0] / path.intrinsics[0, 0, 0] * path.approach).max())
    closest = max(closest, MOST_TIGHTENED) if stays_inside(path, borders) else closest
    return next((detail for detail in _DETAILS if detail * _UNSEEN >= closest), _DETAILS[-1])


def first_frame(photo: Tensor, framing: Framing) -> Tensor:  # (..., 3, H, W) at `framing.photo` -> at `framing.size`
    left, top, width, height = map(round, framing.window)
    window = photo[..., top : top + height, left : left + width]
    return window if size_of(window) == framing.size else resize(window, framing.size, "bicubic").clamp(0, 1)


def subject_of_mask(mask: Tensor) -> tuple[float, float]:  # (H, W)
    """The point deepest inside a mask. Its centroid could miss it, as a ring's does."""
    from scipy.ndimage import distance_transform_edt

    small = resize(mask.float().cpu(), frame_size(size_of(mask), multiple=1)) > _MARKED
    if not small.any():
        raise DollyLoopError("The subject mask is empty, but it must mark the subject; paint it, or disconnect it.")
    inside = torch.from_numpy(distance_transform_edt(torch.nn.functional.pad(small, (1, 1, 1, 1)).numpy()))
    deepest = (inside == inside.max()).nonzero()
    row, column = deepest[len(deepest) // 2].tolist()
    return (column - 0.5) / small.shape[1], (row - 0.5) / small.shape[0]
