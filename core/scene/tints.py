"""The same light for all the views of one frame, so that none shows where it ends.

Photos differ by flare and vignetting even when their exposures match. A tint is what to add to a canvas, and is smooth.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import blurred, scaled
from ..depth.disparity import FAR, SKY
from ..filters import pull_push, within
from .raster import INVENTED
from .render import Canvas

_SAMPLES, _SIDE = 200, 40  # along the longer side
_LEVEL = 0.05 * FAR  # the difference of disparity up to which two views show the same surface
_OTHER_COLOUR = 0.3  # a difference that is no matter of light
_FEW = 30  # samples that say only half


def tints(canvases: Sequence[Canvas], weights: Sequence[float]) -> np.ndarray:  # (N, h, w, 6)
    """For each canvas, its things' tint and its sky's. They all meet at the mean of their lights, by the `weights`."""
    few = (slice(None, None, max(max(canvases[0].coverage.shape) // _SAMPLES, 1)),) * 2
    colors, is_whole = [each.color[few] for each in canvases], [each.coverage[few] > 0.99 for each in canvases]
    disparities = [np.where(whole, each.disparity[few], np.nan) for each, whole in zip(canvases, is_whole)]
    # Skies are alike even where they don't overlap, so each is carried across the whole frame.
    skies = [_smooth(color, disparity < SKY) for color, disparity in zip(colors, disparities)]
    gaps = []
    for canvas, color, disparity, (sky, trust) in zip(canvases, colors, disparities, skies):
        off = colors[0] - color
        is_shared = (
            (np.abs(disparity - disparities[0]) < _LEVEL) & (disparity >= SKY) & (canvas.flags[few] & INVENTED == 0)
        )
        things, support = _smooth(off, is_shared * (1 - np.square(off / _OTHER_COLOUR).sum(-1)).clip(0))
        gaps.append(np.dstack([things * support, (skies[0][0] - sky) * trust * skies[0][1]]))
    return (np.stack(gaps) - np.average(gaps, 0, weights)).astype(np.float32)


def _smooth(values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """The local mean, carried on to where nothing has weight; and from 0 to 1, how much there was to go by."""
    size, total = within(weight.shape, _SIDE), float(weight.sum())
    if not total:
        return np.zeros((*size, 3), np.float32), 0
    sums = blurred(scaled(np.dstack([values * weight[..., None], weight]), size), 0.7)
    return pull_push(sums[..., :3] / (sums[..., 3:] + 1e-6), sums[..., 3]), total / (total + _FEW)
