"""Bending a network's estimate to the disparities that were measured, each layer of the picture by itself."""

import numpy as np

from ..arrays import extended, scaled
from ..depth.disparity import FAR
from ..depth.membrane import fit_membrane, steps
from ..filters import within
from .picture import centres, picked

_SIDE = 200  # the bend is smooth, and found at this size
_LAYER = 0.025  # the step of the estimate between neighbouring pixels, over its value, at which they begin to part
_LOOSEST = 1e-4  # what still links them
_FADING = 1e-6  # far from any measurement, the estimate is only fitted
_STRAY = 0.03  # of disparity: a measurement this far off the others near it counts half
_SAMPLES = 5000
# What it costs to deepen the estimate by its own relief, and to tilt it by 1 across the picture: as much as
# missing every measurement by this.
_DEEPENING, _TILTING = 0.05, 0.08
_FARTHEST = 0.02


def fitted(estimate: np.ndarray, measured: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The `estimate` with the relief, tilt and distance that suit the `measured` disparity where `weight` is above 0.

    All are (H, W), and planes stay planes. Sky, at 0, stays there.
    """
    used = np.flatnonzero((weight > 0) & (estimate > 0) & (measured > 0))
    if not len(used):
        return estimate / np.float32(np.median(estimate[estimate > 0]) if estimate.any() else 1)
    used = used[:: len(used) // _SAMPLES + 1]
    plain = estimate * np.median(measured.flat[used] / estimate.flat[used])
    terms = np.stack(np.broadcast_arrays(plain, *centres(estimate.shape), np.float32(1)), -1)
    known, off, trust = terms.reshape(-1, 4)[used].astype(float), (measured - plain).flat[used], weight.flat[used]
    for _ in range(8):
        weighted = known.T * trust / trust.sum()
        change = np.linalg.solve(weighted @ known + np.diag([_DEEPENING, _TILTING, _TILTING, 0]) ** 2, weighted @ off)
        trust = weight.flat[used] / (1 + np.square((off - known @ change) / (3 * _STRAY)))
    change[0] = max(change[0], -1)  # or near and far would swap
    return np.where(estimate > 0, (plain + terms @ change.astype(np.float32)).clip(_FARTHEST), 0)


def bent(
    plain: np.ndarray, estimate: np.ndarray, measured: np.ndarray, weight: np.ndarray, rounds: int = 1
) -> np.ndarray:
    """The `plain` fit of an estimate, corrected smoothly within each of that `estimate`'s layers.

    Each further round gives less weight to measurements that stand alone.
    """
    is_sky, size = estimate == 0, within(estimate.shape, _SIDE)
    layers = picked(extended(estimate, ~is_sky), size)
    level = np.log(layers / (np.median(layers) + 1e-6) + FAR / 2)
    links = _LOOSEST + 1 / (1 + np.square(steps(level) / _LAYER)) ** 2
    off, weight, trust = measured - plain, weight * ~is_sky * (estimate.size / level.size), np.ones_like(plain)
    for _ in range(rounds):
        held = scaled(weight * trust, size) + _FADING
        bend = fit_membrane(scaled(off * weight * trust, size) / held, held, links, np.ones(size, bool))
        bend = scaled(bend, estimate.shape)
        trust = 1 / (1 + np.square((off - bend) / _STRAY))
    return np.where(is_sky, 0, (plain + bend).clip(_FARTHEST)).astype(np.float32)
