"""What one photo shows and its neighbours deny. Left alone, it would fade in and out as a ghost.

It may be a thing whose depth was missed, or a branch so near that no other photo has it. Or someone walked past.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import blurred, connected_to, grown, shrunk, without_specks
from ..depth.disparity import FAR
from ..depth.membrane import steps
from .picture import Picture, lighting

# Lengths are shares of the longer side, and areas shares of the picture.
_LEEWAY = 1 / 640  # how far off its place a neighbour may have a colour
_SAME, _OTHER = 0.035, 0.09  # differences of colour
_CRACK, _THIN, _HALO = 0.006, 0.003, 0.008
_SMALLEST, _LARGE = 4e-4, 3e-3  # what lies between may be a mere reflection, unless it stands in front
_CLEARLY = 0.06  # of disparity
_OUTLINED = 1.4  # how much clearer its outline must be in this photo than in the others, for it to be this one's
_CARDS = np.geomspace(0.7, 12, 150)  # disparities to try for it, over that of what is behind
_BETTER = 0.45  # the share of its mismatch under which it must come, to have been found
_LEFT_IN_SIGHT = 0.03  # of a near thing


class Expected(NamedTuple):
    """What the neighbours have at each pixel of a photo, in its light."""

    image: np.ndarray
    disparity: np.ndarray
    off: np.ndarray  # how much the photo differs; infinity where they have nothing


def expected(picture: Picture, neighbours: Sequence[Picture], *, closest: bool) -> Expected:
    """From the neighbour whose colour is `closest`, or else from the first that has the pixel."""
    best = Expected(picture.image, picture.disparity, np.full(picture.size, np.inf, np.float32))
    for neighbour in neighbours:
        image, disparity, is_drawn = neighbour.drawn_for(picture)
        image = image + lighting(picture.image, image, is_drawn)
        low, high = (each(image, _LEEWAY * max(picture.size)) for each in (shrunk, grown))
        off = np.where(is_drawn, np.maximum(low - picture.image, picture.image - high).max(-1).clip(0), np.inf)
        takes = off < best.off if closest else is_drawn & np.isinf(best.off)
        best = Expected(
            np.where(takes[..., None], image, best.image),
            np.where(takes, disparity, best.disparity),
            np.where(takes, off, best.off),
        )
    return best


def settled(picture: Picture, is_sure: np.ndarray, neighbours: Sequence[Picture]) -> Picture:
    """The picture with disparities that its neighbours don't deny, and with a mask of who walked past."""
    side, area = max(picture.size), is_sure.size
    theirs, is_exposed = expected(picture, neighbours, closest=True), _exposed(picture, neighbours)
    is_open = ~is_sure & (picture.disparity > 0)
    is_alike = blurred(theirs.off.clip(max=2 * _OTHER), _LEEWAY * side) < _SAME
    # A network's outlines are too wide. Where the neighbours show the very same behind them, that is what it is.
    is_behind = is_open & is_alike & (picture.disparity - theirs.disparity > _CLEARLY * picture.disparity)
    disparity = np.where(without_specks(is_behind, _SMALLEST * area), theirs.disparity, picture.disparity)

    is_denied = ~is_sure & is_exposed & (theirs.off > _OTHER) & np.isfinite(theirs.off)
    is_denied = shrunk(grown(is_denied, _CRACK * side), _CRACK * side)
    is_denied = without_specks(grown(shrunk(is_denied, _THIN * side), _THIN * side), _SMALLEST * area)
    passers = np.zeros_like(is_sure)
    edges = [np.abs(steps(blurred(each, 1))).max((0, -1)) for each in (picture.image, theirs.image)]
    count, pieces, boxes, _ = cv2.connectedComponentsWithStats(is_denied.view(np.uint8))
    for piece, (left, top, wide, high, size) in zip(range(1, count), boxes[1:]):
        rim = round(2 * _HALO * side)
        window = slice(max(top - rim, 0), top + high + rim), slice(max(left - rim, 0), left + wide + rim)
        thing, patch = pieces[window] == piece, picture.cropped(*window)
        outline = grown(thing, 2) & ~shrunk(thing, 2)
        behind = max(float(np.median(theirs.disparity[window][thing])), FAR / 2)
        is_in_front = np.median(patch.disparity[thing]) > (1 + _CLEARLY) * behind
        own, other = (each[window][outline].mean() for each in edges)
        if own < _OUTLINED * other and not (is_in_front and own > other):
            continue
        at_border = min(left, top, picture.size[1] - left - wide, picture.size[0] - top - high) == 0
        if card := _card_for(patch, thing, behind, neighbours, may_be_unseen=at_border and is_in_front):
            thing = grown(thing, _LEEWAY * side)
            disparity[window][thing] = card
        elif is_in_front or size > _LARGE * area:
            passers[window] |= _with_its_rest(thing, theirs.off[window], _HALO * side)
    return replace(picture, disparity=disparity, gone=passers)


def without_passers(picture: Picture, neighbours: Sequence[Picture]) -> Picture:
    """With what is `gone` painted over from the neighbours, as far as they saw behind it."""
    if picture.gone is None or not picture.gone.any():
        return picture
    theirs, side = expected(picture, neighbours, closest=False), max(picture.size)
    is_known = np.isfinite(theirs.off)
    share = blurred(picture.gone, _HALO * side / 4) * is_known
    image = picture.image + share[..., None] * (theirs.image.clip(0, 1) - picture.image)
    return replace(picture, image=image, disparity=np.where(share > 0, theirs.disparity, picture.disparity))


def _exposed(picture: Picture, neighbours: Sequence[Picture]) -> np.ndarray:
    """The pixels that a neighbour would have to see, if they are where the picture has them."""
    is_exposed = np.zeros(picture.size, bool)
    for other in neighbours:
        sighting = picture.seen_by(other)
        surface = sighting.pick(other.disparity)
        is_exposed |= sighting.is_inside & (surface - sighting.disparity < _CLEARLY * np.maximum(surface, FAR))
    return is_exposed


def _card_for(
    patch: Picture, thing: np.ndarray, behind: float, neighbours: Sequence[Picture], *, may_be_unseen: bool
) -> float | None:
    """The disparity at which a neighbour has the thing too. Or else, if it may, the least at which none could."""
    trials = [patch.tried(behind * each, thing, neighbours) for each in _CARDS]
    mismatch, in_sight = np.array(trials).T
    is_seen = in_sight > 0.5
    if is_seen.any() and mismatch[is_seen].min() < _BETTER * np.median(mismatch[is_seen]):
        return behind * float(_CARDS[is_seen][mismatch[is_seen].argmin()])
    if may_be_unseen and in_sight.min() < 0.5:
        return behind * float(_CARDS[np.argmax(in_sight <= in_sight.min() + _LEFT_IN_SIGHT)])
    return None


def _with_its_rest(thing: np.ndarray, off: np.ndarray, halo: float) -> np.ndarray:
    """With the parts that are much like what is behind them, such as a shadow, and a margin."""
    from scipy.ndimage import binary_fill_holes

    return grown(binary_fill_holes(thing | connected_to(thing | (off > _SAME) & np.isfinite(off), thing)), halo)
