"""A whole shot through a video model in one pass: the control video that goes in, and the video that comes of it.

A closed path runs on past its end, over its own first frames. The model then draws the seam as an ordinary stretch of
video, and those frames morph from their second drawing into their first. Context windows that wrap round cannot do so:
VACE's reference, and Wan's first latent of a single frame, would lie in the middle of the window at the seam.
"""

import math

import torch
from torch import Tensor

from ..cameras.conditioning import WAN_GROUP
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..filters import Size
from .seams import MORPH_STEPS, morphed

SIZE_MULTIPLE = 16  # Wan's latents have an eighth of the size, and its tokens are two of them across


def control_order(path: CameraPath) -> Tensor:  # (4n + 1,)
    """The path's frame for each of the control video's. An open path holds its last frame up to Wan's length."""
    needed = len(path) + _run_on(path)
    frames = torch.arange(math.ceil((needed - 1) / WAN_GROUP) * WAN_GROUP + 1)
    return frames.clamp(max=len(path) - 1) if path.closure is None else frames % len(path)


def check_control(count: int, size: Size, path: CameraPath) -> None:
    if count != len(path):
        raise DollyLoopError(
            f"Got {count} frames or masks for a path of {len(path)}, but each camera needs one; "
            "take them and the path from one Splat Warp."
        )
    if any(side % SIZE_MULTIPLE for side in size):
        raise DollyLoopError(
            f"The frames are {size[1]}x{size[0]}, but Wan needs multiples of {SIZE_MULTIPLE}; "
            f"set Frame Photo's multiple to {SIZE_MULTIPLE}."
        )


def finished_shot(frames: Tensor, path: CameraPath) -> Tensor:  # (4n + 1, 3, H, W) -> (T, 3, H, W)
    """One frame for each camera, from what a model made of the control video."""
    if len(frames) != (length := len(control_order(path))):
        raise DollyLoopError(
            f"The model gave {len(frames)} frames, but its control video had {length}; feed it the length from "
            "Whole Shot Control, and remove VACE's reference with Trim Video Latent."
        )
    video, steps = frames[: len(path)].clone(), _run_on(path)
    for index in range(steps):
        video[index] = morphed(frames[len(path) + index], frames[index], index / steps)
    return video


def _run_on(path: CameraPath) -> int:
    return 0 if path.closure is None else min(MORPH_STEPS, len(path))
