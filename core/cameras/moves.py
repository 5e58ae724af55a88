"""Camera moves, and the rig that plays them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import DollyLoopError, check_frames
from .easing import easing_curve
from .geometry import pose, rotation_about
from .path import CameraPath


class Kind(NamedTuple):
    unit: str  # "degrees", "focus" (a fraction of it) or "factor"
    directions: dict[str, tuple[str, int]]  # each word's channel of the rig, and its sign
    typical: float


MOVES = {
    "orbit": Kind("degrees", {"left": ("yaw", 1), "right": ("yaw", -1), "up": ("pitch", -1), "down": ("pitch", 1)}, 12),
    "pan": Kind("degrees", {"left": ("pan", -1), "right": ("pan", 1)}, 10),
    "tilt": Kind("degrees", {"up": ("tilt", 1), "down": ("tilt", -1)}, 8),
    "roll": Kind("degrees", {"left": ("roll", -1), "right": ("roll", 1)}, 10),
    "dolly": Kind("focus", {"in": ("z", 1), "out": ("z", -1)}, 0.2),
    "truck": Kind("focus", {"left": ("x", -1), "right": ("x", 1)}, 0.15),
    "pedestal": Kind("focus", {"up": ("y", -1), "down": ("y", 1)}, 0.1),
    "zoom": Kind("factor", {"in": ("zoom", 1), "out": ("zoom", -1)}, 1.3),
    "dolly zoom": Kind("focus", {"in": ("vertigo", 1), "out": ("vertigo", -1)}, 0.25),
    "wave": Kind("focus", {"up": ("y", -1), "down": ("y", 1), "left": ("x", -1), "right": ("x", 1)}, 0.04),
}


class Move(NamedTuple):
    kind: str
    direction: str
    amount: float
    cycles: float = 1  # of a wave


class Step(NamedTuple):
    """Moves that play at once. With none, the camera holds still."""

    moves: tuple[Move, ...]
    easing: str = "linear"
    duration: float = 1  # relative to the other steps


@dataclass(frozen=True)
class _Rig:
    """N states of the camera, in float64."""

    rotation: Tensor  # (N, 3, 3)
    position: Tensor  # (N, 3)
    swing: Tensor  # (N, 3, 3)
    zoom: Tensor  # (N,)

    def play(self, step: Step, time: Tensor, subject: Tensor, focus: float) -> "_Rig":
        """The states at `time` (0..1) into `step`, starting from this rig's only one."""
        channel = _channels(step, time, focus)
        rotation, position, (right, down, forward) = self.rotation[0], self.position[0], torch.eye(3).double()
        zoom = self.zoom * channel["zoom"].exp()
        if channel["vertigo"].any():
            distance = float((subject - position) @ rotation[:, 2])
            if distance <= max(float(channel["vertigo"].max()), 0):
                raise DollyLoopError(
                    f"The dolly zoom goes {float(channel['vertigo'].max()) / focus:g} towards a subject that is "
                    f"{distance / focus:g} away, but it must stop short of it; make it shorter."
                )
            zoom = zoom * (1 - channel["vertigo"] / distance)
        travel = torch.stack([channel["x"], channel["y"], channel["z"] + channel["vertigo"]], -1) @ rotation.T
        # As on a tripod, pans and sideways orbits turn about the world's vertical, so the horizon stays level.
        aim = rotation_about(down, channel["pan"]) @ rotation
        aim = aim @ rotation_about(right, channel["tilt"]) @ rotation_about(forward, channel["roll"])
        orbit = rotation_about(down, channel["yaw"]) @ rotation_about(rotation[:, 0], channel["pitch"])
        arm = (orbit @ (position + travel - subject)[..., None])[..., 0]
        return _Rig(orbit @ aim, subject + arm, orbit @ (self.swing - torch.eye(3)) + torch.eye(3), zoom)


def _channels(step: Step, time: Tensor, focus: float) -> dict[str, Tensor]:
    progress = easing_curve(step.easing)(time)
    channels: dict[str, Tensor] = defaultdict(lambda: torch.zeros_like(time))
    for move in step.moves:
        kind = MOVES[move.kind]
        name, sign = kind.directions[move.direction]
        if kind.unit == "factor":
            size = math.log(move.amount)
        else:
            size = math.radians(move.amount) if kind.unit == "degrees" else move.amount * focus
        shape = (2 * math.pi * move.cycles * progress).sin() if move.kind == "wave" else progress
        channels[name] = channels[name] + sign * size * shape
    return channels


def play(steps: Sequence[Step], frames: int, start: CameraPath, *, loop: bool = False) -> CameraPath:
    """`frames` cameras that follow `steps` from the last camera of `start`, the first of them being that camera.

    A loop that does not come back by itself retraces its way. Either way no frame is doubled.
    """
    check_frames(frames)
    subject, last = start.subject_position.double(), start.world_from_camera[-1:].double()
    swing = torch.zeros(1, 3, 3) if start.swing is None else start.swing[-1:]
    rigs = [_Rig(last[:, :3, :3], last[:, :3, 3], swing.double(), torch.ones(1).double())]
    for step in steps:
        rigs.append(rigs[-1].play(step, torch.ones(1).double(), subject, start.focus))

    time, intervals = _timeline(frames, loop, returns=_same(rigs[0], rigs[-1], start.focus))
    ends = torch.tensor([0.0, *(step.duration for step in steps)]).double().cumsum(0)
    ends = ends / ends[-1]
    # Steps end on frames where they can: a turn between two frames would show the same picture twice.
    on_frames = (ends * intervals).round() / intervals
    ends = on_frames if (on_frames.diff() > 0).all() else ends
    owner = torch.bucketize(time, ends[1:-1])
    poses, swings, zooms = torch.empty(frames, 4, 4), torch.empty(frames, 3, 3), torch.empty(frames)
    for index in owner.unique().tolist():
        mine, step = owner == index, steps[index]
        rig = rigs[index].play(step, (time[mine] - ends[index]) / ends.diff()[index], subject, start.focus)
        poses[mine], swings[mine] = pose(rig.rotation, rig.position).float(), rig.swing.float()
        zooms[mine] = rig.zoom.float()
    intrinsics = start.intrinsics[-1].repeat(frames, 1, 1)
    intrinsics[:, :2, :2] *= zooms[:, None, None]
    return CameraPath(
        poses,
        intrinsics,
        fps=start.fps,
        focus=start.focus,
        subject=start.subject,
        lens_given=start.lens_given,
        closure=torch.eye(4) if loop else None,
        swing=swings,
    )


def _same(a: _Rig, b: _Rig, focus: float) -> bool:
    gaps = (a.rotation - b.rotation, (a.position - b.position) / focus, a.zoom - b.zoom)
    return all(float(gap.abs().max()) < 1e-6 for gap in gaps)


def _timeline(frames: int, loop: bool, returns: bool) -> tuple[Tensor, int]:
    """Each frame's time in 0..1, and the number of intervals between frames on the way out."""
    index = torch.arange(frames).double()
    if not loop:
        return index / max(frames - 1, 1), max(frames - 1, 1)
    if returns:
        return index / frames, frames
    turn = (frames + 1) // 2
    return torch.minimum(index / turn, (frames - index) / max(frames - turn, 1)), turn
