"""One view seen from other cameras: depth is splatted forwards, and colour is sampled backwards.

The splat only proposes surfaces. Each pixel follows its own ray to the nearest and the farthest proposal around it
and checks them against the view's depth, so the picture has no cracks and its edges fall between pixels.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.geometry import Size, invert
from ..cameras.path import CameraPath
from .filters import dilate, enlarged_rows, erode, preload, sample
from .layers import FAR, Layers, edge_threshold, steepest_step

_GRID_FROM_IMAGE = torch.tensor([[2.0, 0, -1], [0, 2, -1], [0, 0, 1]], dtype=torch.float64)
_NEAR_PLANE = 1e-3  # in units of the view's median depth
_EMPTY = -1e7  # in the z-buffer: so far below any inverse depth that a blend with it is still empty
_CELL = 3
_MARCH = 24
_SHARPEN = 1.3  # 1 restores coarse detail exactly; a little more keeps the finest grain from fading too


class Rendering(NamedTuple):
    image: Tensor  # (B, 3, H, W)
    inverse: Tensor  # (B, 1, H, W), inverse depth
    seen: Tensor  # (B, 1, H, W), the share of the pixel that the view really shows
    inset: Tensor  # (B, 1, H, W), 0 at the view's border and 1 at its centre


class _Geometry(NamedTuple):
    turn: Tensor  # (B, 3, 3), from a camera's grid to its rays' directions
    origin: Tensor  # (B, 3, 1, 1)
    splat: Tensor  # (B, 5, 7), for the view's points
    pixel: Tensor  # (B, 1, 1, 1), the change of inverse depth that moves a point by a pixel


class _Rays(NamedTuple):
    """At inverse depth w, a pixel's ray lies at `direction + w * origin` in the view's homogeneous grid."""

    direction: Tensor  # (B, 3, H, W)
    origin: Tensor  # (B, 3, 1, 1)

    def at(self, inverse: Tensor) -> tuple[Tensor, Tensor]:
        """Where the view sees those points, (B, 2, H, W), and their inverse depth from it."""
        point = torch.addcmul(self.direction, self.origin, inverse)
        scale = point[:, 2:].clamp_(min=1e-6).reciprocal_()
        return point[:, :2].mul_(scale), scale.mul_(inverse)


def render(
    layers: Layers, cameras: CameraPath, size: Size, batch: int, *, fill: bool
) -> Iterator[Callable[[range], Rendering]]:
    """For every `batch` frames, a function that draws any of their rows.

    With `fill`, what the view does not show comes from its backdrop; without, such pixels are arbitrary.
    """
    geometry, cells = _geometry(layers, cameras, size)
    back = _backdrop(layers, geometry.turn, geometry.origin, size) if fill else None
    for start in range(0, len(cameras), batch):
        frames = slice(start, start + batch)
        part, cell = _Geometry(*(each[frames] for each in geometry)), max(cells[frames])
        coarse = _rays(part.turn, part.origin, (-(-size[0] // cell), -(-size[1] // cell)))
        proposals = _propose(layers, part.splat, coarse.direction.shape[2:])
        preload(layers.smooth)
        surfaces = [_refine(layers, coarse, each, part.pixel) for each in proposals]
        yield partial(_draw, layers, part, size, surfaces, None if back is None else back[frames])


def _draw(
    layers: Layers, geometry: _Geometry, size: Size, surfaces: list[Tensor], back: Tensor | None, rows: range
) -> Rendering:
    near, far = (enlarged_rows(each, size, rows) for each in surfaces)
    rays, pixel = _rays(geometry.turn, geometry.origin, size, rows), geometry.pixel
    band = rows.start / size[0] - 0.08, rows.stop / size[0] + 0.08  # where these rows mostly lie in the view
    preload(layers.inverse, *band)
    grid, hit = _meet(layers, rays, far, pixel)
    near_grid, near_hit = _meet(layers, rays, near, pixel)
    grid.lerp_(near_grid, near_hit)
    inverse, hit = far.lerp_(near, near_hit), torch.maximum(hit, near_hit, out=hit)
    outwards = torch.abs(grid, out=near_grid)
    inset = outwards[:, :1].mul_(1 / layers.extent[0]).maximum(outwards[:, 1:].mul_(1 / layers.extent[1]))
    seen = inset.neg_().add_(1).clone().ge_(0).mul_(hit)

    (_, height, _), (_, front_height, _) = layers.atlas.shape, layers.inverse.shape
    grid[:, 1].add_(1).mul_(front_height / height).sub_(1)
    if back is not None:
        back = enlarged_rows(back, size, rows)
        grid, inverse = back[:, :2].lerp_(grid, hit), back[:, 2:].lerp_(inverse, hit)
    return Rendering(_colors(layers, grid, band), inverse.clamp_(min=0).mul_(layers.unit), seen, inset)


def _geometry(layers: Layers, cameras: CameraPath, size: Size) -> tuple[_Geometry, list[int]]:
    """Also each frame's side of a z-buffer cell, which grows with the magnification so that no crack opens."""
    view_from_camera = invert(layers.view.world_from_camera.double()) @ cameras.world_from_camera.double()
    shift = view_from_camera[:, :3, 3:] * layers.unit
    ray_from_grid = (_GRID_FROM_IMAGE @ cameras.intrinsics.double()).inverse()
    turn = layers.grid_from_camera @ view_from_camera[:, :3, :3] @ ray_from_grid
    origin = layers.grid_from_camera @ shift
    splat = torch.zeros(len(cameras), 5, 7, dtype=torch.float64)  # to x, y, z, inverse depth and facing
    splat[:, :3, :3], splat[:, :3, 3:4] = turn.inverse(), -turn.inverse() @ origin
    splat[:, 3, 3], splat[:, 4, 2], splat[:, 4, 4:] = 1, 1, -origin[..., 0]
    pixel = 1 / (shift.norm(dim=1) * layers.focal + 1e-3)
    zoom = cameras.intrinsics[:, 0, 0] * size[1] / layers.focal
    magnification = zoom / (1 - shift[:, 2, 0] * layers.nearest).clamp(min=0.25)
    parts = (turn, origin[..., None], splat, pixel[..., None, None])
    cells = _CELL * (magnification / 2).ceil().clamp(1, max(size)).long()
    return _Geometry(*(each.float().to(layers.atlas.device) for each in parts)), cells.tolist()


