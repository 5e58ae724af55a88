"""The draft tier: holes are filled once from the photo itself, and one scene serves the whole path."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from torch import Tensor

from ..arrays import as_array, as_image, blurred, extended, grown, scaled, shrunk
from ..cameras.path import CameraPath
from ..depth.disparity import FAR, typical
from ..depth.membrane import fit_membrane, steps
from ..filters import Size, within
from ..scene.scene import Scene
from ..scene.view import View
from ..transport import transport
from .grow import Growth, grow
from .patches import add_texture

_DRAFT = Growth(worth=(3e-4, 0.002, 0.002), overscan=0.05, plate=True)
_GUIDE_SIDE = 480  # lines are continued at this size
_CALM_SIDE = 240  # and plain colour at this
_SIDEWAYS = 6.0  # how much more a colour holds to its neighbours left and right
_NOTHING = 1e-6
_OUTLINE = 0.03  # the step of log disparity between neighbours that is an outline
_IN_FRONT = 0.015  # and how much nearer than a hole its neighbour must be, to count as hiding it
_USUAL_SPREAD, _MOST_STRETCHED = 0.4, 20  # of log disparity over a picture; and a factor
_UNDER = 0.005  # of the longer side: more than a pixel of the coarsest level


def fill_scene(
    views: Sequence[View],
    path: CameraPath,
    *,
    seed: int = 0,
    on_chunk: Callable[[], object] | None = None,
) -> Scene:
    """The scene with what `path` uncovers filled in. `on_chunk` is called after each of the path's `stretches`."""
    return grow(views, path, patch_filler, _DRAFT, seed=seed, on_stretch=on_chunk)


def patch_filler(image: Tensor, holes: Tensor, depth: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """Continue the lines of the surface behind each hole, and then give it that surface's texture."""
    picture, hole, level = as_array(image), holes.cpu().numpy(), _levels(1 / depth.cpu())
    # The pixels beside an outline are tinted by it, and what stands in front of a hole borders it only in the picture.
    rise = grown(np.where(hole, level.min(), level), 2) - shrunk(np.where(hole, level.max(), level), 2)
    usable = ~hole & (rise < 2 * _OUTLINE)
    lead = level - extended(level, hole)
    behind = usable & (lead < _IN_FRONT)
    if not behind.any():
        return image, depth

    small = within(hole.shape, _GUIDE_SIDE)
    # The guide goes on a little under what is in front, which would otherwise tint the patches' coarse levels.
    painted = hole | grown(hole, _UNDER * max(hole.shape)) & ~behind
    guide = np.where(painted[..., None], scaled(_guide(picture, level, hole, behind, small), hole.shape), picture)
    textured = add_texture(guide, hole, usable & ~painted & (lead < 2 * _OUTLINE), level, seed).clip(0, 1)
    return as_image(np.where(hole[..., None], textured, picture)).to(image), depth


def _guide(picture: np.ndarray, level: np.ndarray, hole: np.ndarray, behind: np.ndarray, size: Size) -> np.ndarray:
    """The picture at `size`, with its holes filled without texture from the pixels `behind` them."""
    means, share = _means(np.dstack([picture, level]), behind, size)
    known = share > 0.5
    colors = np.where(known[..., None], means[..., :3], scaled(picture, size))
    levels = np.where(known, means[..., 3], scaled(extended(level, hole), size))
    carried, on_line = transport(colors, levels, known, grown(scaled(hole, size) > 0, 2) & ~known)
    # Where no line leads the way, a fill that grows inwards would streak, and meet the other side's in a seam.
    calm = _spanned(colors, levels, known)
    return calm + blurred(on_line, 1)[..., None] * (carried - calm)


def _means(values: np.ndarray, chosen: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """At the smaller `size`: the mean of the `chosen` (H, W, C) `values` in each pixel, and their share of it."""
    share = scaled(chosen, size)
    return scaled(values * chosen[..., None], size) / np.maximum(share, _NOTHING)[..., None], share


def _spanned(colors: np.ndarray, levels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The smoothest colours between the `known` ones of each surface. Skies, walls and floors change least sideways."""
    small = within(known.shape, _CALM_SIDE)
    means, share = _means(np.dstack([colors, levels]), known, small)
    level = cv2.resize(levels, small[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    means, level = means[..., :3], np.where(share < 0.5, level, means[..., 3])
    links = np.array([_SIDEWAYS, 1])[:, None, None] / (1 + (steps(level) / _OUTLINE) ** 2) ** 2
    return scaled(fit_membrane(means, np.zeros(small), links + _NOTHING, share < 0.5), known.shape)


def _levels(disparity: Tensor) -> np.ndarray:
    """Log disparity, stretched if the relief is as shallow as a long lens makes it."""
    level = np.log(disparity.numpy() / typical(disparity) + FAR)
    spread = np.ptp(np.quantile(level[::4, ::4], [0.02, 0.98]))
    return level * np.float32(np.clip(_USUAL_SPREAD / max(spread, 1e-6), 1, _MOST_STRETCHED))
