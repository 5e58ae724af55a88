"""Cutting a path into chunks that are short in both time and motion."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.geometry import invert, rotation_angle
from ..cameras.path import CameraPath
from ..errors import MAX_FRAMES, check_range

_TOLERANCE = 1.001  # so that exactly 15 degrees, rounded, is still one chunk


@dataclass(frozen=True)
class Limits:
    """The most that one chunk may hold. The defaults are the paper's, for SVD."""

    length: int = 14  # frames, the first shared with the chunk before
    degrees: float = 15.0
    travel: float = 0.25  # sideways or forwards, as a share of the focus distance; a zoom counts like a dolly
    rise: float = 0.15  # up or down

    def __post_init__(self) -> None:
        check_range("chunk length", self.length, 2, 1000)
        check_range("most degrees per chunk", self.degrees, 0.1, 360)
        check_range("most travel per chunk", self.travel, 0.001, 1000)
        check_range("most rise per chunk", self.rise, 0.001, 1000)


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


def motion_costs(path: CameraPath, limits: Limits) -> Tensor:  # (T - 1,)
    """The share of one chunk's motion that each step from frame to frame takes."""
    poses = path.world_from_camera.double()
    step = invert(poses[:-1]) @ poses[1:]
    allowed = torch.tensor([limits.travel, limits.rise, limits.travel]) * path.focus
    subject = invert(poses)[:, :3] @ torch.cat([path.subject_position.double(), torch.ones(1)])
    # A pan moves the subject but not the camera, and an orbit the camera but not the subject. Both count as turns.
    travel = torch.minimum((step[:, :3, 3] / allowed).norm(dim=1), (subject.diff(dim=0) / allowed).norm(dim=1))
    zoom = path.intrinsics[:, 0, 0].double().log().diff().abs() / limits.travel
    return torch.stack([rotation_angle(step[:, :3, :3]).rad2deg() / limits.degrees, travel, zoom]).amax(0)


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