def _rays(turn: Tensor, origin: Tensor, size: Size, rows: range | None = None) -> _Rays:
    y, x = ((torch.arange(n, device=turn.device) + 0.5) * (2 / n) - 1 for n in size)
    y = y if rows is None else y[rows.start : rows.stop]
    along_x, along_y, constant = turn[:, None, ..., None].unbind(3)
    # Rows come first in memory, so that a CPU thread keeps the same rows of every channel from one step to the next.
    return _Rays((along_x * x + (along_y * y[:, None, None] + constant)).transpose(1, 2), origin)


def _propose(layers: Layers, splat: Tensor, size: torch.Size) -> tuple[Tensor, Tensor]:
    """Z-buffer the view's points. Returns the nearest and the farthest inverse depth around each cell."""
    height, width = size
    x, y, z, inverse, facing = (splat @ layers.points).unbind(1)
    shown = (z - inverse * _NEAR_PLANE).minimum(facing).gt_(1e-6)
    scale = z.clamp_(min=1e-6).reciprocal_()
    # What falls outside lands on a rim that is cut off again, and what is not shown on the rim's first cell.
    column = x.mul_(scale).mul_(width / 2).add_(width / 2 + 2).clamp_(0, width + 3).mul_(shown).long()
    row = y.mul_(scale).mul_(height / 2).add_(height / 2 + 2).clamp_(0, height + 3).mul_(shown).long()
    buffer = splat.new_full((len(splat), (height + 4) * (width + 4)), _EMPTY)
    buffer.scatter_reduce_(1, column.add_(row, alpha=width + 4), inverse.mul_(scale), "amax")
    buffer = buffer.view(-1, 1, height + 4, width + 4)[..., 1:-1, 1:-1]
    near = dilate(buffer, 1)
    far = erode(buffer.abs(), 2)
    far.sub_(far.clone().ge_(-_EMPTY), alpha=-2 * _EMPTY)
    return near[..., 1:-1, 1:-1], far[..., 1:-1, 1:-1]


def _refine(layers: Layers, rays: _Rays, inverse: Tensor, pixel: Tensor) -> Tensor:
    """One Newton step along each ray, from the splat's rounded depth to the surface itself."""
    limit = edge_threshold(inverse, layers.focal)
    probe = limit.minimum(pixel)
    gaps = []
    for guess in (inverse, inverse - probe):
        grid, seen_at = rays.at(guess)
        gaps.append(sample(layers.smooth, grid).sub_(seen_at))
    slope = (gaps[1] - gaps[0]).div_(probe).nan_to_num_(1).clamp_(min=0.3)
    step = gaps[0].div_(slope).nan_to_num_(0)
    return step.mul_(step.abs().lt_(limit.mul_(5))).add_(inverse)


def _meet(layers: Layers, rays: _Rays, inverse: Tensor, pixel: Tensor) -> tuple[Tensor, Tensor]:
    """Where the view sees each ray's point, and 1 where it has a surface there."""
    grid, seen_at = rays.at(inverse)
    miss = sample(layers.inverse, grid, mode="nearest").sub_(seen_at).abs_()
    return grid, miss.sub_(seen_at.clamp_(min=FAR), alpha=steepest_step(layers.focal)).lt_(pixel)


