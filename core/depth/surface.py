"""Rebuilding estimated depth from its slopes, as a sculptor's relief is (Weyrich et al. 2007).

Each slope is limited to what the picture can bear unseen, and each tear to what can be filled. The surface that best
fits those slopes spreads the rest of every step over a wide area, most of it where the picture is plain.
"""

import numpy as np

from ..arrays import blurred, grown, scaled
from ..filters import within
from .edges import WORKING_SIDE
from .lines import uprightness
from .membrane import fit_membrane, steps
from .tears import Tears

# Lengths are in pixels of the working size. Slopes are in disparity for each of them: an orbit of 10 degrees stretches
# or shears a slope of 0.004 by a quarter.
_RIPPLE = 3.0  # waves of the depth up to about this long are smoothed away
_BROAD = 9  # pixels of half the size. The median slope over so many is a floor's or a wall's own, and not a step's
_ROUNDNESS = 0.003  # how far a slope may depart from that
_STEEPEST, _MOST_SHEARED = 0.007, 0.003  # a broad slope; and one down the picture, where it would tilt edges
_SPREAD, _LEAST_SPREAD = 45.0, 12.0  # how far the rest of a step is spread. Further off, the depth stays as it was
_NEARLY_CLOSED = 0.08  # the lower than this a tear must be, the more firmly it is held so
_EDGE = 0.03  # the change of colour between two pixels that shows a distortion plainly
# How much neighbours hold together. On a plain surface it is 1.
_IN_SKY, _ACROSS_TEAR, _ACROSS_EDGE, _ALONG_EDGE, _IN_RIM, _ALONG_UPRIGHT = 0.01, 0.2, 2.0, 6.0, 50.0, 300.0


def surface(
    image: np.ndarray, tears: Tears, highest: np.ndarray | float, trust: np.ndarray, is_sky: np.ndarray, slack: float
) -> np.ndarray:
    """The disparity, with no tear above the `highest`. Where `trust` is 0, things take that of what bears them.

    The limits of slopes are multiplied by `slack`. All but the `image` are at the working size.
    """
    size, scale = is_sky.shape, max(is_sky.shape) / WORKING_SIDE
    spread = max(_SPREAD / slack, _LEAST_SPREAD) * scale
    slopes = steps(tears.disparity)
    wanted = trust * np.stack([_gentle(each * scale, slack, scale) / scale for each in slopes])

    changes = np.abs(steps(blurred(scaled(image, size), 0.8))).max(-1)
    edges = np.stack([blurred(np.minimum(each / _EDGE, 1) ** 2, 1.5) for each in changes])
    links = 1 + _ACROSS_EDGE * edges + _ALONG_EDGE * edges[::-1]
    stiffness = np.median(links)
    links += _IN_RIM * (tears.is_rim & (steps(tears.is_rim.astype(np.int8)) == 0))  # the thing keeps its shape
    upright = _ALONG_UPRIGHT * spread / _SPREAD * scale * uprightness(image, size) ** 1.5 * ~grown(tears.parted[1], 1)
    most = _MOST_SHEARED * slack / scale
    wanted[1] += edges[0] * (wanted[1].clip(-most, most) - wanted[1])
    wanted[1] *= links[1] / (links[1] + upright)
    links[1] += upright

    wanted = np.where(tears.parted, slopes.clip(-highest, highest), wanted)
    across = np.interp(highest, (0, _NEARLY_CLOSED), (_ALONG_EDGE, _ACROSS_TEAR))
    links = np.where(is_sky, _IN_SKY, np.where(tears.parted, across, links))
    # Even a thing that is all outline, like a mast, has a distance of its own.
    weight = np.maximum(trust / spread**2, ~is_sky / (_SPREAD * scale) ** 2)
    weight *= np.sqrt(stiffness)  # a busy picture is stiffer, and would be much the flatter for it
    return fit_membrane(tears.disparity, weight, links, np.ones(size, bool), wanted)


def _gentle(slope: np.ndarray, slack: float, scale: float) -> np.ndarray:
    """One direction's slopes, without their steps and ripples."""
    from scipy.ndimage import median_filter

    steepest, roundness = _STEEPEST * slack, _ROUNDNESS * slack
    half = scaled(slope, within(slope.shape, (max(slope.shape) + 1) // 2))
    broad = scaled(median_filter(half, round(_BROAD * scale) | 1), slope.shape).clip(-steepest, steepest)
    return blurred(slope.clip(np.minimum(broad - roundness, 0), np.maximum(broad + roundness, 0)), _RIPPLE * scale)
