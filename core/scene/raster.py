"""The renderer's first half: each layer's quads become fragments, which say what a pixel sees and in which order."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels import kernel, part, unsigned

# A fragment's flags.
OCCLUDES = 1  # it lies at an outline, on the side in front
INVENTED = 2
SMEARED = 4  # its surface was seen from the other side, or so much more obliquely that it does not count as known

_SMEARING = 5.0  # the stretch at which a surface is smeared
_SMEARED_TRUST = 0.85  # so that any better view of the same surface comes first
_NEAR_PLANE = 1e3  # a point that has come this many times nearer is inside the lens
_OVERLAP = 1e-3  # of an opaque triangle's size: it is drawn this much larger, against cracks from rounding
_NUDGE = (1.3e-6, 0.7e-6)  # pixels, so that no pixel lies exactly on an edge that two triangles share
_PAGE = 1024  # floats
_END = -1

Matrix = tuple[tuple[float, ...], ...]
Corner = tuple[float, float, float, float]  # x, y and disparity in the frame, and how many times nearer it has come
Triangle = tuple[float, ...]


class Fragments(NamedTuple):
    """The first H x W are each pixel's foremost opaque fragment. The translucent ones follow, listed by pixel."""

    priority: np.ndarray  # disparity, adjusted for trust: the highest is in front, and 0 is no fragment
    disparity: np.ndarray
    x: np.ndarray  # where to read the layer's colour
    y: np.ndarray
    alpha: np.ndarray
    rank: np.ndarray  # of its layer
    flags: np.ndarray
    following: np.ndarray  # the next translucent fragment of the pixel, front to back; for an opaque one, the first

    @classmethod
    def empty(cls, pixels: int, translucent: int) -> "Fragments":
        # Arrays that are whole pages apart compete for the same lines of the cache, which costs 8%.
        count = (pixels + translucent | _PAGE - 1) + _PAGE // 12
        floats, small = np.empty((5, count), np.float32), np.empty((2, count), np.uint8)
        fragments = cls._make([*floats, *small, np.empty(count, np.int32)])
        fragments.priority[:pixels], fragments.following[:pixels] = 0, _END
        return fragments


@kernel
def rasterize(
    fragments: Fragments,
    count: int,
    size: tuple[int, int],
    quads: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    matrix: Matrix,
    zoom_squared: float,
    rank: int,
    trust: float,
    far: float,
) -> int:
    """Add a layer's `quads`: its mesh, and their flags. A priority is `trust` times disparity plus `far`.

    Returns the new `count` of fragments. If that is more than there is room for, the rest were dropped.
    """
    (places, disparities, alphas, own_flags), (height, width) = quads, size
    priorities, depths, xs, ys, shares, ranks, all_flags, following = fragments
    for quad in range(len(places)):
        left, top, side = places[quad, 0], places[quad, 1], places[quad, 2]
        top_left = _projected(matrix, left, top, disparities[quad, 0])
        top_right = _projected(matrix, left + side, top, disparities[quad, 1])
        bottom_left = _projected(matrix, left, top + side, disparities[quad, 2])
        bottom_right = _projected(matrix, left + side, top + side, disparities[quad, 3])
        nearer = top_left[3], top_right[3], bottom_left[3], bottom_right[3]
        if min(nearer) <= 0 or max(nearer) > _NEAR_PLANE:
            continue
        first_column, last_column = _span(top_left[0], top_right[0], bottom_left[0], bottom_right[0], width)
        first_row, last_row = _span(top_left[1], top_right[1], bottom_left[1], bottom_right[1], height)
        if first_column > last_column or first_row > last_row:
            continue

        # Of the quad's area in the frame, what the lens and the distance don't explain is lost foreshortening.
        area = _area(top_left, top_right, bottom_left)
        is_smeared = not 0 <= area <= _SMEARING * zoom_squared * (top_left[3] * side) ** 2
        flags = own_flags[quad] | SMEARED * is_smeared
        weight = trust * _SMEARED_TRUST if is_smeared else trust
        corner_alphas = alphas[quad, 0], alphas[quad, 1], alphas[quad, 2], alphas[quad, 3]
        is_opaque = sum(corner_alphas) == 4
        slack = _OVERLAP if is_opaque else 0.0

        # Two triangles: one from the top left corner, and one back from the bottom right.
        # A wall is open from behind, so that a camera may pass round it. The rim of a thing is not.
        upper = _triangle(top_left, top_right, bottom_left, flags & OCCLUDES)
        lower = _triangle(bottom_right, bottom_left, top_right, flags & OCCLUDES)
        for row in range(first_row, last_row + 1):
            for column in range(first_column, last_column + 1):
                right, down, disparity = _within(upper, column, row)
                leftwards, up, lower_disparity = _within(lower, column, row)
                if not right + down <= 1:
                    right, down, disparity = 1 - leftwards, 1 - up, lower_disparity
                    right = right if leftwards + up <= 1 + slack else np.nan
                if not (abs(right - 0.5) <= 0.5 + slack) & (abs(down - 0.5) <= 0.5 + slack):
                    continue

                pixel = index = unsigned(row * width + column)
                priority = (disparity + far) * weight
                if priority <= priorities[pixel]:
                    continue
                if not is_opaque:
                    index, count = unsigned(count), count + 1
                    if index >= len(priorities):
                        continue
                    shares[index], right, down = _faded(corner_alphas, right, down)
                    before = pixel
                    while following[before] != _END and priorities[following[before]] > priority:
                        before = unsigned(following[before])
                    following[before], following[index] = index, following[before]
                priorities[index], depths[index] = priority, disparity
                xs[index], ys[index] = left + side * right, top + side * down
                ranks[index], all_flags[index] = rank, flags
    return count


