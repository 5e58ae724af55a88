"""The one value that every source of depth becomes: networks, MoGe, Depth Anything 3, images and render passes."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..arrays import as_array
from ..bars import Box, cropped
from ..cameras.framing import same_shape
from ..errors import DollyLoopError, check_range
from ..filters import resize, size_of
from .disparity import completed, disparity_of, typical
from .shaping import sharpened

DEFAULT_RANGE = 8.0
_COLOURED = 0.05  # the mean difference between red and blue that no grey picture has


@dataclass(frozen=True, eq=False)
class Depth:
    """One picture's depth as its source gives it, at any size of the picture's shape."""

    values: Tensor  # (H, W): depth along z in any unit, where 0 or NaN is unknown and infinity is sky
    _: KW_ONLY
    relative: bool = False
    """The values are instead disparity of unknown scale and offset, as most depth networks give it."""
    depth_range: float = DEFAULT_RANGE
    """For relative values: how many times further the farthest point is than the nearest."""
    measured: bool = False
    """From a renderer or a sensor, so its shapes and edges are right as they are."""
    sky: Tensor | None = None
    """(H, W) bool, where the sky roughly is, if the values do not say so."""
    focal: float | None = None
    """The lens that the source found, as a multiple of the longer side."""

    def disparity(self, image: Tensor) -> Tensor:  # (3, H, W) -> (H, W)
        """For `image`: at its size, complete, with sharp edges, and in the inverse of the unit of `values`."""
        self.check_fits(size_of(image))
        disparity, sky = self.plain()
        if self.measured:
            return resize(disparity.masked_fill(sky, 0), size_of(image), "nearest-exact").to(image.device)
        unit = typical(disparity.masked_fill(sky, 0))
        sharp = sharpened(as_array(image), (disparity / unit).numpy(), sky.numpy())
        return torch.from_numpy(sharp).to(image.device) * unit

    def plain(self) -> tuple[Tensor, Tensor]:  # both (H, W), on the CPU
        """The source's own disparity, complete, and where it has sky."""
        values = self.values.to("cpu", torch.float32)
        disparity = completed(self._stretched(values) if self.relative else disparity_of(values))
        if self.sky is None:
            return disparity, disparity == 0
        return disparity, (disparity == 0) | (resize(self.sky.to(values), size_of(values)) > 0.5)

    def with_sky(self, mask: Tensor) -> "Depth":  # (H, W) in 0..1
        """With a user's mask of the sky, in place of the one that was found."""
        check_sky_fits(mask, size_of(self.values))
        return replace(self, sky=mask > 0.5)

    def cropped(self, box: Box) -> "Depth":
        return replace(self, values=cropped(self.values, box), sky=None if self.sky is None else cropped(self.sky, box))

    def check_fits(self, size: tuple[int, int]) -> None:
        if not same_shape(own := size_of(self.values), size):
            raise DollyLoopError(
                f"The depth is {own[1]}x{own[0]} and its picture {size[1]}x{size[0]}, but they must have the same "
                "shape, or things would get one another's depth; estimate depth from that very picture."
            )

    def _stretched(self, values: Tensor) -> Tensor:
        check_range("depth range", self.depth_range, 1, 1e6)
        values = values.where(values.isfinite(), torch.nan)
        low, high = values.nan_to_num(torch.inf).min(), values.nan_to_num(-torch.inf).max()
        return 1 + (values - low) / (high - low + 1e-12) * (self.depth_range - 1)


def check_sky_fits(mask: Tensor, size: tuple[int, int]) -> None:
    if not same_shape(own := size_of(mask), size):
        raise DollyLoopError(
            f"The sky mask is {own[1]}x{own[0]} and its picture {size[1]}x{size[0]}, but they must have the same "
            "shape; paint the mask on the whole photo."
        )


def depth_from_geometry(geometry: Mapping[str, Any]) -> list[Depth]:
    """One `Depth` for each picture in the dictionary that ComfyUI's MoGe or Depth Anything 3 nodes give."""
    if "depth" not in geometry and "points" not in geometry:
        raise DollyLoopError("The geometry holds no depth, which a view needs; use a model that estimates it.")
    if "points" in geometry and "intrinsics" not in geometry:  # MoGe gives every ordinary photo a lens
        raise DollyLoopError(
            "The geometry is a 360-degree panorama's, whose depth runs along each ray, but a view is an ordinary "
            "photo; cut a perspective picture out of the panorama, and give that to Run MoGe Inference."
        )
    values = (geometry["depth"] if "depth" in geometry else geometry["points"][..., 2]).float()
    if "sky" in geometry:
        values = values.masked_fill(geometry["sky"] >= 0.5, torch.inf)
    elif "mask" in geometry:  # what MoGe masks out is the sky
        values = values.masked_fill(~geometry["mask"].bool(), torch.inf)
    focals: list[float | None] = [None] * len(values)
    if "intrinsics" in geometry:
        # Normalised or in pixels of any size, the principal point is the centre, which gives the unit.
        lenses = geometry["intrinsics"].reshape(-1, 3, 3).float()
        focals = list((lenses.diagonal(dim1=1, dim2=2)[:, :2] / (2 * lenses[:, :2, 2])).amin(1).tolist())
    return [Depth(each, focal=focal) for each, focal in zip(values, focals)]


def depth_from_image(image: Tensor, *, linear: bool = False, depth_range: float = DEFAULT_RANGE) -> Depth:
    """From a grey (H, W) or (C, H, W) picture: a network's, where near is white, or with `linear` a render pass."""
    values = image.reshape(-1, *size_of(image))[:3]
    if (values[0] - values[-1]).nan_to_num().abs().mean() > _COLOURED and values[1:].any():
        raise DollyLoopError("The depth image is in colour, but it must be grey; turn the depth node's colour map off.")
    return Depth(values[0], relative=not linear, depth_range=depth_range, measured=linear)
