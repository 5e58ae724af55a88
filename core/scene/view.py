"""A view is a picture with its depth and its camera."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..cameras.framing import Framing
from ..cameras.geometry import Size
from ..cameras.path import CameraPath
from ..depth.disparity import completed, disparity_of
from ..errors import DollyLoopError
from ..filters import resize, size_of


class Matte(NamedTuple):
    """A picture's soft outlines. Where `alpha` is under 1, its pixel is `color` in front, over `behind`."""

    alpha: Tensor  # (H, W)
    color: Tensor  # (3, H, W)
    depth: Tensor  # (H, W)
    behind: Tensor  # (3, H, W)
    behind_depth: Tensor  # (H, W)

    def resized(self, size: Size) -> "Matte":
        """By the nearest pixel, so that its parts still fit one another."""
        return Matte(*(resize(part, size, "nearest-exact") for part in self))


@dataclass(frozen=True, eq=False)
class View:
    image: Tensor  # (3, H, W) in 0..1
    depth: Tensor  # (H, W) along z, in the path's unit: 0 or NaN is unknown, and infinity is sky
    world_from_camera: Tensor  # (4, 4)
    intrinsics: Tensor  # (3, 3), normalised
    _: KW_ONLY
    generation: int = 0
    """0 for a photo; for an invented picture, one more than the views it was made from. Lower is trusted more."""
    mask: Tensor | None = None
    """(H, W) bool, for a view that fills a scene's holes: the pixels that it adds. Only those are drawn."""
    matte: Matte | None = None
    """On the CPU, for a photo with soft outlines: drawn in place of `image` and `depth`, which hold its main side."""
    retouched: Tensor | None = None
    """(H, W) bool, on the CPU: the pixels of a photo that were made up."""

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
        return size_of(self.image)

    @property
    def camera(self) -> CameraPath:
        return CameraPath(self.world_from_camera[None], self.intrinsics[None], framing=Framing(self.size, self.size))

    @property
    def focal_pixels(self) -> float:
        return max(float(self.intrinsics[0, 0]) * self.size[1], float(self.intrinsics[1, 1]) * self.size[0])

    @property
    def invented(self) -> np.ndarray:  # (H, W) bool
        is_made_up = self.generation > 0 or (self.retouched is not None and self.retouched.numpy())
        return np.broadcast_to(is_made_up, self.size)

    @cached_property
    def disparity(self) -> Tensor:  # (H, W), on the CPU
        """The inverse of the depth, with what is unknown of it filled in."""
        return completed(disparity_of(self.depth.cpu()))

    def resized(self, size: Size) -> "View":
        """The same view in another number of pixels. Depth is never blended, which would bridge its edges."""
        if size == self.size:
            return self
        return replace(
            self,
            image=resize(self.image.float(), size, "bicubic").clamp(0, 1),
            depth=resize(self.depth, size, "nearest-exact"),
            mask=None if self.mask is None else resize(self.mask.float(), size) > 0,
            matte=None if self.matte is None else self.matte.resized(size),
            retouched=None if self.retouched is None else resize(self.retouched, size, "nearest-exact"),
        )
