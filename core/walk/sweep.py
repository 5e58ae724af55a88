"""Stereo: one photo's disparity from its neighbours, by semi-global matching (Hirschmueller 2008).

The surfaces that are tried run parallel to a smooth version of the best guess so far. So a floor, which each photo
shears differently, is matched as well as a wall, and where there is nothing to match the guess's slopes remain.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ..arrays import blurred, extended
from ..depth.membrane import steps
from ..kernels import kernel
from .floor import Floor
from .picture import Picture, lighting

# Lengths are in the picture's pixels. A level is one pixel of parallax, and a mismatch costs from 0 to 1.
_SMOOTH = 0.03  # of the longer side: the blur of the guess
_MOST_LEVELS = 48  # to each side
_WINDOW = (5, 5)
_GRAIN = 0.008  # the deviation of brightness that is mere noise
_OTHER_COLOUR, _COLOUR_SAYS = 0.12, 0.4  # the difference that is a full mismatch, and its share beside the pattern's
_UNSEEN = 0.4  # what it costs to lie outside a neighbour
_WORSE_NEIGHBOURS = 0.25  # how much they count beside the best one. They may not see the pixel at all
_DOUBT, _DOUBTED = 0.04, 8.0  # what it costs to be off the guess, by so many levels or more
_SLOPE, _JUMP, _JUMP_AT_EDGE = 0.25, 2.5, 0.7  # between neighbouring pixels: of one level, and of more
_EDGE = 0.05  # the change of colour, or of the guess in units of 20 levels, that makes an edge


def swept(
    picture: Picture, neighbours: Sequence[Picture], floor: Floor | None, level: float, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """The disparity that matches best, and its mismatch. At least `reach` levels are tried each side of the guess."""
    guess = picture.disparity
    is_sky = guess == 0
    on_floor, plane = floor.at(guess.shape) if floor else (is_sky, np.float32(0))
    base = np.maximum(blurred(extended(guess, ~is_sky & ~on_floor), _SMOOTH * max(guess.shape)), plane)
    lead = np.where(is_sky, 0, (guess - base) / level)
    low, high = np.add(np.quantile(lead, [0.002, 0.998]), (-reach, reach)).clip(-_MOST_LEVELS, _MOST_LEVELS)
    levels = np.arange(round(low), round(high) + 1, dtype=np.float32)

    matcher = _Matcher(picture, neighbours)
    mismatch = np.stack([matcher.mismatch(base + each * level) for each in levels], -1)
    mismatch[is_sky] = 0
    changes = np.maximum(np.abs(steps(picture.image)).max(-1), np.abs(steps(guess)) / (20 * level))
    jumps = _JUMP_AT_EDGE + (_JUMP - _JUMP_AT_EDGE) * np.exp(-changes / _EDGE)
    best, cost = _best_levels(mismatch, (lead - levels[0]).astype(np.float32), jumps.astype(np.float32))
    return np.where(is_sky, 0, (base + (best + levels[0]) * level).clip(1e-3)).astype(np.float32), cost


class _Matcher:
    """Compares a picture with its neighbours by colour, and by the correlation of small windows."""

    def __init__(self, picture: Picture, neighbours: Sequence[Picture]) -> None:
        self._picture, self._lit_like = picture, {}
        for neighbour in neighbours:
            sighting = picture.seen_by(neighbour)
            light = lighting(picture.image, sighting.read(neighbour.image), sighting.is_inside)
            self._lit_like[neighbour] = picture.image - light
        self._grey = cv2.cvtColor(picture.image, cv2.COLOR_RGB2GRAY)
        self._mean = cv2.blur(self._grey, _WINDOW)
        self._variance = cv2.blur(self._grey**2, _WINDOW) - self._mean**2

    def mismatch(self, disparity: np.ndarray) -> np.ndarray:
        costs = [self._against(neighbour, disparity) for neighbour in self._lit_like]
        best = np.minimum.reduce(costs)
        return np.where(disparity < 0, 1, best + _WORSE_NEIGHBOURS * (sum(costs) / len(costs) - best))

    def _against(self, neighbour: Picture, disparity: np.ndarray) -> np.ndarray:
        sighting = self._picture.seen_by(neighbour, disparity)
        theirs = sighting.read(neighbour.image)
        grey = cv2.cvtColor(theirs, cv2.COLOR_RGB2GRAY)
        mean = cv2.blur(grey, _WINDOW)
        variance = cv2.blur(grey * grey, _WINDOW) - mean * mean
        covariance = cv2.blur(grey * self._grey, _WINDOW) - mean * self._mean
        pattern = np.minimum(1 - (2 * covariance + _GRAIN**2) / (variance + self._variance + _GRAIN**2), 1)
        colour = cv2.transform(cv2.absdiff(theirs, self._lit_like[neighbour]), np.full((1, 3), 1 / 3 / _OTHER_COLOUR))
        return np.where(sighting.is_inside, pattern + _COLOUR_SAYS * (np.minimum(colour, 1) - pattern), _UNSEEN)


@kernel
def _best_levels(mismatch: np.ndarray, guess: np.ndarray, jumps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sum the cheapest ways to each pixel and level from four directions. Returns the best level, between whole ones,
    and its own mismatch. `jumps` (2, H, W) is what a jump costs to the pixel on the right, and to the one below."""
    height, width, count = mismatch.shape
    sums, levels = np.zeros_like(mismatch), np.arange(count).astype(np.float32)
    before, now = np.empty(count + 2, np.float32), np.empty(count + 2, np.float32)
    for down in range(2):
        lines, length = (width, height) if down else (height, width)
        for backwards in range(2):
            for line in range(lines):
                before[:], least = 0, np.float32(0)
                before[0] = before[-1] = now[0] = now[-1] = 1e6
                for step in range(length):
                    along = length - 1 - step if backwards else step
                    y, x = (along, line) if down else (line, along)
                    link = max(along - 1 + backwards, 0)
                    jump = least + (jumps[1, link, x] if down else jumps[0, y, link])
                    own, total, expected = mismatch[y, x], sums[y, x], guess[y, x]
                    for k in range(count):
                        way = min(min(before[k + 1], jump), min(before[k], before[k + 2]) + np.float32(_SLOPE))
                        doubt = min(abs(levels[k] - expected), np.float32(_DOUBTED)) * np.float32(_DOUBT / _DOUBTED)
                        now[k + 1] = own[k] + doubt + way - least
                        total[k] += now[k + 1]
                    before, now, least = now, before, now.min()
    best, cost = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            k = min(max(sums[y, x].argmin(), 1), count - 2)
            left, middle, right = sums[y, x, k - 1], sums[y, x, k], sums[y, x, k + 1]
            best[y, x] = k + min(max((left - right) / (2 * max(left + right - 2 * middle, 1e-6)), -1), 1)
            cost[y, x] = mismatch[y, x, k]
    return best, cost
