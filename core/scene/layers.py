"""A view, prepared once for rendering from any camera."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .backdrop import backdrop
from .filters import dilate, resize
from .margin import with_margin
from .view import View

FAR = 0.7  # beyond this inverse depth, in units of its median, a step shows by its size and not by its ratio
STEEPEST = 12.0  # the tangent of the most grazing angle at which neighbouring pixels are still one surface


class Layers(NamedTuple):
    """Inverse depths are in units of `unit`, the view's median. The grid spans -1 to 1, the margin included."""

    view: View
    unit: float
    nearest: float  # the inverse depth that few pixels exceed
    grid_from_camera: Tensor  # (3, 3) float64 on the CPU
    extent: tuple[float, float]  # how far the image itself reaches in x and y
    focal: float  # in pixels
    atlas: Tensor  # (3, H + h, W): the image with its margin, and below it the backdrop with none above or below
    inverse: Tensor  # (1, H, W)
    smooth: Tensor  # (1, H, W): inverse depth, NaN on an edge
    points: Tensor  # (7, N): x, y, 1, inverse depth, and the plane of the surface there
    back_inverse: Tensor  # (1, h', w'), without a margin


def steepest_step(focal: float) -> float:
    return min(STEEPEST / focal, 0.1)


def edge_threshold(inverse: Tensor, focal: float) -> Tensor:
    """The step between neighbouring pixels that makes a depth edge, for inverse depth in units of its median."""
    return inverse.clamp(min=FAR).mul_(steepest_step(focal))


def prepare(view: View, inverse: Tensor, focus: float, finest_focal: float) -> Layers:
    """`inverse` is the view's `known_inverse_depth`, on the device to render with. `focus` is the unit if all is sky.
    Detail beyond a focal length of `finest_focal` pixels would alias, and is dropped."""
    device = inverse.device
    image = view.image.to(device, torch.float32)
    focal = max(float(view.intrinsics[0, 0]) * view.size[1], float(view.intrinsics[1, 1]) * view.size[0])
    scale = finest_focal / focal if focal > 1.5 * finest_focal else 1
    size = height, width = max(round(view.size[0] * scale), 2), max(round(view.size[1] * scale), 2)
    image, inverse, focal = resize(image, size, "bicubic"), resize(inverse, size, "nearest-exact"), focal * scale
    few = inverse[:: max(height // 64, 1), :: max(width // 64, 1)].cpu()
    few = few[few > 0] if few.any() else torch.tensor([1 / focus])
    unit = float(few.median())
    inverse = (inverse / unit).clamp_(max=1e3)

    back, back_inverse = backdrop(image, inverse, _jumps(inverse, focal), focal)
    atlas, wide = with_margin(image, inverse, back, back_inverse)
    smooth = (wide / (1 - _jumps(wide[0], focal))).nan_to_num_(torch.nan, torch.nan)  # dividing by 0 marks the edges
    extent = (width / wide.shape[2], height / wide.shape[1])
    grid_from_image = torch.tensor([[2 * extent[0], 0, -extent[0]], [0, 2 * extent[1], -extent[1]], [0, 0, 1]])
    grid_from_camera = grid_from_image.double() @ view.intrinsics.double()
    nearest, points = float(few.quantile(0.95)) / unit, _points(wide[0], smooth[0])
    # The pixels just behind an edge are tinted by what is in front. Set back by the edge's height, no ray meets them.
    rise = dilate(wide, 1).sub_(wide)
    wide.addcmul_(rise.clone().gt_(edge_threshold(wide, focal / 3)), rise, value=-1)
    return Layers(view, unit, nearest, grid_from_camera, extent, focal, atlas, wide, smooth, points, back_inverse[None])


def _jumps(inverse: Tensor, focal: float) -> Tensor:
    """1 on the pixels that have a depth edge to their right or below them."""
    rise = torch.zeros_like(inverse)
    torch.sub(inverse[1:], inverse[:-1], out=rise[:-1]).abs_()
    torch.maximum(rise[:, :-1], inverse.diff(dim=1).abs_(), out=rise[:, :-1])
    return rise.gt_(edge_threshold(inverse, focal))


def _points(inverse: Tensor, smooth: Tensor) -> Tensor:
    """One point for every 3x3 pixels, the nearest around it, so that thin things and outlines keep theirs."""
    nearest, surface = dilate(inverse, 2)[1::3, 1::3], smooth[1::3, 1::3]
    y, x = torch.meshgrid(
        *((torch.arange(1, n, 3, device=inverse.device) + 0.5) * (2 / n) - 1 for n in inverse.shape), indexing="ij"
    )
    slope_x = F.pad(surface.diff(dim=1), (0, 1)).nan_to_num_(0) * (inverse.shape[1] / 6)
    slope_y = F.pad(surface.diff(dim=0), (0, 0, 0, 1)).nan_to_num_(0) * (inverse.shape[0] / 6)
    plane = (slope_x, slope_y, nearest - slope_x * x - slope_y * y)
    return torch.stack([x, y, torch.ones_like(x), nearest, *plane]).flatten(1)
