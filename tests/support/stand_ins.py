"""Stand-ins for the diffusion models, each doing a known harm. They show that a mechanism works, and nothing more."""

from dataclasses import dataclass
from unittest import mock

import torch
import torch.nn.functional as F

from dollyloop.core import Depth, View, add_view, warp
from dollyloop.core.fill import grow as growing
from dollyloop.core.filters import blur, resize
from dollyloop.core.smallstep import refine
from dollyloop.core.smallstep.loop import Loop
from dollyloop.core.smallstep.run import run_chunks

SHIFT = torch.tensor([0.02, 0.008, -0.008])[:, None, None]  # warmer and lighter, on every pass


def random_fill(image, holes, seed):
    """An inpainter that invents something else each time: blotches on the warp's own fill."""
    blotches = torch.randn(1, 3, 12, 16, generator=torch.Generator().manual_seed(seed))
    return (image + 0.1 * holes * F.interpolate(blotches, holes.shape, mode="bicubic")[0]).clamp(0, 1)


def blur_and_shift(frames, first, path, seed):
    """A refiner that only softens its frames and shifts their colour."""
    return (blur(frames, 0.5**0.5) + SHIFT).clamp(0, 1)


@dataclass
class Run:
    frames: torch.Tensor
    loop: Loop
    inpaintings: int


def run_recipe(name, photo, path, depth, inpaint=random_fill, refiner=blur_and_shift):
    """One of the product's recipes from start to end, with stand-ins for the networks."""
    counted, states = mock.Mock(side_effect=inpaint), []
    networks = refine.Networks(depth, counted, refiner)
    frames = list(run_chunks(Loop.begin(photo, path), networks, refine.RECIPES[name], on_chunk=states.append))
    return Run(torch.stack(frames), states[-1], counted.call_count)


def run_in_room(name, room, path, size, *, knows_the_room=False, noise=0.0, gaps=0.0):
    """`run_recipe` with exact depth, though at a new scale on every call, and `noise` and `gaps` as in the paper.

    With `knows_the_room`, the inpainter draws what is really there, shifted in colour, so any error left is drift.
    Real networks see only pictures, so the recipe's calls are watched for the cameras.
    """
    generator, cameras, guides = torch.Generator().manual_seed(0), [], []

    def true_depth(camera):
        depth = room.view(camera, size).depth * (0.5 + 1.5 * torch.rand((), generator=generator))
        depth = depth * (1 + noise * torch.randn(size, generator=generator))
        return Depth(depth * (torch.rand(size, generator=generator) >= gaps), measured=not noise)

    def add_room_view(scene, image, _, path, **options):
        return add_view(scene, image, true_depth(path), path, **options | {"nearest": 0})

    def watched_warp(scene, path, **options):
        cameras[:], guides[:] = [path], [warp(scene, path, **options)]
        return guides[0]

    def true_fill(image, holes, seed):
        frame = int((guides[0].image - image).abs().amax((1, 2, 3)).argmin())
        return (room.view(cameras[0], size, frame).image.where(holes, image) + SHIFT).clamp(0, 1)

    with (
        mock.patch.multiple(refine, add_view=add_room_view, warp=watched_warp),
        mock.patch.object(growing, "warp", watched_warp),
    ):
        inpaint = true_fill if knows_the_room else random_fill
        return run_recipe(
            name, room.view(path, size).image, path, lambda _: cameras and true_depth(cameras[0]), inpaint
        )


def flicker(frames, path, depths, filled):
    """The mean change of the `filled` (T, H, W) pixels from one frame to the next, with the true motion taken out."""
    total = count = 0
    for index in range(1, len(frames)):
        camera = path.world_from_camera[index - 1], path.intrinsics[index - 1]
        carried = warp([View(frames[index - 1], depths[index - 1], *camera)], path[index])
        where = filled[index] & ~carried.holes()[0]
        total += float((carried.image[0] - frames[index]).abs().mean(0)[where].sum())
        count += int(where.sum())
    return total / count


def steps(frames):
    """How much each frame differs from the one before, seen small so that fine texture does not swamp a jump."""
    return resize(frames, (48, 64)).diff(dim=0).abs().mean((1, 2, 3))
