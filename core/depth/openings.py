"""How far each tear may open. Against a plain wall, any hole can be filled. In clutter only a narrow one can, and where
the outline is in doubt, or a thin part reaches across it, any hole would show."""

import cv2
import numpy as np

from ..arrays import blurred, blurred_within, connected_to, distance_from, extended, grown, scaled, shrunk
from .edges import RAMP
from .matting import nearest_color
from .membrane import steps
from .tears import Tears

# Lengths are in pixels of the working size, and heights in the subject's disparity. Colours are over their brightness.
_DARK = 0.4  # added to the brightness, since noise is no clutter
_BESIDE = 14  # how much of the far side is looked at
_ALWAYS, _ALWAYS_KEPT = 0.1, 0.3  # the height, and the share of its own, that a clear outline keeps in any clutter
# But not at a tip, where small parts get lost. These are the thing's shares of the surroundings of one, and of a side.
_BULK, _TIP_AND_SIDE = 9, (0.3, 0.45)
_USUAL = 0.3  # the further height that is allowed at the next two
_CLUTTER, _CONTRAST = 0.03, 0.22  # the deviation of the far side's colours, and their difference from the thing's
_TAPER = 0.004  # how fast the height may grow along a tear
_LONGEST_TAPER = 10  # steps of `_TAPER_STEP`
_TAPER_STEP = 8
_THIN = 6  # the radius of a thin part
_STANDS_OUT = 0.1  # how much its colour differs from that around it
_FAINT_RIDGE, _CLEAR_RIDGE = 0.008, 0.15  # how far the depth hints at it: at least, and as a share of the tear's height


def highest_tears(image: np.ndarray, disparity: np.ndarray, tears: Tears, from_sky: np.ndarray) -> np.ndarray:
    """At the working size, like the `disparity` as it was estimated and the distance `from_sky`."""
    cut = tears.parted[0] | tears.parted[1]
    colors = scaled(image, cut.shape)
    colors /= blurred(colors.max(-1), 8)[..., None] + _DARK
    is_near, from_cut = extended(tears.is_near, grown(cut, 2)), distance_from(cut)
    far, heights = ~grown(is_near, 1) & (from_cut < _BESIDE), np.abs(steps(tears.disparity)).max(0)

    bulk = np.interp(blurred(is_near, _BULK), _TIP_AND_SIDE, (0, 1))
    fillable = bulk * np.maximum(_ALWAYS, _ALWAYS_KEPT * grown(heights, 2))
    fillable += _USUAL * (_CLUTTER / _clutter(colors, far)) ** 2
    sides = blurred_within(colors, far, 1.5) - blurred_within(colors, shrunk(is_near, 1), 1.5)
    certain = _USUAL * (blurred_within(np.abs(sides).max(-1), cut, 3) / _CONTRAST) ** 2

    crossed = cut & grown(_thin_parts(colors, disparity, is_near, far, from_cut, grown(heights, 8)), _THIN + 1)
    goes_on = (steps(tears.is_near.astype(np.int8)) != 0) & ~tears.parted
    ends = goes_on.any(0) & grown(cut, 2) & (from_sky > 2 * RAMP)
    highest = np.where(grown(cut, 2), np.minimum(fillable, certain), heights.max() + 1)
    return _tapered(np.where(crossed | ends, 0, highest).astype(np.float32))


def _clutter(colors: np.ndarray, far: np.ndarray) -> np.ndarray:
    """How much the `far` side's colours vary near by, grain and gradients aside."""
    detail = np.abs(blurred_within(colors, far, 1) - blurred_within(colors, far, 8)).max(-1)
    return blurred(grown(np.sqrt(blurred_within(detail**2, far, 4)) * far, 8), 5) + 1e-4


def _thin_parts(
    colors: np.ndarray,
    disparity: np.ndarray,
    is_near: np.ndarray,
    far: np.ndarray,
    from_cut: np.ndarray,
    heights: np.ndarray,
) -> np.ndarray:
    """Handles, rods and cables that the depth left on the `far` side. It mostly shows them as a faint ridge."""
    ridge = disparity - grown(shrunk(disparity, _THIN - 1), _THIN - 1)
    levels = 255 * _DARK  # no colour is above the inverse of `_DARK`
    around = cv2.medianBlur((colors * levels).clip(0, 255).astype(np.uint8), 2 * _THIN + 1) / levels
    stands_out = np.abs(colors - around).max(-1)
    thin = far & (ridge > _FAINT_RIDGE) & (stands_out > _STANDS_OUT)
    is_like_thing = nearest_color(colors, is_near & (from_cut > 0), thin, _THIN + 1.0) < stands_out / 2
    joined = connected_to(thin & is_like_thing, from_cut < 3) & connected_to(thin & is_like_thing, from_cut > 3.5)
    return joined | connected_to(thin & (ridge > _CLEAR_RIDGE * heights + _FAINT_RIDGE), shrunk(thin, 1))


def _tapered(highest: np.ndarray) -> np.ndarray:
    """Lowered until it changes only slowly, or things would kink where a tear closes."""
    for radius in (1, 2, 4, *[_TAPER_STEP] * _LONGEST_TAPER):
        highest = np.minimum(highest, shrunk(highest, radius) + _TAPER * radius)
    return blurred(highest, 2)
