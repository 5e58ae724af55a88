"""Estimated depth blurs each outline into a ramp. This finds the ramps that are high and clear enough to tear along."""

from typing import NamedTuple

import numpy as np

from ..arrays import blurred, connected_to, distance_from, grown, shrunk, without_specks
from .membrane import steps

WORKING_SIDE = 400  # depth networks see about this many pixels, so shape is worked out at this size
RAMP = 4  # pixels at that size, from the middle of a ramp to its end
_NARROW_GAP = 3  # pixels; a gap twice as wide closes, and what shows through it moves with the thing around it
_CLEAR_STEP = 0.2  # of the subject's disparity: an outline must reach this height
_LOW_STEP = 0.15  # and ends at this
_STEEP = 1 / 6  # of the step, for each pixel
_SHORTEST = 40  # pixels on both sides


class Outlines(NamedTuple):
    """All (H, W), and meaningful only in the `band`."""

    band: np.ndarray  # the pixels within a ramp of an outline
    margin: np.ndarray  # pixels to the other side by the depth alone: positive in front, and negative behind
    near: np.ndarray  # the disparity in front
    far: np.ndarray  # and behind

    @property
    def heights(self) -> np.ndarray:  # (N,), for each pixel of the band
        return (self.near - self.far)[self.band]

    def stepped(self, disparity: np.ndarray, is_near: np.ndarray) -> np.ndarray:
        return np.where(self.band, np.where(is_near, self.near, self.far), disparity)


def without_spikes(disparity: np.ndarray) -> np.ndarray:
    """A pixel needs two neighbours that are as near, and two that are as far. A thin line has them."""
    from scipy.ndimage import rank_filter

    return disparity.clip(*(rank_filter(disparity, rank, 3, mode="nearest") for rank in (2, -3)))


def without_narrow_gaps(disparity: np.ndarray) -> np.ndarray:
    return shrunk(grown(disparity, _NARROW_GAP), _NARROW_GAP)


def find_outlines(disparity: np.ndarray) -> Outlines:
    """`disparity` is at the working size, in units of the subject's."""
    high, low = grown(disparity, RAMP + 1), shrunk(disparity, RAMP + 1)
    is_near = blurred(disparity - (high + low) / 2, 0.7) > 0
    # On a plane the rise doubles with the window, while across an outline the small window holds all of it.
    step = 2 * (high - low) - (grown(high, RAMP + 1) - shrunk(low, RAMP + 1))
    slope = np.hypot(*steps(disparity))
    contour = (grown(is_near, 1) != shrunk(is_near, 1)) & (grown(slope, 1) > _STEEP * (high - low))
    outline = connected_to(
        contour & (high - low > _LOW_STEP), without_specks(contour & (step > _CLEAR_STEP), _SHORTEST)
    )
    margin = np.where(is_near, distance_from(~is_near) - 0.5, 0.5 - distance_from(is_near))
    return Outlines(distance_from(outline) < RAMP - 1, margin, high, low)
