"""The camera path: the one value that both methods, the files and the editor share."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import torch
from torch import Tensor

from ..errors import MAX_FPS, DollyLoopError, check_frames, check_range
from .geometry import Size, blend_poses, crop_lens, invert

DEFAULT_FPS = 24.0
DEFAULT_FOCUS = 3.0  # a room, in DFoT's unit of about a metre


@dataclass(frozen=True, eq=False)
class CameraPath:
    """One pose and one lens for each frame, held as float32 on the CPU."""

    world_from_camera: Tensor  # (T, 4, 4), OpenCV's axes
    intrinsics: Tensor  # (T, 3, 3), normalised: the image spans 0 to 1
    _: KW_ONLY
    fps: float = DEFAULT_FPS
    focus: float = DEFAULT_FOCUS
    """The subject's depth from the first camera, in the path's unit."""
    subject: tuple[float, float] = (0.5, 0.5)
    """Where the first frame shows the subject, as x and y in 0..1."""
    lens_given: bool = True
    """False while the lens is only a default, which the photo's own replaces."""
    closure: Tensor | None = None
    """(4, 4) on a loop: the frame after the last is `closure @ world_from_camera[0]`, and shows the first again."""
    swing: Tensor | None = None
    """(T, 3, 3) on a path with orbits: how far each camera moves when the subject does."""

    def __post_init__(self) -> None:
        for name in ("world_from_camera", "intrinsics", "closure", "swing"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, torch.as_tensor(value).to("cpu", torch.float32))
        poses, lenses = self.world_from_camera, self.intrinsics
        if poses.shape[1:] != (4, 4) or lenses.shape != (len(poses), 3, 3):
            raise DollyLoopError(
                f"Got poses of shape {tuple(poses.shape)} and intrinsics of shape {tuple(lenses.shape)}, "
                "but a path needs (T, 4, 4) and (T, 3, 3); give one of each per frame."
            )
        check_frames(len(poses))
        check_range("frame rate", self.fps, 0.01, MAX_FPS)
        check_range("focus distance", self.focus, 1e-9, 1e12)
        for axis, value in zip("xy", self.subject):
            check_range(f"subject's {axis}", value, 0, 1)
        rotation = poses[:, :3, :3]
        rigid = ((rotation.mT @ rotation - torch.eye(3)).abs().amax((1, 2)) < 0.01) & (rotation.det() > 0)
        for good, fault in (
            (poses.isfinite().all(2).all(1) & lenses.isfinite().all(2).all(1), "holds NaN or infinity"),
            (rigid, "is scaled, sheared or mirrored, but it must be a rotation"),
            ((lenses[:, 0, 0] > 0) & (lenses[:, 1, 1] > 0), "has a focal length that is not above 0"),
        ):
            if not good.all():
                raise DollyLoopError(f"The camera of frame {int((~good).nonzero()[0])} {fault}; correct that camera.")

    def __len__(self) -> int:
        return len(self.world_from_camera)

    def __getitem__(self, frames: int | slice | Sequence[int] | Tensor) -> "CameraPath":
        """The chosen frames, as an open path in the same world."""
        index = torch.arange(len(self))[frames if isinstance(frames, slice) else torch.as_tensor(frames)].reshape(-1)
        return replace(
            self,
            world_from_camera=self.world_from_camera[index],
            intrinsics=self.intrinsics[index],
            closure=None,
            swing=None if self.swing is None else self.swing[index],
        )

    @property
    def positions(self) -> Tensor:  # (T, 3)
        return self.world_from_camera[:, :3, 3]

    def relative(self) -> "CameraPath":
        """The same motion in the first camera's axes."""
        world_from_first = self.world_from_camera[0].double()
        first_from_world = invert(world_from_first)
        turn = first_from_world[:3, :3]
        return replace(
            self,
            world_from_camera=first_from_world @ self.world_from_camera.double(),
            closure=None if self.closure is None else first_from_world @ self.closure.double() @ world_from_first,
            swing=None if self.swing is None else turn @ (self.swing - self.swing[0]).double() @ turn.T,
        )

    def at(self, times: Tensor) -> "CameraPath":
        """The open path at fractional frame numbers. On a loop they may run on to `len(self)`, across the seam."""
        poses = self.world_from_camera
        after_last = poses[-1] if self.closure is None else self.closure @ poses[0]
        before = times.floor().long().clamp(0, len(self) - 1)
        after = (before + 1).clamp(max=len(self) - 1) if self.closure is None else (before + 1) % len(self)
        share = (times.double() - before).clamp(0, 1)
        blended = blend_poses(poses[before], torch.cat([poses, after_last[None]])[before + 1], share)
        weight = share.float()[:, None, None]
        return replace(
            self,
            world_from_camera=blended,
            intrinsics=self.intrinsics[before].lerp(self.intrinsics[after], weight),
            closure=None,
            swing=None if self.swing is None else self.swing[before].lerp(self.swing[after], weight),
        )

    def resampled(self, frames: int) -> "CameraPath":
        """The same motion in another number of frames. The frame rate stays, so the duration changes."""
        check_frames(frames)
        if self.closure is None:
            return self.at(torch.linspace(0, len(self) - 1, frames, dtype=torch.float64))
        return replace(self.at(torch.arange(frames, dtype=torch.float64) * len(self) / frames), closure=self.closure)

    def with_focal(self, focal: float) -> "CameraPath":
        """The path with a first lens of `focal` times the frame's longer side. Its zooms keep their ratios."""
        intrinsics = self.intrinsics.clone()
        intrinsics[:, :2, :2] *= focal / self.focal
        return replace(self, intrinsics=intrinsics, lens_given=True)

    def fitted(
        self, size: Size, *, photo_focal: float | None = None, subject: tuple[float, float] | None = None
    ) -> "CameraPath":
        """The path for frames of `size`: square pixels, the photo's lens unless it has its own, and orbits that
        turn about the subject, which `subject` moves."""
        path = replace(self, intrinsics=crop_lens(self.intrinsics, size))
        if photo_focal is not None and not self.lens_given:
            path = path.with_focal(photo_focal)
        path = replace(path, subject=subject or self.subject)
        if self.swing is None:
            return path
        poses = path.world_from_camera.clone()
        poses[:, :3, 3] += self.swing @ (path.subject_position - self.subject_position)
        return replace(path, world_from_camera=poses)

    @property
    def subject_position(self) -> Tensor:  # (3,), in the world
        ray = self.intrinsics[0].inverse() @ torch.tensor([*self.subject, 1.0])
        return self.positions[0] + self.world_from_camera[0, :3, :3] @ ray * self.focus

    @property
    def focal(self) -> float:
        """The first frame's focal length, as a multiple of its longer side."""
        return float(self.intrinsics[0].diagonal()[:2].min())

    @property
    def fov_degrees(self) -> float:
        """The first frame's field of view across its longer side."""
        return math.degrees(2 * math.atan(0.5 / self.focal))
