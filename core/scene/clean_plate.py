"""A clean plate: the photo with its subject removed. It fills what that subject hides, with no inpainter."""

from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import binary_fill_holes
from torch import Tensor

from ..arrays import as_array, blurred, grown, shrunk, without_specks
from ..bars import WHOLE, cropped
from ..cameras.framing import same_shape
from ..cameras.geometry import Size
from ..depth.alignment import continued
from ..depth.sources import Depth
from ..errors import DollyLoopError
from ..filters import resize, size_of
from .color import anchor_to_draft
from .scene import Scene
from .view import View

_CHANGED = 0.06  # a difference of colour that is more than noise, compression or resampling
# As shares of the longer side:
_GRAIN = 0.002
_GAPS = 0.015  # in a subject, where it has the colour of what it hides
_HALO = 0.02  # round it, where the photo's depth may still be the subject's
_SPECK = 0.01
_MOST_CHANGED = 0.8  # of the picture


def with_clean_plate(scene: Scene, plate: Tensor, depth: Depth) -> Scene:
    """The scene with a patch of the (3, H, W) `plate`, wherever that differs from its first photo."""
    photo, framing = scene[0], scene.framing
    is_whole = framing is not None and same_shape(size_of(plate), framing.photo)
    content = framing.content if framing and is_whole else WHOLE
    plate, depth = cropped(plate, content).to(photo.image), depth.cropped(content)
    check_plate_fits(size_of(plate), photo.size)
    plate = resize(plate, photo.size, "bicubic").clamp(0, 1)

    removed = _removed(plate, photo.image)
    plate = anchor_to_draft(plate[None], photo.image[None], ~removed[None])[0]
    known = 1 / photo.disparity.to(plate)
    behind = continued(depth, plate, known, ~removed).maximum(known)
    return scene.with_view(
        replace(photo, image=plate, depth=behind, mask=removed, matte=None, generation=scene.next_generation)
    )


def check_plate_fits(plate: Size, photo: Size) -> None:
    if not same_shape(plate, photo):
        raise DollyLoopError(
            f"The clean plate is {plate[1]}x{plate[0]} and the photo {photo[1]}x{photo[0]}, but they must have the "
            "same shape; remove the subject from the whole photo, and do not crop it."
        )


def is_plate_of(view: View, photo: View) -> bool:
    """Whether a view is a patch in the photo's own picture."""
    cameras = zip((view.world_from_camera, view.intrinsics), (photo.world_from_camera, photo.intrinsics))
    return view.mask is not None and view.size == photo.size and all(torch.equal(*pair) for pair in cameras)


def _removed(plate: Tensor, photo: Tensor) -> Tensor:  # (H, W) bool
    """Where the two differ, with a rim. A plate that was shot anew may differ in exposure everywhere."""
    side, ours, theirs = max(size_of(photo)), as_array(plate), as_array(photo)
    ours, theirs = (blurred(each, max(_GRAIN * side, 1)) for each in (ours, theirs))
    gain = np.median((theirs + _CHANGED) / (ours + _CHANGED), (0, 1))
    changed = np.abs((ours + _CHANGED) * gain - (theirs + _CHANGED)).max(-1) > _CHANGED
    changed = without_specks(changed, (_SPECK * side) ** 2)
    removed = grown(binary_fill_holes(shrunk(grown(changed, _GAPS * side), _GAPS * side)), _HALO * side)
    if not 0 < removed.mean() <= _MOST_CHANGED:
        raise DollyLoopError(
            f"The clean plate differs from the photo in {removed.mean():.0%} of the picture, but it must be that very "
            "view with only some things removed; take the subject out of the photo in an image editor."
        )
    return torch.from_numpy(removed).to(photo.device)
