"""The named paths of the Generative View Stitching paper, in DFoT's unit of about a metre."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import DollyLoopError, check_frames, check_range
from .geometry import DEFAULT_FOCAL, lens, pose, rotation_about
from .path import CameraPath

FPS = 6.0  # these cameras move as far in one frame as a walker's does in several
_LAP = 24  # frames of 15 degrees
_SLOPE = math.radians(30)


def _turning(laps: int, radius: float) -> Tensor:  # (T + 1, 4, 4)
    heading = torch.arange(laps * _LAP + 1).double() % _LAP * (2 * math.pi / _LAP)
    position = radius * torch.stack([1 - heading.cos(), torch.zeros_like(heading), heading.sin()], -1)
    return _aimed(position, heading, torch.zeros_like(heading))


def _walking(stride: float, turns: list[float], slopes: list[float]) -> Tensor:  # (T + 1, 4, 4)
    """Strides that each turn right and climb by their entry, in radians. Corners and landings are rounded off."""
    kernel = torch.tensor([1.0, 4, 6, 4, 1], dtype=torch.float64).view(1, 1, 5) / 16
    turn, slope = functional.conv1d(torch.tensor([[turns], [slopes]], dtype=torch.float64), kernel, padding=2)[:, 0]
    heading = functional.pad(turn.cumsum(0), (1, 0))
    course = heading[:-1] + turn / 2
    strides = stride * torch.stack([course.sin() * slope.cos(), -slope.sin(), course.cos() * slope.cos()], -1)
    # A walker on stairs looks only part of the way up them.
    return _aimed(functional.pad(strides.cumsum(0), (0, 0, 1, 0)), heading, functional.pad(slope, (1, 0)) / 2)


def _staircase(flights: list[int]) -> Tensor:
    """Half a rectangle of 60 frames for each flight, which goes a storey up (1) or down (-1)."""
    corner, landing = [math.pi / 12] * 6, [0.0] * 9
    turns = [*landing, *corner, *[0.0] * 30, *corner, *landing]
    slopes = [way * _SLOPE * (23 <= stride < 37) for way in flights for stride in range(60)]
    return _walking(0.4, turns * len(flights), slopes)


def _aimed(position: Tensor, heading: Tensor, pitch: Tensor) -> Tensor:
    right, down, _ = torch.eye(3).double()
    return pose(rotation_about(down, heading) @ rotation_about(right, pitch), position)


class _Preset(NamedTuple):
    poses: Callable[[int], Tensor]  # for a number of laps, with the pose that follows the last
    loops: bool
    laps: int | None = None  # the default, if it takes any


_PRESETS = {
    "panorama": _Preset(lambda laps: _turning(laps, 0), loops=True, laps=1),
    "circle": _Preset(lambda laps: _turning(laps, 1.5), loops=True, laps=1),
    "straight line": _Preset(lambda _: _walking(0.25, [0.0] * 48, [0.0] * 48), loops=False),
    "stairs": _Preset(lambda _: _walking(0.25, [0.0] * 24, [0.0] * 5 + [_SLOPE] * 15 + [0.0] * 4), loops=False),
    "staircase circuit": _Preset(lambda _: _staircase([1, -1]), loops=True),
    "impossible staircase": _Preset(lambda _: _staircase([1, 1]), loops=True),
    "indefinite staircase": _Preset(lambda laps: _staircase([1, 1] * laps), loops=False, laps=9),
}
PRESETS: dict[str, bool] = {name: each.laps is not None for name, each in _PRESETS.items()}  # whether it takes laps


def preset_path(name: str, *, laps: int | None = None, frames: int | None = None) -> CameraPath:
    """The preset with the default lens, in the paper's own frame count unless `frames` is given."""
    if name not in _PRESETS:
        raise DollyLoopError(f"There is no preset {name!r}; choose one of {', '.join(PRESETS)}.")
    preset = _PRESETS[name]
    if laps is not None:
        if preset.laps is None and laps != 1:
            raise DollyLoopError(f"The preset {name!r} got {laps} laps, but it has none; leave the number out.")
        check_range("number of laps", laps, 1, 800)
    if frames is not None:
        check_frames(frames)
    poses = preset.poses(laps or preset.laps or 1)
    count = len(poses) - 1
    path = CameraPath(
        poses[:-1],
        lens(DEFAULT_FOCAL).repeat(count, 1, 1),
        fps=FPS,
        designed=True,
        closure=poses[-1].round(decimals=9) if preset.loops else None,  # the first pose is the identity
    ).with_focal(None)
    return path if frames in (None, count) else path.resampled(frames or count)
