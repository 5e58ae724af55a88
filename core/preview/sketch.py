"""A path with its marks and a light copy of its scene: all that a preview shows."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from ..cameras.geometry import Size, invert
from ..cameras.path import CameraPath
from ..files.video import to_bytes
from ..scene.filters import resize
from ..scene.view import View, inverse_depth
from ..stitching.windows import plan_windows

_MAX_VIEWS = 6
_PICTURE_SIDE = 1024
_DEPTH_SIDE = 320


class Sketch(NamedTuple):
    path: CameraPath
    views: Sequence[View] = ()
    chunks: Sequence[int] = ()  # the frames at which one chunk ends and the next starts
    links: Sequence[tuple[int, int]] = ()  # frames that stitching ties together

    def relative(self) -> "Sketch":
        """The same in the first camera's axes, which the floor and the views from above and the side go by."""
        first_from_world = invert(self.path.world_from_camera[0])
        views = [replace(view, world_from_camera=first_from_world @ view.world_from_camera) for view in self.views]
        return self._replace(path=self.path.relative(), views=views)


def loop_links(path: CameraPath) -> list[tuple[int, int]]:
    """For each window that closes a loop, the two frames across which it first jumps."""
    jumps = (
        next(((min(a, b), max(a, b)) for a, b in pairwise(window) if abs(b - a) > 1 and min(a, b) >= 0), None)
        for window in plan_windows(path).spatial
    )
    return sorted({jump for jump in jumps if jump and jump[1] < len(path)})


def few_views(views: Sequence[View]) -> list[View]:
    """The first view and an even choice of the others."""
    chosen = torch.linspace(0, max(len(views) - 1, 0), min(len(views), _MAX_VIEWS)).round().long()
    return [views[index] for index in chosen.tolist()]


def coarse(view: View, side: int = _DEPTH_SIDE) -> View:
    size = _within(view.size, side)
    return replace(view, image=resize(view.image, size).cpu(), depth=resize(view.depth, size, "nearest-exact").cpu())


def as_shown(pictures: Tensor) -> Tensor:  # (..., H, W)
    """No larger than the viewer shows them."""
    return resize(pictures, _within((pictures.shape[-2], pictures.shape[-1]), _PICTURE_SIDE))


def write_sketch(sketch: Sketch, folder: Path) -> dict[str, Any]:
    """Write the files that web/viewer/data.js fetches, and return the message that names them."""
    sketch = sketch.relative()
    path, stem = sketch.path, f"dollyloop_{uuid.uuid4().hex}"
    folder.mkdir(parents=True, exist_ok=True)
    numbers, views = [_numbers(path)], []
    for index, view in enumerate(few_views(sketch.views)):
        picture, depth = f"{stem}_{index}.jpg", coarse(view).depth
        pixels = to_bytes(as_shown(view.image))
        Image.fromarray(pixels.numpy()).save(folder / picture, quality=90)
        shape = dict(zip(("height", "width"), depth.shape))
        views.append({"picture": picture, "offset": sum(map(len, numbers)), "frame": view.frame, **shape})
        numbers += [_numbers(view.camera), inverse_depth(depth).flatten()]
    (folder / f"{stem}.bin").write_bytes(torch.cat(numbers).numpy().astype("<f4").tobytes())
    return {
        "numbers": f"{stem}.bin",
        "views": views,
        "frames": len(path),
        "fps": path.fps,
        "focus": path.focus,
        "loop": path.closure is not None,
        "chunks": list(sketch.chunks),
        "links": list(sketch.links),
    }


def _numbers(path: CameraPath) -> Tensor:  # (16 T,): each 3x4 pose by rows, then fx, fy, cx, cy
    lenses = path.intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]]
    return torch.cat([path.world_from_camera[:, :3].flatten(1), lenses], 1).flatten()


def _within(size: Size, side: int) -> Size:
    shrink = min(side / max(size), 1)
    return max(round(size[0] * shrink), 1), max(round(size[1] * shrink), 1)
