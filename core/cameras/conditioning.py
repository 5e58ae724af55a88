"""A path in the forms that camera-trained video models take."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ..errors import DollyLoopError, check_range
from .formats.fitting import scaled
from .formats.tables import realestate_rows
from .geometry import Size, pixel_centres
from .path import DEFAULT_FOCUS, CameraPath

MAX_EMBEDDING_BYTES = 32 << 30
WAN_GROUP = 4  # frames in one latent, but for the first
_CAMERACTRL_ASPECT = 16 / 9


def in_room_units(path: CameraPath, translation_scale: float = 1.0) -> CameraPath:
    """The path from its first camera, with the subject a few units away, as in the rooms these models learnt from."""
    check_range("translation scale", translation_scale, 0, 1000)
    path = scaled(path.relative(), DEFAULT_FOCUS / path.focus)
    poses = path.world_from_camera.clone()
    poses[:, :3, 3] *= translation_scale
    return replace(path, world_from_camera=poses)


def wan_length(frames: int) -> int:
    """The nearest frame count that Wan takes: 4n + 1."""
    return (frames + 1) // WAN_GROUP * WAN_GROUP + 1


def wan_embedding(path: CameraPath, size: Size, on_frame: Callable[[], None] | None = None) -> Tensor:
    """Pluecker rays (moment, direction) as (1, 24, (T + 3) / 4, H, W): each of the 6 channels for 4 frames in turn."""
    if len(path) != wan_length(len(path)):
        raise DollyLoopError(f"The path has {len(path)} frames, but Wan takes 4n + 1; use {wan_length(len(path))}.")
    slots, pixels = len(path) + WAN_GROUP - 1, size[0] * size[1]
    if (needed := 24 * slots * pixels) > MAX_EMBEDDING_BYTES:
        raise DollyLoopError(
            f"The rays of {len(path)} frames at {size[1]}x{size[0]} take {needed >> 30} GB, but the limit is "
            f"{MAX_EMBEDDING_BYTES >> 30}; use fewer or smaller frames."
        )
    rotations = path.world_from_camera[:, :3, :3]
    moments = torch.linalg.cross(path.positions[:, :, None].expand_as(rotations), rotations, dim=1)
    ray_from_direction = torch.cat([moments, rotations], 1)  # (T, 6, 3)
    centres = pixel_centres(size).reshape(-1, 3).T
    rays = torch.empty(6, WAN_GROUP, slots // WAN_GROUP, pixels)
    for slot in range(slots):
        frame = max(slot - (WAN_GROUP - 1), 0)  # the first frame fills a latent by itself
        if slot == 0 or (frame and not torch.equal(path.intrinsics[frame], path.intrinsics[frame - 1])):
            directions = path.intrinsics[frame].inverse() @ centres
            directions *= directions.square().sum(0).rsqrt()
        torch.mm(ray_from_direction[frame], directions, out=rays[:, slot % WAN_GROUP, slot // WAN_GROUP])
        if on_frame and slot >= WAN_GROUP - 1:
            on_frame()
    return rays.view(1, 6 * WAN_GROUP, -1, *size)


def cameractrl_poses(path: CameraPath, size: Size) -> list[list[float]]:
    """RealEstate10K's rows. Their readers take the lens to be a 16:9 frame's and crop it to the video's `size`, so
    this is the 16:9 lens that the crop turns into the path's."""
    rows = realestate_rows(path.fitted(size))
    widening = _CAMERACTRL_ASPECT * size[0] / size[1]
    rows[:, 1:3] /= (max(widening, 1), max(1 / widening, 1))
    return rows.tolist()
