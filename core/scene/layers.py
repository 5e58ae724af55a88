"""A view, prepared once for rendering from any camera."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .backdrop import backdrop
from .filters import dilate, empty, erode, halve, resize, spread
from .view import View, inverse_depth

MARGIN = 0.1  # of each side: things that the frame cuts off continue this far
_UNKNOWN = 2.0**110  # above any inverse depth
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
    pad_y, pad_x = int(height * MARGIN), int(width * MARGIN)
    atlas = empty((3, 2 * (height + pad_y), width + 2 * pad_x), device)
    wide = empty((1, height + 2 * pad_y, width + 2 * pad_x), device)
    front, behind = atlas[:, :-height], atlas[:, -height:]
    wide_back = wide.new_empty(1, height, width + 2 * pad_x)
    for whole, middle in ((behind, back), (wide_back, resize(back_inverse, size)[None])):
        _mirror_sides(whole, middle)
    rows = slice(pad_y, pad_y + height)
    _mirror_sides(front[:, rows], image)
    _mirror_sides(wide[:, rows], inverse[None])
    _remove_twins(front[:, rows], wide[:, rows], behind, wide_back, pad_x)
    for whole in (front, wide):
        _mirror_sides(whole.mT, whole[:, rows].mT)
    _remove_twins(front.mT, wide.mT, behind.mT, wide_back.mT, pad_y)

    smooth = wide / _jumps(wide[0], focal).neg_().add_(1)
    smooth = smooth.nan_to_num_(torch.nan, torch.nan)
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


def _mirror_sides(whole: Tensor, middle: Tensor) -> None:
    width = middle.shape[-1]
    pad = (whole.shape[-1] - width) // 2
    whole[..., pad : pad + width] = middle
    whole[..., :pad], whole[..., pad + width :] = middle[..., :pad].flip(-1), middle[..., width - pad :].flip(-1)


def _remove_twins(image: Tensor, inverse: Tensor, back: Tensor, back_inverse: Tensor, pad: int) -> None:
    """Within the mirrored sides, keep only the foreground that touches the border."""
    skip = pad - (image.shape[-1] - back.shape[-1]) // 2  # the backdrop's own margin, which may be none
    for side, border in ((slice(0, pad), pad), (slice(-pad, None), -pad - 1)) if pad else ():
        under, under_inverse = (each[..., side] if skip else each[..., side].flip(-1) for each in (back, back_inverse))
        limit = inverse[..., border, None].maximum(under_inverse) * 1.05 + 0.01
        apart = dilate((inverse[..., side] > limit).float(), 1)
        image[..., side].lerp_(under, apart)
        inverse[..., side].lerp_(under_inverse, apart)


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
