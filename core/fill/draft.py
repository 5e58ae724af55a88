"""The draft tier: holes are filled once from the photo itself, and one scene serves the whole path."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..cameras.path import CameraPath
from ..depth.disparity import FAR, typical
from ..filters import blur, dilate, erode, resize, size_of, within
from ..scene.scene import Scene
from ..scene.view import View
from .grow import Growth, grow
from .patches import add_texture
from .transport import transport

_DRAFT = Growth(worth=(1e-4, 0.002, 0.002), overscan=0.05)
_GUIDE_SIDE = 480
_OUTLINE = 0.03
_RING = 6
_ROUGH = 4.0


def fill_scene(
    views: Sequence[View],
    path: CameraPath,
    *,
    seed: int = 0,
    on_chunk: Callable[[], object] | None = None,
) -> Scene:
    """The scene with what `path` uncovers filled in. `on_chunk` is called after each of the path's `stretches`."""
    return grow(views, path, patch_filler, _DRAFT, seed=seed, on_stretch=on_chunk)


def patch_filler(image: Tensor, holes: Tensor, depth: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """Continue the lines of the surface behind each hole, and then give it that surface's texture."""
    size, device = size_of(holes), image.device
    image, holes, level = image.cpu(), holes.cpu(), (typical(1 / depth.cpu()) ** -1 / depth.cpu() + FAR).log()
    # The pixels beside an outline are tinted by it, and what stands in front of a hole borders it only in the picture.
    usable = ~holes & ~dilate(
        ~holes & (dilate(level.masked_fill(holes, -1), 1) - erode(level.masked_fill(holes, 99), 1) > _OUTLINE), 1
    )
    small = within(size, _GUIDE_SIDE)
    reach = 2 * _RING * max(size) // max(small)
    behind = usable & (level < dilate(level.masked_fill(~holes, -1), reach) + _OUTLINE)

    sums = resize(torch.cat([image, level[None], torch.ones(1, *size)]) * behind, small)
    known, open_ = sums[4] > 0.5, resize(holes.float(), small) > 0
    guess = resize(torch.cat([image, level[None]]), small)
    values = (sums[:4] / sums[4].clamp(min=1e-6)).where(known, guess).movedim(0, -1).numpy()
    carried = torch.from_numpy(transport(values, known.numpy(), (dilate(open_, 1) & ~known).numpy())).movedim(-1, 0)
    guide = resize(carried[:3], size).where(holes, image)
    level = resize(carried[3], size).where(holes, level)

    rebuilt = add_texture(guide.movedim(0, -1).numpy(), holes.numpy(), usable.numpy(), level.numpy(), seed)
    textured = torch.from_numpy(rebuilt).movedim(-1, 0)
    sums = blur(resize(torch.cat([guide - textured, torch.ones(1, *size)]) * (holes | behind), small), _ROUGH)
    filled = textured + resize(sums[:3] / sums[3].clamp(min=1e-6), size) * holes
    new_depth = 1 / ((level.exp() - FAR).clamp(min=0) * typical(1 / depth.cpu()))
    return filled.clamp(0, 1).to(device), new_depth.to(device).where(holes.to(device), depth)
