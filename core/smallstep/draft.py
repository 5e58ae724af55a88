"""The draft tier: holes are filled once with the photo's own texture, and one scene serves the whole path."""

from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..cameras.geometry import invert, pixel_centres
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..scene.build import with_generated
from ..scene.filters import blur, dilate, erode, halve, resize
from ..scene.framing import frame_size
from ..scene.patches import fill_with_patches
from ..scene.view import Scene, View
from ..scene.warp import warp
from ..seeds import keyed_generator
from .chunks import Chunk, Limits, motion_costs
from .survey import farthest_view

_WORTH_FILLING = (1e-4, 0.005, 0.005)  # the share of a frame's holes for each further view in one stretch
_STEP = 4  # pixels, on the walk across a hole
_OVERSCAN = 0.05  # on each side of a filled view, for the frames around it


def draft_chunks(path: CameraPath) -> tuple[Chunk, ...]:
    """The stretches that each get their own fill: limited by motion, since no video model limits their length."""
    travelled = motion_costs(path, Limits(degrees=20, travel=0.35, rise=0.25)).cumsum(0)
    stretches = F.pad(travelled, (1, 0)).sub(1e-3).ceil().clamp(min=1)
    counts = stretches.unique_consecutive(return_counts=True)[1].tolist()
    return tuple(map(Chunk, torch.arange(len(path), dtype=torch.float64).split(counts)))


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
        for attempt, worth in enumerate(_WORTH_FILLING):
            camera, share = farthest_view(scene, path[chunk.times.long()])
            if share < worth:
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
    view, holes = View(draft.image[0], draft.depth[0], camera.world_from_camera[0], intrinsics[0]), ~draft.visible[0]
    holes = erode(dilate(holes.float(), 2), 2) > 0
    closest = min(scene, key=lambda other: float((other.world_from_camera - view.world_from_camera).norm()))
    rough = frame_size(size, multiple=1)  # the sketch is smooth, so a large frame can make it small
    small = replace(view, image=resize(view.image, rough), depth=resize(view.depth, rough, "nearest-exact"))
    outside = small.seen_from(closest)[0].abs().amax(0) > 1
    sums = resize(_background(small, resize(holes.float(), rough) > 0.01, closest, ~outside), size)
    planes = torch.cat([view.image, 1 / view.depth[None]])
    planes.lerp_(sums[:4].div_(sums[4].clamp(min=1e-9)), (holes & (sums[4] > 0.1)).float())
    image = fill_with_patches(planes[:3], holes, planes[3], generator)
    # Beyond the border the warp mirrors the picture. That keeps shelves and horizons whole, which patches do not, but
    # turns any other texture into a kaleidoscope.
    return replace(
        view, image=image.lerp(view.image, resize(outside * _upright(small.image), size)), depth=1 / planes[3]
    )


def _upright(image: Tensor) -> Tensor:  # (3, H, W) -> (H, W) in 0..1
    """Where the detail is mostly level or plumb lines."""
    size = (image.shape[1], image.shape[2])
    down, across = (slope.square() for slope in torch.gradient(blur(image.mean(0))))
    cells = resize(torch.stack([down - across, down + across]), (max(size[0] // 16, 1), max(size[1] // 16, 1)))
    return resize(((blur(cells[0].abs() / (cells[1] + 2e-5), 12) - 0.3) * 12).clamp(0, 1), size)


def _background(view: View, holes: Tensor, source: View, inside: Tensor) -> Tensor:
    """For the holes `inside` the frame of `source`: the colour and inverse depth of their far side, each times a
    weight, and that weight; (5, h, w).

    The warp's own backdrop has to serve every direction of motion. Here the direction is known.
    """
    (height, width), device = view.size, holes.device
    epipole = (view.intrinsics @ (invert(view.world_from_camera) @ source.world_from_camera)[:3, 3]).to(device)
    pixels, extent = pixel_centres(view.size, device)[..., :2], torch.tensor([width, height], device=device)
    away = F.normalize((pixels * epipole[2] - epipole[:2]) * extent, dim=-1)  # from whatever slid aside
    column, row = (pixels * extent + _STEP * away).long().clamp(min=0).minimum(extent - 1).unbind(-1)
    step = (row * width + column).flatten()
    reached = torch.where(holes.flatten(), step, torch.arange(len(step), device=device))
    for _ in range(max(height, width).bit_length() - 2):  # each round doubles the length of the walk
        reached = reached[reached]
    planes = torch.cat([view.image, 1 / view.depth[None]])
    rim, beyond = planes.flatten(1)[:, reached], planes.flatten(1)[:, step[reached]]
    found = torch.where(beyond[3] < rim[3] * 1.02, beyond, rim).view_as(planes)  # the rim may still be tinted
    opened = holes & ~holes.flatten()[reached].view_as(holes) & inside
    return blur(halve(torch.cat([found * opened, opened[None]])), 6)
