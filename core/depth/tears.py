"""Where a photo is torn apart: along the outlines that its depth shows, placed to the pixel by its colours."""

from typing import NamedTuple

import numpy as np

from ..arrays import blurred, blurred_within, extended, grown, scaled
from .edges import RAMP, Outlines
from .matting import near_side
from .membrane import steps

_DEPTH_SAYS = 0.6  # how much the depth counts at the end of its ramp, where a colour counts at most 1
_BENEFIT_OF_DOUBT = 0.1  # for the near side: background on a thing is harder to notice than the thing left behind
_ROUNDING = 0.6  # working pixels, over which a tear is smoothed
_FAINT = 0.04  # an edge's least change of colour for each working pixel, over its brightness
_DARK = 0.15  # which counts as this much more
_NOTCH, _NOTCH_LENGTH = 1.0, 12.0  # working pixels: how deep one may be, against the outline this far around
_RIM = 5  # working pixels beyond the band
_ALONG = 5.0  # working pixels, over which an edge is judged


class Tears(NamedTuple):
    """All but the first are at the working size."""

    solid: np.ndarray  # at the photo's size: the pixel lies on the near side of the tear beside it
    is_near: np.ndarray  # the same
    is_rim: np.ndarray  # the pixel belongs to a thing in front, near its outline, torn or not
    parted: np.ndarray  # (2, h, w): a tear runs between a pixel and the one on its right, or the one below
    disparity: np.ndarray  # with a step at each outline


def near_pixels(image: np.ndarray, outlines: Outlines) -> np.ndarray:
    """At the photo's size: whether each pixel lies on the near side of the outline beside it."""
    size, band = image.shape[:2], outlines.band
    scale, margin = size[1] / band.shape[1], scaled(outlines.margin, size)
    is_spine = (outlines.margin > 0) & (outlines.margin >= grown(outlines.margin, 1))  # of a thin thing
    unsure = (scaled(band & ~is_spine, size) > 0.5) & (np.abs(margin) < RAMP - 1)
    sure = (scaled(grown(band, RAMP), size) > 0.5) & ~unsure
    belief = _DEPTH_SAYS * margin / RAMP + _BENEFIT_OF_DOUBT
    solid = near_side(image, sure & (margin > 0), sure & (margin < 0), unsure, belief, 2 * RAMP * scale)
    solid = np.where(unsure, solid, margin > 0)
    # The depth may be too wide all along an outline. But colours alone must not bite a notch out of a thing.
    on_outline = scaled(grown(solid, 1) & ~solid & unsure, band.shape) > 0
    notch = outlines.margin - blurred_within(outlines.margin, on_outline, _NOTCH_LENGTH).clip(0)
    return blurred(solid | (scaled(notch, size) > _NOTCH), _ROUNDING * scale) > 0.5


def tear(image: np.ndarray, disparity: np.ndarray, outlines: Outlines) -> Tears:
    solid, band = near_pixels(image, outlines), outlines.band
    is_near = scaled(solid, band.shape) > 0.5
    parted = (steps(is_near.astype(np.int8)) != 0) & grown(band, 1)
    is_rim = extended(is_near, band) & grown(band, _RIM)
    return Tears(
        solid, is_near, is_rim, parted & _shows_edge(image, parted.any(0)), outlines.stepped(disparity, is_near)
    )


def _shows_edge(image: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """Whether the picture has an edge along the `outline` near by. If not, the network may have imagined it."""
    small = blurred(scaled(image, outline.shape), 0.6)
    contrast = grown(np.hypot(*steps(small)).max(-1), 1) / (blurred(small.max(-1), 2) + _DARK)
    return blurred(np.minimum(contrast, 2 * _FAINT) * outline, _ALONG) >= _FAINT * blurred(outline, _ALONG)
