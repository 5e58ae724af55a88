"""Generative View Stitching (arXiv 2510.24718): a long path sampled all at once, in overlapping windows."""

from .baselines import autoregress, stochsync
from .denoiser import Denoiser, Progress
from .photos import Pin, pin_photos
from .running import stitch
from .step import Guidance
from .team import Team, joined_team
from .windows import Window, WindowPlan, plan_windows

__all__ = [
    "Denoiser",
    "Guidance",
    "Pin",
    "Progress",
    "Team",
    "Window",
    "WindowPlan",
    "autoregress",
    "joined_team",
    "pin_photos",
    "plan_windows",
    "stitch",
    "stochsync",
]
