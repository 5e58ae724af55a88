"""Cutting a path into chunks that are short in both time and motion."""

import math
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.limits import Limits, motion_costs
from ..cameras.path import CameraPath
from ..errors import MAX_FRAMES, check_range

_TOLERANCE = 1.001  # so that exactly 15 degrees, rounded, is still one chunk


class Chunk(NamedTuple):
    times: Tensor  # (length,) float64: where its cameras lie on the path, in frames

    @property
    def kept(self) -> Tensor:
        """Which of its cameras are new frames of the video: not the first, and not the ones in between."""
        return ((self.times.frac() == 0) & (self.times > self.times[0])).nonzero()[:, 0]

    @property
    def frames(self) -> range:
        """The frames of the video that it spans."""
        return range(math.floor(self.times[0]), math.ceil(self.times[-1]) + 1)


def plan_chunks(path: CameraPath, limits: Limits | None = None, *, balanced: bool = True) -> tuple[Chunk, ...]:
    """Chunks of exactly `limits.length` cameras, each starting where the last ended, that hold every frame once.

    They are as few as the limits allow. They share the path evenly, or unless `balanced` each takes all that it can.
    """
    limits = limits or Limits()
    costs = motion_costs(path, limits).tolist()
    check_range("number of chunks that this path needs", math.ceil(sum(costs)), 0, MAX_FRAMES)
    steps = []  # where each ends, and the share of a chunk's motion that it takes
    for frame, cost in enumerate(costs):
        parts = max(math.ceil(cost / _TOLERANCE), 1)
        steps += [(frame + (part + 1) / parts, cost / parts) for part in range(parts)]
    steps = steps or [(0.0, 0.0)]

    edges = (_even_edges if balanced else _full_edges)([cost for _, cost in steps], limits.length - 1)
    return tuple(
        _padded(steps[first - 1][0] if first else 0.0, steps[first:stop], limits.length)
        for first, stop in pairwise(edges)
    )


def _furthest(costs: list[float], first: int, most: int) -> int:
    """Where a chunk that starts at step `first` must stop, with at most `most` steps."""
    return first + sum(1 for _ in takewhile(lambda load: load <= _TOLERANCE, accumulate(costs[first : first + most])))


def _full_edges(costs: list[float], most: int) -> list[int]:
    edges = [0]
    while edges[-1] < len(costs):
        edges.append(max(_furthest(costs, edges[-1], most), edges[-1] + 1))
    return edges


def _even_edges(costs: list[float], most: int) -> list[int]:
    """Each chunk takes its share of what is left, in frames or in motion, as long as the rest still fits."""
    earliest = [len(costs) - edge for edge in reversed(_full_edges(costs[::-1], most))]
    taken = [0.0, *accumulate(max(cost, 1 / most) for cost in costs)]
    edges = [0]
    for index, least in enumerate(earliest[1:]):
        first, chunks_left = edges[-1], len(earliest) - 1 - index
        fair = taken[first] + (taken[-1] - taken[first]) / chunks_left
        least = max(least, first + 1)
        stops = range(least, max(_furthest(costs, first, most), least) + 1)
        edges.append(min(stops, key=lambda stop: abs(taken[stop] - fair)))
    return edges


def _padded(start: float, steps: list[tuple[float, float]], length: int) -> Chunk:
    """Spread cameras between the frames until there are `length`, most of them where the motion is fastest."""
    parts = [1] * len(steps)
    for _ in range(length - 1 - len(steps)):
        parts[max(range(len(steps)), key=lambda index: (steps[index][1] + 1e-9) / parts[index])] += 1
    times = [start]
    for (end, _), count in zip(steps, parts):
        times += [*(start + (end - start) * part / count for part in range(1, count)), end]
        start = end
    return Chunk(torch.tensor(times, dtype=torch.float64))
