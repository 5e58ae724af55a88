"""Cutting a path into chunks that are short in both time and motion."""

import math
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


def plan_chunks(path: CameraPath, limits: Limits | None = None) -> tuple[Chunk, ...]:
    """Chunks of exactly `limits.length` cameras, each starting where the last ended, that hold every frame once."""
    limits = limits or Limits()
    costs = motion_costs(path, limits).tolist()
    check_range("number of chunks that this path needs", math.ceil(sum(costs)), 0, MAX_FRAMES)
    steps = []  # where each ends, and the share of a chunk's motion that it takes
    for frame, cost in enumerate(costs):
        parts = max(math.ceil(cost / _TOLERANCE), 1)
        steps += [(frame + (part + 1) / parts, cost / parts) for part in range(parts)]

    chunks, start, load = [], 0.0, 0.0
    taken: list[tuple[float, float]] = []
    for end, cost in steps:
        if taken and (load + cost > _TOLERANCE or len(taken) == limits.length - 1):
            chunks.append(_padded(start, taken, limits.length))
            start, load, taken = taken[-1][0], 0.0, []
        taken.append((end, cost))
        load += cost
    return (*chunks, _padded(start, taken or [(0.0, 0.0)], limits.length))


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
