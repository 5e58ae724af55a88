"""Giving a photo's estimated depth a shape that looks right from the side. docs/draft.md tells the whole story.

One photo's true shape is beyond any network. So the aim is a quiet error: few tears, each with a soft edge, and
between them smooth surfaces on which straight lines stay straight.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import blurred, blurred_within, distance_from, extended, grown, scaled, shrunk
from ..filters import within
from .disparity import SKY
from .edges import RAMP, WORKING_SIDE, Outlines, find_outlines, without_narrow_gaps, without_spikes
from .lines import find_segments, straightened
from .matting import Cutout, cut_out, edge_blur
from .membrane import steps
from .openings import highest_tears
from .sky import sky_nearness, things_before_sky
from .surface import surface
from .tears import Tears, near_pixels, tear

# Lengths are in pixels of the working size, and disparity is in units of the subject's.
_SKY_HALO = 20.0  # a network's depth is not trusted this near the sky, so things there take that of what bears them
_MOST_TORN = 0.02  # the relief is eased until the tears' heights, summed over their bands, are this for each pixel
_MOST_EASED = 0.6  # the power of the disparity at which that easing stops
_SHARP = 0.6  # the share of an outline's height that lies between two pixels, from which on it is no ramp
_FARTHEST = 0.02  # the share of things that are the farthest, behind which the sky stands
_UNSEEN = 0.05  # how far the layers together may be off the photo, along an outline
_PLAIN = 0.04  # the deviation of brightness in a plain background
_LOWEST_TEAR = 0.02
_MOSTLY = 0.7  # the share of a working pixel that a thing must cover, for the depth there to be its own
_READ = 2  # of the photo's pixels: how far a cubic read reaches. Each side goes on this far, or the other would tint it
_WISP = 3.0  # how far hair and twigs may stray from an outline


class Shape(NamedTuple):
    """Where `alpha` is under 1, a pixel is `color` at `disparity`, over `behind` at `behind_disparity`."""

    alpha: np.ndarray  # (H, W)
    color: np.ndarray  # (H, W, 3)
    disparity: np.ndarray
    behind: np.ndarray  # (H, W, 3)
    behind_disparity: np.ndarray
    is_sky: np.ndarray  # (H, W)

    def torn(self, zone: np.ndarray, cutout: Cutout, near: np.ndarray, far: np.ndarray) -> "Shape":
        """With the `cutout` at the disparity `near` in the `zone`, and what is behind it at `far`."""
        is_soft = zone & (cutout.alpha < 1) & grown(zone & (cutout.alpha > 0), _READ)
        is_clear = zone & (cutout.alpha == 0)
        is_bare, is_beside = is_clear & ~is_soft, grown(is_soft | is_clear, _READ + 1)
        color = np.where(is_clear[..., None], cutout.behind, np.where(is_soft[..., None], cutout.color, self.color))
        return Shape(
            np.where(is_soft, cutout.alpha, np.where(is_bare, 1, self.alpha)),
            color,
            np.where(is_bare, far, np.where(zone, near, self.disparity)),
            np.where(is_beside[..., None], cutout.behind, self.behind),
            np.where(is_beside, far, self.behind_disparity),
            self.is_sky,
        )


class _Things(NamedTuple):
    """What is not sky. The last two are at the working size."""

    mask: np.ndarray
    from_sky: np.ndarray  # the distance
    disparity: np.ndarray  # carried on under the sky


def shape_photo(image: np.ndarray, disparity: np.ndarray, sky: np.ndarray, *, slack: float) -> Shape:
    """From an (H, W, 3) photo, and its disparity and sky at any one size.

    Blurred depth becomes a low relief, whose limits are multiplied by `slack`: 1 suits an orbit of about 10 degrees,
    and infinity lifts them. Sharp depth is believed.
    """
    is_rough = _is_rough(sky, disparity)
    things, from_sky, estimate = _find_things(image, disparity, sky)
    disparity, small = without_narrow_gaps(estimate), estimate.shape
    outlines = _outlines(disparity, from_sky)
    own_slack = np.inf if _is_sharp(disparity, outlines) else slack
    disparity = _with_less_torn(disparity, outlines, own_slack)
    tears = tear(image, disparity, _outlines(disparity, from_sky))
    highest = own_slack * highest_tears(image, estimate, tears, from_sky) if own_slack < np.inf else np.inf

    is_sky = scaled(things, small) < 1 - _MOSTLY
    halo = _SKY_HALO * max(small) / WORKING_SIDE if is_rough else 1
    trust = (np.minimum(from_sky, halo) / halo) ** 3
    smooth = surface(image, tears, highest, trust, is_sky, own_slack)
    smooth = straightened(smooth, find_segments(image), shrunk(is_sky, 1))
    sheet = 0.0
    if slack < np.inf and is_rough and is_sky.any() and not is_sky.all():
        sheet = sky_nearness(image, is_sky) * float(np.quantile(smooth[~is_sky], _FARTHEST))
    # A depth model's own mask gives the mixed pixels of an outline to the sky, which would keep their trace.
    return _matted(image, smooth, tears, things if is_rough else grown(things, 1), sheet)


def sharpened(image: np.ndarray, disparity: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """The disparity at the picture's size, with steps for its outlines but otherwise as it was.

    This is for pictures that must agree with others: a clip's frames, and a scene's further views.
    """
    things, from_sky, small = _find_things(image, disparity, sky)
    size, outlines = image.shape[:2], _outlines(small, from_sky)
    stepped = np.where(near_pixels(image, outlines), scaled(outlines.near, size), scaled(outlines.far, size))
    share = scaled(blurred(grown(outlines.band, 1), 1), size)
    smooth = scaled(small, size)
    return (smooth + share * (stepped - smooth)) * things


def against_sky(image: np.ndarray, disparity: np.ndarray) -> Shape:
    """A picture whose disparity is final, and at its size, with a soft skyline."""
    things, blur = disparity > 0, edge_blur(image)
    full, reach = extended(disparity, things), _WISP * max(things.shape) / WORKING_SIDE + 2 * blur
    shape = Shape(np.ones(things.shape, np.float32), image, full, image, full, ~things)
    return _true_to(image, _before_sky(image, shape, 0, blur, reach))


def _is_rough(sky: np.ndarray, disparity: np.ndarray) -> bool:
    """Whether the sky was marked apart from the depth, which did not know of it."""
    return bool(sky.any() and np.median(disparity[sky]) > SKY)


def _find_things(image: np.ndarray, disparity: np.ndarray, sky: np.ndarray) -> _Things:
    size, small = image.shape[:2], within(image.shape[:2], WORKING_SIDE)
    marked, is_rough = scaled(sky, size) > 0.5, _is_rough(sky, disparity)
    things = things_before_sky(image, marked) if is_rough else ~marked
    from_sky, share = distance_from(scaled(things, small) < _MOSTLY), scaled(~sky, small)
    own = scaled(disparity * ~sky, small) / np.maximum(share, 1e-6)
    is_clear = (from_sky > RAMP / 2) & (share == 1) if is_rough else share > 0
    own = extended(own, is_clear) if is_clear.any() else scaled(disparity, small)
    return _Things(things, from_sky, without_spikes(own))


def _outlines(disparity: np.ndarray, from_sky: np.ndarray) -> Outlines:
    outlines = find_outlines(disparity)
    return outlines._replace(band=outlines.band & (from_sky > RAMP))


def _is_sharp(disparity: np.ndarray, outlines: Outlines) -> bool:
    steepest = grown(np.abs(steps(disparity)).max(0), RAMP)
    return bool(outlines.band.any() and np.median(steepest[outlines.band] / outlines.heights) > _SHARP)


def _with_less_torn(disparity: np.ndarray, outlines: Outlines, slack: float) -> np.ndarray:
    """A picture that is all outlines is made shallower as a whole. Lowering each tear would bend what they bound."""
    power = slack * _MOST_TORN * disparity.size / (outlines.heights.sum() + 1e-6)
    return disparity ** np.float32(np.clip(power, _MOST_EASED, 1))


def _matted(image: np.ndarray, disparity: np.ndarray, tears: Tears, things: np.ndarray, sheet: float) -> Shape:
    size, blur = image.shape[:2], edge_blur(image)
    reach, full = _WISP * size[1] / disparity.shape[1] + 2 * blur, scaled(disparity, size)
    shape = Shape(np.ones(size, np.float32), image, full, image, full, ~things)
    if (cut := grown(tears.parted[0] | tears.parted[1], 1)).any():
        near, far = (
            scaled(blurred(extended(disparity, (tears.is_near == side) & grown(cut, RAMP + 1)), 0.7), size)
            for side in (True, False)
        )
        zone = scaled(grown(cut, _WISP), size) > 0.5
        solid, zone = extended(tears.solid, zone), zone & (near - far > _LOWEST_TEAR)
        shape = shape.torn(zone, cut_out(image, solid, zone, blur, reach), near, far)
    return _true_to(image, shape if things.all() else _before_sky(image, shape, sheet, blur, reach))


def _before_sky(image: np.ndarray, shape: Shape, sheet: float, blur: float, reach: float) -> Shape:
    zone, sky = np.ones_like(shape.is_sky), np.full(shape.is_sky.shape, sheet, np.float32)
    return shape.torn(zone, cut_out(image, ~shape.is_sky, zone, blur, reach), shape.disparity, sky)


def _true_to(image: np.ndarray, shape: Shape) -> Shape:
    """The layers, changed least so that they add up to the photo, or the first step would pop.

    What is missing may be the background's own texture. But on a plain one it would stay as a trace of the outline.
    """
    miss = image - shape.behind - shape.alpha[..., None] * (shape.color - shape.behind)
    miss -= miss.clip(-_UNSEEN, _UNSEEN)
    off, grey = miss.any(-1), shape.behind.mean(-1)
    mean, squares = (blurred_within(each, grown(shape.alpha < 1, _READ), 3)[off, None] for each in (grey, grey**2))
    is_plain = squares - mean**2 < _PLAIN**2
    alpha, color, behind, miss = shape.alpha[off, None], shape.color[off], shape.behind[off], miss[off]
    lift = alpha * (color - behind) + miss
    least = (np.abs(lift) / (np.where(lift > 0, 1 - behind, behind) + 1e-6)).max(-1, keepdims=True)
    thicker, share = np.maximum(alpha, least).clip(1e-6, 1), miss / (alpha**2 + (1 - alpha) ** 2)
    shape = shape._replace(alpha=shape.alpha.copy(), color=shape.color.copy(), behind=shape.behind.copy())
    shape.alpha[off] = np.where(is_plain, thicker, alpha)[:, 0]
    shape.color[off] = np.where(is_plain, behind + lift / thicker, color + alpha * share)
    shape.behind[off] = np.where(is_plain, behind, behind + (1 - alpha) * share)
    return shape._replace(color=shape.color.clip(0, 1), behind=shape.behind.clip(0, 1))
