"""Camera moves, and the rig that plays them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import DollyLoopError, check_frames
from .easing import easing_curve
from .geometry import pose, rotation_about, steered
from .path import CameraPath, Move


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


class Motion(NamedTuple):
    kind: str
    direction: str
    amount: float
    cycles: float = 1  # of a wave


class Phase(NamedTuple):
    """Motions that play at once. With none, the camera holds still."""

    motions: tuple[Motion, ...]
    easing: str = "linear"
    duration: float = 1  # relative to the other phases


class _Subject(NamedTuple):
    position: Tensor  # (3,), in the world
    ray: Tensor  # (3,), towards its place in the photo, with z = 1
    focus: float


@dataclass(frozen=True)
class _Rig:
    """N states of the camera, in float64. `Move` says what the last three are."""

    rotation: Tensor  # (N, 3, 3)
    position: Tensor  # (N, 3)
    swing: Tensor  # (N, 3, 3)
    zoom: Tensor  # (N,)
    roll: Tensor  # (N,)

    def play(self, phase: Phase, time: Tensor, subject: _Subject) -> "_Rig":
        """The states at `time` (0..1) into `phase`, starting from this rig's only one."""
        channel, identity = _channels(phase, time, subject.focus), torch.eye(3).double()
        rotation, position, (right, down, forward) = self.rotation[0], self.position[0], identity
        zoom = self.zoom * channel["zoom"].exp()
        if channel["vertigo"].any():
            distance = float((subject.position - position) @ rotation[:, 2])
            if distance <= max(float(channel["vertigo"].max()), 0):
                raise DollyLoopError(
                    f"The dolly zoom goes {float(channel['vertigo'].max()) / subject.focus:g} towards a subject that "
                    f"is {distance / subject.focus:g} away, but it must stop short of it; make it shorter."
                )
            zoom = zoom * (1 - channel["vertigo"] / distance)
        # A dolly heads for the subject's place in the frame, so the camera follows the subject sideways too.
        advance = (channel["z"] + channel["vertigo"])[:, None]
        travel = (channel["x"][:, None] * right + channel["y"][:, None] * down + advance * subject.ray) @ rotation.T
        swing = self.swing + advance[..., None] / subject.focus * rotation * (right + down)
        # As on a tripod, pans and sideways orbits turn about the world's vertical, so the horizon stays level.
        aim = rotation_about(down, channel["pan"]) @ rotation
        aim = aim @ rotation_about(right, channel["tilt"]) @ rotation_about(forward, channel["roll"])
        orbit = rotation_about(down, channel["yaw"]) @ rotation_about(rotation[:, 0], channel["pitch"])
        arm = (orbit @ (position + travel - subject.position)[..., None])[..., 0]
        swing = orbit @ (swing - identity) + identity
        return _Rig(orbit @ aim, subject.position + arm, swing, zoom, self.roll + channel["roll"])


def _channels(phase: Phase, time: Tensor, focus: float) -> dict[str, Tensor]:
    progress = easing_curve(phase.easing)(time)
    channels: dict[str, Tensor] = defaultdict(lambda: torch.zeros_like(time))
    for motion in phase.motions:
        kind = MOVES[motion.kind]
        name, sign = kind.directions[motion.direction]
        if kind.unit == "factor":
            size = math.log(motion.amount)
        else:
            size = math.radians(motion.amount) if kind.unit == "degrees" else motion.amount * focus
        shape = (2 * math.pi * motion.cycles * progress).sin() if motion.kind == "wave" else progress
        channels[name] = channels[name] + sign * size * shape
    return channels


def play(phases: Sequence[Phase], frames: int, start: CameraPath, *, loop: bool = False) -> CameraPath:
    """`frames` cameras that follow `phases` from the last camera of `start`, the first of them being that camera.

    They are a `Move` if `start` is. A loop that does not come back by itself retraces its way, and doubles no frame.
    """
    check_frames(frames)
    ahead = start.subject_from(0).double()
    subject = _Subject(start.subject_position.double(), ahead / ahead[2], start.focus)
    last = start[-1] if isinstance(start, Move) else start[-1].with_focal(None)
    state = (last.world_from_camera[:, :3, :3], last.positions, last.swing, last.zoom, last.roll)
    rigs = [_Rig(*(each.double() for each in state))]
    for phase in phases:
        rigs.append(rigs[-1].play(phase, torch.ones(1).double(), subject))

    time, intervals = _timeline(frames, loop, returns=_same(rigs[0], rigs[-1], start.focus))
    ends = torch.tensor([0.0, *(phase.duration for phase in phases)]).double().cumsum(0)
    ends = ends / ends[-1]
    # Phases end on frames where they can: a turn between two frames would show the same picture twice.
    on_frames = (ends * intervals).round() / intervals
    ends = on_frames if (on_frames.diff() > 0).all() else ends
    owner = torch.bucketize(time, ends[1:-1])
    poses, swing, zoom, roll = (torch.empty(frames, *shape) for shape in ((4, 4), (3, 3), (), ()))
    for index in owner.unique().tolist():
        mine = owner == index
        rig = rigs[index].play(phases[index], (time[mine] - ends[index]) / ends.diff()[index], subject)
        for whole, part in zip(
            (poses, swing, zoom, roll), (pose(rig.rotation, rig.position), rig.swing, rig.zoom, rig.roll)
        ):
            whole[mine] = part.float()
    x, y, _ = (start.intrinsics[-1] @ subject.ray.float()).tolist()
    move = replace(
        last,
        world_from_camera=poses,
        intrinsics=steered(start.intrinsics[-1], zoom / last.zoom, roll - last.roll, (x, y)),
        closure=torch.eye(4) if loop else None,
        framing=start.framing,
        swing=swing,
        zoom=zoom,
        roll=roll,
        zooms_on_subject=True,
    )
    return move if isinstance(start, Move) else move.final()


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
