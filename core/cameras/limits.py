"""How much of a path can be taken in one go."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import check_range
from .geometry import invert, rotation_angle
from .path import CameraPath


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
