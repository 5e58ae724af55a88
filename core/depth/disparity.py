"""Disparity is inverse depth: 0 for sky, and in proportion to how far a point slides when the camera moves sideways.

On a plane it is affine in the pixel's position, which depth is not. So all work on shape is done in disparity.
"""

import numpy as np
import torch
from torch import Tensor

from ..filters import erode, resize, size_of, spread, within
from ..kernels import kernel

# For disparity in units of the subject's. Nearer than this, a step shows by its ratio, and farther by its size.
FAR = 0.7
SKY = 0.02  # of the typical disparity; below it, ratios mean nothing
_STEEPEST = 12.0  # the tangent of the most grazing angle at which neighbouring pixels are plainly one surface
_HIGHEST_STEP = 0.1  # that limit's cap, for pictures so small that a pixel is a wide angle
_GAP_RADII = (1, 1, 2, 4)  # gaps up to twice their sum are filled from their far side, and wider ones smoothly
_ROUGH_SIDE = 256
_TRACE = 1e-5  # of the greatest disparity: what a smooth fill may leave in the sky
_UNKNOWN = torch.finfo(torch.float32).max  # what OpenCV's erosion may make of infinity


def disparity_of(depth: Tensor) -> Tensor:
    """1 / depth in float32: 0 for sky, and NaN where the depth is unknown."""
    return depth.float().reciprocal().where(depth > torch.finfo(torch.float32).tiny, torch.nan)


def completed(disparity: Tensor) -> Tensor:  # (H, W)
    """`disparity` without NaN. Gaps mostly lie in an edge's shadow, so they take the far side."""
    if not (unknown := disparity.isnan()).any():
        return disparity
    if unknown.all():
        return torch.ones_like(disparity)
    values, gaps = disparity.masked_fill(unknown, torch.inf).cpu().numpy(), np.flatnonzero(unknown.cpu())
    for radius in _GAP_RADII:
        values.flat[gaps] = erode(torch.from_numpy(values), radius).numpy().flat[gaps]
        gaps = gaps[values.flat[gaps] >= _UNKNOWN]
    if len(gaps):
        rough = resize(torch.from_numpy(values), within(size_of(disparity), _ROUGH_SIDE), "nearest-exact")
        known = rough < _UNKNOWN
        smooth = spread(rough.where(known, 0)[None], known.float())[0]
        values.flat[gaps] = resize(smooth, size_of(disparity)).numpy().flat[gaps]
    return torch.from_numpy(values).to(disparity)


def typical(disparity: Tensor) -> float:
    """The median of what is neither sky nor unknown."""
    few = resize(disparity, within(size_of(disparity), _ROUGH_SIDE // 2), "nearest-exact")
    things = few[few > _TRACE * few.nan_to_num(posinf=0).max()]
    return float(things.median()) if len(things) else 1.0


def find_cuts(disparity: Tensor, focal: float) -> Tensor:  # (H, W) in units of the subject's -> (2, H, W) bool
    """Whether an occlusion parts each pixel from the one to its right, and from the one below. `focal` is in pixels.

    A step is a cut if it is too high for one surface, and no part of a steady slope such as a distant floor's.
    """
    return torch.from_numpy(_cuts(disparity.cpu().contiguous().numpy(), min(_STEEPEST / focal, _HIGHEST_STEP)))


@kernel
def _cuts(disparity: np.ndarray, limit: float) -> np.ndarray:
    height, width = disparity.shape
    cuts = np.zeros((2, height, width), np.bool_)
    for down in range(2):
        right = 1 - down
        for y in range(height - down):
            for x in range(width - right):
                here, there = disparity[y, x], disparity[y + down, x + right]
                excess = abs(there - here) - limit * max(here, there, FAR)
                if excess > 0:
                    before = here - disparity[max(y - down, 0), max(x - right, 0)]
                    after = disparity[min(y + 2 * down, height - 1), min(x + 2 * right, width - 1)] - there
                    steady = min(before, after) if there > here else -max(before, after)
                    cuts[down, y, x] = excess > 2 * steady
    return cuts
