"""The video's frame is a window on the whole photo."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import MAX_SIDE, check_range, check_size
from ..filters import Size

DEFAULT_PIXELS = 960 * 704  # the paper's frame
DEFAULT_SIDE = math.isqrt(DEFAULT_PIXELS) + 1  # the shorter side never needs more
CENTRE = (0.5, 0.5)
_TRIMMED = 2  # pixels; a photo that is less than this too large is trimmed, which beats resampling all of it
_SAME_SHAPE = 0.04  # aspect ratios this close differ only by some network's rounding of its sides


class Crop(NamedTuple):
    """In the photo's pixels."""

    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True, eq=False)
class Framing:
    """What a shot takes from its photo."""

    photo: Size
    size: Size  # of the video's frames
    subject: tuple[float, float] = CENTRE  # x and y in 0..1, in the photo
    lens: Tensor | None = None  # (3, 3), the whole photo's, if it is known

    def __post_init__(self) -> None:
        for axis, value in zip("xy", self.subject):
            check_range(f"subject's {axis}", value, 0, 1)

    @property
    def window(self) -> Crop:
        """The largest of the frame's shape, with the subject as near its middle as the photo allows."""
        scale = cover_scale(self.photo, self.size)
        (height, width), (rows, columns) = (side / scale for side in self.size), self.photo
        left, top = (
            max(math.floor(min(share * whole - part / 2, whole - part) + 1e-6), 0)
            for share, part, whole in zip(self.subject, (width, height), (columns, rows))
        )
        return Crop(left, top, width, height)

    @property
    def frame_from_photo(self) -> Tensor:  # (3, 3), between places in 0..1
        (left, top, width, height), (rows, columns) = self.window, self.photo
        return torch.tensor([[columns / width, 0, -left / width], [0, rows / height, -top / height], [0, 0, 1]])


def cover_scale(photo: Size, size: Size) -> float:
    """The scale at which a photo just covers frames of `size`."""
    scale = max(size[0] / photo[0], size[1] / photo[1])
    return 1 if 1 - _TRIMMED / min(photo) < scale < 1 else scale


def same_shape(a: Size, b: Size) -> bool:
    rounding = 1 / min(*a, *b)
    return abs(math.log(a[0] * b[1] / (a[1] * b[0]))) < _SAME_SHAPE + rounding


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
