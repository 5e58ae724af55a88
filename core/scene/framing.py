"""Fitting a photo and a path to the video's frame."""

import math

import torch
from torch import Tensor

from ..cameras.geometry import Size
from ..cameras.path import CameraPath
from ..errors import MAX_SIDE, DollyLoopError, check_range, check_size
from .filters import resize

DEFAULT_PIXELS = 960 * 704  # the paper's frame
DEFAULT_SIDE = math.isqrt(DEFAULT_PIXELS) + 1  # the shorter side never needs more


def frame_size(photo: Size, wanted: Size = (0, 0), multiple: int = 2, *, enlarge: bool = False) -> Size:
    """The video's size. A side of 0 follows the photo's shape; with both at 0, the frame has `DEFAULT_PIXELS`, or
    without `enlarge` the photo's own if those are fewer. Sides are rounded to the `multiple`."""
    check_range("size multiple", multiple, 1, 256)
    for name, side in zip(("height", "width"), wanted):
        check_range(f"frame's {name}", side, 0, MAX_SIDE)
    scale = max(wanted[0] / photo[0], wanted[1] / photo[1])
    if not scale:
        scale = math.sqrt(DEFAULT_PIXELS / (photo[0] * photo[1]))
        scale = scale if enlarge else min(scale, 1)
    height, width = (
        max(round((side or own * scale) / multiple - 1e-6), 1) * multiple for side, own in zip(wanted, photo)
    )
    check_size((height, width))
    return height, width


def frame_photo(
    photo: Tensor,  # (..., 3, H, W)
    path: CameraPath,
    size: Size,
    *,
    focal: float | None = None,
    subject: tuple[float, float] | None = None,
) -> tuple[Tensor, CameraPath]:
    """Scale the photo to cover `size` and crop it centrally. Returns it with the path that has its lens and subject.

    `focal` (a multiple of the longer side) and `subject` (x, y in 0..1) describe the photo before the crop.
    """
    height, width = photo.shape[-2:]
    scale = max(size[0] / height, size[1] / width)
    if 1 - 2 / min(height, width) < scale < 1:  # trimming a pixel is better than resampling them all
        scale = 1
    rows, columns = max(round(size[0] / scale), 1), max(round(size[1] / scale), 1)
    top, left = (height - rows) // 2, (width - columns) // 2
    image = resize(photo[..., top : top + rows, left : left + columns].float(), size, "bicubic").clamp(0, 1)
    if subject is not None:
        for axis, value in zip("xy", subject):
            check_range(f"subject's {axis}", value, 0, 1)
        point = ((subject[0] * width - left) / columns, (subject[1] * height - top) / rows)
        if max(abs(point[0] - 0.5), abs(point[1] - 0.5)) > 0.51:
            raise DollyLoopError(
                f"The subject at {subject[0]:g},{subject[1]:g} is cropped away at {size[1]}x{size[0]}, but it must be "
                "in the frame; choose a size of the photo's shape, or another point."
            )
        subject = (min(max(point[0], 0), 1), min(max(point[1], 0), 1))
    focal = None if focal is None else focal * max(height, width) / max(rows, columns)
    return image, path.fitted(size, photo_focal=focal, subject=subject)


def subject_of_mask(mask: Tensor) -> tuple[float, float]:  # (H, W)
    """The point deepest inside a mask. Its centroid could miss it, as a ring's does."""
    from scipy.ndimage import distance_transform_edt

    small = resize(mask.float().cpu(), frame_size((mask.shape[0], mask.shape[1]), multiple=1))
    if not (small > 0.5).any():
        raise DollyLoopError("The subject mask is empty, but it must mark the subject; paint it, or disconnect it.")
    inside = torch.from_numpy(distance_transform_edt(torch.nn.functional.pad(small > 0.5, (1, 1, 1, 1)).numpy()))
    deepest = (inside == inside.max()).nonzero()
    row, column = deepest[len(deepest) // 2].tolist()
    return (column - 0.5) / small.shape[1], (row - 0.5) / small.shape[0]
