"""Growing a scene along a path: look from where most is unknown, have it filled, and keep the fill."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from ..cameras.limits import Limits, motion_costs
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..filters import dilate, within
from ..scene.clean_plate import is_plate_of
from ..scene.patching import overlap_for, with_patch
from ..scene.scene import Scene
from ..scene.view import View
from ..scene.warp import Warp, warp, warp_batches
from ..seeds import keyed_seed
from .overhang import overhang
from .plate import covered_by, plates, under_outlines

SURVEY_SIDE = 256  # of the small frames in which holes are counted
_SKY_SIDE, _OVERHANG_SIDE = 320, 480  # of the plates that several photos get
_PROBES = 8  # cameras looked at in a stretch
_CLOSE_CALL = 0.9  # the last camera starts the next stretch, so it wins if it sees this much of the most
# One camera sees into most of the holes that this much motion opens.
_STRETCH = Limits(degrees=20, travel=0.35, rise=0.25)


class Filler(Protocol):
    def __call__(self, image: Tensor, holes: Tensor, depth: Tensor, seed: int) -> tuple[Tensor, Tensor]:
        """Invent the `holes` (H, W) of `image` (3, H, W). Returns the whole picture and its (H, W) depth.

        In the holes, the picture and the `depth` that come in are a plain guess: that of the surface behind.
        """


class Growth(NamedTuple):
    """How eagerly a scene is grown, and in what pictures, which both depend on its filler."""

    worth: tuple[float, ...]  # the unknown share of a frame that earns a first fill in each stretch, a second...
    overscan: float = 0.0  # how much wider than the frame to fill on each side, for the frames nearby
    plate: bool = False  # first fill what a photo's outlines hide, in its own picture, where it is sharpest
    most_pixels: float = math.inf  # larger frames are filled at about this area
    multiple: int = 1  # a picture is widened until this divides its sides


class Gap(NamedTuple):
    """One view with holes. `image`, `holes`, `depth` and `seed` are what a `Filler` takes."""

    image: Tensor
    holes: Tensor
    depth: Tensor
    seed: int
    camera: CameraPath
    seen: Warp


@dataclass(frozen=True, eq=False)
class Growing:
    """A scene on its way along a path. `grow` and ComfyUI's inpaint loop both step through it."""

    scene: Scene
    path: CameraPath
    growth: Growth
    seed: int
    stretch: int = 0
    attempt: int = 0
    gap: Gap | None = None  # the next to fill; None when the scene is grown

    @classmethod
    def begin(cls, views: Sequence[View], path: CameraPath, growth: Growth, seed: int) -> "Growing":
        scene = still_scene(views)
        return cls(scene, scene.bound(path), growth, seed)._at_next_gap()

    def filled(self, image: Tensor, depth: Tensor) -> "Growing":
        """The next state, given what a filler made of the `gap`."""
        assert self.gap is not None
        scene = with_patch(self.scene, self.gap.camera, image, depth, self.gap.seen)
        return replace(self, scene=scene, attempt=self.attempt + 1)._at_next_gap()

    def _at_next_gap(self) -> "Growing":
        runs, attempt = stretches(self.path), self.attempt
        for stretch in range(self.stretch, len(runs)):
            if attempt < len(self.growth.worth):
                camera, share = farthest_view(self.scene, self.path[runs[stretch]])
                if share >= self.growth.worth[attempt]:
                    gap = gap_at(self.scene, camera, self.growth, keyed_seed(self.seed, "fill", stretch, attempt))
                    return replace(self, stretch=stretch, attempt=attempt, gap=gap)
            attempt = 0
        return replace(self, stretch=len(runs), attempt=0, gap=None)


def grow(
    views: Sequence[View],
    path: CameraPath,
    filler: Filler,
    growth: Growth,
    *,
    seed: int = 0,
    on_stretch: Callable[[], object] | None = None,
) -> Scene:
    """The scene with patches for what `path` uncovers. `on_stretch` is called once for each of its `stretches`."""
    scene = still_scene(views)
    if growth.plate:
        scene = _with_plates(scene, scene.bound(path), filler, seed)
    growing, reported = Growing.begin(scene, path, growth, seed), 0
    while True:
        for _ in range(reported, growing.stretch):
            if on_stretch:
                on_stretch()
        if (gap := growing.gap) is None:
            return growing.scene
        reported, growing = growing.stretch, growing.filled(*filler(gap.image, gap.holes, gap.depth, gap.seed))


