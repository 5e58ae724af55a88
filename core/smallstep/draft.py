"""The draft tier: holes are filled once with the photo's own texture, and one scene serves the whole path."""

from collections.abc import Callable

import torch

from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..scene.build import with_generated
from ..scene.patches import fill_with_patches
from ..scene.view import Scene, View
from ..scene.warp import warp
from ..seeds import keyed_generator
from .chunks import Chunk, Limits, plan_chunks
from .survey import farthest_view

_WORTH_FILLING = 0.004  # of a frame; the warp's own fill serves for less
_OVERSCAN = 0.05  # on each side of a filled view, for the frames around it


def draft_chunks(path: CameraPath) -> tuple[Chunk, ...]:
    """The stretches that each get their own fill: limited by motion, since no video model limits their length."""
    return plan_chunks(path, Limits(length=min(max(len(path), 2), 1000), degrees=20, travel=0.35, rise=0.25))


def fill_scene(
    scene: Scene,
    path: CameraPath,
    *,
    seed: int = 0,
    device: torch.device | None = None,
    on_chunk: Callable[[], object] | None = None,
) -> Scene:
    """The scene with views that hold what `path` uncovers. `on_chunk` is called after each of `draft_chunks`."""
    if scene[0].frame is not None:
        raise DollyLoopError("The scene is a clip, whose holes change with every frame; connect it to Splat Warp.")
    for index, chunk in enumerate(draft_chunks(path)):
        for attempt in range(3):
            camera, share = farthest_view(scene, path.at(chunk.times))
            if share < _WORTH_FILLING:
                break
            scene = with_generated(scene, _filled(scene, camera, keyed_generator(seed, index, attempt), device))
        if on_chunk:
            on_chunk()
    return scene


def _filled(scene: Scene, camera: CameraPath, generator: torch.Generator, device: torch.device | None) -> View:
    height, width = scene[0].size
    size = (height + 2 * round(height * _OVERSCAN), width + 2 * round(width * _OVERSCAN))
    x, y = width / size[1], height / size[0]
    intrinsics = torch.tensor([[x, 0, (1 - x) / 2], [0, y, (1 - y) / 2], [0, 0, 1]]) @ camera.intrinsics
    draft = warp(scene, CameraPath(camera.world_from_camera, intrinsics, focus=camera.focus), size=size, device=device)
    image = fill_with_patches(draft.image[0], ~draft.visible[0], 1 / draft.depth[0], generator)
    return View(image, draft.depth[0], camera.world_from_camera[0], intrinsics[0])
