"""Continuing a picture into its holes along its own lines: the coherence transport of Bornemann and Maerz (2007).

Holes are filled inwards from their known side. Each pixel is a mean of those before it, and where the picture has a
clear direction, only of those that lie in that direction.
"""

import math

import cv2
import numpy as np

from .arrays import distance_from
from .kernels import kernel

_RADIUS = 4  # pixels that a mean reaches
_LINE_SCALE = 4.0  # pixels over which the picture's direction is judged
_FAINT = 2e-4  # the squared slope of colour below which a line is not worth following
_NARROWEST = 3.0  # how closely a perfect line is followed: the inverse of the width, in pixels
_SAME_DEPTH = 0.04  # of log disparity
_FADE = 0.985  # of a line's strength for each pixel that it is carried, so that far from what is known all is smooth


def transport(
    color: np.ndarray, depth: np.ndarray, known: np.ndarray, holes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`color` (H, W, 3) with the `holes` filled from the `known` pixels, above all those at the same `depth`.

    `depth` is log disparity. Holes that touch nothing known stay as they are. Also returns how plainly each pixel
    lies on a line, from 0 to 1.
    """
    fields = np.dstack([color, _structure(color, known)]).astype(np.float32)
    order = np.flatnonzero(holes)
    _march(
        fields,
        depth.astype(np.float32),
        known.copy(),
        order[np.argsort(distance_from(known).flat[order], kind="stable")],
    )
    strength = np.hypot(fields[..., 3] - fields[..., 5], 2 * fields[..., 4])
    return fields[..., :3], strength / (strength + _FAINT)


def _structure(color: np.ndarray, known: np.ndarray) -> np.ndarray:  # (H, W, 3): the tensor's xx, xy and yy
    color = np.ascontiguousarray(color)
    inner = cv2.erode(known.view(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)[..., None]
    x, y = (cv2.Scharr(color, -1, right, 1 - right, scale=1 / 32) for right in (1, 0))
    products = np.dstack([(x * x).sum(2), (x * y).sum(2), (y * y).sum(2), np.ones(known.shape, np.float32)])
    sums = cv2.GaussianBlur(products * inner, (0, 0), _LINE_SCALE)
    return sums[..., :3] / (sums[..., 3:] + 0.02)


@kernel
def _march(fields: np.ndarray, depth: np.ndarray, done: np.ndarray, order: np.ndarray) -> None:
    height, width, channels = fields.shape
    sums = np.empty(channels)
    for pixel in order:
        y, x = divmod(pixel, width)
        rows, columns = (
            (max(y - _RADIUS, 0), min(y + _RADIUS + 1, height)),
            (max(x - _RADIUS, 0), min(x + _RADIUS + 1, width)),
        )
        xx = xy = yy = total = 0.0
        for row in range(*rows):
            for column in range(*columns):
                if done[row, column]:
                    weight = 1 / ((row - y) ** 2 + (column - x) ** 2)
                    xx, xy, yy = (
                        xx + weight * fields[row, column, -3],
                        xy + weight * fields[row, column, -2],
                        yy + weight * fields[row, column, -1],
                    )
                    total += weight
        if not total:
            continue
        coherence = math.hypot(xx - yy, 2 * xy) / (xx + yy + _FAINT * total)
        angle, narrowness = math.atan2(2 * xy, xx - yy) / 2, _NARROWEST * coherence**3
        across_x, across_y = narrowness * math.cos(angle), narrowness * math.sin(angle)
        sums[:], total = 0, 0.0
        for row in range(*rows):
            for column in range(*columns):
                if done[row, column]:
                    off_line = (column - x) * across_x + (row - y) * across_y
                    weight = 1 / ((1 + off_line**2) ** 3 * math.hypot(row - y, column - x))
                    weight /= (1 + ((depth[row, column] - depth[y, x]) / _SAME_DEPTH) ** 2) ** 2
                    for channel in range(channels):
                        sums[channel] += weight * fields[row, column, channel]
                    total += weight
        for channel in range(channels):
            fields[y, x, channel] = sums[channel] / total * (_FADE if channel >= channels - 3 else 1)
        done[y, x] = True
