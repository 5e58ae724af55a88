"""Epipolar attention: each frame of a chunk attends to the first, along the lines that its cameras allow.

All of a frame's lines pass through one point of the first frame, so they differ by one angle. Queries whose lines
nearly coincide share one set of keys, and the whole frame becomes one small batched attention.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..cameras.geometry import Size, fundamental_matrix, invert, pixel_centres
from ..cameras.path import CameraPath
from ..errors import DollyLoopError, check_range

DEFAULT_ALPHA = 0.9
# Of SVD's 12 decoder blocks, the first of the last stage. The authors count all blocks from 1, and call it layer 23.
DECODER_BLOCK = 9
_SHARPNESS = 20.0  # the logits are this many times the cosine, as in the authors' code
_BINS_PER_PIXEL = 1.5
_STILL = 1e-3  # a baseline below this share of the focus distance moves nothing by a tenth of a latent pixel


class _Lines(NamedTuple):
    """B blocks of Q queries, each block with S points in the first frame."""

    queries: Tensor  # (B, Q) pixel numbers, padded with h * w
    taps: Tensor  # (4, B, S) the pixels around each point
    weights: Tensor  # (4, B, S, 1)


class EpipolarAttention:
    """Epipolar attention for one chunk's cameras. It keeps their geometry, which every sampling step reuses."""

    def __init__(self, path: CameraPath, *, alpha: float = DEFAULT_ALPHA, samples: int | None = None) -> None:
        """`samples` is the number of points on each line: by default half the width of the features."""
        check_range("epipolar attention's alpha", alpha, 0, 1)
        if samples is not None:
            check_range("number of samples on a line", samples, 1, 1024)
        self.path, self.alpha, self._samples = path, alpha, samples
        self._lines: dict[tuple[Size, torch.device, torch.dtype], list[_Lines]] = {}

    def blended(self, q: Tensor, k: Tensor, v: Tensor, size: Size, heads: int, plain: Callable[[], Tensor]) -> Tensor:
        """Equation 1, with `plain` as the ordinary attention, for any number of guidance branches in one batch."""
        if not self.alpha:
            return plain()
        frames = len(self.path)
        branches = zip(q.split(frames), k.split(frames), v.split(frames))
        result = torch.cat([self(*branch, size, heads) for branch in branches])
        return result if self.alpha == 1 else result.lerp_(plain().to(result), 1 - self.alpha)

    def __call__(self, q: Tensor, k: Tensor, v: Tensor, size: Size, heads: int) -> Tensor:  # each (T, h * w, C)
        if not q.shape == k.shape == v.shape == (len(self.path), size[0] * size[1], q.shape[-1] // heads * heads):
            raise DollyLoopError(
                f"Got features of shape {tuple(q.shape)}, but {len(self.path)} cameras at {size[1]}x{size[0]} need "
                f"({len(self.path)}, {size[0] * size[1]}, a multiple of {heads}); give one camera for each frame."
            )
        key = (size, q.device, q.dtype)
        if key not in self._lines:
            planned = [_lines(self.path, frame, size, self._samples) for frame in range(1, len(q))]
            self._lines[key] = [  # a CPU wants a group to fit its cache, and a GPU wants few launches
                _Lines(*(part.to(q.device, q.dtype if part.is_floating_point() else None) for part in lines))
                for lines in _grouped(planned, len(q[0]), 2**11 if q.is_cpu else 2**15)
            ]
        # The first frame, and each query whose line misses it, keeps its own value. Its first row takes the padding.
        result = v.clone(memory_format=torch.contiguous_format)
        queries, first = q.flatten(0, 1), torch.cat([k[0], v[0]], 1)
        for lines in self._lines[key]:
            result.flatten(0, 1).index_copy_(0, lines.queries.flatten(), _attend(queries, first, lines, heads))
        result[0, 0] = v[0, 0]
        return result


def epipolar_attention(
    q: Tensor, k: Tensor, v: Tensor, path: CameraPath, *, size: Size, heads: int, samples: int | None = None
) -> Tensor:
    """The epipolar term alone. `q`, `k`, `v` and the result are (T, h * w, C), with `size` = (h, w)."""
    return EpipolarAttention(path, samples=samples)(q, k, v, (size[0], size[1]), heads)


def _attend(q: Tensor, first: Tensor, lines: _Lines, heads: int) -> Tensor:
    """(T * N, C) queries, and the first frame's keys and values side by side, (N, 2 C). Returns (B * Q, C)."""
    corners = (first.index_select(0, taps.flatten()).unflatten(0, taps.shape) for taps in lines.taps)
    sampled = next(corners).mul_(lines.weights[0])
    for weight in lines.weights[1:]:
        sampled.addcmul_(next(corners), weight)
    keys, values = sampled.unflatten(2, (2, heads, -1)).unbind(2)
    if lines.taps.shape[2] == 1:
        return values.expand(-1, lines.queries.shape[1], -1, -1).flatten(2).flatten(0, 1)
    queries = q.index_select(0, lines.queries.flatten()).view(*lines.queries.shape, heads, -1)
    for each in (queries, keys):
        each.div_(torch.linalg.vector_norm(each, dim=-1, keepdim=True).clamp_(min=1e-4))
    queries, keys, values = (each.transpose(1, 2) for each in (queries, keys, values))
    attended = F.scaled_dot_product_attention(queries, keys, values, scale=_SHARPNESS)
    return attended.transpose(1, 2).flatten(2).flatten(0, 1)


def _grouped(frames: list[_Lines], pixels: int, most: int) -> Iterator[_Lines]:
    """The lines of frames 1 on, in groups of `most` points. Queries become rows of the chunk, and padding row 0."""
    numbered = [
        lines._replace(queries=(lines.queries + frame * pixels) * (lines.queries < pixels))
        for frame, lines in enumerate(frames, 1)
        if lines.queries.numel()
    ]
    for samples, alike in itertools.groupby(numbered, lambda lines: lines.taps.shape[2]):
        queries, taps, weights = zip(*alike)
        width = max(each.shape[1] for each in queries)
        table, blocks = (
            torch.cat([F.pad(each, (0, width - each.shape[1])) for each in queries]),
            max(most // samples, 1),
        )
        parts = table.split(blocks), torch.cat(taps, 1).split(blocks, 1), torch.cat(weights, 1).split(blocks, 1)
        yield from map(_Lines._make, zip(*parts))


def _lines(path: CameraPath, frame: int, size: Size, samples: int | None) -> _Lines:
    """Points are measured from the image's centre in half diagonals, so that an angle means the same anywhere."""
    radius = math.hypot(*size) / 2
    half = torch.tensor([size[1], size[0]], dtype=torch.float64) / (2 * radius)
    centred = torch.eye(3, dtype=torch.float64)
    centred[:2, :2], centred[:2, 2] = torch.diag(2 * half), -half
    first_lens, lens = centred @ path.intrinsics[[0, frame]].double()
    first_from_frame = invert(path.world_from_camera[0].double()) @ path.world_from_camera[frame].double()
    pixels = pixel_centres(size).flatten(0, 1).double() @ centred.T

    if first_from_frame[:3, 3].norm() < _STILL * path.focus:  # a pure rotation maps each pixel to one point
        mapped = pixels @ (first_lens @ first_from_frame[:3, :3] @ lens.inverse()).T
        points = mapped[:, :2] / mapped[:, 2:]
        queries = ((mapped[:, 2] > 0) & (points.abs() <= half).all(1)).nonzero()
        return _Lines(queries, *_taps(points[queries] * radius, size))

    lines = F.normalize(pixels @ fundamental_matrix(first_from_frame, lens, first_lens).T, dim=1, eps=1e-300)
    queries = (lines[:, 2].abs() < lines[:, :2].abs() @ half).nonzero()[:, 0]
    pencil = torch.linalg.svd((first_lens @ first_from_frame[:3, 3])[None]).Vh[1:]  # two lines through the epipole
    angles, order = torch.atan2(*(lines[queries] @ pencil.T).T.flip(0)).remainder(math.pi).sort()
    counts = (angles * radius * _BINS_PER_PIXEL).round().unique_consecutive(return_counts=True)[1]
    # A bin much fuller than the rest is split, or all would be padded to its size.
    most = min(int(counts.max()), math.ceil(1.5 * len(queries) / len(counts))) if len(queries) else 1
    place = (torch.arange(len(queries)) - (counts.cumsum(0) - counts).repeat_interleave(counts)) % most
    block = (place == 0).cumsum(0) - 1
    table = torch.full((int((place == 0).sum()), most), size[0] * size[1])
    table[block, place] = queries[order]

    angle = angles.new_zeros(len(table)).index_add_(0, block, angles) / block.bincount()
    shared = torch.stack([angle.cos(), angle.sin()], 1) @ pencil
    shared = shared / shared[:, :2].norm(dim=1, keepdim=True)
    foot, along = -shared[:, :2] * shared[:, 2:], torch.stack([-shared[:, 1], shared[:, 0]], 1)
    ends = (torch.stack([-half, half])[:, None] - foot) / (along + 1e-12)
    start, end = ends.amin(0).amax(1, keepdim=True), ends.amax(0).amin(1, keepdim=True)
    count = samples or max(size[1] // 2, 2)
    distance = start + (end - start) * (torch.arange(count) + 0.5) / count
    return _Lines(table, *_taps((foot[:, None] + distance[..., None] * along[:, None]) * radius, size))


def _taps(points: Tensor, size: Size) -> tuple[Tensor, Tensor]:
    """The bilinear taps and weights of (B, S, 2) points, given in pixels from the image's centre."""
    x, y = ((points[..., axis] + (side - 1) / 2).clamp(0, side - 1) for axis, side in enumerate(size[::-1]))
    taps, weights = [], []
    for row, row_weight in ((y.floor(), 1 - y.frac()), (y.ceil(), y.frac())):
        for column, column_weight in ((x.floor(), 1 - x.frac()), (x.ceil(), x.frac())):
            taps.append(row * size[1] + column)
            weights.append(row_weight * column_weight)
    return torch.stack(taps).long(), torch.stack(weights).float()[..., None]
