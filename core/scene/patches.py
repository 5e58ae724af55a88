"""Filling holes with patches of the same picture (Wexler et al. 2007, searched as in Barnes et al.'s PatchMatch).

Patches are compared by colour, by a sketch of the result, by how busy they are and by depth, so a hole takes texture
from its own surface.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .filters import blur, dilate, erode, halve, resize, spread

_STRIDE = 4
_PATCH = 2 * _STRIDE
_COARSEST = 100  # pixels on the shorter side
_FINEST_PIXELS = 400_000  # above this, the matches found so far are only enlarged
_ROUGH = 80  # pixels on the shorter side of the rough colours
_SKETCH, _BUSY, _DEPTH = 1.0, 4.0, 0.1  # weights beside red, green and blue


def fill_with_patches(sketch: Tensor, holes: Tensor, inverse: Tensor, generator: torch.Generator) -> Tensor:
    """Redraw the `holes` (H, W) of `sketch` (3, H, W), keeping their rough colours and giving them real texture.

    `inverse` (H, W) is the inverse depth, the holes' included.
    """
    image, hole, inverse = sketch.cpu(), holes.cpu().float(), inverse.cpu()
    height = (inverse / inverse.mean().clamp(min=1e-12) + 0.2).log()
    # What stands in front of a hole borders it in the picture only, so it must not shape the fill.
    in_front = (dilate(height, 1) - erode(height + 1e3 * (1 - hole), 2) > 0.04).float()
    own = 1 - (spread(in_front[None], dilate(hole, 2) - hole)[0] > 0.5).float() * (1 - hole)
    grey = image.mean(0)
    busy = spread(blur((grey - blur(grey, 2)).abs(), 2)[None], erode(1 - hole, 4) * (own + 1e-3) / 1.001)
    levels = [(torch.cat([image, _SKETCH * _softened(image, own), _BUSY * busy, _DEPTH * height[None]]), hole, own)]
    while min(levels[-1][1].shape) >= 2 * _COARSEST:
        features, mask, weight = levels[-1]
        levels.append((halve(features), halve(mask, torch.maximum), halve(weight, torch.minimum)))

    offsets, stride = None, _STRIDE
    for features, mask, weight in reversed(levels):
        if offsets is not None and mask.numel() > _FINEST_PIXELS:
            offsets, stride = offsets * 2, stride * 2
            continue
        search = _Search(features, mask, weight, generator)
        if not search.possible:
            continue
        if offsets is not None:
            search.inherit(offsets)
        for turn in range(3 if offsets is not None else 6):
            if turn or offsets is not None:
                search.features[:3] = _vote(features[:3], mask, search.offsets, _STRIDE)
            search.improve()
        offsets = search.offsets
    if offsets is None:  # too little is known to copy from
        return sketch
    filled = _vote(image, hole, offsets, stride)
    return (filled + hole * _softened(image - filled, own)).clamp(0, 1).to(sketch.device)


def _softened(image: Tensor, own: Tensor) -> Tensor:
    """The rough colours of `image`, to which only its `own` pixels count."""
    size = (own.shape[0], own.shape[1])
    small = (max(size[0] * _ROUGH // min(size), 1), max(size[1] * _ROUGH // min(size), 1))
    sums = blur(resize(torch.cat([image, torch.ones_like(own)[None]]) * (own + 1e-3), small), 3)
    return resize(sums[:3] / sums[3], size)


class _Search:
    """For each patch that touches a hole, the offset to a whole patch that looks like it."""

    def __init__(self, features: Tensor, hole: Tensor, own: Tensor, generator: torch.Generator) -> None:
        self.features, self._generator = features.clone(), generator
        height, width = hole.shape
        self.possible = min(height, width) >= _PATCH
        if not self.possible:
            return
        self._broken = hole.unfold(0, _PATCH, 1).amax(-1).unfold(1, _PATCH, 1).amax(-1) > 0
        self._sources = (~self._broken).nonzero()
        corners = _corners(height, width, _STRIDE)
        self._last = torch.tensor([height - _PATCH, width - _PATCH])
        corners = corners.clamp(min=0).minimum(self._last)
        self._active = self._broken[corners[..., 0], corners[..., 1]]
        self._targets = corners[self._active]
        self.possible = bool(len(self._sources)) and bool(len(self._targets))
        self.offsets = torch.zeros_like(corners)
        self._weights = _patches(((1 - 0.6 * hole) * own.maximum(hole))[None], self._targets)

    def inherit(self, coarser: Tensor) -> None:
        rows, columns = (
            (torch.arange(count) // 2).clamp(max=limit - 1)
            for count, limit in zip(self.offsets.shape, coarser.shape[:2])
        )
        self.offsets = 2 * coarser[rows][:, columns] * self._active[..., None]

    def improve(self) -> None:
        pixels = self.features.movedim(0, -1).contiguous().movedim(-1, 0)
        wanted, count = _patches(pixels, self._targets), len(self._targets)
        weights = self._weights.repeat_interleave(len(pixels), 1)
        best, cost = self.offsets[self._active], torch.full((count,), torch.inf)

        def consider(offsets: Tensor, handicap: float = 1.0) -> None:
            corners = (self._targets + offsets).clamp(min=0).minimum(self._last)
            error = _patches(pixels, corners).sub_(wanted).square_().mul_(weights).sum(1) * handicap
            error[self._broken[corners[:, 0], corners[:, 1]]] = torch.inf
            better = error < cost
            best[better], cost[better] = (corners - self._targets)[better], error[better]

        consider(best)
        for _ in range(2):
            anywhere = self._sources[torch.randint(len(self._sources), (count,), generator=self._generator)]
            consider(anywhere - self._targets, 1.2)
        for reach in (8, 3, 1):
            consider(best + torch.randint(-reach, reach + 1, (count, 2), generator=self._generator), 1.1)
        # A neighbour's offset has no handicap: large coherent pieces stay sharp where they overlap.
        for step in (3, 1):
            for shift, dim in ((step, 0), (-step, 0), (step, 1), (-step, 1)):
                self.offsets[self._active] = best
                consider(self.offsets.roll(shift, dim)[self._active], 0.98)
        self.offsets[self._active] = best


def _corners(height: int, width: int, stride: int) -> Tensor:  # (rows, columns, 2)
    ranges = (torch.arange(-stride, side, stride) for side in (height, width))
    return torch.stack(torch.meshgrid(*ranges, indexing="ij"), -1)


def _patches(planes: Tensor, corners: Tensor) -> Tensor:  # (C, H, W), (N, 2) -> (N, patch x patch x C)
    channels, _, width = planes.shape
    runs = planes.movedim(0, -1).reshape(-1).unfold(0, _PATCH * channels, channels)
    starts = (corners[:, :1] + torch.arange(_PATCH)) * width + corners[:, 1:]
    return runs.index_select(0, starts.flatten()).view(len(corners), _PATCH**2 * channels)


def _vote(planes: Tensor, hole: Tensor, offsets: Tensor, stride: int) -> Tensor:
    """Each hole pixel as a blend of what the four patches over it propose."""
    channels, height, width = planes.shape
    rows, columns = hole.nonzero().unbind(1)
    total, flat = planes.new_zeros(channels + 1, len(rows)), planes.reshape(channels, -1)
    ramp = F.hardtanh(((torch.arange(stride) + 0.5) / stride - 0.5) * 1.3, -0.49, 0.49) + 0.5
    for down, row_weight in ((0, 1 - ramp), (1, ramp)):
        for right, column_weight in ((0, 1 - ramp), (1, ramp)):
            patch = (rows // stride + down).clamp(max=len(offsets) - 1), (columns // stride + right)
            offset = offsets[patch[0], patch[1].clamp(max=offsets.shape[1] - 1)]
            source = (rows + offset[:, 0]).clamp(0, height - 1) * width + (columns + offset[:, 1]).clamp(0, width - 1)
            weight = row_weight[rows % stride] * column_weight[columns % stride] * (1.001 - hole.view(-1)[source])
            total[:-1].addcmul_(flat[:, source], weight)
            total[-1] += weight
    return flat.index_copy(1, rows * width + columns, total[:-1] / total[-1]).view_as(planes)
