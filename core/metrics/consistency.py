"""Whether two frames show the same things where their cameras say that they should."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import sample
from ..cameras.geometry import pixel_centres
from .appearance import lab
from .flow import Pair, inside

_LEAST_OVERLAP = 0.05


def pixel_mismatch(pair: Pair) -> float | None:
    """The mean delta E between the first picture and the second one moved onto it."""
    shared = inside(pair.commanded)
    if shared.mean() < _LEAST_OVERLAP:
        return None
    a, b = (lab(each / np.float32(255)) for each in (pair.a, pair.b))
    return float(np.linalg.norm(a - sample(b, pair.commanded), axis=-1)[shared].mean())


def feature_mismatch(pair: Pair, a: Tensor, b: Tensor) -> float | None:  # (C, rows, columns) features
    """The same as a cosine distance between features, after MEt3R (Asim et al. 2025)."""
    height, width = pair.a.shape[:2]
    x, y = (pixel_centres((a.shape[1], a.shape[2]))[..., :2] * torch.tensor([width, height])).long().numpy().T
    shared = torch.from_numpy(inside(pair.commanded)[y.T, x.T])
    if shared.float().mean() < _LEAST_OVERLAP:
        return None
    grid = (torch.from_numpy(pair.commanded[y.T, x.T]) + 0.5) / torch.tensor([width, height]) * 2 - 1
    moved = functional.grid_sample(b[None], grid[None], padding_mode="border", align_corners=False)[0]
    return feature_distance(a[:, shared], moved[:, shared])


def feature_distance(a: Tensor, b: Tensor) -> float:  # (C, ...)
    return max(0.0, 1 - float(functional.cosine_similarity(a, b, 0).mean()))


def color_shift(pair: Pair) -> np.ndarray:  # (3,)
    """The change in mean CIELAB colour of what both pictures show."""
    a, b = (lab(each / np.float32(255)) for each in (pair.a, pair.b))
    if pair.tracked.mean() >= _LEAST_OVERLAP:  # else it is a cut, and the whole pictures are all there is to compare
        a, b = a[pair.tracked], sample(b, pair.forward)[pair.tracked]
    shifts = (b - a).reshape(-1, 3)
    oddness = np.abs(shifts - shifts.mean(0)).sum(1)  # highest where the flow slips across an object's edge
    return shifts[oddness <= np.quantile(oddness, 0.97)].mean(0, np.float64)
