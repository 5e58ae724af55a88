"""Image filters over the last two dimensions, from shifts and pyramids: on a CPU far quicker than pooling layers."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..cameras.geometry import Size


def _extreme(values: Tensor, radius: int, pick: Callable[..., Tensor]) -> Tensor:
    if not values.is_cpu and values.is_floating_point() and values.numel() < 2**21:  # a GPU prefers few launches
        sign, planes = 1 if pick is torch.maximum else -1, values.reshape(-1, 1, *values.shape[-2:])
        return (sign * F.max_pool2d(sign * planes, 2 * radius + 1, 1, radius)).view(values.shape)
    for dim in (-1, -2):
        length, reached = values.shape[dim], 0
        while reached < radius and length > 1:
            step = min(reached + 1, radius - reached, length - 1)
            early, late = values.narrow(dim, 0, length - step), values.narrow(dim, step, length - step)
            values = values.clone()
            for start, other in ((0, late), (step, early)):
                part = values.narrow(dim, start, length - step)
                pick(part, other, out=part)
            reached += step
    return values


def dilate(values: Tensor, radius: int) -> Tensor:
    """The maximum over a square."""
    return _extreme(values, radius, torch.maximum)


def erode(values: Tensor, radius: int) -> Tensor:
    """The minimum over a square."""
    return _extreme(values, radius, torch.minimum)


def resize(values: Tensor, size: Size, mode: str = "bilinear") -> Tensor:
    """Any leading dimensions. Shrinking is antialiased, except in the mode "nearest-exact"."""
    if values.shape[-2:] == size:
        return values
    shrinks = size[0] < values.shape[-2] or size[1] < values.shape[-1]
    if mode == "bilinear" and values.is_cpu and not shrinks and size[0] * size[1] > 2**17:
        return enlarged_rows(values, size, range(size[0])).contiguous()
    planes = values.reshape(-1, 1, *values.shape[-2:])
    planes = F.interpolate(planes, size, mode=mode, antialias=shrinks and mode != "nearest-exact")
    return planes.view(*values.shape[:-2], *size)


def enlarged_rows(values: Tensor, size: Size, rows: range) -> Tensor:
    """Some rows of a bilinear enlargement. On a CPU it is quickest to widen the few rows there are, and blend those."""
    if not values.is_cpu:
        return resize(values, size)[..., rows.start : rows.stop, :]
    place = ((torch.arange(rows.start, rows.stop) + 0.5) * (values.shape[-2] / size[0]) - 0.5).clamp_(
        0, values.shape[-2] - 1
    )
    first, last = int(place[0]), math.ceil(place[-1])
    planes, count = (
        values[..., first : last + 1, :].reshape(-1, 1, last + 1 - first, values.shape[-1]),
        last + 1 - first,
    )
    wide = F.interpolate(planes, (count, size[1]), mode="bilinear").view(-1, size[1])
    pairs = torch.stack([place.floor(), place.ceil()], 1).long()[:, None] + torch.arange(len(planes))[:, None] * count
    weights = torch.stack([1 - place.frac(), place.frac()], 1).repeat_interleave(len(planes), 0).to(wide.dtype)
    blended = F.embedding_bag(pairs.flatten(0, 1) - first, wide, mode="sum", per_sample_weights=weights)
    return blended.view(len(rows), *values.shape[:-2], size[1]).movedim(0, -2)


def halve(values: Tensor, pick: Callable[[Tensor, Tensor], Tensor] | None = None) -> Tensor:
    """The mean of each 2x2 block, or its `pick`. An odd side repeats its last pixel."""
    if not values.is_cpu and pick is None:
        halved = F.avg_pool2d(values.reshape(-1, 1, *values.shape[-2:]), 2, ceil_mode=True)
        return halved.view(*values.shape[:-2], *halved.shape[-2:])
    for dim in (-2, -1):
        if values.shape[dim] % 2:
            values = torch.cat([values, values.narrow(dim, -1, 1)], dim)
        even, odd = values.unflatten(dim, (-1, 2)).unbind(dim)
        values = pick(even, odd) if pick else even.lerp(odd, 0.5)
    return values


def blur(values: Tensor, passes: int = 1) -> Tensor:
    """A binomial blur, whose variance is `passes` / 2."""
    if max(values.shape[-2:]) <= 256:  # on a small picture, two products do all passes at once
        down, across = (_blur_matrix(length, passes, values.device).to(values.dtype) for length in values.shape[-2:])
        return down @ values @ across
    for _ in range(passes):
        for dim in (-1, -2):
            padded = torch.cat([values.narrow(dim, 0, 1), values, values.narrow(dim, -1, 1)], dim)
            length = values.shape[dim]
            values = padded.narrow(dim, 0, length).lerp(padded.narrow(dim, 2, length), 0.5).lerp_(values, 0.5)
    return values


@lru_cache(256)
def _blur_matrix(length: int, passes: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        one = torch.eye(length)
        one = (one[[0, *range(length - 1)]] + 2 * one + one[[*range(1, length), -1]]) / 4
        return torch.linalg.matrix_power(one, passes).to(device)


def spread(values: Tensor, weight: Tensor) -> Tensor:  # (C, H, W), (H, W) in 0..1
    """Keep `values` where the weight is 1, and carry them smoothly to where it is 0 (Gortler et al.'s pull-push)."""
    levels = [torch.cat([values * weight, weight[None]])]
    while max(levels[-1].shape[1:]) > 1:
        coarse = blur(halve(levels[-1])) * 4
        levels.append(coarse / coarse[-1:].clamp(min=1))
    filled = levels[-1][:-1] / levels[-1][-1:].clamp(min=1e-20)
    for level in reversed(levels[:-1]):
        filled = level[:-1] + (1 - level[-1:]) * resize(filled, (level.shape[1], level.shape[2]))
    return filled


def sample(texture: Tensor, grid: Tensor, padding: str = "zeros", mode: str = "bilinear") -> Tensor:
    """Read a (C, H, W) texture at (B, 2, h, w) positions, -1 to 1 across it. Returns (B, C, h, w)."""
    batch, _, height, _ = grid.shape
    if grid.is_cpu and batch == 1:  # each thread takes whole batch entries, so pass strips as entries
        strips = max(count for count in range(1, torch.get_num_threads() + 1) if height % count == 0)
        grid = grid[0].unflatten(1, (strips, -1)).transpose(0, 1)
    result = F.grid_sample(texture.expand(len(grid), -1, -1, -1), grid.movedim(1, -1), mode, padding, False)
    return result if len(grid) == batch else result.transpose(0, 1).flatten(1, 2)[None]


def empty(shape: tuple[int, ...], device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """Like `torch.empty`. NumPy asks the system for huge pages, which are quicker both to touch and to read."""
    if device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.from_numpy(np.empty(math.prod(shape) * dtype.itemsize, np.uint8)).view(dtype).view(shape)


def preload(texture: Tensor, top: float = 0, bottom: float = 1) -> None:
    """Pull a band of a texture into the CPU's cache in order. Scattered reads of it then take a third of the time."""
    if texture.is_cpu:
        texture[..., int(max(top, 0) * texture.shape[-2]) : int(bottom * texture.shape[-2]), :].sum()
