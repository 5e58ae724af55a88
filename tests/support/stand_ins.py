"""Stand-ins for the diffusion models, each doing a known harm. They show that a mechanism works, and nothing more."""

from dataclasses import dataclass
from unittest import mock

import torch
import torch.nn.functional as F

from dollyloop.core import Depth, View, add_view, warp
from dollyloop.core.fill import grow as growing
from dollyloop.core.fill.grow import Growing
from dollyloop.core.fill.inpainting import INPAINTED, fitted_in
from dollyloop.core.filters import blur, resize
from dollyloop.core.smallstep import refine
from dollyloop.core.smallstep.loop import Loop
from dollyloop.core.smallstep.run import run_chunks

SHIFT = torch.tensor([0.02, 0.008, -0.008])[:, None, None]  # warmer and lighter, on every pass
STRAY = 0.006  # of a frame's width: how far a chunk starts from its guide, and how far it drifts on from there
RETEXTURE = 0.025
FOLLOWS_FIRST = 0.5  # how much of the first frame shows in a chunk's own drawing of it; this fades from frame to frame


def random_fill(image, holes, seed):
    """An inpainter that invents something else each time: blotches on the warp's own fill."""
    blotches = torch.randn(1, 3, 12, 16, generator=torch.Generator().manual_seed(seed))
    return (image + 0.1 * holes * F.interpolate(blotches, holes.shape, mode="bicubic")[0]).clamp(0, 1)


def soften(frames, first, path, seed):
    """A refiner that only softens its frames and shifts their colour, for measuring the guide's own geometry."""
    return (blur(frames, 0.5**0.5) + SHIFT).clamp(0, 1)


def redraw(frames, first, path, seed):
    """A refiner that also does what makes seams: each seed gives surfaces another texture and the picture another
    smooth displacement, and the first frame is followed only in part."""
    generator, (count, _, height, width) = torch.Generator().manual_seed(seed), frames.shape
    soft, waves = soften(frames, first, path, seed), 25 * torch.randn(3, 3, generator=generator)
    # A pattern of the colours sticks to the surfaces as they move.
    textured = soft + RETEXTURE * torch.einsum("ij,tjhw->tihw", waves, soft).sin().mean(1, keepdim=True) * 3**0.5
    start, drift = F.interpolate(torch.randn(2, 2, 2, 3, generator=generator), (height, width), mode="bicubic")
    strays = 2 * STRAY * (start + torch.linspace(0, 1, count).view(-1, 1, 1, 1) * drift)
    grid = F.affine_grid(torch.eye(2, 3).expand(count, 2, 3), frames.shape, False) + strays.movedim(1, -1)
    drawn = F.grid_sample(textured, grid, "bicubic", "border", False)
    return (drawn + FOLLOWS_FIRST ** torch.arange(1.0, count + 1).view(-1, 1, 1, 1) * (first - drawn[0])).clamp(0, 1)


@dataclass
class Run:
    frames: torch.Tensor
    loop: Loop
    inpaintings: int


def run_recipe(name, photo, path, depth, inpaint=random_fill, refiner=redraw):
    """One of the product's recipes from start to end, with stand-ins for the networks."""
    counted, states = mock.Mock(side_effect=inpaint), []
    networks = refine.Networks(depth, counted, refiner)
    frames = list(run_chunks(Loop.begin(photo, path), networks, refine.RECIPES[name], on_chunk=states.append))
    return Run(torch.stack(frames), states[-1], counted.call_count)


def run_in_room(name, room, path, size, *, knows_the_room=False, noise=0.0, gaps=0.0, refiner=redraw):
    """`run_recipe` with exact depth, though at a new scale on every call, and `noise` and `gaps` as in the paper.

    With `knows_the_room`, the inpainter draws what is really there, shifted in colour, so any error left is drift.
    Real networks see only pictures, so the recipe's calls are watched for the cameras.
    """
    generator, cameras, guides = torch.Generator().manual_seed(0), [], []

    def true_depth(camera):
        depth = room.view(camera, camera.frame_size).depth * (0.5 + 1.5 * torch.rand((), generator=generator))
        depth = depth * (1 + noise * torch.randn(depth.shape, generator=generator))
        return Depth(depth * (torch.rand(depth.shape, generator=generator) >= gaps), measured=not noise)

    def add_room_view(scene, image, _, path, **options):
        return add_view(scene, image, true_depth(path), path, **options | {"nearest": 0})

    def watched_warp(scene, path, **options):
        cameras[:], guides[:] = [path], [warp(scene, path, **options)]
        return guides[0]

    def true_fill(image, holes, seed):
        frame = int((guides[0].image - image).abs().amax((1, 2, 3)).argmin())
        return (room.view(cameras[0], holes.shape, frame).image.where(holes, image) + SHIFT).clamp(0, 1)

    with (
        mock.patch.multiple(refine, add_view=add_room_view, warp=watched_warp),
        mock.patch.object(growing, "warp", watched_warp),
    ):
        inpaint = true_fill if knows_the_room else random_fill
        photo = room.view(path, size).image
        return run_recipe(name, photo, path, lambda _: cameras and true_depth(cameras[0]), inpaint, refiner)


def inpainted_room(room, scene, path, inpaint=None):
    """The inpainted tier's scene and its count of views, with exact depth. By default, the truth is inpainted."""
    state, views = Growing.begin(scene, path, INPAINTED, 0), 0
    while gap := state.gap:
        truth = room.view(gap.camera, gap.holes.shape)
        painted = inpaint(gap.image, gap.holes, gap.seed) if inpaint else truth.image
        estimate = Depth(2 * truth.depth, measured=True)
        state, views = state.filled(*fitted_in(painted, estimate, gap.image, gap.holes, gap.depth)), views + 1
    return state.scene, views


def _changes(frames, path, depths):
    """For each frame but the first: its (H, W) change from the one before with the true motion taken out, and where
    that is known."""
    for index in range(1, len(frames)):
        camera = path.world_from_camera[index - 1], path.intrinsics[index - 1]
        carried = warp([View(frames[index - 1], depths[index - 1], *camera)], path[index])
        yield (carried.image[0] - frames[index]).abs().mean(0), ~carried.holes()[0]


def flicker(frames, path, depths, filled):
    """The mean change of the `filled` (T, H, W) pixels from one frame to the next."""
    changes = _changes(frames, path, depths)
    return float(torch.cat([change[known & where] for (change, known), where in zip(changes, filled[1:])]).mean())


def jumps(frames, path, depths):
    """The mean change into each frame from the one before, which on a loop is the last. Else the first is left out."""
    if path.closure is not None:
        order = [-1, *range(len(path))]
        frames, path, depths = frames[order], path[order], depths[order]
    return torch.stack([change[known].mean() for change, known in _changes(frames, path, depths)])


def seams(run, path, depths):
    """The `jumps` into each chunk's first new frame and round a loop's end, and all the others."""
    found, at_seam = jumps(run.frames, path, depths), torch.zeros(len(path), dtype=torch.bool)
    at_seam[[0, *(chunk.frames[1] for chunk in run.loop.chunks)]] = True
    at_seam = at_seam[-len(found) :]
    return found[at_seam], found[~at_seam]


def steps(frames):
    """How much each frame differs from the one before, seen small so that fine texture does not swamp a jump."""
    return resize(frames, (48, 64)).diff(dim=0).abs().mean((1, 2, 3))
