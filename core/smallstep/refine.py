"""The refined tier: how one chunk is made, in our wiring and in the paper's. The ComfyUI templates mirror both."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.path import CameraPath
from ..depth.sources import Depth
from ..errors import DollyLoopError
from ..fill.draft import fill_scene
from ..fill.inpainting import Inpainting, inpaint_scene
from ..scene.build import add_view, lacks_picture
from ..scene.color import anchor_color, anchor_to_draft
from ..scene.scene import Scene
from ..scene.warp import warp
from ..seeds import keyed_seed
from .loop import Loop


class Networks(NamedTuple):
    """Images are (3, H, W) and frames (T, 3, H, W), in 0..1."""

    depth: Callable[[Tensor], Depth]
    inpaint: Callable[[Tensor, Tensor, int], Tensor] | None  # image, (H, W) holes, seed; None is the draft's fill
    refine: Callable[[Tensor, Tensor, CameraPath, int], Tensor]  # frames, the first frame, their cameras, seed


Recipe = Callable[[Loop, Networks], tuple[Tensor, Scene]]


def refined_chunk(loop: Loop, networks: Networks) -> tuple[Tensor, Scene]:
    """Inpaint as little as will do, remember the scene, anchor by what both frames see, and mend the seam."""
    scene = loop.scene
    if not scene or (loop.index and lacks_picture(scene, loop.lift_path, loop.size)):
        scene, _ = add_view(scene, loop.to_lift, networks.depth(loop.to_lift), loop.lift_path, nearest=loop.nearest)
    cameras = scene.bound(loop.cameras)
    if networks.inpaint is None:
        scene = fill_scene(scene, cameras, seed=loop.chunk_seed)
    else:
        scene = inpaint_scene(scene, cameras, Inpainting(networks.inpaint, networks.depth), seed=loop.chunk_seed)
    guide = warp(scene, cameras)
    frames = networks.refine(guide.image, loop.first_frame, cameras, loop.chunk_seed)
    return loop.mended(anchor_to_draft(frames, guide.image, ~guide.holes()), scene), scene


def published_chunk(loop: Loop, networks: Networks) -> tuple[Tensor, Scene]:
    """CamTrol++ as published, on our warp: inpaint every frame, keep only the last, and match histograms."""
    if networks.inpaint is None:
        raise DollyLoopError("The paper's recipe inpaints every frame, but it has no inpainter; give it one.")
    first = anchor_color(loop.first_frame[None], loop.opening)[0] if loop.index else loop.opening
    scene, _ = add_view(loop.scene, first, networks.depth(first), loop.lift_path, role="replace", nearest=loop.nearest)
    cameras = scene.bound(loop.cameras)
    guide = warp(scene, cameras)
    painted = [
        networks.inpaint(image, holes, keyed_seed(loop.chunk_seed, "inpaint", index))
        for index, (image, holes) in enumerate(zip(guide.image[1:], guide.holes()[1:]))
    ]
    frames = torch.cat([first[None], anchor_color(torch.stack(painted), loop.opening)])
    return networks.refine(frames, first, cameras, loop.chunk_seed), scene


RECIPES: dict[str, Recipe] = {"dollyloop": refined_chunk, "paper": published_chunk}
