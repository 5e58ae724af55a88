"""Cameras for a video whose frames are unevenly spaced, as a phone's or a screen recorder's are."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from ..cameras.path import CameraPath

_ROUNDING = 0.55  # frames by which a container's coarse clock may move an evenly spaced one


def rate_varies(times: Sequence[float]) -> bool:
    """`times` are in frames. Those that run backwards, as in some AVI files, say nothing."""
    given = torch.tensor(times, dtype=torch.float64)
    even = torch.linspace(times[0], times[-1], len(times), dtype=torch.float64)
    return bool((given.diff() > 0).all() and (given - even).abs().max() > _ROUNDING)


def steady_length(times: Sequence[float]) -> int:
    """How many frames the video would have if none had been dropped."""
    return max(round(times[-1] - times[0]) + 1, len(times)) if rate_varies(times) else len(times)


def cameras_at(path: CameraPath, times: Sequence[float]) -> CameraPath:
    """The camera at each of `times`, on a path that runs from the first of them to the last."""
    shares = (torch.tensor(times, dtype=torch.float64) - times[0]) / (times[-1] - times[0])
    return replace(path.at(shares * (len(path) - 1)), closure=path.closure)