def still_scene(views: Sequence[View]) -> Scene:
    scene = Scene.of(views)
    if scene.is_clip:
        raise DollyLoopError("The scene is a clip, whose holes change with every frame; connect it to Splat Warp.")
    return scene


def stretches(path: CameraPath) -> tuple[Tensor, ...]:
    """The path's frames, in runs of limited motion."""
    travelled = F.pad(motion_costs(path, _STRETCH).cumsum(0), (1, 0))
    counts = (travelled - 1e-3).ceil().clamp(min=1).unique_consecutive(return_counts=True)[1]
    return torch.arange(len(path)).split(counts.tolist())


def farthest_view(scene: Scene, path: CameraPath) -> tuple[CameraPath, float]:
    """The camera of `path` that sees most of what the scene lacks, usually its last, and its unknown share."""
    cameras = scene.bound(path).spaced(_PROBES)
    shares = unknown_shares(scene.at(0), cameras)
    best = -1 if shares[-1] >= _CLOSE_CALL * shares.max() else int(shares.argmax())
    return cameras[best], float(shares[best])


def unknown_shares(scene: Scene, path: CameraPath) -> Tensor:  # (T,)
    path = scene.bound(path)
    frames = warp_batches(scene, path, size=within(path.frame_size, SURVEY_SIDE))
    return torch.cat([1 - each.visible.float().mean((1, 2)).cpu() for each in frames])


def _plates_for(scene: Scene, path: CameraPath) -> Iterator[tuple[View, Tensor]]:
    """Several photos show one another what their things hide. But the sky slides far, and is soon behind them all."""
    if all(is_plate_of(view, scene[0]) for view in scene[1:]):
        yield from plates(scene[0], path, scene.unit)
    elif not any(view.generation for view in scene):
        places = torch.stack([photo.world_from_camera[:3, 2:] for photo in scene])
        for part in (path[frames] for frames in stretches(path)):
            photo = scene[int((places - part.world_from_camera[len(part) // 2, :3, 2:]).norm(dim=(1, 2)).argmin())]
            if photo.depth.isinf().any():
                yield from plates(photo.resized(within(photo.size, _SKY_SIDE)), part, scene.unit, only_sky=True)


def _with_plates(scene: Scene, path: CameraPath, filler: Filler, seed: int) -> Scene:
    device, clean_plates = scene[0].image.device, [view for view in scene if is_plate_of(view, scene[0])]
    photos = () if scene.next_generation > 1 else scene.views
    for index, (plate, holes) in enumerate(_plates_for(scene, path)):
        image, holes, depth = (each.to(device) for each in (plate.image, holes, plate.depth))
        image, depth = filler(image, holes, depth, keyed_seed(seed, "plate", index))
        mask = under_outlines(holes, scene.unit / depth, plate.focal_pixels)
        for clean in clean_plates:
            mask = mask & ~covered_by(clean, plate).to(device)
        scene = scene.with_view(replace(plate, image=image, depth=depth, mask=mask))
    for photo in photos if len(photos) > 1 else ():
        if (patch := overhang(photo.resized(within(photo.size, _OVERHANG_SIDE)), scene.unit)) is not None:
            scene = scene.with_view(patch)
    return scene


def gap_at(scene: Scene, camera: CameraPath, growth: Growth, seed: int) -> Gap:
    camera = _filling_camera(camera, growth)
    seen = warp(scene, camera)
    # The holes reach under the outlines around them, where the guess is again the surface behind.
    overlap = overlap_for(camera.frame_size)
    holes = dilate(~seen.visible[0], overlap)
    behind = dilate(seen.depth[0].masked_fill(seen.visible[0], 0), overlap).maximum(seen.depth[0])
    return Gap(seen.image[0], holes, behind.where(holes & seen.visible[0], seen.depth[0]), seed, camera, seen)


def _filling_camera(camera: CameraPath, growth: Growth) -> CameraPath:
    """The same camera with a picture that suits the filler. It shows the whole frame, and pixels stay square."""
    assert camera.framing is not None
    scale = min(math.sqrt(growth.most_pixels / math.prod(camera.frame_size)), 1)
    inner = [side * scale for side in camera.frame_size]
    height, width = (
        math.ceil((side + 2 * round(side * growth.overscan)) / growth.multiple) * growth.multiple for side in inner
    )
    x, y = inner[1] / width, inner[0] / height
    wider = torch.tensor([[x, 0, (1 - x) / 2], [0, y, (1 - y) / 2], [0, 0, 1]])
    return replace(camera, intrinsics=wider @ camera.intrinsics, framing=replace(camera.framing, size=(height, width)))
