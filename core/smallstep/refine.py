"""The refined tier: how one chunk is made, in our wiring and in the paper's. The ComfyUI templates mirror both."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.path import CameraPath
from ..depth.sources import Depth
from ..fill.grow import grow, unknown_shares
from ..fill.inpainting import INPAINTED, Inpainting
from ..scene.build import add_view
from ..scene.color import anchor_color, anchor_to_draft
from ..scene.scene import Scene
from ..scene.warp import warp
from ..seeds import keyed_seed
from .loop import Loop


class Networks(NamedTuple):
    """Images are (3, H, W) and frames (T, 3, H, W), in 0..1."""

    depth: Callable[[Tensor], Depth]
    inpaint: Callable[[Tensor, Tensor, int], Tensor]  # image, (H, W) holes, seed
    refine: Callable[[Tensor, Tensor, CameraPath, int], Tensor]  # frames, the first frame, their cameras, seed


Recipe = Callable[[Loop, Networks], tuple[Tensor, Scene]]


def refined_chunk(loop: Loop, networks: Networks) -> tuple[Tensor, Scene]:
    """Inpaint once, remember the scene, and anchor by what both frames see."""
    scene, cameras = loop.scene, loop.cameras
    if not scene or unknown_shares(scene, cameras[0]) >= INPAINTED.worth[0]:  # or else its depth would go unused
        scene, cameras = add_view(scene, loop.to_lift, networks.depth(loop.to_lift), cameras, nearest=loop.nearest)
    scene = grow(scene, cameras, Inpainting(networks.inpaint, networks.depth), INPAINTED, seed=loop.chunk_seed)
    guide = warp(scene, cameras)
    frames = networks.refine(guide.image, loop.first_frame, cameras, loop.chunk_seed)
    return anchor_to_draft(frames, guide.image, ~guide.holes()), scene


def published_chunk(loop: Loop, networks: Networks) -> tuple[Tensor, Scene]:
    """CamTrol++ as published, on our warp: inpaint every frame, keep only the last, and match histograms."""
    first = anchor_color(loop.first_frame[None], loop.opening)[0] if loop.index else loop.opening
    scene, cameras = add_view(
        loop.scene, first, networks.depth(first), loop.cameras, role="replace", nearest=loop.nearest
    )
    guide = warp(scene, cameras)
    painted = [
        networks.inpaint(image, holes, keyed_seed(loop.chunk_seed, "inpaint", index))
        for index, (image, holes) in enumerate(zip(guide.image[1:], guide.holes()[1:]))
    ]
    frames = torch.cat([first[None], anchor_color(torch.stack(painted), loop.opening)])
    return networks.refine(frames, first, cameras, loop.chunk_seed), scene


RECIPES: dict[str, Recipe] = {"dollyloop": refined_chunk, "paper": published_chunk}
