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

from ..cameras.geometry import invert
from ..cameras.path import CameraPath
from ..depth.disparity import disparity_of
from ..files.video import to_bytes
from ..filters import resize, size_of, within
from ..scene.scene import Scene
from ..scene.view import View
from ..stitching.windows import plan_windows

_MAX_VIEWS = 6
_PICTURE_SIDE = 1024
_DEPTH_SIDE = 320


class Preview(NamedTuple):
    path: CameraPath
    scene: Scene
    chunks: Sequence[int] = ()  # the frames at which one chunk ends and the next starts
    links: Sequence[tuple[int, int]] = ()  # frames that stitching ties together

    def relative(self) -> "Preview":
        """The same in the first camera's axes, which the floor and the views from above and the side go by."""
        first_from_world = invert(self.path.world_from_camera[0])
        views = [replace(view, world_from_camera=first_from_world @ view.world_from_camera) for view in self.scene]
        return self._replace(path=self.path.relative(), scene=replace(self.scene, views=tuple(views)))


def loop_links(path: CameraPath) -> list[tuple[int, int]]:
    """For each window that closes a loop, the two frames across which it first jumps."""
    jumps = (
        next(((min(a, b), max(a, b)) for a, b in pairwise(window) if abs(b - a) > 1 and min(a, b) >= 0), None)
        for window in plan_windows(path).spatial
    )
    return sorted({jump for jump in jumps if jump and jump[1] < len(path)})


def few_views(views: Sequence[View]) -> dict[int, View]:
    """The first view and an even choice of the others, by their numbers."""
    chosen = torch.linspace(0, max(len(views) - 1, 0), min(len(views), _MAX_VIEWS)).round().long()
    return {index: views[index] for index in chosen.tolist()}


def coarse(view: View, side: int = _DEPTH_SIDE) -> View:
    """A small copy on the CPU, whose depth is unknown where the view adds nothing."""
    small = view.resized(within(view.size, side))
    depth = small.depth if small.mask is None else small.depth.where(small.mask, torch.nan)
    return replace(small, image=small.image.cpu(), depth=depth.cpu(), mask=None)


def as_shown(pictures: Tensor) -> Tensor:  # (..., H, W)
    """No larger than the viewer shows them."""
    return resize(pictures, within(size_of(pictures), _PICTURE_SIDE))


def write_preview(preview: Preview, folder: Path) -> dict[str, Any]:
    """Write the files that web/viewer/data.js fetches, and return the message that names them."""
    preview = preview.relative()
    path, stem = preview.path, f"dollyloop_{uuid.uuid4().hex}"
    folder.mkdir(parents=True, exist_ok=True)
    numbers, views = [_numbers(path)], []
    for index, view in few_views(preview.scene).items():
        picture, depth = f"{stem}_{index}.jpg", coarse(view).depth
        pixels = to_bytes(as_shown(view.image))
        Image.fromarray(pixels.numpy()).save(folder / picture, quality=90)
        shape = dict(zip(("height", "width"), depth.shape))
        frame = index if preview.scene.is_clip else None
        views.append({"picture": picture, "offset": sum(map(len, numbers)), "frame": frame, **shape})
        numbers += [_numbers(view.camera), disparity_of(depth).flatten()]
    (folder / f"{stem}.bin").write_bytes(torch.cat(numbers).numpy().astype("<f4").tobytes())
    return {
        "numbers": f"{stem}.bin",
        "views": views,
        "frames": len(path),
        "fps": path.fps,
        "focus": path.focus,
        "loop": path.closure is not None,
        "chunks": list(preview.chunks),
        "links": list(preview.links),
    }


def _numbers(path: CameraPath) -> Tensor:  # (16 T,): each 3x4 pose by rows, then fx, fy, cx, cy
    lenses = path.intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]]
    return torch.cat([path.world_from_camera[:, :3].flatten(1), lenses], 1).flatten()
