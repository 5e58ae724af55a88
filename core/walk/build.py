"""Several photos of one place as one scene."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..arrays import as_array, as_image
from ..cameras.framing import CENTRE, Framing, cover_scale
from ..cameras.geometry import projection
from ..cameras.path import DEFAULT_FOCUS, CameraPath
from ..depth.disparity import typical
from ..depth.relief import disparity_at
from ..depth.shaping import against_sky
from ..depth.sources import Depth
from ..filters import Size, resize, size_of
from ..scene.scene import Scene
from ..scene.view import Matte, View
from . import surfaces
from .guessing import false_sky
from .locating import Focals, Located, locate
from .matching import SIDE
from .picture import Picture

JOINING_STEPS = 2 + surfaces.STEPS
"""How many times `join` calls `on_step` for each photo."""


def scene_from_photos(
    photos: Sequence[Tensor],
    depth_model: Callable[[Tensor], Depth],
    *,
    focal: Focals = None,
    cameras: CameraPath | None = None,
    names: Sequence[str] | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> Scene:
    """One scene from 2 to 30 overlapping (3, H, W) photos, of any sizes and in any order.

    `scene[i]` is photo i with its camera, in the axes of the first. Its exposure is matched to the others', and it has
    lost its distortion and whoever walked past. `focal` is a multiple of the longer side, for all the photos or for
    each; without it the lens is estimated. `cameras`, one for each photo, are used if they are known. `names` are for
    errors.
    """
    located = locate(photos, focal=focal, cameras=cameras, names=names, on_step=on_step)
    depths = []
    for photo in photos:
        depths.append(depth_model(photo))
        on_step()
    return join(photos, depths, located, on_step)


def reduced_for(photo: Tensor, size: Size, detail: float = 1.0) -> Tensor:
    """The photo with no more pixels than matching it takes, or than `detail` for each of a frame of `size`."""
    own = size_of(photo)
    scale = min(max(cover_scale(own, size) * detail, SIDE / max(own)), 1)
    return resize(photo.float(), (round(own[0] * scale), round(own[1] * scale)), "bicubic").clamp(0, 1)


def join(photos: Sequence[Tensor], depths: Sequence[Depth], located: Located, on_step: Callable[[], object]) -> Scene:
    """The scene of photos that have been located, from their estimated `depths`."""
    cameras, device = located.pinholes, photos[0].device
    projections = projection(cameras.world_from_camera, cameras.intrinsics).numpy()

    def estimated(index: int) -> Picture:
        photo, depth = photos[index].cpu(), depths[index]
        if depth.sky is not None:
            sky = depth.sky.cpu().numpy()
            depth = replace(depth, sky=torch.from_numpy(sky & ~false_sky(sky, located.bundle, index)))
        image, disparity = located.straightened(index, as_array(photo), depth.disparity(photo).numpy())
        return Picture(image, disparity, projections[index])

    pictures = surfaces.agreed(surfaces.each_photo(estimated, len(photos), on_step), located.straight_bundle, on_step)
    first = torch.from_numpy(pictures[0].disparity)
    subject = 1 / (disparity_at(first, CENTRE) or typical(first))
    scale = located.scale or DEFAULT_FOCUS / subject
    poses = cameras.world_from_camera.clone()
    poses[:, :3, 3] *= scale

    def view(index: int) -> View:
        picture, matte = pictures[index], None
        depth = scale / torch.from_numpy(picture.disparity)
        if 0 < np.count_nonzero(picture.disparity) < picture.disparity.size:
            shape = against_sky(picture.image, picture.disparity)
            front, behind = (scale / torch.from_numpy(each) for each in (shape.disparity, shape.behind_disparity))
            matte = Matte(torch.from_numpy(shape.alpha), as_image(shape.color), front, as_image(shape.behind), behind)
        image, made_up = (
            as_image(picture.image).to(device),
            None if picture.gone is None else torch.from_numpy(picture.gone),
        )
        return View(image, depth.to(device), poses[index], cameras.intrinsics[index], matte=matte, retouched=made_up)

    views, size, unit = surfaces.each_photo(view, len(photos), on_step), size_of(photos[0]), subject * scale
    ahead = cameras.intrinsics[0].inverse() @ torch.tensor([*CENTRE, 1.0])
    return Scene(tuple(views), unit, Framing(size, size, lens=cameras.intrinsics[0]), ahead * unit)
