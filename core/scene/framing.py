"""Fitting a photo and a path to the video's frame."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from ..cameras.binding import for_picture, framed, lens_for
from ..cameras.framing import CENTRE, Framing, cover_scale, frame_size
from ..cameras.geometry import Size, focal_of
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..filters import resize, size_of

LONGEST_SIDE = 16_384  # of a photo in a scene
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
) -> tuple[Tensor, CameraPath]:
    """The whole photo at the detail that frames of `size` need, and the path with those frames as a window on it.

    `focal` (a multiple of the longer side) and `subject` (x, y in 0..1) describe the whole photo. If the path was
    framed before, they default to what was said then.
    """
    path = for_picture(path, size_of(photo))
    own, before = size_of(photo), path.framing
    scale = cover_scale(own, size)
    if max(own) * scale > LONGEST_SIDE:
        raise DollyLoopError(
            f"To cover {size[1]}x{size[0]}, the {own[1]}x{own[0]} photo would be {max(own) * scale:.0f} pixels long, "
            f"but the limit is {LONGEST_SIDE}; crop it, or choose a size nearer to its shape."
        )
    most = min(1, LONGEST_SIDE / max(own), math.sqrt(_MOST_DETAILED / math.prod(own)))
    scale = max(scale, min(scale * detail_for(path), most))
    whole = (max(round(own[0] * scale), size[0]), max(round(own[1] * scale), size[1]))
    framing = Framing(whole, size, subject or (before.subject if before else CENTRE))
    if focal is not None:
        framing = replace(framing, lens=lens_for(focal, whole))
    elif before and before.lens is not None:
        framing = replace(framing, lens=lens_for(focal_of(before.lens), whole))
    return resize(photo.float(), whole, "bicubic").clamp(0, 1), framed(path, framing)


def detail_for(path: CameraPath) -> float:
    """How many of the photo's pixels to keep for each of the first frame's, for the frame that comes closest."""
    closest = float((path.intrinsics[:, 0, 0] / path.intrinsics[0, 0, 0] * path.approach).max())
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
