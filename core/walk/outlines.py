"""From the disparity that was matched at a small size to a photo's own, with its steps on the picture's edges."""

from dataclasses import replace

import cv2
import numpy as np

from ..arrays import distance_from, extended, grown, scaled, shrunk
from ..depth.disparity import FAR
from ..kernels import kernel
from .picture import Picture, picked

_STEP = 0.04  # of disparity, beyond what a slope explains, between pixels that are `_REACH` apart
_REACH = 3  # small pixels: how far off its edge a step may be
_ALIKE = 0.06  # the difference of colour at which a pixel has half a say
_SKY_COLOUR, _GAP = 0.06, 0.06  # a difference of colour, and a share of the longer side
_TWIG = 0.004  # of the longer side
_FOR_NEAR = 1.3  # background on a thing is harder to notice than the thing left behind
_MIXED, _GLOW = 1 / 960, 2 / 960  # of the longer side: how far a thing tints what is beside it, and how far the sky


def outlined(photo: Picture, small: Picture) -> Picture:
    """The photo, which has its sky already, with the disparity of a small version of it."""
    is_sure = np.zeros(photo.size, bool) if small.is_sure is None else picked(small.is_sure, photo.size)
    sky = _with_its_gaps(photo.disparity == 0, photo.image, is_sure)
    return replace(photo, disparity=_enlarged(small.disparity, photo.image, sky), is_sure=is_sure)


def _enlarged(disparity: np.ndarray, image: np.ndarray, is_sky: np.ndarray) -> np.ndarray:
    """At the size of the (H, W, 3) `image` and of `is_sky`."""
    size, disparity = is_sky.shape, extended(disparity, disparity > 0)
    high, low = grown(disparity, _REACH), shrunk(disparity, _REACH)
    # On a plane the rise doubles with the window, while across an outline the small window holds all of it.
    step = 2 * (high - low) - (grown(high, _REACH) - shrunk(low, _REACH))
    is_stepped = picked(step > _STEP * np.maximum(high, FAR), size)
    full = scaled(disparity, size)
    _take_sides(full, is_stepped, image, disparity, (high + low) / 2, scaled(image, disparity.shape))
    fatter = grown(full, _MIXED * max(size))
    return np.where(is_stepped & (fatter - full > _STEP * np.maximum(fatter, FAR)), fatter, full) * ~is_sky


def _with_its_gaps(sky: np.ndarray, image: np.ndarray, is_sure: np.ndarray) -> np.ndarray:
    """The `sky` with what has its very colour near by. A lone photo's mask leaves that to the things beside it, but
    seen from another photo's place it would cover them."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(_TWIG * max(sky.shape)) + 1,) * 2)
    if sky.any():  # but a dark speck in it is a twig, and would be left behind
        sky = sky & (cv2.morphologyEx(extended(image, sky), cv2.MORPH_BLACKHAT, disc).max(-1) < 2 * _SKY_COLOUR)
    if not (clear := shrunk(sky, _GLOW * max(sky.shape))).any():
        return sky
    is_alike = np.abs(image - extended(image, clear)).max(-1) < _SKY_COLOUR
    return sky | (is_alike & grown(sky, 2 * _GLOW * max(sky.shape)) | grown(shrunk(is_alike & ~is_sure, 1), 1)) & (
        distance_from(sky) < _GAP * max(sky.shape)
    )


@kernel
def _take_sides(
    full: np.ndarray, wanted: np.ndarray, image: np.ndarray, small: np.ndarray, middle: np.ndarray, colours: np.ndarray
) -> None:
    """Each `wanted` pixel joins the side of its step whose colours near by are most like its own."""
    (height, width), votes, sums = small.shape, np.empty(2), np.empty(2)
    for y, x in zip(*np.nonzero(wanted)):
        row, column = (y + 0.5) * height / full.shape[0] - 0.5, (x + 0.5) * width / full.shape[1] - 0.5
        votes[:], sums[:] = 1e-12, 0
        for v in range(max(round(row) - _REACH, 0), min(round(row) + _REACH + 1, height)):
            for u in range(max(round(column) - _REACH, 0), min(round(column) + _REACH + 1, width)):
                unlike = 0.0
                for channel in range(3):
                    unlike += (image[y, x, channel] - colours[v, u, channel]) ** 2
                say = 1 / (1 + unlike / _ALIKE**2) ** 2 / (2 + (v - row) ** 2 + (u - column) ** 2)
                side = int(small[v, u] > middle[round(row), round(column)])
                votes[side] += say
                sums[side] += say * small[v, u]
        side = int(votes[1] * _FOR_NEAR > votes[0])
        full[y, x] = sums[side] / votes[side]
