"""The one value that every source of depth becomes: networks, MoGe, Depth Anything 3, images and render passes."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import torch
from torch import Tensor

from ..cameras.framing import same_shape
from ..errors import DollyLoopError, check_range
from ..filters import resize, size_of
from .disparity import completed, disparity_of, typical
from .edges import snap_edges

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
    """(H, W) bool, if the source tells sky from things."""
    focal: float | None = None
    """The lens that the source found, as a multiple of the longer side."""

    def disparity(self, image: Tensor) -> Tensor:  # (3, H, W) -> (H, W)
        """For `image`: at its size, complete, with sharp edges, and in the inverse of the unit of `values`."""
        self.check_fits(size_of(image))
        values = self.values.to(image.device, torch.float32)
        disparity = completed(self._stretched(values) if self.relative else disparity_of(values))
        if self.sky is not None:
            sky = resize(self.sky.to(values), size_of(values), "nearest-exact") > 0
            disparity = disparity.masked_fill(sky, 0)
        if self.measured:
            return resize(disparity, size_of(image), "nearest-exact")
        unit = typical(disparity)
        return snap_edges(disparity / unit, image) * unit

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
    skies: Any = [None] * len(values)
    if "sky" in geometry:
        skies = geometry["sky"] >= 0.5
    elif "mask" in geometry:  # what MoGe masks out is the sky
        skies = ~geometry["mask"].bool()
    focals: list[float | None] = [None] * len(values)
    if "intrinsics" in geometry:
        # Normalised or in pixels of any size, the principal point is the centre, which gives the unit.
        lenses = geometry["intrinsics"].reshape(-1, 3, 3).float()
        focals = list((lenses.diagonal(dim1=1, dim2=2)[:, :2] / (2 * lenses[:, :2, 2])).amin(1).tolist())
    return [Depth(each, sky=sky, focal=focal) for each, sky, focal in zip(values, skies, focals)]


def depth_from_image(image: Tensor, *, linear: bool = False, depth_range: float = DEFAULT_RANGE) -> Depth:
    """From a grey (H, W) or (C, H, W) picture: a network's, where near is white, or with `linear` a render pass."""
    values = image.reshape(-1, *size_of(image))[:3]
    if (values[0] - values[-1]).nan_to_num().abs().mean() > _COLOURED and values[1:].any():
        raise DollyLoopError("The depth image is in colour, but it must be grey; turn the depth node's colour map off.")
    return Depth(values[0], relative=not linear, depth_range=depth_range, measured=linear)
