"""Generative View Stitching (Song et al. 2025): a long path sampled all at once, in overlapping windows."""

from .baselines import autoregress, stochsync
from .denoiser import Denoiser, Progress
from .sampler import stitch
from .step import Guidance
from .windows import Window, WindowPlan, plan_windows

__all__ = [
    "Denoiser",
    "Guidance",
    "Progress",
    "Window",
    "WindowPlan",
    "autoregress",
    "plan_windows",
    "stitch",
    "stochsync",
]
