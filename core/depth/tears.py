"""Where a photo is torn apart: along the outlines that its depth shows, placed to the pixel by its colours."""

from typing import NamedTuple

import numpy as np

from ..arrays import blurred, grown, scaled, shrunk
from ..kernels import kernel
from .edges import RAMP, WORKING_SIDE, Outlines
from .matting import near_side
from .membrane import steps

_DEPTH_SAYS = 0.6  # how much the depth counts at the end of its ramp, where a colour counts at most 1
_BENEFIT_OF_DOUBT = 0.1  # for the near side: background on a thing is harder to notice than the thing left behind
_ROUNDING = 0.6  # working pixels, over which a tear is smoothed
_FAINT, _DARK = (
    0.04,
    0.15,
)  # an edge's least change of colour for each working pixel, over its brightness plus the second
_ALONG = 5.0  # working pixels, over which an edge is judged
_SIDE_STEP = 0.05  # of disparity: where outlines meet, a step this high is not ramped either
# The steepest ramp, in disparity for each working pixel. An orbit of 10 degrees stretches it by half.
_RAMP_SLOPE = 0.0085
_RAMP_LENGTH = 12  # working pixels; a higher ramp starts steeper, or it would bend things far behind


class Tears(NamedTuple):
    """All but the first are at the working size."""

    solid: np.ndarray  # at the photo's size: the pixel lies on the near side of the tear beside it
    is_near: np.ndarray  # the same
    parted: np.ndarray  # (2, h, w): a tear runs between a pixel and the one on its right, or the one below
    disparity: np.ndarray  # with a step at each tear, and every other step made a ramp on its far side


def near_pixels(image: np.ndarray, outlines: Outlines) -> np.ndarray:
    """At the photo's size: whether each pixel lies on the near side of the outline beside it."""
    size, band = image.shape[:2], outlines.band
    scale, margin = size[1] / band.shape[1], scaled(outlines.margin, size)
    is_spine = (outlines.margin > 0) & (outlines.margin >= grown(outlines.margin, 1))  # of a thin thing
    unsure = (scaled(band & ~is_spine, size) > 0.5) & (np.abs(margin) < RAMP - 1)
    sure = (scaled(grown(band, RAMP), size) > 0.5) & ~unsure
    belief = _DEPTH_SAYS * margin / RAMP + _BENEFIT_OF_DOUBT
    solid = near_side(image, sure & (margin > 0), sure & (margin < 0), unsure, belief, 2 * RAMP * scale)
    return blurred(np.where(unsure, solid, margin > 0), _ROUNDING * scale) > 0.5


def tear(image: np.ndarray, disparity: np.ndarray, outlines: Outlines) -> Tears:
    solid, band = near_pixels(image, outlines), outlines.band
    is_near = scaled(solid, band.shape) > 0.5
    stepped = outlines.stepped(disparity, is_near)
    parted = (steps(is_near.astype(np.int8)) != 0) & grown(band, 1)
    shows = _shows_edge(image, parted.any(0))
    parted &= shows
    kept = parted | (np.abs(steps(stepped)) > _SIDE_STEP) & grown(band, RAMP) & shows
    broad_slope = grown(shrunk(np.hypot(*steps(disparity)), 2 * RAMP), 3 * RAMP)  # as of a floor, which stays as it is
    slope = np.maximum(broad_slope, _RAMP_SLOPE * WORKING_SIDE / max(band.shape))
    return Tears(solid, is_near, parted, _ramped(stepped, kept, slope))


def _shows_edge(image: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """Whether the picture has an edge along the `outline` near by. If not, the network may have imagined it."""
    small = blurred(scaled(image, outline.shape), 0.6)
    contrast = grown(np.hypot(*steps(small)).max(-1), 1) / (blurred(small.max(-1), 2) + _DARK)
    return blurred(np.minimum(contrast, 2 * _FAINT) * outline, _ALONG) >= _FAINT * blurred(outline, _ALONG)


@kernel
def _ramped(disparity: np.ndarray, kept: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Raise the far side of every step that is not `kept`, until it is a ramp. The thing in front stays rigid."""
    ramped, (height, width) = disparity.copy(), disparity.shape
    for way in (1, -1, 1, -1):  # sweeps from the top left, and from the bottom right
        for y in np.arange(height)[::way]:
            for x in np.arange(width)[::way]:
                for axis, (row, column) in enumerate(((y, x - way), (y - way, x))):
                    if 0 <= row < height and 0 <= column < width and not kept[axis, min(y, row), min(x, column)]:
                        drop = max(slope[y, x], (ramped[row, column] - disparity[y, x]) / _RAMP_LENGTH)
                        ramped[y, x] = max(ramped[y, x], ramped[row, column] - drop)
    return ramped
