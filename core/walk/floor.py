"""The floor is a plane, and is matched as one.

It is the nearest thing in most photos, it has few features, and each photo shears it differently. So matching it piece
by piece fails, while a network knows where it is, but not how steeply it comes towards the camera.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import blurred, connected_to, extended, grown, shrunk, without_specks
from ..filters import within
from .picture import Picture, centres, picked

_SIDE = 240
_RISING = 0.8  # how fast a floor's disparity grows down the picture at least: e-folds for each longer side
_AS_STEEP = 0.4  # and as a share of how fast it does at the bottom, which tells it from the foot of a wall
_STEP = 0.12  # e-folds between two pixels that are an outline, and no slope
_SMALLEST = 0.02  # of the picture
_BUMP, _BUMP_WIDTH, _BUMP_AREA = 0.03, 0.1, 0.008  # of the disparity, of the longer side, and of the picture
_FOOT = 3  # pixels: how far above the floor's far edge the things that stand on it are read
_SLOPES = np.geomspace(0.6, 12, 32)  # the floor's, over the estimate's
_LIFTS = np.arange(-6, 4.5, 1.5)  # pixels by which it may lie higher than those feet say
_OTHER_COLOUR = 0.15
_ROUGHLY = 0.97
_LEVEL = 0.3  # the spread of the feet across the picture, from which on they count in how the floor is rolled


class Floor(NamedTuple):
    mask: np.ndarray  # (h, w)
    plane: np.ndarray  # (3,): its disparity is `plane @ (x, y, 1)`, for places in 0..1

    def at(self, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The mask, and the plane's disparity everywhere."""
        (x, y), (across, down, offset) = centres(size), self.plane.astype(np.float32)
        return picked(self.mask, size), across * x + down * y + offset

    def under(self, disparity: np.ndarray) -> np.ndarray:
        """The `disparity` with this floor in it, and nothing below that."""
        mask, plane = self.at(disparity.shape)
        return np.where(mask, plane, np.maximum(disparity, plane) * (disparity > 0))


def find_floor(picture: Picture, neighbours: Sequence[Picture], estimate: np.ndarray) -> Floor | None:
    """The plane that the `neighbours` bear out, if that is any better than the picture's own disparity."""
    picture = picture.within(_SIDE)
    neighbours = picture.apart_from([each.within(_SIDE) for each in neighbours[:2]])
    mask = _floor_in(picked(estimate, picture.size))
    feet = np.roll(mask & ~np.roll(mask, 1, 0), -_FOOT, 0) & ~mask & (picture.disparity > 0)
    feet[-_FOOT:] = False
    if mask.mean() < _SMALLEST or not feet.any() or not neighbours:
        return None
    top, (height, _) = int(mask.any(1).argmax()), picture.size
    witness = _Witness(picture, neighbours, shrunk(mask, 1), top)
    x, y = (np.broadcast_to(each, mask.shape)[feet] for each in centres(mask.shape))
    own = np.median(np.diff(picture.disparity, axis=0)[mask[1:]]) * height

    def through_feet(slope: float, lift: float) -> np.ndarray:
        rest = picture.disparity[feet] - slope * (y + (_FOOT - lift) / height)
        across, offset = _line_through(x, rest)
        return np.array([across, slope, offset])

    planes = [through_feet(own * slope, lift) for slope in _SLOPES for lift in _LIFTS]
    witness.learn_chance(planes)
    best = _polished(max(planes, key=witness.support), witness, (x.mean(), y.mean()), height)
    if witness.support(best) <= witness.support_for(picture.disparity[top:]):
        return None
    # Stairs rise like a floor, but lie in front of it.
    _, plane = Floor(mask, best).at(mask.shape)
    return Floor(mask & (plane > _ROUGHLY * extended(picture.disparity, feet)), best)


