"""The camera path, which both methods, the files and the editor share, and the move that is not yet one."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from ..errors import MAX_FPS, DollyLoopError, check_frames, check_range
from .framing import Framing
from .geometry import DEFAULT_FOCAL, Size, blend_poses, crop_lens, focal_of, fov_of, invert, lens, zoomed

DEFAULT_FPS = 24.0
DEFAULT_FOCUS = 3.0  # a room, in DFoT's unit of about a metre

_CLOSEST = 4.0  # a camera that comes nearer than this is passing by

AnyPath = TypeVar("AnyPath", bound="CameraPath")


def spaced_frames(frames: int, count: int) -> Tensor:
    """The numbers of at most `count` of so many frames, evenly from the first to the last."""
    return torch.linspace(0, frames - 1, min(frames, count)).round().long()


@dataclass(frozen=True, eq=False)
class CameraPath:
    """One pose and one lens for each frame, held as float32 on the CPU. Nothing moves these cameras."""

    world_from_camera: Tensor  # (T, 4, 4), OpenCV's axes
    intrinsics: Tensor  # (T, 3, 3), normalised: the image spans 0 to 1
    _: KW_ONLY
    fps: float = DEFAULT_FPS
    focus: float = DEFAULT_FOCUS
    """The subject's depth from the photo's camera, in the path's unit."""
    subject: Tensor | None = None
    """(3,) in the world. Without it, the subject is `focus` straight ahead of the first camera."""
    closure: Tensor | None = None
    """(4, 4) on a loop: the frame after the last is `closure @ world_from_camera[0]`, and shows the first again."""
    framing: Framing | None = None
    """Once the path has met its photo: the frames' size, and how they lie on it."""
    designed: bool = False
    """The cameras were made up for a photo, and not tracked or exported from a real shot."""

    _BLENDED: ClassVar[tuple[str, ...]] = ("intrinsics",)  # what else has a value for each frame

    def __post_init__(self) -> None:
        for name in ("world_from_camera", "subject", "closure", *self._BLENDED):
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

    def __getitem__(self: AnyPath, frames: int | slice | Sequence[int] | Tensor) -> AnyPath:
        """The chosen frames, as an open path in the same world and with the same subject."""
        index = torch.arange(len(self))[frames if isinstance(frames, slice) else torch.as_tensor(frames)].reshape(-1)
        chosen = {name: getattr(self, name)[index] for name in ("world_from_camera", *self._BLENDED)}
        return replace(self, **chosen, subject=self.subject_position, closure=None)

    def spaced(self, count: int) -> "CameraPath":
        """At most `count` of the cameras, evenly from the first to the last."""
        return self[spaced_frames(len(self), count)]

    def at(self: AnyPath, times: Tensor) -> AnyPath:
        """The open path at fractional frame numbers. On a loop they may run on to `len(self)`, across the seam."""
        poses = self.world_from_camera
        after_last = poses[-1] if self.closure is None else self.closure @ poses[0]
        before = times.floor().long().clamp(0, len(self) - 1)
        after = (before + 1).clamp(max=len(self) - 1) if self.closure is None else (before + 1) % len(self)
        share = (times.double() - before).clamp(0, 1)
        blended: dict[str, Any] = {
            "world_from_camera": blend_poses(poses[before], torch.cat([poses, after_last[None]])[before + 1], share)
        }
        for name in self._BLENDED:
            values = getattr(self, name)
            blended[name] = values[before].lerp(values[after], share.float().view(-1, *[1] * (values.ndim - 1)))
        return replace(self, **blended, subject=self.subject_position, closure=None)

    def resampled(self: AnyPath, frames: int) -> AnyPath:
        """The same motion in another number of frames. The frame rate stays, so the duration changes."""
        check_frames(frames)
        if self.closure is None:
            return self.at(torch.linspace(0, len(self) - 1, frames, dtype=torch.float64))
        return replace(self.at(torch.arange(frames, dtype=torch.float64) * len(self) / frames), closure=self.closure)

    def followed_by(self: AnyPath, more: AnyPath) -> AnyPath:
        names = ("world_from_camera", *self._BLENDED)
        joined: dict[str, Any] = {name: torch.cat([getattr(self, name), getattr(more, name)]) for name in names}
        return replace(more, **joined)

    def relative(self) -> "CameraPath":
        """The same cameras in the first one's axes."""
        world_from_first = self.world_from_camera[0].double()
        first_from_world = invert(world_from_first)
        return replace(
            self.final(),
            world_from_camera=first_from_world @ self.world_from_camera.double(),
            subject=self.subject_from(0),
            closure=None if self.closure is None else first_from_world @ self.closure.double() @ world_from_first,
        )

    def fitted(self: AnyPath, size: Size) -> AnyPath:
        """The same cameras with their lenses cropped centrally to frames of `size`, so that pixels are square."""
        return replace(self, intrinsics=crop_lens(self.intrinsics, size))

    def with_focal(self, focal: float | None) -> "Move":
        """The path as a move on a photo whose focal length is `focal` times its longer side, or with None on any
        photo. Its zooms keep their ratios."""
        zoom = self.intrinsics[:, 0, 0] / self.intrinsics[0, 0, 0]
        move = Move(**self._as_fields(), zoom=zoom, roll=torch.zeros(len(self)), swing=torch.zeros(len(self), 3, 3))
        return move.with_focal(focal)

    def final(self) -> "CameraPath":
        """The cameras as they now stand."""
        return CameraPath(**self._as_fields()) if isinstance(self, Move) else self

    def _as_fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(CameraPath)}

    @property
    def positions(self) -> Tensor:  # (T, 3)
        return self.world_from_camera[:, :3, 3]

    @property
    def subject_position(self) -> Tensor:  # (3,), in the world
        if self.subject is not None:
            return self.subject
        return self.positions[0] + self.world_from_camera[0, :3, 2] * self.focus

    def subject_from(self, frame: int) -> Tensor:  # (3,), in that camera's axes
        return (self.subject_position - self.positions[frame]) @ self.world_from_camera[frame, :3, :3]

    @property
    def frame_size(self) -> Size:
        """Of a path that has met its photo."""
        assert self.framing is not None
        return self.framing.size

    @property
    def approach(self) -> Tensor:  # (T,)
        """How many times nearer to the subject each camera is than the focus, from 1 to `_CLOSEST`."""
        return (self.focus / (self.positions - self.subject_position).norm(dim=1)).clamp(1, _CLOSEST)

    @property
    def lens_given(self) -> bool:
        """False while the lens is only a default, which the photo's own replaces."""
        return True

    @property
    def focal(self) -> float:
        """The first frame's focal length, as a multiple of its longer side."""
        return focal_of(self.intrinsics[0])

    @property
    def fov_degrees(self) -> float:
        """The first frame's field of view across its longer side."""
        return fov_of(self.intrinsics[0])


