"""A view is an image with its depth and camera. A scene is a sequence of views."""

from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor

from ..cameras.geometry import Size, invert, unproject
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from .filters import erode, halve, resize, spread

_UNKNOWN = 2.0**110  # above any inverse depth


@dataclass(frozen=True, eq=False)
class View:
    image: Tensor  # (3, H, W) in 0..1
    depth: Tensor  # (H, W) along z, in the path's unit: 0 or NaN is unknown, and infinity is sky
    world_from_camera: Tensor  # (4, 4)
    intrinsics: Tensor  # (3, 3), normalised
    _: KW_ONLY
    generation: int = 0
    """0 for a photo; for a generated picture, one more than the views it was made from. Lower is trusted more."""
    frame: int | None = None
    """For a frame of a clip, the only frame of the path that it is shown in."""

    def __post_init__(self) -> None:
        if self.image.ndim != 3 or self.image.shape != (3, *self.depth.shape) or not self.depth.numel():
            raise DollyLoopError(
                f"Got an image of shape {tuple(self.image.shape)} with depth of shape {tuple(self.depth.shape)}, "
                "but a view needs (3, H, W) and (H, W); resize one to the other."
            )
        if not self.image.is_floating_point():
            raise DollyLoopError(f"The image is {self.image.dtype}, but a view needs floats in 0..1; divide it by 255.")
        if self.image.sum(dtype=torch.float32).isnan():
            raise DollyLoopError("The image has NaN pixels, but a view needs colours in 0..1; check what made it.")
        camera = self.camera
        object.__setattr__(self, "world_from_camera", camera.world_from_camera[0])
        object.__setattr__(self, "intrinsics", camera.intrinsics[0])

    @property
    def size(self) -> Size:
        return self.image.shape[1], self.image.shape[2]

    @property
    def camera(self) -> CameraPath:
        return CameraPath(self.world_from_camera[None], self.intrinsics[None])

    def seen_from(self, other: "View") -> tuple[Tensor, Tensor]:
        """Where `other` sees each pixel, (2, H, W) with -1 to 1 across its image, and at what depth, (H, W)."""
        projection = other.intrinsics @ (invert(other.world_from_camera) @ self.world_from_camera)[:3]
        projection = projection.to(self.depth.device)
        points = unproject(self.depth.clamp(max=1e9), self.intrinsics) @ projection[:, :3].T + projection[:, 3]
        depth = points[..., 2].clamp(min=1e-9)
        return (points[..., :2] / depth[..., None] * 2 - 1).movedim(-1, 0).clamp(-2, 2), depth

    def stands_at(self, path: CameraPath) -> Tensor:  # (T,) bool
        """Which cameras of `path` are this view's own, to within rounding."""
        poses = torch.isclose(path.world_from_camera, self.world_from_camera, rtol=1e-6, atol=1e-6)
        lenses = torch.isclose(path.intrinsics, self.intrinsics, rtol=1e-6, atol=1e-6)
        return poses.all(2).all(1) & lenses.all(2).all(1)


Scene = tuple[View, ...]


def inverse_depth(depth: Tensor) -> Tensor:
    """1 / depth in float32: 0 for sky, and NaN where the depth is unknown."""
    depth = depth.float()
    known = depth.clone().gt_(1e-30)
    return depth.reciprocal().mul_(known.div_(known))  # 0 / 0 is the NaN


def known_inverse_depth(depth: Tensor, fallback: float) -> Tensor:  # (H, W)
    """Inverse depth with its unknown pixels filled. Gaps mostly lie in an edge's shadow, so they take the far side."""
    inverse = inverse_depth(depth).nan_to_num_(_UNKNOWN)
    if inverse.min() == _UNKNOWN:
        return inverse.fill_(fallback)
    for radius in (1, 1, 2, 4, None):
        if inverse.max() < _UNKNOWN:
            break
        known = inverse.clone().lt_(_UNKNOWN)
        if radius:
            inverse = erode(inverse, radius).lerp_(inverse, known)
        else:
            sums = halve(halve(torch.stack([inverse * known, known])))
            wide = spread(sums[:1] / sums[1].clamp(min=1e-6), sums[1])[0]
            inverse = resize(wide, (depth.shape[0], depth.shape[1])).lerp_(inverse, known)
    return inverse
