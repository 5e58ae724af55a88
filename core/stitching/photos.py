"""Photos on a stitched path. This is not in the paper, whose appendix C.1 leaves it open.

A pinned frame alone reaches only a few frames: farther ones settle on another scene before word of it arrives. So
each photo is also warped to the cameras around it, and what they see of it guides them while the scene is decided.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.binding import framed
from ..cameras.framing import Framing
from ..cameras.geometry import Size, invert
from ..cameras.path import CameraPath
from ..depth.sources import Depth
from ..errors import DollyLoopError
from ..filters import resize, size_of
from ..scene.build import start_scene
from ..scene.framing import first_frame
from ..scene.view import View
from ..scene.warp import warp
from .denoiser import check_frame_number
from .sketch import DEFAULT_HOLD, Sketch
from .windows import shifts_world

_REACH = 2 / 3  # of the subject's distance; from farther off, walls that no photo shows may lie in between
_SAME_PLACE = 1e-3
_WIDEST = 8


class Pin(NamedTuple):
    frame: int
    image: Tensor  # (3, H, W) in 0..1, of any size; its largest central crop becomes the frame
    depth: Depth | View | None = None  # to guide cameras that move away. A view stands in the path's world already
    focal: float | None = None  # the photo's own, as a multiple of its longer side


class Pinned(NamedTuple):
    """`stitch`'s arguments of the same names."""

    path: CameraPath
    given: dict[int, Tensor]
    sketch: Sketch | None


def pin_photos(pins: Sequence[Pin], path: CameraPath, size: Size, *, hold: float = DEFAULT_HOLD) -> Pinned:
    """Fit `path` to frames of `size` and to the first photo's lens, unless it has its own, and place the photos."""
    for index, pin in enumerate(pins):
        check_frame_number(pin.frame, len(path))
        if pin.frame in (other.frame for other in pins[:index]):
            raise DollyLoopError(f"Two photos are at frame {pin.frame}, which can show one; give each its own frame.")
    images = [_covering(pin.image, size) for pin in pins]
    if pins and not path.lens_given and (focal := pins[0].focal or getattr(pins[0].depth, "focal", None)):
        zoom = float(path.intrinsics[pins[0].frame, 0, 0] / path.intrinsics[0, 0, 0])
        path = path.fitted(size).with_focal(focal * max(images[0].shape[1:]) / max(size) / zoom)
    path = replace(path.final(), framing=None).fitted(size)
    given = {pin.frame: first_frame(image, Framing(size_of(image), size)) for pin, image in zip(pins, images)}
    if not pins or not hold:
        return Pinned(path, given, None)

    views, nearby = [], []
    for pin, image in zip(pins, images):
        if pin.depth is None and needs_depth(pin, path):
            raise DollyLoopError(
                f"The camera moves away from the photo at frame {pin.frame}, which cannot guide it without depth; "
                "give Pin Photo that photo's depth, or set the sampler's hold to 0 to pin only its own frame."
            )
        for view in _laps(_view(pin, image, path, size), path):
            views.append(view)
            nearby.append(_distances(view.world_from_camera, path) <= (_REACH if pin.depth else _SAME_PLACE))
    pictures, visible = {}, {}
    frames = torch.stack(nearby, 1)
    for chosen in frames.unique(dim=0):
        for block in (frames == chosen).all(1).nonzero()[:, 0].split(32) if chosen.any() else ():
            warped = warp(list(itertools.compress(views, chosen)), path[block], size=size)
            for frame, picture, seen in zip(block.tolist(), warped.image, warped.visible):
                if seen.any():
                    pictures[frame], visible[frame] = picture.clone(), seen.clone()
    return Pinned(path, given, Sketch(pictures, visible, hold))


def pins_along(views: Sequence[View], path: CameraPath) -> tuple[Pin, ...]:
    """Each photo of a scene at the first frame that stands at its camera, if one does."""
    pins: dict[int, Pin] = {}
    for photo in (view for view in views if not view.generation):
        turned = (path.world_from_camera[:, :3, :3] - photo.world_from_camera[:3, :3]).abs().amax((1, 2))
        apart = _distances(photo.world_from_camera, path) + turned
        if apart.min() < _SAME_PLACE:
            frame = int(apart.argmin())
            pins.setdefault(frame, Pin(frame, warp([photo], path[frame]).image[0], photo))
    return tuple(pins.values())


def needs_depth(pin: Pin, path: CameraPath) -> bool:
    """Whether some camera is near the photo's without standing just there."""
    distances = _distances(path.world_from_camera[pin.frame], path)
    return bool(((distances > _SAME_PLACE) & (distances <= _REACH)).any())


def _distances(world_from_camera: Tensor, path: CameraPath) -> Tensor:
    return (path.positions - world_from_camera[:3, 3]).norm(dim=1) / path.focus


def _covering(image: Tensor, size: Size) -> Tensor:
    """The whole photo at the frames' scale, with the same margin on opposite sides."""
    if max(image.shape[1:]) > _WIDEST * min(image.shape[1:]):
        raise DollyLoopError(
            f"The photo is {image.shape[2]}x{image.shape[1]}, but one side may be at most {_WIDEST} times the other; "
            "crop it."
        )
    scale = max(side / own for side, own in zip(size, size_of(image)))
    height, width = (side + 2 * round((own * scale - side) / 2) for side, own in zip(size, image.shape[1:]))
    return resize(image.float().cpu(), (height, width), "bicubic").clamp(0, 1)


def _view(pin: Pin, image: Tensor, path: CameraPath, size: Size) -> View:
    """What lies beside the frame in the photo guides its neighbours too. Its centre is placed at the focus."""
    if isinstance(pin.depth, View):
        return pin.depth
    camera = framed(replace(path[pin.frame], designed=False), Framing(size_of(image), size))
    flat = Depth(torch.ones(size_of(image)), measured=True)
    return start_scene(image, pin.depth or flat, camera)[0][0]


def _laps(view: View, path: CameraPath) -> list[View]:
    """On a loop that ends elsewhere than it began, the photo hangs in the lap before and the lap after too."""
    if path.closure is None or not shifts_world(path):
        return [view]
    shifts = (path.closure, invert(path.closure))
    return [view, *(replace(view, world_from_camera=shift @ view.world_from_camera) for shift in shifts)]
