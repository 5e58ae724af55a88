"""From a rough mask of the sky to the pixels in front of it, wires and branches included."""

import cv2
import numpy as np

from ..arrays import (
    blurred,
    blurred_within,
    connected_to,
    distance_from,
    extended,
    grown,
    scaled,
    shrunk,
    without_specks,
)
from ..filters import pull_push, within
from .matting import more_usual_in, near_side
from .membrane import steps

_SIDE = 1100  # pixels; finer wisps are left to the matte
# Lengths are shares of the longer side.
_ROUGHNESS = 0.025  # how far off the mask may be
_THIN, _WIRE = 0.008, 0.002  # the radius of what counts as a mast or a twig, and as a wire
_GAP = 0.003  # the radius of a gap that is closed. The sky in it moves with what is around it
_CLOUDY, _MOST_GAIN = 0.012, 3.5  # how much colours vary in a sky with clouds. In a plainer one, less stands out
_CALM = 0.012  # the change of colour from pixel to pixel, after that gain, across which the sky goes on
_LINE = 0.05  # how much darker than the sky beside it a wire is at least, after that gain
_SLIVER = 0.2  # and some of any other thin thing. A fainter one is a streak of cloud, or the crest of a hazy hill
_CLOUDLESS = 2.0  # the gain of a sky without clouds
_BRIGHT_GAP = 0.7  # how much it counts for sky that a bright colour occurs in it elsewhere, as between clouds

# The sky's disparity over the farthest things', behind a clear skyline and behind a doubtful one.
_NEARNESS = (0.45, 0.75)
_HAZY = 0.25  # the contrast with the sky, over its brightness, below which a thing fades into it
_DUSK = 0.3  # added to that brightness
_HAZY_SHARES = (0.05, 0.2)  # how much of those two skylines does
_LENGTHS = (3, 5)  # or how long they are, in sides of the picture. Rigging and branches make a long one


def things_before_sky(image: np.ndarray, rough: np.ndarray) -> np.ndarray:  # (H, W, 3), (H, W) -> (H, W)
    """A tear through plain sky cannot be seen, but one through a thing can. So in doubt, a pixel is a thing's."""
    if rough.all() or not rough.any():
        return np.ones(rough.shape, bool)
    size, small = rough.shape, within(rough.shape, _SIDE)
    image, rough, side = scaled(image, small), scaled(rough, small) > 0.5, max(small)
    variation = np.abs(blurred(image, 1) - blurred(image, _THIN * side)).max(-1)
    gain = np.float32(np.clip(_CLOUDY / (np.median(variation[rough]) + 1e-6), 1, _MOST_GAIN))
    image = image * gain

    reach, into_sky, into_things = _ROUGHNESS * side, distance_from(~rough), distance_from(rough)
    skyward = more_usual_in(image, into_sky > reach / 2, into_things > reach)
    lines = _lines(image, rough, _THIN * side, _LINE) & (skyward < 0.5) | _lines(image, rough, _WIRE * side, _LINE / 2)
    if gain > _CLOUDLESS:  # then a bright line is a mast, or a lamp's ray
        lines |= _lines(-image, rough, _THIN * side, _LINE / 2)
    lines &= connected_to(grown(lines, _GAP * side) | ~rough, ~rough)
    deepest = cv2.dilate(into_sky, np.ones((int(2 * reach) | 1,) * 2))  # so that a small gap has sure sky too
    sky = (into_sky > np.minimum(reach, 0.6 * deepest)) & ~grown(lines, _GAP * side)
    is_calm = np.abs(steps(blurred(image, 1))).max((0, -1)) < _CALM
    sky = connected_to(sky | shrunk(is_calm, _GAP * side) & (into_things < 2 * reach), sky)
    things = (into_things > 2 * reach) & (distance_from(sky) > reach / 2)
    belief = ((into_things - into_sky) / (4 * reach)).clip(-0.15, 0.5)
    belief -= _BRIGHT_GAP * skyward * (image.mean(-1) > np.median(image.mean(-1)[rough]))
    solid = near_side(image, things, sky, ~sky & ~things, belief, 3 * reach)
    solid |= grown(lines, 1) & (into_things < reach) & connected_to(solid | grown(lines, _GAP * side), solid)
    solid = shrunk(grown(solid, _GAP * side), _GAP * side)
    contrast = np.abs(blurred(image, 0.6) - pull_push(image, (~solid).astype(np.float32))).max(-1)
    solid &= ~connected_to(grown(shrunk((contrast < _LINE) & ~things, 2), 2), ~solid)
    slivers = solid & ~grown(shrunk(solid, _THIN * side), _THIN * side + 2)
    solid &= ~slivers | connected_to(slivers, (contrast > _SLIVER) | _lines(image, rough, _WIRE * side, _LINE))
    solid = ~without_specks(~(solid & connected_to(grown(solid, _GAP * side), ~rough)), (2 * _GAP * side) ** 2)
    return scaled(solid, size) > 0.5


def sky_nearness(image: np.ndarray, is_sky: np.ndarray) -> float:
    """Where the sky stands. A hazy or tangled skyline is partly wrong, which shows the more, the further it opens."""
    colors, clear, skyline = scaled(image, is_sky.shape), shrunk(is_sky, 1), grown(is_sky, 1) & ~is_sky
    sky = blurred(extended(blurred_within(colors, clear, 2), clear), 2)
    contrast = np.abs(colors - sky).max(-1) / (sky.max(-1) + _DUSK) * ~is_sky
    hazy, length = (grown(contrast, 4)[skyline] < _HAZY).mean(), skyline.sum() / max(is_sky.shape)
    return float(max(np.interp(hazy, _HAZY_SHARES, _NEARNESS), np.interp(length, _LENGTHS, _NEARNESS)))


def _lines(image: np.ndarray, sky: np.ndarray, radius: float, least: float) -> np.ndarray:
    """The pixels that stand out as thin and dark, more than the sky's own clouds do."""
    square = np.ones((2 * round(radius) + 1,) * 2, np.uint8)
    darkness = cv2.morphologyEx(blurred(image, 0.6), cv2.MORPH_BLACKHAT, square).max(-1)
    return darkness > least + 4 * np.median(darkness[sky])
