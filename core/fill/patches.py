"""Giving a smooth fill the texture of its own surface (Wexler et al. 2007, searched as in Barnes et al.'s PatchMatch).

A patch may only come from near by, and from the depth that it is put at. So nothing of the foreground is ever copied.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import grown
from ..kernels import kernel, part, unsigned

_STRIDE = 4
_PATCH = 2 * _STRIDE
_COARSEST = 160  # pixels on the shorter side; at a coarser level a patch would hold a whole object, and clone it
_REACH = 1 / 6  # of the shorter side: how far from the nearest known pixel a patch may come
_SAME_DEPTH = 0.06  # the difference of log disparity within one surface
_DEPTH_DRIFT = 0.5  # and how much more for each shorter side of distance, since surfaces slope
_FURTHER = 2.0  # how many times as much a source may be further away, which does less harm than a nearer one
_GUESSED = 0.35  # the weight of a pixel of the hole, where a known one has 1
_FOLLOWING = 0.4  # a neighbour's offset counts as this much better: coherent pieces stay sharp where they overlap
_WINDOW = (0.02, 0.3, 0.7, 0.98, 0.98, 0.7, 0.3, 0.02)  # a patch's weight along each side; overlapping ones sum to 1
_TINTED = 0.7  # how much of a difference in mean colour is forgiven, since voting removes it
_ROUGHER, _SMOOTH = 1.2, 0.005  # a source may have this many times the most grain beside the hole, and this more
_TRACES = 3  # pixels beside a hole that are not copied, since they may hold traces of what stood in front
_STRENGTHS = (0.6, 0.9, 1.0, 1.0, 1.0)  # of a patch, by how many of its neighbours it goes on in
_WAYS, _GUESSES = 5, 6  # the offsets that a target tries: its own and its neighbours', and pairs of random ones
_ROUNDS = 3  # of searching and voting at each level


class _Level(NamedTuple):
    """One level of the pyramid, padded so that every patch lies inside it."""

    color: np.ndarray  # (H, W, 3)
    holes: np.ndarray
    usable: np.ndarray  # the known pixels that may be copied, and compared with
    depth: np.ndarray  # the logarithm of disparity


class _Choices(NamedTuple):
    """Where a level's patches may come from."""

    grain: np.ndarray  # (H, W): that of the patch with this top left corner, or infinity if it is no source
    roughest: np.ndarray  # (rows, columns): the most that each target takes
    nearest: np.ndarray  # (rows, columns, 2): the row and column of its nearest source


def add_texture(guide: np.ndarray, holes: np.ndarray, usable: np.ndarray, depth: np.ndarray, seed: int) -> np.ndarray:
    """`guide` (H, W, 3) with its `holes` rebuilt from patches of the `usable` pixels. `depth` is log disparity."""
    (height, width), halvings = holes.shape, max(int(math.log2(min(holes.shape) / _COARSEST)), 0)
    rim = _STRIDE << halvings
    padding = ((rim, rim + -height % rim), (rim, rim + -width % rim))
    color, depth = np.pad(guide, (*padding, (0, 0)), "edge"), np.pad(depth, padding, "edge")
    levels = [_Level(color, np.pad(holes, padding), np.pad(usable, padding), depth)]
    for _ in range(halvings):
        levels.append(_halved(levels[-1]))

    random, offsets, detail = np.random.default_rng(seed), None, np.zeros(0)
    for level in reversed(levels):
        sources = _whole_patches(level.usable & ~grown(level.holes, _TRACES))
        targets = ~_whole_patches(~level.holes)[:-_STRIDE:_STRIDE, :-_STRIDE:_STRIDE]
        plain = level.color.copy()
        if offsets is None:
            offsets = np.zeros((*targets.shape, 2), np.int32)
        else:
            offsets = 2 * np.pad(offsets.repeat(2, 0).repeat(2, 1), ((0, 1), (0, 1), (0, 0)), "edge")
            level.color[level.holes] += cv2.resize(detail, None, None, 2, 2, cv2.INTER_CUBIC)[level.holes]
        start = level.color.copy()
        if sources.any():
            nearest, grain = _nearest(sources), _grain(level.color) * sources
            roughest = _ROUGHER * grown(grain, _PATCH)[nearest[..., 0], nearest[..., 1]] + _SMOOTH
            choices = _Choices(np.where(sources, grain, np.inf), roughest, nearest)
            for turn in range(_ROUNDS):
                _search(level, choices, targets, offsets, random, turn % 2 == 1)
                _vote(level, start, targets, offsets)
        detail = level.color - plain
    return levels[0].color[rim : rim + height, rim : rim + width]


