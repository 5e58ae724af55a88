"""Mending the seam between two chunks.

A video model does not carry on exactly from the frame that it is given: it displaces things a little, and gives them
other detail. So that frame is warped on to the chunk's first cameras, and morphs into the model's frames there.
"""

import cv2
import numpy as np
from torch import Tensor

from ..arrays import as_array, as_image, blurred, blurred_within, optical_flow, pixel_places, sample, scaled
from ..cameras.path import CameraPath
from ..filters import size_of, within
from ..scene.scene import Scene
from ..scene.view import View
from ..scene.warp import holes_to_inpaint, warp

MORPH_STEPS = 8  # more would be smoother, but leave less of the video to the model
_FLOW_SIDE = 512  # flow is found at this size
_LEAST_SIDE = 32  # in pixels; the search has no room in a smaller picture
_SMOOTH = 1 / 64  # of the longer side: a model displaces whole regions, and anything finer is the flow's noise
_FEATHER = 1 / 256  # of the longer side, round what the warp does not show


def eased_from(first: Tensor, frames: Tensor, scene: Scene, cameras: CameraPath) -> Tensor:  # (3, H, W), (T, 3, H, W)
    """`frames` of the `scene` at its final `cameras`, changed so that they start on `first`. The last one stays."""
    steps = min(len(frames) - 1, MORPH_STEPS)
    view = View(first, warp(scene, cameras[0]).depth[0], cameras.world_from_camera[0], cameras.intrinsics[0])
    carried, eased = warp([view], cameras[:steps]), frames.clone()
    eased[0] = first
    for index in range(1, steps):
        known = ~holes_to_inpaint(~carried.visible[index])
        eased[index] = morphed(carried.image[index], frames[index], index / steps, known)
    return eased


def morphed(start: Tensor, end: Tensor, share: float, known: Tensor | None = None) -> Tensor:  # (3, H, W)
    """The picture a `share` of the way from `start`, where that is (H, W) `known`, to `end`."""
    mask = np.ones(size_of(start), bool) if known is None else known.cpu().numpy()
    pixels, side, last = pixel_places(mask.shape), max(mask.shape), as_array(end)
    first = np.where(mask[..., None], as_array(start), last)
    flow = blurred_within(_flow(first, last), mask, _SMOOTH * side)
    in_first, in_last = pixels - share * flow, pixels + (1 - share) * flow
    weight = (1 - share) * sample(2 * blurred(mask, _FEATHER * side) - 1, in_first).clip(0, 1)[..., None]
    mixed = weight * sample(first, in_first, cubic=True) + (1 - weight) * sample(last, in_last, cubic=True)
    return as_image(mixed.clip(0, 1)).to(end)


def _flow(a: np.ndarray, b: np.ndarray) -> np.ndarray:  # (H, W, 3) in 0..1 -> (H, W, 2)
    size = a.shape[0], a.shape[1]
    small = tuple(max(side, _LEAST_SIDE) for side in within(size, _FLOW_SIDE))
    greys = (cv2.convertScaleAbs(scaled(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), small), alpha=255) for each in (a, b))
    return scaled(optical_flow(*greys), size) * np.array([size[1] / small[1], size[0] / small[0]], np.float32)
