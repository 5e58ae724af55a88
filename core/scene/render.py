"""The renderer: layers, as one camera sees them. It draws only what they hold. docs/renderer.md has the diagram.

tests/support/plain_renderer.py is the twin that it is held to.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..depth.disparity import FAR
from ..kernels import kernel, part, unsigned
from .layer import Layer
from .raster import Fragments, rasterize

MOST_LAYERS = 256
_RUN = 256  # fragments
_LANES = 16  # floats that the processor takes at once: the 12 of four texels, and 4 that are not used
_DISTRUST = 0.04  # of disparity: how clearly the second layer must be in front of the first to hide it; later ones more


class Canvas(NamedTuple):
    """Where surfaces share a pixel, the main one is that which brings its coverage to a half."""

    color: np.ndarray  # (H, W, 3), times the coverage
    coverage: np.ndarray  # (H, W) in 0..1
    disparity: np.ndarray  # (H, W), of the main surface, if there is one
    flags: np.ndarray  # (H, W), likewise


def render(layers: Sequence[Layer], pixel_from_world: np.ndarray, color: np.ndarray) -> Canvas:
    """Draw into `color`. The `layers` come in the order of trust: of two that hold a surface, the earlier draws it.

    `pixel_from_world` is a `projection`, with pixel centres at whole numbers.
    """
    height, width, _ = color.shape
    fragments, count = _fragments(layers, pixel_from_world, (height, width), room=height * width)
    coverage, owner = _share_out(fragments, height * width, count)
    color.fill(0)
    for rank, layer in enumerate(layers):
        _shade(color.reshape(-1, 3), layer.color, rank, fragments, owner, np.empty((_RUN, _LANES), np.float32))
    disparity, flags = (
        each[: height * width].reshape(height, width) for each in (fragments.disparity, fragments.flags)
    )
    return Canvas(color, coverage.reshape(height, width), disparity, flags)


def _fragments(
    layers: Sequence[Layer], pixel_from_world: np.ndarray, size: tuple[int, int], room: int
) -> tuple[Fragments, int]:
    pixels = count = math.prod(size)
    fragments = Fragments.empty(pixels, room)
    for rank, layer in enumerate(layers):
        matrix, trust = pixel_from_world @ layer.world_from_texel, 1 - _DISTRUST * (2 - 1 / rank) if rank else 1.0
        quads = (*layer.mesh, layer.flags)
        count = rasterize(
            fragments, count, size, quads, tuple(map(tuple, matrix)), np.linalg.det(matrix), rank, trust, FAR
        )
    return (fragments, count) if count <= len(fragments.alpha) else _fragments(layers, pixel_from_world, size, count)


@kernel
def _share_out(fragments: Fragments, pixels: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn each fragment's alpha into its share of its pixel. Returns the coverage, and each translucent one's pixel.

    Shares add up and don't multiply, so two surfaces that split a pixel between them leave no crack. The main
    surface's disparity and flags are left in the place of the opaque one's.
    """
    priorities, disparities, _, _, alphas, _, flags, following = fragments
    coverage, owner = np.empty(pixels, np.float32), np.empty(count - pixels, np.int32)
    for pixel in range(pixels):
        covered, index = np.float32(0), following[pixel]
        while index >= 0:
            alphas[index] = min(alphas[index], 1 - covered) if priorities[index] > priorities[pixel] else 0
            if covered < 0.5 <= covered + alphas[index]:
                disparities[pixel], flags[pixel] = disparities[index], flags[index]
            covered += alphas[index]
            owner[index - pixels], index = pixel, following[index]
        alphas[pixel] = 1 - covered if priorities[pixel] > 0 else 0
        coverage[pixel] = covered + alphas[pixel]
    return coverage, owner


@kernel
def _shade(
    color: np.ndarray, texture: np.ndarray, rank: int, fragments: Fragments, owner: np.ndarray, columns: np.ndarray
) -> None:
    """Add the colour of one layer's fragments, read with the cubic of Catmull and Rom.

    Weighing a whole run of fragments before reading any takes two thirds of the time of doing each in turn. Summing
    down the `columns` first, all at once, saves a further sixth, or 5% of a frame.
    """
    xs, ys, alphas, ranks = fragments.x, fragments.y, fragments.alpha, fragments.rank
    texels, stride, pixels = texture.reshape(-1), unsigned(3 * texture.shape[1]), len(color)
    chosen, starts = np.empty(_RUN, np.uint64), np.empty(_RUN, np.uint64)
    x, y, weights = np.empty(_RUN, np.float32), np.empty(_RUN, np.float32), np.empty((8, _RUN), np.float32)
    for run in range(0, pixels + len(owner), _RUN):
        count = 0
        for index in range(unsigned(run), unsigned(min(run + _RUN, pixels + len(owner)))):
            if ranks[index] == rank and alphas[index] > 0:
                chosen[count], x[count], y[count] = index, xs[index], ys[index]
                count += 1
        for each in range(count):
            left, top = np.floor(x[each]), np.floor(y[each])
            weights[0, each], weights[1, each], weights[2, each], weights[3, each] = _cubic(x[each] - left)
            weights[4, each], weights[5, each], weights[6, each], weights[7, each] = _cubic(y[each] - top)
            starts[each] = (np.int32(top) - 1) * texture.shape[1] * 3 + (np.int32(left) - 1) * 3
        for each in range(count):
            start, a, b, c, d = starts[each], weights[4, each], weights[5, each], weights[6, each], weights[7, each]
            for lane in range(unsigned(columns.shape[1])):
                first, third = start + lane, start + lane + stride + stride
                columns[each, lane] = (
                    a * texels[first] + b * texels[first + stride] + c * texels[third] + d * texels[third + stride]
                )
        for each in range(count):
            index, a, b, c, d = chosen[each], weights[0, each], weights[1, each], weights[2, each], weights[3, each]
            pixel = index if index < pixels else unsigned(owner[index - unsigned(pixels)])
            for channel in range(3):
                value = a * columns[each, channel] + b * columns[each, channel + 3]
                value += c * columns[each, channel + 6] + d * columns[each, channel + 9]
                color[pixel, channel] += alphas[index] * min(max(value, np.float32(0)), np.float32(1))


@part
def _cubic(t: np.float32) -> tuple[np.float32, ...]:
    """The weights of four texels, for a place `t` of the way from the second to the third."""
    rest, half = np.float32(1) - t, np.float32(0.5)
    before, after = -half * t * rest * rest, -half * t * t * rest
    second = rest - before - before + after
    return before, second, np.float32(1) - before - second - after, after
