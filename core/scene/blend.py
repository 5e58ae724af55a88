"""Mixing the pictures that several views draw of one frame, as in unstructured lumigraphs (Buehler et al. 2001).

Views never agree exactly, so none may cut in suddenly: each fades out towards its own borders, and by its weight.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import connected_to, shrunk
from ..depth.disparity import FAR, SKY
from ..filters import within
from ..kernels import kernel, part
from .layer import Layer
from .raster import SMEARED
from .render import Canvas, render
from .tints import tints

_FEATHER_SIDE, _FEATHER = 96, 1.5  # a view fades out over about 2 x 1.5 / 96 of the frame's longer side
_AT_BORDER = 0.02  # of a view's weight, what is left there
_WHEN_SMEARED = 0.01  # and where its surface is smeared
_WHEN_HIDDEN = 1e-9
_FRINGE = 1.5  # the disparity of what covers under half a pixel, which `render` does not tell
_FAINT, _SLIVER = 0.01, 0.005  # a weight, and a radius as a share of the longer side
_CLEARLY = 0.05  # of disparity: how far in front of another view's surface one must be, to hide it


class Source(NamedTuple):
    layers: Sequence[Layer]
    weight: float
    opacity: float
    disparity: np.ndarray  # (H, W), the view's own: all in front of it is empty
    image_from_world: np.ndarray  # the `projection` that goes with that


def blend(sources: Sequence[Source], pixel_from_world: np.ndarray, color: np.ndarray) -> Canvas:
    """As `render`. The heaviest of the `sources` comes first."""
    if len(sources) == 1:
        return render(sources[0].layers, pixel_from_world, color)
    size, world_from_pixel = color.shape[:2], np.linalg.inv(pixel_from_world)
    canvases = [render(source.layers, pixel_from_world, np.empty_like(color)) for source in sources]
    for canvas in canvases:
        canvas.disparity[canvas.coverage < 0.5] = _FRINGE
    weights = [source.weight * _feathered(canvas.coverage) for source, canvas in zip(sources, canvases)]
    for source, canvas, weight in zip(sources, canvases, weights):
        for hider, other in zip(sources, canvases):
            if other is not canvas:
                matrix = source.image_from_world @ world_from_pixel
                is_hidden = _hidden(canvas, other, source.disparity, matrix, FAR)
                if hider.weight < _FAINT:  # a far view's slivers are likelier to be its errors
                    is_hidden = connected_to(is_hidden, shrunk(is_hidden, _SLIVER * max(size)))
                weight[is_hidden] *= _WHEN_HIDDEN

    color.fill(0)
    mixed = Canvas(color, np.zeros(size, np.float32), np.zeros(size, np.float32), np.zeros(size, np.uint8))
    total = np.zeros(size, np.float32)
    lights = tints(canvases, [source.weight for source in sources])
    for source, canvas, weight, tint in reversed(list(zip(sources, canvases, weights, lights))):
        _tint(canvas, cv2.resize(tint, (tint.shape[1], size[0])), SKY)
        _mix(mixed, total, canvas, weight, source.opacity, SMEARED)
    return mixed


def _feathered(coverage: np.ndarray) -> np.ndarray:
    small = cv2.resize(coverage, within(coverage.shape, _FEATHER_SIDE)[::-1], interpolation=cv2.INTER_AREA)
    inside = (2 * cv2.GaussianBlur(small, (0, 0), _FEATHER, borderType=cv2.BORDER_REPLICATE) - 1).clip(0)
    return cv2.resize(_AT_BORDER + inside**2, coverage.shape[::-1])


@kernel
def _hidden(own: Canvas, other: Canvas, surface: np.ndarray, matrix: np.ndarray, far: float) -> np.ndarray:
    """Where another view's surface is in front of this one's, unless this one saw that very place empty."""
    is_hidden = np.zeros(own.coverage.shape, np.bool_)
    for y in range(own.coverage.shape[0]):
        for x in range(own.coverage.shape[1]):
            if own.coverage[y, x] > 0 and other.coverage[y, x] >= 0.5:
                disparity = other.disparity[y, x]
                is_in_front = disparity - own.disparity[y, x] > _CLEARLY * max(disparity, far)
                if not is_in_front:
                    continue
                for leeway in (1 - _CLEARLY, 1.0, 1 + _CLEARLY):
                    if not _is_empty(surface, matrix, x, y, disparity * leeway):
                        is_hidden[y, x] = True
                        break
    return is_hidden


@part
def _is_empty(surface: np.ndarray, matrix: np.ndarray, x: int, y: int, disparity: float) -> bool:
    height, width = surface.shape
    depth = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] + matrix[2, 3] * disparity
    column = (matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] + matrix[0, 3] * disparity) / depth * width
    row = (matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] + matrix[1, 3] * disparity) / depth * height
    if not (depth > 0 and 0 <= column < width and 0 <= row < height):
        return False
    return matrix[3, 3] * disparity / depth * (1 + 2 * _CLEARLY) > surface[int(row), int(column)]


@kernel
def _tint(canvas: Canvas, rows: np.ndarray, sky: float) -> None:
    """`rows` is one of `tints`, at full height but in fewer columns."""
    (height, width), last = canvas.coverage.shape, rows.shape[1] - 1
    for y in range(height):
        for x in range(width):
            alpha = canvas.coverage[y, x]
            if alpha > 0:
                place = min(max((x + 0.5) * ((last + 1) / width) - 0.5, 0), last)
                left, right, first = int(place), min(int(place) + 1, last), 3 * (canvas.disparity[y, x] < sky)
                for channel in range(3):
                    tint = rows[y, left, first + channel]
                    tint += np.float32(place - left) * (rows[y, right, first + channel] - tint)
                    canvas.color[y, x, channel] = min(max(canvas.color[y, x, channel] + alpha * tint, 0), alpha)


@kernel
def _mix(mixed: Canvas, total: np.ndarray, canvas: Canvas, weights: np.ndarray, opacity: float, smeared: int) -> None:
    """Add a canvas. Where both it and what is mixed so far cover a pixel, they share it by their weights."""
    for y in range(total.shape[0]):
        for x in range(total.shape[1]):
            own, covered = canvas.coverage[y, x], mixed.coverage[y, x]
            alpha = own * np.float32(opacity)
            if alpha == 0:
                continue
            weight = weights[y, x] * np.float32(_WHEN_SMEARED if own >= 0.5 and canvas.flags[y, x] & smeared else 1)
            share = weight / (weight + total[y, x]) if total[y, x] > 0 else np.float32(1)
            kept, added = 1 - alpha * share, np.float32(opacity) * (1 - covered * (1 - share))
            for channel in range(3):
                mixed.color[y, x, channel] = mixed.color[y, x, channel] * kept + canvas.color[y, x, channel] * added
            if covered == 0 or own * added > covered * kept:
                mixed.disparity[y, x], mixed.flags[y, x] = canvas.disparity[y, x], canvas.flags[y, x]
            mixed.coverage[y, x], total[y, x] = covered + alpha - covered * alpha, total[y, x] + weight * alpha
