"""The refined tier: how one chunk is made, in our wiring and in the paper's. The ComfyUI templates mirror both."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.path import CameraPath
from ..scene.build import add_view
from ..scene.color import anchor_color, anchor_to_draft
from ..scene.depth import Depth
from ..scene.view import Scene
from ..scene.warp import warp
from ..seeds import keyed_seed
from .loop import Loop
from .survey import farthest_view

_WORTH_INPAINTING = (0.002, 0.03)  # the share of a frame's holes for a first inpainting, and for a second


class Networks(NamedTuple):
    """Images are (3, H, W) and frames (T, 3, H, W), in 0..1."""

    depth: Callable[[Tensor], Depth]
    inpaint: Callable[[Tensor, Tensor, int], Tensor]  # image, (H, W) holes, seed
    refine: Callable[[Tensor, Tensor, CameraPath, int], Tensor]  # frames, the first frame, their cameras, seed


Recipe = Callable[[Loop, Networks], tuple[Tensor, Scene]]


def refined_chunk(loop: Loop, networks: Networks) -> tuple[Tensor, Scene]:
    """Inpaint once, remember the scene, and anchor by what both frames see."""
    scene, cameras = loop.scene, loop.cameras
    if not scene or farthest_view(scene, cameras[0])[1] >= _WORTH_INPAINTING[0]:  # else its depth would go unused
        scene, cameras = add_view(scene, loop.first_frame, networks.depth(loop.first_frame), cameras)
    for index, worth in enumerate(_WORTH_INPAINTING):
        camera, share = farthest_view(scene, cameras)
        if share < worth:
            break
        view = warp(scene, camera)
        holes = view.holes()
        painted = networks.inpaint(view.image[0], holes[0], keyed_seed(loop.chunk_seed, "inpaint", index))
        painted = anchor_to_draft(painted[None], view.image, ~holes)[0]
        scene, _ = add_view(scene, painted, networks.depth(painted), camera)
    draft = warp(scene, cameras)
    frames = networks.refine(draft.image, loop.first_frame, cameras, loop.chunk_seed)
    return anchor_to_draft(frames, draft.image, ~draft.holes()), scene


def published_chunk(loop: Loop, networks: Networks) -> tuple[Tensor, Scene]:
    """CamTrol++ as published, on our warp: inpaint every frame, keep only the last, and match histograms."""
    first = anchor_color(loop.first_frame[None], loop.photo)[0] if loop.index else loop.photo
    scene, cameras = add_view(loop.scene, first, networks.depth(first), loop.cameras, role="replace")
    draft = warp(scene, cameras)
    painted = [
        networks.inpaint(image, holes, keyed_seed(loop.chunk_seed, "inpaint", index))
        for index, (image, holes) in enumerate(zip(draft.image[1:], draft.holes()[1:]))
    ]
    frames = torch.cat([first[None], anchor_color(torch.stack(painted), loop.photo)])
    return networks.refine(frames, first, cameras, loop.chunk_seed), scene


RECIPES: dict[str, Recipe] = {"dollyloop": refined_chunk, "paper": published_chunk}
