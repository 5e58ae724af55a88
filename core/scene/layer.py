"""A view, prepared once to be drawn from any camera."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..cameras.geometry import pixel_from_image, projection
from ..depth.disparity import find_cuts
from ..filters import dilate, erode
from .mesh import Mesh, mesh_of
from .raster import INVENTED, OCCLUDES
from .view import View

_RIM = 4  # texels of nothing round the view, into which its border fades and a cubic read may reach
_NEAREST = 1e3  # disparity; what is nearer than this is as good as inside the lens
_FLAT = 1.0  # pixels that a texel would be off after a move as long as the subject's distance, and still be merged
_OUTLINE_BLOCK, _OUTLINE_REACH = 4, 2  # a quad belongs to an outline within this many blocks of so many texels


class Layer(NamedTuple):
    """Texel centres are whole numbers, and disparity is in units of the subject's."""

    color: np.ndarray  # (H, W, 3)
    mesh: Mesh
    flags: np.ndarray  # (N,) uint8, for each quad's fragments
    world_from_texel: np.ndarray  # (4, 4), the inverse of a `projection`


def prepare(view: View, unit: float) -> list[Layer]:
    """The view, and then what lies behind its soft outlines. `unit` is the subject's depth."""
    image_from_world = projection(view.world_from_camera, view.intrinsics, unit).numpy()

    def layer(image: Tensor, disparity: Tensor, alpha: Tensor) -> Layer:
        return layer_of(image, disparity * unit, alpha, image_from_world, view.invented)

    if (matte := view.matte) is None:
        return [layer(view.image, view.disparity, torch.ones(view.size) if view.mask is None else view.mask.float())]
    soft = matte.alpha < 1
    beside = dilate(soft, 2) & (soft | (matte.depth >= matte.behind_depth))
    return [
        layer(matte.color, 1 / matte.depth, matte.alpha),
        layer(matte.behind, 1 / matte.behind_depth, beside.float()),
    ]


def layer_of(
    image: Tensor, disparity: Tensor, alpha: Tensor, image_from_world: np.ndarray, invented: np.ndarray | None = None
) -> Layer:
    """`image_from_world` is the `projection` that goes with the `disparity`."""
    texel_from_world = pixel_from_image(alpha.shape) @ image_from_world
    focal = float(np.linalg.norm(np.cross(texel_from_world[:2, :3], texel_from_world[2, :3]), axis=1).max())
    texel_from_world[:2] += _RIM * texel_from_world[2]
    alpha, disparity = alpha.cpu(), disparity.cpu().clamp(max=_NEAREST)
    alpha, disparity = F.pad(alpha, (_RIM,) * 4), F.pad(disparity[None], (_RIM,) * 4, "replicate")[0]
    color = cv2.copyMakeBorder(
        cv2.merge(list(image.cpu().float().numpy())), _RIM, _RIM, _RIM, _RIM, cv2.BORDER_REPLICATE
    )
    cuts = find_cuts(disparity, focal)
    mesh = mesh_of(disparity.numpy(), alpha.numpy(), cuts.numpy(), _FLAT / focal)
    flags = OCCLUDES * _occludes(mesh, disparity, cuts).view(np.uint8)
    if invented is not None and invented.any():
        flags |= INVENTED * np.pad(invented, _RIM, "edge").view(np.uint8)[mesh.place[:, 1], mesh.place[:, 0]]
    return Layer(color, mesh, flags, np.linalg.inv(texel_from_world))


def _occludes(mesh: Mesh, disparity: Tensor, cuts: Tensor) -> np.ndarray:
    """Which quads lie above the middle of a cut near them."""
    way, y, x = np.unravel_index(np.flatnonzero(cuts.numpy()), cuts.shape)
    middles = (disparity.numpy()[y, x] + disparity.numpy()[y + way, x + 1 - way]) / 2
    levels = np.full([side // _OUTLINE_BLOCK + 1 for side in disparity.shape], np.inf, np.float32)
    np.minimum.at(levels, (y // _OUTLINE_BLOCK, x // _OUTLINE_BLOCK), middles)
    column, row = ((mesh.place[:, axis] + mesh.place[:, 2] // 2) // _OUTLINE_BLOCK for axis in (0, 1))
    return mesh.disparity[:, 0] > erode(torch.from_numpy(levels), _OUTLINE_REACH).numpy()[row, column]