def _backdrop(layers: Layers, turn: Tensor, origin: Tensor, size: Size) -> Tensor:  # (B, 3, h, w)
    """March a few rays to the backdrop, which is smooth and endless: its place in the atlas, and its inverse depth."""
    direction = _rays(turn, origin, (-(-size[0] // 16), -(-size[1] // 16))).direction
    advance, focal = origin[:, 2:], layers.grid_from_camera.diagonal()[:2].tolist()
    ceiling = torch.minimum(layers.back_inverse.max() * 1.01 + 1e-6, 0.9 / advance.clamp(min=1e-6))
    seen_at = ceiling * torch.linspace(1, 0, _MARCH, device=turn.device)[:, None, None]  # (B, steps, 1, 1)
    # In the view, a ray is a straight line from its vanishing point, and linear in the view's inverse depth.
    vanishing = direction[:, :2] / direction[:, 2:].clamp(min=1e-3)
    line = torch.addcmul(vanishing[:, :, None], (origin[:, :2] - advance * vanishing)[:, :, None], seen_at[:, None])
    for axis, extent in enumerate(layers.extent):
        line[:, axis].div_(extent).clamp_(-1, 1)
    gap = sample(layers.back_inverse, line.flatten(2, 3), "reflection").view_as(line[:, 0]).sub_(seen_at)
    before = gap[:, 1:-1].lt(0).cumprod(1).sum(1, keepdim=True)
    above, below = gap.gather(1, before), gap.gather(1, before + 1)
    seen_at = ceiling * (1 - (before + (above / (above - below)).nan_to_num_(0).clamp_(0, 1)) / (_MARCH - 1))
    inverse = seen_at * direction[:, 2:].clamp(min=0) / (1 - advance * seen_at)
    grid = _unrolled(torch.addcmul(direction, origin, inverse), focal, layers.extent)
    x, y = ((grid - 1).remainder(4) - 2).abs().sub(1).split(1, 1)  # mirrored, over and over
    share = 1 - layers.inverse.shape[1] / layers.atlas.shape[1]
    return torch.cat([x * layers.extent[0], (y - 1) * share + 1, inverse], 1)


def _unrolled(point: Tensor, focal: list[float], extent: tuple[float, float]) -> Tensor:
    """Project onto the image, and beyond its border go on by angle, so that a turn of any size finds texture."""
    coordinates, z = [], point[:, 2]
    for axis in range(2):
        side, limit = point[:, axis] / focal[axis], math.atan(extent[axis] / focal[axis])
        angle = torch.atan2(side, z)
        inside = angle.clamp(-limit, limit)
        coordinates.append((inside.tan() + (angle - inside) / math.cos(limit) ** 2) / math.tan(limit))
        z = torch.hypot(side, z) * inside.cos()
    return torch.stack(coordinates, 1)


def _colors(layers: Layers, grid: Tensor, band: tuple[float, float]) -> Tensor:
    """Sample the atlas. Then move each pixel away from its neighbours' mean, to undo the blur of a bilinear sample (at
    fraction t between pixels its variance is t - t^2), or on a cut towards that mean, to smooth the stair steps."""
    weights = {}
    for place, dim in zip(grid.split(1, 1), (-1, -2)):
        pixels = layers.atlas.shape[dim]
        place.clamp_(1 / pixels - 1, 1 - 1 / pixels)
        if grid.shape[dim] > 2:
            before, t, after = _neighbours(place.mul(pixels / 2).add_(pixels / 2 + 0.5), dim)
            cut = before.lerp(after, 0.5).sub_(t).abs_().sub_(0.3).clamp_(0, 1)
            weights[dim] = t.frac_().addcmul_(t, t, value=-1).mul_(-_SHARPEN).lerp_(cut.new_full((), 0.5), cut)
    image = grid.new_empty(len(grid), grid.shape[2], 3, grid.shape[3]).transpose(1, 2)
    for texture, channel in zip(layers.atlas.split(1), image.split(1, 1)):
        for layer in texture.tensor_split([layers.inverse.shape[1]], 1):
            preload(layer, *band)
        values = sample(texture, grid)
        for dim, weight in weights.items():
            before, middle, after = _neighbours(values, dim)
            middle.lerp_(before.lerp(after, 0.5), weight)
        torch.clamp(values, 0, 1, out=channel)
    return image


def _neighbours(values: Tensor, dim: int) -> tuple[Tensor, ...]:
    return tuple(values.narrow(dim, start, values.shape[dim] - 2) for start in range(3))
