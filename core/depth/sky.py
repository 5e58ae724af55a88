"""From a rough mask of the sky to the pixels in front of it, wires and branches included."""

import cv2
import numpy as np

from ..arrays import blurred, connected_to, distance_from, grown, scaled, shrunk, without_specks
from ..filters import pull_push, within
from .matting import near_side
from .membrane import steps

_SIDE = 1100  # pixels; finer wisps are left to the matte
# Lengths are shares of the longer side.
_ROUGHNESS = 0.025  # how far off the mask may be
_THIN, _WIRE = 0.008, 0.002  # the radius of what counts as a mast or a twig, and as a wire
_GAP = 0.003  # the radius of a gap that is closed. The sky in it moves with what is around it
_CLOUDY, _MOST_GAIN = 0.012, 3.5  # how much colours vary in a sky with clouds. In a plainer one, less stands out
_CALM = 0.012  # the change of colour from pixel to pixel, after that gain, across which the sky goes on
_LINE = 0.05  # how much darker than the sky beside it a wire is at least, after that gain


def things_before_sky(image: np.ndarray, rough: np.ndarray) -> np.ndarray:  # (H, W, 3), (H, W) -> (H, W)
    """A tear through plain sky cannot be seen, but one through a thing can. So in doubt, a pixel is a thing's."""
    if rough.all() or not rough.any():
        return np.ones(rough.shape, bool)
    size, small = rough.shape, within(rough.shape, _SIDE)
    image, rough, side = scaled(image, small), scaled(rough, small) > 0.5, max(small)
    variation = np.abs(blurred(image, 1) - blurred(image, _THIN * side)).max(-1)
    image = image * np.float32(np.clip(_CLOUDY / (np.median(variation[rough]) + 1e-6), 1, _MOST_GAIN))

    reach, into_sky, into_things = _ROUGHNESS * side, distance_from(~rough), distance_from(rough)
    lines = _lines(image, rough, _THIN * side, _LINE) | _lines(image, rough, _WIRE * side, _LINE / 2)
    lines &= connected_to(grown(lines, _GAP * side) | ~rough, ~rough)
    deepest = cv2.dilate(into_sky, np.ones((int(2 * reach) | 1,) * 2))  # so that a small gap has sure sky too
    sky = (into_sky > np.minimum(reach, 0.6 * deepest)) & ~grown(lines, _GAP * side)
    is_calm = np.abs(steps(blurred(image, 1))).max((0, -1)) < _CALM
    sky = connected_to(sky | shrunk(is_calm, _GAP * side) & (into_things < 2 * reach), sky)
    things = (into_things > 2 * reach) & (distance_from(sky) > reach / 2)
    belief = ((into_things - into_sky) / (4 * reach)).clip(-0.15, 0.5)
    solid = near_side(image, things, sky, ~sky & ~things, belief, 3 * reach)
    solid |= grown(lines, 1) & (into_things < reach) & connected_to(solid | grown(lines, _GAP * side), solid)
    solid = shrunk(grown(solid, _GAP * side), _GAP * side)
    is_like_sky = np.abs(blurred(image, 0.6) - pull_push(image, (~solid).astype(np.float32))).max(-1) < _LINE
    solid &= ~connected_to(grown(shrunk(is_like_sky & ~things, 2), 2), ~solid)
    solid = ~without_specks(~(solid & connected_to(grown(solid, _GAP * side), ~rough)), (2 * _GAP * side) ** 2)
    return scaled(solid, size) > 0.5


def _lines(image: np.ndarray, sky: np.ndarray, radius: float, least: float) -> np.ndarray:
    """The pixels that stand out as thin and dark, more than the sky's own clouds do."""
    square = np.ones((2 * round(radius) + 1,) * 2, np.uint8)
    darkness = cv2.morphologyEx(blurred(image, 0.6), cv2.MORPH_BLACKHAT, square).max(-1)
    return darkness > least + 4 * np.median(darkness[sky])
