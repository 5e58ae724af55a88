"""The video's frame is a window on the whole photo."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..bars import WHOLE, Box, pixels_in, size_within
from ..errors import MAX_SIDE, check_range, check_size
from ..filters import Size

DEFAULT_PIXELS = 960 * 704  # the paper's frame
DEFAULT_SIDE = math.isqrt(DEFAULT_PIXELS) + 1  # the shorter side never needs more
CENTRE = (0.5, 0.5)
MOST_TIGHTENED = 1.4
_TRIMMED = 2  # pixels; a photo that is less than this too large is trimmed, which beats resampling all of it
_SAME_SHAPE = 0.04  # aspect ratios this close differ only by some network's rounding of its sides


class Inset(NamedTuple):
    """A tighter frame, in shares of the plain one."""

    x: float  # of its middle
    y: float
    share: float

    @property
    def matrix(self) -> Tensor:  # (3, 3), from places in the plain frame to places in this one
        x, y, share = self
        return torch.tensor([[1 / share, 0, 0.5 - x / share], [0, 1 / share, 0.5 - y / share], [0, 0, 1]])

    def report(self) -> str:
        if self.share == 1:
            return "The shot stays on the photo without a tighter frame."
        if self.share > 1 / MOST_TIGHTENED:
            return f"Framed {1 / self.share:.2f}x tighter, to stay on the photo."
        return (
            f"Framed {MOST_TIGHTENED}x tighter, the limit. The move leaves the photo even so, and the rest is filled."
        )


NO_INSET = Inset(0.5, 0.5, 1.0)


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
    content: Box = WHOLE  # the photo within its bars, which is all that a frame may show
    inside: bool = False  # the shot is to stay on the photo, so its scene will choose an `inset`
    inset: Inset = NO_INSET  # the part of the window that the frames show

    def __post_init__(self) -> None:
        for axis, value in zip("xy", self.subject):
            check_range(f"subject's {axis}", value, 0, 1)

    @property
    def window(self) -> Crop:
        """The largest of the frame's shape, with the subject as near its middle as the photo allows."""
        spans = pixels_in(self.content, self.photo)
        scale = cover_scale(size_within(self.content, self.photo), self.size)
        height, width = (side / scale for side in self.size)
        top, left = (
            max(math.floor(min(share * whole - part / 2, span.stop - part) + 1e-6), span.start)
            for share, part, whole, span in zip(self.subject[::-1], (height, width), self.photo, spans)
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
