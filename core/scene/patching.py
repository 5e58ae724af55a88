"""Adding an invented picture to a scene as a patch: only what the scene lacked, and never over what a photo shows."""

from dataclasses import replace

import torch
from torch import Tensor

from ..cameras.geometry import pixel_centres, projection, reproject
from ..cameras.path import CameraPath
from ..depth.disparity import disparity_of
from ..filters import dilate
from .scene import Scene
from .solids import in_front_of, just_before
from .view import View
from .warp import Warp

_OVERLAP = 1 / 200  # of the shorter side: how far a patch reaches under what surrounds its hole


def overlap_for(size: tuple[int, ...]) -> int:
    return max(round(min(size) * _OVERLAP), 2)


def with_patch(scene: Scene, camera: CameraPath, image: Tensor, depth: Tensor, seen: Warp) -> Scene:
    """The scene with the pixels of `image` that were unknown in `seen`, its warp to the same camera."""
    unknown, plain_depth = ~seen.visible[0].to(image.device), seen.depth[0].to(image.device)
    overlap = overlap_for(unknown.shape)
    mask = dilate(unknown, overlap)
    view = View(image, depth, camera.world_from_camera[0], camera.intrinsics[0], generation=scene.next_generation)
    view = replace(view, depth=depth.where(~_floating(view, mask, scene), depth.maximum(plain_depth)))
    # Beside the hole, only its own surface goes on. A second copy of what stands in front would fatten that outline.
    disparity = scene.unit / view.depth
    mask &= disparity <= just_before(dilate(disparity * unknown, overlap))
    return scene.with_view(replace(view, mask=mask & ~_floating(view, mask, scene)))


def _floating(view: View, mask: Tensor, scene: Scene) -> Tensor:  # (H, W) bool
    """Which pixels of the `mask` lie in space that a photo shows to be empty."""
    points = torch.cat([pixel_centres(view.size, mask.device)[mask][:, :2], scene.unit / view.depth[mask][:, None]], 1)
    world_from_image = projection(view.world_from_camera, view.intrinsics, scene.unit).inverse()
    floats = torch.zeros(len(points), dtype=torch.bool, device=mask.device)
    for photo in (each for each in scene if each.mask is None):
        surface = dilate(disparity_of(photo.depth).nan_to_num(torch.inf) * scene.unit, 1).to(mask.device)
        photo_from_image = projection(photo.world_from_camera, photo.intrinsics, scene.unit) @ world_from_image
        floats |= in_front_of(surface, reproject(points, photo_from_image)[None])[0]
    return mask.masked_scatter(mask, floats)
