"""Straight stays straight, and upright stays upright.

Along the picture of a straight line in space, disparity is affine; along an upright one it is constant. A smooth
correction is fitted to make it so. It lives on a coarse grid over x, y and disparity itself, so each side of an
outline is corrected on its own.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from ..arrays import blurred, grown, scaled
from ..filters import within
from .membrane import steps

_DETECTION_SIDE = 1000
_SHORTEST = 0.025  # of the longer side
_SAMPLE_SPACING = 0.008
_CELLS, _LEVEL = 40, 0.25  # the grid: cells along the longer side, and the disparity between its levels
_UPRIGHT = np.tan(np.radians(12))
_FLOOR = 1.2  # the rise of disparity for each longer side down the picture, above which a line lies on the ground
_FAINT = 3e-4  # the squared slope of colour below which an edge says little
_BROKEN = 0.06  # the jump of disparity between two samples at which a line is two
_STRAIGHTNESS, _UPRIGHTNESS, _STIFFNESS, _FAITH = 3.0, 1.5, 0.35, 0.05  # weights in the fit
_TOLERANCE = 1e-5  # of the fit's residual


class _Run(NamedTuple):
    """An unbroken stretch of a segment."""

    places: np.ndarray  # (N, 2)
    values: np.ndarray  # (N,) disparity
    bend: np.ndarray  # (N, N): times the values, how far each is from where it should be


def find_segments(image: np.ndarray) -> np.ndarray:  # (H, W, 3) -> (N, 2, 2): both ends' x and y, in 0..1
    size = within(image.shape[:2], _DETECTION_SIDE)
    grey = cv2.cvtColor((scaled(image, size) * 255).round().astype(np.uint8), cv2.COLOR_RGB2GRAY)
    found = cv2.createLineSegmentDetector().detect(grey)[0] if min(size) > 2 else None
    ends = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2)
    return (ends[np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) > _SHORTEST * max(size)] + 0.5) / size[::-1]


def uprightness(image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """At `size`, from 0 to 1: how plainly the edges around each pixel run up and down."""
    across, down = steps(blurred(scaled(image, size), 0.8))
    xx, xy, yy = (blurred((a * b).sum(-1), 1.5) for a, b in ((across, across), (across, down), (down, down)))
    return ((xx - 1.3 * yy - 1.5 * np.abs(xy)) / (xx + _FAINT)).clip(0)


def straightened(disparity: np.ndarray, segments: np.ndarray, is_sky: np.ndarray) -> np.ndarray:
    """The (H, W) `disparity`, corrected. Segments in the sky count for nothing."""
    from scipy import ndimage, sparse
    from scipy.sparse.linalg import cg

    extent = np.array(disparity.shape[::-1]) / max(disparity.shape)
    shape = (*(np.ceil(extent[::-1] * _CELLS).astype(int) + 1), int(min(disparity.max(), 8) / _LEVEL) + 2)
    nearest = grown(disparity, 1)  # a line along an outline belongs to the thing in front
    runs = [run for ends in segments for run in _runs(ends, extent, nearest, is_sky)]
    if not runs:
        return disparity

    def on_grid(x: np.ndarray, y: np.ndarray, values: np.ndarray) -> np.ndarray:  # (3, ...)
        return np.stack(np.broadcast_arrays(y * (shape[0] - 1), x * (shape[1] - 1), values / _LEVEL))

    places, values = np.concatenate([run.places for run in runs]), np.concatenate([run.values for run in runs])
    bends = sparse.block_diag([run.bend for run in runs], "csr")
    lines = bends @ _trilinear(on_grid(places[:, 0], places[:, 1], values), shape)
    rows = [lines, _FAITH * sparse.eye_array(np.prod(shape))]
    for axis in range(3):
        factors = [sparse.eye_array(n) for n in shape]
        for order, weight in ((1, _STIFFNESS / 3), (2, _STIFFNESS)) if axis < 2 else ((1, _STIFFNESS / 3),):
            factors[axis] = sparse.csr_array(np.diff(np.eye(shape[axis]), order, 0))
            rows.append(weight * sparse.kron(sparse.kron(factors[0], factors[1]), factors[2]))
    system = sparse.vstack(rows)
    normal = (system.T @ system).tocsr()  # of a 3D grid, whose factors would be nearly dense
    scaling = sparse.diags_array(1 / normal.diagonal())
    grid = cg(normal, lines.T @ -(bends @ values), rtol=_TOLERANCE, M=scaling)[0].reshape(shape)
    y, x = ((np.arange(side) + 0.5) / side for side in disparity.shape)
    correction = ndimage.map_coordinates(grid, on_grid(x, y[:, None], disparity), order=1, mode="nearest")
    return (disparity + correction).clip(0).astype(np.float32)


def _runs(ends: np.ndarray, extent: np.ndarray, disparity: np.ndarray, is_sky: np.ndarray) -> list[_Run]:
    across, down = (ends[1] - ends[0]) * extent
    length = np.hypot(across, down)
    places = np.linspace(ends[0], ends[1], round(length / _SAMPLE_SPACING) + 2)
    column, row = (places * disparity.shape[::-1]).astype(int).clip(0, np.array(disparity.shape[::-1]) - 1).T
    if is_sky[row, column].mean() > 0.5:
        return []
    values, runs = disparity[row, column], []
    for run in np.split(np.arange(len(values)), np.flatnonzero(np.abs(np.diff(values)) > _BROKEN) + 1):
        if len(run) < 4:
            continue
        along = np.linspace(-1, 1, len(run))
        level = np.eye(len(run)) - 1 / len(run)
        tilt = np.outer(along, along) / (along @ along)
        rise = np.polyfit(along, values[run], 1)[0] * 2 / (down * len(run) / len(values) + 1e-9)
        is_upright = abs(across) < _UPRIGHT * abs(down) and rise < _FLOOR
        runs.append(_Run(places[run], values[run], _STRAIGHTNESS * (level - tilt) + is_upright * _UPRIGHTNESS * tilt))
    return runs


def _trilinear(points: np.ndarray, shape: tuple[int, ...]) -> Any:  # (3, N) -> sparse (N, cells)
    from scipy import sparse

    points = points.clip(0, np.array(shape)[:, None] - 1.001)
    corners = points.astype(int)[:, None] + np.indices((2, 2, 2)).reshape(3, 8, 1)
    weights = (1 - np.abs(points[:, None] - corners)).prod(0)
    rows = np.broadcast_to(np.arange(points.shape[1]), weights.shape)
    return sparse.csr_array(
        (weights.ravel(), (rows.ravel(), np.ravel_multi_index(corners, shape).ravel())),
        (points.shape[1], np.prod(shape)),
    )