@dataclass(frozen=True, eq=False, kw_only=True)
class Move(CameraPath):
    """A recipe that still needs a photo's subject and lens; `binding.bind` makes final cameras of it.

    Until then its cameras are those for all that is known so far, at first a central subject and a default lens. That
    serves wherever there is no photo, as in stitching.
    """

    zoom: Tensor  # (T,): each focal length over the photo's
    roll: Tensor  # (T,) radians
    swing: Tensor  # (T, 3, 3): how far each camera moves when the subject does
    zooms_on_subject: bool = False  # or else on the middle of the frame
    photo_focal: float | None = None  # as the user gave it, a multiple of the photo's longer side

    _BLENDED = ("intrinsics", "zoom", "roll", "swing")

    @property
    def lens_given(self) -> bool:
        return self.photo_focal is not None

    def with_focal(self, focal: float | None) -> "Move":
        # A window's lens goes with its framing. Any other keeps its shape, which a camera file may have given it.
        intrinsics = zoomed(lens(DEFAULT_FOCAL), self.zoom) if self.framing else self.intrinsics.clone()
        if focal is not None:
            intrinsics[:, :2, :2] *= focal * float(self.zoom[0]) / focal_of(intrinsics[0])
        return replace(self, intrinsics=intrinsics, photo_focal=focal, framing=None)