@part
def _projected(matrix: Matrix, x: float, y: float, disparity: float) -> Corner:
    nearer = 1 / (matrix[2][0] * x + matrix[2][1] * y + matrix[2][2] + matrix[2][3] * disparity)
    column = matrix[0][0] * x + matrix[0][1] * y + matrix[0][2] + matrix[0][3] * disparity
    row = matrix[1][0] * x + matrix[1][1] * y + matrix[1][2] + matrix[1][3] * disparity
    return column * nearer - _NUDGE[0], row * nearer - _NUDGE[1], disparity * nearer, nearer


@part
def _span(a: float, b: float, c: float, d: float, length: int) -> tuple[int, int]:
    """The first and the last pixel between the extremes of four coordinates."""
    low, high = min(a, b, c, d) - _OVERLAP, max(a, b, c, d) + _OVERLAP
    return math.ceil(min(max(low, 0.0), length)), math.floor(max(min(high, length - 1.0), -1.0))


@part
def _area(origin: Corner, first: Corner, second: Corner) -> float:
    """Twice a triangle's, and negative if it faces away."""
    return (first[0] - origin[0]) * (second[1] - origin[1]) - (first[1] - origin[1]) * (second[0] - origin[0])


@part
def _triangle(origin: Corner, first: Corner, second: Corner, two_sided: int) -> Triangle:
    """The origin, the inverse of the two sides, and their rises. One that faces away is NaN, and holds no pixel."""
    area, (x, y, disparity, _) = _area(origin, first, second), origin
    scale = 1 / area if area > 0 or two_sided else np.nan
    a, b, c, d = (second[1] - y) * scale, (x - second[0]) * scale, (y - first[1]) * scale, (first[0] - x) * scale
    return x, y, disparity, a, b, c, d, first[2] - disparity, second[2] - disparity


@part
def _within(triangle: Triangle, column: int, row: int) -> tuple[float, float, float]:
    """How far a pixel lies from the triangle's origin towards its first and its second corner, and its disparity."""
    x, y, disparity, a, b, c, d, first_rise, second_rise = triangle
    first, second = a * (column - x) + b * (row - y), c * (column - x) + d * (row - y)
    return first, second, disparity + first * first_rise + second * second_rise


@part
def _faded(alphas: tuple[float, ...], right: float, down: float) -> tuple[float, float, float]:
    """The alpha at a place in a quad, and the place to read its colour at: clear of the corners that hold nothing."""
    top_left, top_right, bottom_left, bottom_right = alphas
    on_right = right * (top_right + (bottom_right - top_right) * down)
    on_bottom = down * (bottom_left + (bottom_right - bottom_left) * right)
    alpha = on_right + (1 - right) * (top_left + (bottom_left - top_left) * down)
    return alpha, on_right / max(alpha, 1e-9), on_bottom / max(alpha, 1e-9)