def _halved(level: _Level) -> _Level:
    color, holes, usable = (
        cv2.resize(each.astype(np.float32), None, None, 0.5, 0.5, cv2.INTER_AREA) for each in level[:3]
    )
    return _Level(color, holes > 0, usable == 1, level.depth[::2, ::2].copy())


def _whole_patches(mask: np.ndarray) -> np.ndarray:
    """The top left corners of the patches that lie wholly in `mask`."""
    square = np.ones((_PATCH, _PATCH), np.uint8)
    return cv2.erode(mask.view(np.uint8), square, None, (0, 0), 1, cv2.BORDER_CONSTANT, (0,)) > 0


def _grain(color: np.ndarray) -> np.ndarray:
    """The deviation of brightness in the patch that each pixel is the top left corner of."""
    grey = color.mean(-1)
    mean, squares = (cv2.blur(each, (_PATCH, _PATCH), anchor=(0, 0)) for each in (grey, grey**2))
    return np.sqrt((squares - mean**2).clip(0))


def _nearest(sources: np.ndarray) -> np.ndarray:  # (rows, columns, 2)
    _, labels = cv2.distanceTransformWithLabels(
        (~sources).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.argwhere(sources)[labels[::_STRIDE, ::_STRIDE].astype(int) - 1]


@kernel
def _search(
    level: _Level,
    choices: _Choices,
    targets: np.ndarray,
    offsets: np.ndarray,
    random: np.random.Generator,
    backwards: bool,
) -> None:
    """Improve each target's offset to a source. One that finds none gets the offset 0."""
    (color, holes, usable, depth), (grain, roughest, nearest) = level, choices
    (rows, columns), (height, width) = targets.shape, holes.shape
    weights, reach = np.empty((_PATCH, _PATCH), np.float32), _REACH * min(height, width)
    for step in range(rows * columns):
        row, column = divmod(rows * columns - 1 - step if backwards else step, columns)
        if not targets[row, column]:
            continue
        top, left = row * _STRIDE, column * _STRIDE
        own_depth = _weigh(weights, holes, usable, depth, top, left)
        home = nearest[row, column, 0] - top, nearest[row, column, 1] - left
        least, best, farthest = np.inf, (0, 0), reach + math.hypot(*home)
        for attempt in range(_WAYS + 2 * _GUESSES):
            if attempt < _WAYS:
                down, right = _offset_beside(offsets, row, column, attempt)
            else:  # at random, closer and closer to the nearest source and to the best so far
                radius = reach / 2 ** ((attempt - _WAYS) // 2)
                down, right = best if attempt % 2 == 0 and least < np.inf else home
                down += round(radius * (2 * random.random() - 1))
                right += round(radius * (2 * random.random() - 1))
            y, x, distance = top + down, left + right, math.hypot(down, right)
            if not (
                0 <= y < height and 0 <= x < width and distance <= farthest and grain[y, x] <= roughest[row, column]
            ):
                continue
            most = _SAME_DEPTH + _DEPTH_DRIFT * distance / min(height, width)
            if not -_FURTHER * most <= depth[y + _STRIDE, x + _STRIDE] - own_depth <= most:
                continue
            cost = _difference(color, weights, top, left, y, x) * (_FOLLOWING if attempt < _WAYS else 1)
            if cost < least:
                least, best = cost, (down, right)
        offsets[row, column, 0], offsets[row, column, 1] = best


@part
def _offset_beside(offsets: np.ndarray, row: int, column: int, way: int) -> tuple[int, int]:
    """A target's own for `way` 0, and then those of the targets above, below, left and right of it."""
    row = min(max(row + (0, -1, 1, 0, 0)[way], 0), offsets.shape[0] - 1)
    column = min(max(column + (0, 0, 0, -1, 1)[way], 0), offsets.shape[1] - 1)
    return offsets[row, column, 0], offsets[row, column, 1]


@part
def _weigh(weights: np.ndarray, holes: np.ndarray, usable: np.ndarray, depth: np.ndarray, top: int, left: int) -> float:
    """Set how much each pixel of a target counts, which is nothing on another surface. Returns the hole's depth."""
    total = count = 0.0
    for y in range(top, top + _PATCH):
        for x in range(left, left + _PATCH):
            total, count = total + holes[y, x] * depth[y, x], count + holes[y, x]
    for y in range(top, top + _PATCH):
        for x in range(left, left + _PATCH):
            is_own = usable[y, x] and abs(depth[y, x] - total / count) < _SAME_DEPTH
            weights[y - top, x - left] = _GUESSED if holes[y, x] else is_own
    return total / count


@part
def _difference(color: np.ndarray, weights: np.ndarray, top: int, left: int, y: int, x: int) -> float:
    """The weighted sum of squares between two patches, in which a difference of their mean colours counts less."""
    squares = red = green = blue = total = np.float32(0)
    for down in range(_PATCH):
        for right in range(_PATCH):
            weight = weights[down, right]
            r, g, b = _change(color, top + down, left + right, y + down, x + right)
            squares += weight * (r * r + g * g + b * b)
            red, green, blue, total = red + weight * r, green + weight * g, blue + weight * b, total + weight
    return float(squares - _TINTED * (red * red + green * green + blue * blue) / total)


@part
def _change(color: np.ndarray, row: int, column: int, y: int, x: int) -> tuple[float, float, float]:
    """From the colour at `row` and `column` to that at `y` and `x`."""
    here, there = (unsigned(row), unsigned(column)), (unsigned(y), unsigned(x))
    red, green = color[(*there, 0)] - color[(*here, 0)], color[(*there, 1)] - color[(*here, 1)]
    return red, green, color[(*there, 2)] - color[(*here, 2)]


@kernel
def _vote(level: _Level, start: np.ndarray, targets: np.ndarray, offsets: np.ndarray) -> None:
    """Make each pixel of the holes a blend of the four patches over it, each tinted to the mean it had at the `start`.

    A patch that goes on in none of its neighbours is faint, since many such make a stipple.
    """
    color, holes, usable, depth = level
    voted, weights = start.copy(), np.empty((_PATCH, _PATCH), np.float32)
    for row, column in zip(*np.nonzero(targets)):
        top, left = row * _STRIDE, column * _STRIDE
        y, x = top + offsets[row, column, 0], left + offsets[row, column, 1]
        _weigh(weights, holes, usable, depth, top, left)
        red = green = blue = total = 0.0
        for down in range(_PATCH):
            for right in range(_PATCH):
                weight = weights[down, right]
                r, g, b = _change(start, top + down, left + right, y + down, x + right)
                red, green, blue, total = red + weight * r, green + weight * g, blue + weight * b, total + weight
        own, followers = _offset_beside(offsets, row, column, 0), 0
        for way in range(1, _WAYS):
            followers += _offset_beside(offsets, row, column, way) == own
        for down in range(_PATCH):
            for right in range(_PATCH):
                weight = _STRENGTHS[followers] * _WINDOW[down] * _WINDOW[right] * holes[top + down, left + right]
                r, g, b = _change(start, top + down, left + right, y + down, x + right)
                voted[top + down, left + right, 0] += weight * (r - red / total)
                voted[top + down, left + right, 1] += weight * (g - green / total)
                voted[top + down, left + right, 2] += weight * (b - blue / total)
    color[:] = voted
