"""Splat Warp: a scene as each camera of a path sees it."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..arrays import grown
from ..cameras.geometry import Size, projection
from ..cameras.path import CameraPath
from ..errors import DollyLoopError, check_memory, check_range, check_size
from ..filters import dilate, erode
from .blend import Source
from .frame import Frame, draw_frame
from .layer import Layer
from .render import MOST_LAYERS
from .scene import Scene
from .selection import Selector, Share
from .view import View

BYTES_PER_PIXEL = 18  # of a `Warp`
DEFAULT_RIM = 0.008  # of the shorter side: what an inpainter redraws round each hole
_LEAST_RIM = 2  # pixels, if there is one
_MOST_DETAIL = math.sqrt(2)  # a view with more texels to a pixel than this would alias, and is reduced
_PATCHES = Share(weight=1e-8, opacity=1.0)  # beside whole pictures
_PIXELS_AT_ONCE = 35_000_000  # in the frames that are being drawn, each of which takes some 50 bytes


class Warp(NamedTuple):
    """Each pixel is photographed, invented, or unknown: that is, not `visible`."""

    image: Tensor  # (T, 3, H, W); what is unknown has a plain fill from the background
    visible: Tensor  # (T, H, W) bool
    depth: Tensor  # (T, H, W)
    invented: Tensor  # (T, H, W) bool: visible, but made up by a filler or a generative model

    def holes(self, rim: float = DEFAULT_RIM) -> Tensor:  # (T, H, W) bool
        """The mask to inpaint: without slivers, which the plain fill serves well, and with a rim to redraw."""
        return holes_to_inpaint(~self.visible, rim)


def holes_to_inpaint(unknown: Tensor, rim: float = DEFAULT_RIM) -> Tensor:  # (..., H, W) bool
    """The `rim` is a share of the shorter side, and equally wide in every direction."""
    check_range("rim, as a share of the shorter side,", rim, 0, 1)
    holes = dilate(erode(unknown, 1), 1)
    for plane in holes.view(-1, *holes.shape[-2:]) if rim else ():
        plane.copy_(torch.from_numpy(grown(plane.cpu().numpy(), max(min(plane.shape) * rim, _LEAST_RIM))))
    return holes


def warp(
    views: Sequence[View],
    path: CameraPath,
    *,
    size: Size | None = None,
    device: torch.device | None = None,
    on_frame: Callable[[], object] | None = None,
) -> Warp:
    """Render a scene, or any views, from every camera of `path`. A move is bound to the scene first.

    Frames have the size that the path or else the scene was framed for, unless `size` is given. They are drawn on all
    of the CPU's cores, and returned on `device`, by default the first view's.
    """
    scene, path, size = _shot(views, path, size)
    check_memory(len(path), size, bytes_per_pixel=BYTES_PER_PIXEL)
    video = _room_for(len(path), size)
    for _ in _frames(scene, path, size, lambda index: Frame(*(part[index] for part in video))):
        if on_frame:
            on_frame()
    return _as_warp(video, device or scene[0].image.device)


def warp_batches(
    views: Sequence[View], path: CameraPath, *, size: Size | None = None, device: torch.device | None = None
) -> Iterator[Warp]:
    """`warp` in pieces, so that memory does not grow with the path."""
    scene, path, size = _shot(views, path, size)
    frames = _frames(scene, path, size, lambda _: Frame(*(part[0] for part in _room_for(1, size))))
    return (_as_warp([part[None] for part in frame], device or scene[0].image.device) for frame in frames)


def _shot(views: Sequence[View], path: CameraPath, size: Size | None) -> tuple[Scene, CameraPath, Size]:
    scene = Scene.of(views)
    if scene.is_clip and len(scene) != len(path):
        raise DollyLoopError(
            f"The clip has {len(scene)} frames and the path {len(path)}, but each frame needs one camera; "
            f"give the path {len(scene)} frames."
        )
    if size:
        check_size(size)
    path = scene.bound(path, size)
    size = size or path.frame_size
    return scene, path.fitted(size), size


def _room_for(count: int, size: Size) -> list[np.ndarray]:
    shape = (count, *size)
    return [
        np.empty((*shape, 3), np.float32),
        np.empty(shape, bool),
        np.empty(shape, np.float32),
        np.empty(shape, bool),
    ]


def _as_warp(parts: list[np.ndarray], device: torch.device) -> Warp:
    color, *rest = (torch.from_numpy(part).to(device) for part in parts)
    return Warp(color.movedim(-1, 1), *rest)


def _frames(scene: Scene, path: CameraPath, size: Size, room: Callable[[int], Frame]) -> Iterator[Frame]:
    """Each frame, in the `room` that is made for it, with several drawn at once."""
    workers = max(min(torch.get_num_threads(), _PIXELS_AT_ONCE // math.prod(size)), 1)
    waiting: deque[tuple[Future[None], Frame]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for index, draw in enumerate(_drawings(scene, path, size)):
            frame = room(index)
            waiting.append((pool.submit(draw, frame), frame))
            while waiting and (len(waiting) > workers or index == len(path) - 1):
                drawing, frame = waiting.popleft()
                drawing.result()
                yield frame


def _drawings(scene: Scene, path: CameraPath, size: Size) -> Iterator[Callable[[Frame], None]]:
    """For each camera, a function that draws its frame from what the scene has prepared."""
    focals = (path.intrinsics[:, 0, 0] * size[1] * path.approach).tolist()
    projections = projection(path.world_from_camera, path.intrinsics, scene.unit).numpy()
    for index, (pose, intrinsics) in enumerate(zip(path.world_from_camera, path.intrinsics)):
        if index == 0 or scene.is_clip:
            still = scene.at(index)
            selector = Selector([view for view in still if view.mask is None], scene.unit)
        shares = selector.choose(pose, intrinsics, size[1])
        if (corner := _corner_in(best := next(iter(shares)), pose, intrinsics, size)) is not None:
            yield partial(_copy, view=best, corner=corner)
            continue
        patches = [view for view in still if view.mask is not None]
        sources = _sources(still, shares, patches, focals[index])
        sides = [still.sides(view) for view in (*shares, *patches)]
        yield partial(draw_frame, sources=sources, sides=sides, image_from_world=projections[index], unit=scene.unit)


def _sources(scene: Scene, shares: dict[View, Share], patches: list[View], focal: float) -> list[Source]:
    """Patches are drawn with a lone picture. Beside several, they are one more source, for what none of those shows."""

    def layers(*views: View) -> list[Layer]:
        return [layer for view in views for layer in scene.layers(view, _needed_size(view, focal))][:MOST_LAYERS]

    def source(view: View, drawn: list[Layer], share: Share) -> Source:
        image_from_world = projection(view.world_from_camera, view.intrinsics).numpy()
        return Source(drawn, *share, view.disparity.numpy(), image_from_world)

    if len(shares) == 1:
        return [source(view, layers(view, *patches), share) for view, share in shares.items()]
    sources = [source(view, layers(view), share) for view, share in shares.items()]
    return [*sources, *(source(view, layers(*patches), _PATCHES) for view in patches[:1])]


def _needed_size(view: View, focal: float) -> Size:
    """The view's size, reduced in steps of `_MOST_DETAIL` until its focal length is near the frame's."""
    steps = max(math.floor(math.log(view.focal_pixels / focal, _MOST_DETAIL)), 0)
    height, width = (max(round(side / _MOST_DETAIL**steps), 1) for side in view.size)
    return height, width


def _corner_in(view: View, pose: Tensor, intrinsics: Tensor, size: Size) -> tuple[int, int] | None:
    """The top and left of the view's pixels that are the camera's frame, if it stands where the view was taken."""
    if not np.allclose(pose.numpy(), view.world_from_camera.numpy(), rtol=1e-6, atol=1e-6):
        return None
    corners = view.intrinsics @ intrinsics.inverse() @ torch.tensor([[0.0, 1], [0, 1], [1, 1]])
    found = corners[[1, 0]] * torch.tensor(view.size)[:, None]  # (top, bottom), (left, right)
    top, left = found[:, 0].round().long().tolist()
    wanted = torch.tensor([[top, top + size[0]], [left, left + size[1]]])
    is_inside = min(top, left) >= 0 and (wanted[:, 1] <= torch.tensor(view.size)).all()
    return (top, left) if is_inside and (found - wanted).abs().max() < 0.01 else None


def _copy(into: Frame, view: View, corner: tuple[int, int]) -> None:
    rows, columns = (slice(start, start + side) for start, side in zip(corner, into.depth.shape))
    into.color[:] = view.image[:, rows, columns].movedim(0, -1).float().cpu().numpy()
    into.depth[:] = view.disparity[rows, columns].reciprocal().numpy()
    into.visible[:], into.invented[:] = True, view.invented[rows, columns]
