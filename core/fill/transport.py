"""Continuing a picture into its holes along its own lines: the coherence transport of Bornemann and Maerz (2007).

Holes are filled inwards from their known side. Each pixel is a mean of those before it, and where the picture has a
clear direction, only of those that lie in that direction.
"""

import math

import cv2
import numpy as np

from ..kernels import kernel

_RADIUS = 4  # pixels that a mean reaches
_LINE_SCALE = 4.0  # pixels over which the picture's direction is judged
_FAINT = 2e-4  # the squared slope of colour below which a line is not worth following
_NARROWEST = 3.0  # how closely a perfect line is followed: the inverse of the width, in pixels
_FADE = 0.985  # of a line's strength for each pixel that it is carried, so that far from what is known all is smooth


def transport(values: np.ndarray, known: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """`values` (H, W, C), the first three being colour, with the `holes` filled from the `known` pixels alone.

    Holes that touch nothing known stay as they are.
    """
    fields = np.dstack([values, _structure(values[..., :3], known)]).astype(np.float32)
    distance = cv2.distanceTransform((~known).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    order = np.flatnonzero(holes)
    _march(fields, known.copy(), order[np.argsort(distance.flat[order], kind="stable")])
    return fields[..., :-3]


def _structure(color: np.ndarray, known: np.ndarray) -> np.ndarray:  # (H, W, 3): the tensor's xx, xy and yy
    color = np.ascontiguousarray(color)
    inner = cv2.erode(known.view(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)[..., None]
    x, y = (cv2.Scharr(color, -1, right, 1 - right, scale=1 / 32) for right in (1, 0))
    products = np.dstack([(x * x).sum(2), (x * y).sum(2), (y * y).sum(2), np.ones(known.shape, np.float32)])
    sums = cv2.GaussianBlur(products * inner, (0, 0), _LINE_SCALE)
    return sums[..., :3] / (sums[..., 3:] + 0.02)


@kernel
def _march(fields: np.ndarray, done: np.ndarray, order: np.ndarray) -> None:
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
                    for channel in range(channels):
                        sums[channel] += weight * fields[row, column, channel]
                    total += weight
        for channel in range(channels):
            fields[y, x, channel] = sums[channel] / total * (_FADE if channel >= channels - 3 else 1)
        done[y, x] = True
