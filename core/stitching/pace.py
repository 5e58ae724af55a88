"""How many frames a move should have for stitching, whose model expects far more motion in one than a video has."""

import math

import torch

from ..cameras.limits import Limits, motion_costs
from ..cameras.path import CameraPath
from ..cameras.presets import FPS
from ..cameras.text import is_preset, parse_moves

_DEGREES, _METRES = 15.0, 0.4  # from one frame to the next, on the paper's fastest paths
_LEAST_FRAMES = 8  # one window
_PROBES = 4001  # frames in which a move's fastest moment is found
_TOLERANCE = 1.01  # so that exactly 15 degrees, rounded, is still one step


def paced_moves(text: str, *, fps: float | None = None, fov: float | None = None) -> CameraPath:
    """`parse_moves` in the fewest frames in which the camera is never faster than in the paper, at its frame rate."""
    if is_preset(text):
        return parse_moves(text, fps=fps, fov=fov)
    probe = parse_moves(text, _PROBES)
    stride = _METRES / probe.focus
    costs = motion_costs(probe, Limits(degrees=_DEGREES, travel=stride, rise=stride))
    # Those costs count an orbit only as a turn, but here its way counts too.
    fastest = float(torch.maximum(costs, probe.positions.diff(dim=0).norm(dim=1) / _METRES).max())
    # A loop has a step from its last frame to its first too.
    is_open = probe.closure is None
    frames = math.ceil(fastest * (_PROBES - is_open) / _TOLERANCE) + is_open
    return parse_moves(text, max(frames, _LEAST_FRAMES), fps=fps or FPS, fov=fov)