def _floor_in(estimate: np.ndarray) -> np.ndarray:
    level = np.log(estimate + 1e-3)
    rise = np.gradient(blurred(level, 1), axis=0) * max(level.shape)
    is_rising = rise > max(_RISING, _AS_STEEP * np.median(rise[-len(rise) // 8 :]))
    is_rising &= grown(level, 1) - shrunk(level, 1) < 2 * _STEP
    bottom = np.zeros_like(is_rising)
    bottom[-_FOOT - 1 :] = True
    mask = connected_to(grown(shrunk(is_rising, 2), 2), bottom)
    mask[-_FOOT:] |= mask[-_FOOT - 1]  # a network's slopes fade at the border
    return mask


def without_bumps(estimate: np.ndarray) -> np.ndarray:
    """The estimate without the small things that stand on its floor. A network has those too roughly to be of use."""
    row = np.ones((1, round(_BUMP_WIDTH * max(estimate.shape)) | 1), np.uint8)
    flat = cv2.morphologyEx(estimate, cv2.MORPH_OPEN, row)
    is_floor = picked(_floor_in(picked(flat, within(flat.shape, _SIDE))), flat.shape)
    bumps = connected_to(estimate > flat * (1 + _BUMP), is_floor) & (flat > 0)
    bumps &= ~without_specks(bumps, _BUMP_AREA * bumps.size)
    return np.where(grown(bumps, 2) & (flat > 0), flat, estimate)


def _line_through(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The slope and the offset, with little regard for strays."""
    weight = np.ones_like(x)
    for _ in range(6):
        here, there = np.average(x, weights=weight), np.average(y, weights=weight)
        slope = np.average((x - here) * (y - there), weights=weight)
        slope /= np.average((x - here) ** 2, weights=weight) + _LEVEL**2 / 100
        off = np.abs(y - there - slope * (x - here))
        weight = 1 / (off + np.median(off) + 1e-9) ** 2
    return slope, there - slope * here


class _Witness:
    """How well the neighbours bear out a floor. A pixel counts by how much better it matches than it does by chance,
    so plain gravel, which matches anywhere, has no say, and nor has what lies outside them."""

    def __init__(self, picture: Picture, neighbours: Sequence[Picture], mask: np.ndarray, top: int) -> None:
        self._strip, self._neighbours, self._mask = picture.cropped(slice(top, None)), neighbours, mask[top:]
        self._size, self._top, self._chance = picture.size, top, np.zeros(mask[top:].shape, np.float32)

    def learn_chance(self, planes: Sequence[np.ndarray]) -> None:
        mismatches, counts = np.sum([each for plane in planes[::5] for each in self._compared(self._of(plane))], 0)
        self._chance = mismatches / np.maximum(counts, 1)

    def support(self, plane: np.ndarray) -> float:
        return self.support_for(self._of(plane))

    def support_for(self, disparity: np.ndarray) -> float:
        return sum(float((self._chance * seen - mismatch).sum()) for mismatch, seen in self._compared(disparity))

    def _of(self, plane: np.ndarray) -> np.ndarray:
        x, y = centres(self._size)
        return (plane[0] * x + plane[1] * y[self._top :] + plane[2]).astype(np.float32)

    def _compared(self, disparity: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        found = []
        for neighbour in self._neighbours:
            sighting = self._strip.seen_by(neighbour, disparity)
            off = cv2.transform(cv2.absdiff(sighting.read(neighbour.image), self._strip.image), np.ones((1, 3)) / 3)
            seen = sighting.is_inside & self._mask
            found.append((np.minimum(off, _OTHER_COLOUR) * seen, seen))
        return found


def _polished(plane: np.ndarray, witness: _Witness, foot: tuple[float, float], height: int) -> np.ndarray:
    from scipy.optimize import minimize

    # A unit of each way is about a step of the search: it rolls the plane or steepens it about the feet, or lifts it.
    pixel = plane[1] / height
    ways = np.array(
        [[2 * pixel, 0, -2 * pixel * foot[0]], [0, 0.1 * plane[1], -0.1 * plane[1] * foot[1]], [0, 0, pixel]]
    )
    options = {"initial_simplex": np.eye(4, 3), "xatol": 0.05, "fatol": np.inf}
    found = minimize(
        lambda step: -witness.support(plane + step @ ways), np.zeros(3), method="Nelder-Mead", options=options
    )
    return plane + found.x @ ways
