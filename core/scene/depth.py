"""Depth as its source gives it, and how it is brought to the scene's scale."""

from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor

from ..cameras.geometry import Size
from ..errors import check_range
from .edges import snap_edges
from .filters import blur, dilate, erode, resize, spread
from .view import known_inverse_depth

DEFAULT_RANGE = 8.0
_SKY = 0.02  # inverse depth, in units of its median, below which ratios mean nothing


@dataclass(frozen=True, eq=False)
class Depth:
    values: Tensor  # (H, W) of any size: depth along z in any unit, where 0 or NaN is unknown and infinity is sky
    _: KW_ONLY
    relative: bool = False
    """The values are instead inverse depth of unknown scale and offset, as most depth networks give it."""
    depth_range: float = DEFAULT_RANGE
    """For relative values: how many times further the farthest point is than the nearest."""
    nearest: float = 0.0
    """The closest that things may come, as a share of the subject's distance. A deeper relief is flattened."""
    measured: bool = False
    """From a renderer or a sensor, so its edges are right as they are."""
    focal: float | None = None
    """The lens that the source found, as a multiple of the longer side."""

    def inverse(self, image: Tensor) -> Tensor:  # (3, H, W) -> (H, W)
        """Inverse depth for `image`: at its size, complete, with sharp edges, and in the unit of `values`."""
        size, values = (image.shape[1], image.shape[2]), self.values.to(image.device, torch.float32)
        if self.relative:
            check_range("depth range", self.depth_range, 1, 1e6)
            known = values[values.isfinite()]
            low, high = known.aminmax() if len(known) else (0, 0)
            values = 1 / (1 + (values - low) / (high - low + 1e-12) * (self.depth_range - 1))
        inverse = known_inverse_depth(values, 1.0)
        if self.measured:
            return resize(inverse, size, "nearest-exact")
        unit = typical(inverse)
        return snap_edges(inverse / unit, image) * unit


def typical(inverse: Tensor) -> float:
    """The median of what is not sky."""
    few = inverse.flatten()[:: max(inverse.numel() // 10_000, 1) | 1]
    return float(few[few > 0].median()) if few.any() else 1.0


def subject_scale(inverse: Tensor, subject: tuple[float, float], focus: float) -> float:
    """The factor on `inverse` that puts the subject at depth `focus`. A subject in the sky counts as typical."""
    radius = min(inverse.shape) // 64
    row, column = (min(int(share * side), side - 1) for share, side in zip(subject[::-1], inverse.shape))
    patch = inverse[max(row - radius, 0) : row + radius + 1, max(column - radius, 0) : column + radius + 1]
    there, usual = float(patch.median()), typical(inverse)
    return 1 / (focus * (there if there > _SKY * usual else usual))


def relief_to_keep(inverse: Tensor, nearest: float) -> float:
    """The share of the relief about the subject, at `inverse` 1, that leaves little closer than `nearest`.

    An orbit about something far away would otherwise fling the foreground across the frame. Scaling inverse depth
    about the subject's keeps planes flat, lines straight and the subject in place.
    """
    check_range("nearest distance", nearest, 0, 0.99)
    relief = float(resize(inverse, _small(inverse), "nearest-exact").quantile(0.97)) - 1
    return min((1 / nearest - 1) / relief, 1) if nearest and relief > 0 else 1


def aligned(inverse: Tensor, known: Tensor, shared: Tensor, *, offset: bool) -> Tensor:  # all (H, W)
    """`inverse` at the scale of `known`, judged on the `shared` pixels. With `offset`, that is fitted too."""
    ours, theirs = (resize(each, _small(inverse), "nearest-exact") for each in (inverse, known))
    usable = (resize(shared.float(), _small(inverse), "nearest-exact") > 0) & (ours > 0) & (theirs > 0)
    if usable.sum() < 0.01 * usable.numel():  # nothing in common, so assume that the new place is as deep as the old
        return inverse * (typical(known) / typical(inverse))
    ours, theirs = ours[usable], theirs[usable]
    if offset:
        spreads = [(each - each.median()).abs().mean() / each.median() for each in (ours, theirs)]
        if min(spreads) > 0.02:  # a flat wall says nothing about the offset
            scale = spreads[1] * theirs.median() / (spreads[0] * ours.median())
            return (inverse * scale + (theirs - ours * scale).median()).clamp(min=0)
    return inverse * (theirs / ours).median()


def joined(inverse: Tensor, known: Tensor, shared: Tensor) -> Tensor:  # all (H, W)
    """`known` on the `shared` pixels, and elsewhere `inverse`, bent so that it meets `known` without a seam."""
    floor, reach = _SKY * typical(known), max(min(known.shape) // 128, 1)
    ratio = ((known + floor) / (inverse + floor)).log().clamp(-1, 1)
    # Two estimates never put an edge on quite the same pixels, so the ratio says nothing there.
    calm = dilate(ratio, reach) - erode(ratio, reach) < 0.15
    small = resize(torch.stack([ratio * (shared & calm), (shared & calm).float()]), _small(known, 256))
    bend = spread(small[:1] / small[1].clamp(min=1e-6), small[1].clamp(0, 1))[0]
    bend = resize(blur(bend), (known.shape[0], known.shape[1]))
    bent = ((inverse + floor) * bend.exp() - floor).clamp(min=0) * (inverse > 0)
    # Near an edge, `inverse` says which side a pixel is on, since only it was made from this very picture.
    low, high = erode(known.where(shared, bent), reach + 1), dilate(known.where(shared, bent), reach + 1)
    return torch.where(shared, known.where(high - low < 0.05 * high, bent.clamp(low, high)), bent)


def _small(values: Tensor, side: int = 128) -> Size:
    return min(values.shape[0], side), min(values.shape[1], side)
