"""What a path will see behind a photo's outlines, laid out in the photo's own picture as holes for a filler."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..arrays import blurred_within, extended, grown
from ..cameras.geometry import projection, reproject
from ..cameras.path import CameraPath
from ..depth.disparity import find_cuts
from ..filters import dilate
from ..kernels import kernel
from ..scene.view import View

_PROBES = 16  # cameras
_SPARE, _SPARE_PIXELS = 1.15, 4  # how much further than a hole opens to fill
_BLEND = 3.0  # pixels over which the depth behind neighbouring cuts is evened out
_HIDING = 0.5  # of an outline's step: how far in front of its far side a pixel must be, to count as hiding it
_SAME_SURFACE = 24.0  # pixels that the two would part after a move as long as the subject's distance
_LEAST_SKY = 0.002  # of the picture, all at the greatest depth
_WIDEST_MARGIN = 0.25  # of a side
_CLOSEST = 0.2  # of its distance in the photo: a camera that comes nearer to an outline has it out of the frame


def plates(photo: View, path: CameraPath, unit: float, *, only_sky: bool = False) -> Iterator[tuple[View, Tensor]]:
    """Pictures and their holes: one for what things hide of one another, and one for the sky. Both may be wider than
    the photo. In the holes, the depth is that of what will be seen."""
    photo, is_margin = _widened(without_soft_outlines(photo), path, unit)
    disparity = (photo.disparity * unit).numpy()
    is_sky = disparity == disparity.min()
    is_sky &= is_sky.mean() > _LEAST_SKY
    way, y, x = np.nonzero(find_cuts(torch.from_numpy(disparity), photo.focal_pixels).numpy())
    pairs = np.stack([y * photo.size[1] + x, (y + way) * photo.size[1] + x + 1 - way])
    far, near = np.take_along_axis(pairs, disparity.flat[pairs].argsort(0), 0)
    slides = (
        _slides(photo, path, unit, near, disparity.flat[near]) * (disparity.flat[near] - disparity.flat[far])[:, None]
    )
    for of_sky in (True,) if only_sky else (False, True):
        # The sky goes on behind everything, but nothing else goes on above its skyline.
        among = (is_sky.flat[far] == of_sky) & (np.abs(slides).max((0, 2)) > 1)
        holes, behind = _holes(disparity, near[among], disparity.flat[far[among]], slides[:, among])
        goes_on = is_margin & (is_sky == of_sky)
        if (holes := holes | goes_on).any():
            depth = unit / torch.from_numpy(np.where(goes_on, disparity, behind))
            yield replace(photo, depth=depth, generation=1), torch.from_numpy(holes)


def wider_from(size: tuple[int, ...], wide: tuple[int, ...], left: int, top: int) -> Tensor:  # (3, 3)
    """From places in a picture to places in the same with margins."""
    return torch.tensor([[size[1], 0, left], [0, size[0], top], [0, 0, 1]]) / torch.tensor([[wide[1]], [wide[0]], [1]])


def without_soft_outlines(photo: View) -> View:
    if (matte := photo.matte) is None:
        return replace(photo, image=photo.image.cpu(), depth=photo.depth.cpu())
    is_soft = matte.alpha < 1
    image, depth = matte.behind.where(is_soft, matte.color), matte.behind_depth.where(is_soft, matte.depth)
    return replace(photo, image=image, depth=depth, matte=None)


def _widened(photo: View, path: CameraPath, unit: float) -> tuple[View, np.ndarray]:
    """The photo with its border carried on as far as the path may look, and where that margin is."""
    cameras, (height, width) = path.spaced(_PROBES), photo.size
    levels = torch.stack([photo.disparity.min(), photo.disparity.max()]) * unit
    corners = torch.cartesian_prod(torch.tensor([0.0, 1]), torch.tensor([0.0, 1]), levels)
    photo_from_world = projection(photo.world_from_camera, photo.intrinsics, unit)
    frames = projection(cameras.world_from_camera, cameras.intrinsics, unit)
    places = torch.cat([reproject(corners, photo_from_world @ each.inverse())[:, :2] for each in frames]).nan_to_num()
    beyond = torch.stack([-places.amin(0), places.amax(0) - 1], 1).clamp(0, _WIDEST_MARGIN)
    left, right, top, bottom = margins = (beyond * torch.tensor([[width], [height]])).round().int().flatten().tolist()
    size = (top + height + bottom, left + width + right)
    wider = wider_from(photo.size, size, left, top)
    image, disparity = (F.pad(each, margins, "replicate") for each in (photo.image.float(), photo.disparity[None]))
    is_margin = F.pad(torch.zeros(photo.size), margins, value=1).numpy() > 0
    return View(image, 1 / disparity[0], photo.world_from_camera, wider @ photo.intrinsics), is_margin


def covered_by(patch: View, plate: View) -> Tensor:  # (H, W) bool
    """The pixels of one of the `plates` that a patch in the photo's own picture holds already."""
    assert patch.mask is not None
    left, top = (
        round(
            float(plate.intrinsics[axis, 2] * plate.size[1 - axis] - patch.intrinsics[axis, 2] * patch.size[1 - axis])
        )
        for axis in (0, 1)
    )
    return F.pad(patch.mask, (left, plate.size[1] - patch.size[1] - left, top, plate.size[0] - patch.size[0] - top))


def under_outlines(holes: Tensor, disparity: Tensor, focal: float) -> Tensor:
    """The `holes`, and a little of the surface beside them, so that no crack opens. `focal` is in pixels."""
    return holes | dilate(holes, 2) & (disparity <= dilate(disparity * holes, 2) + _SAME_SURFACE / focal)


def _holes(disparity: np.ndarray, near: np.ndarray, levels: np.ndarray, slides: np.ndarray) -> tuple[np.ndarray, ...]:
    """The pixels that some cuts open on, and the disparity behind them."""
    if not len(near):
        return np.zeros(disparity.shape, bool), disparity
    cut = _swept(disparity, near, levels, slides * _SPARE)
    holes, cut = grown(cut >= 0, _SPARE_PIXELS), extended(cut, cut >= 0)
    level = levels[cut]
    holes &= disparity > level + _HIDING * (disparity.flat[near][cut] - level)
    return holes, np.where(holes, np.minimum(blurred_within(level, holes, _BLEND), disparity), disparity)


@kernel
def _swept(disparity: np.ndarray, near: np.ndarray, levels: np.ndarray, slides: np.ndarray) -> np.ndarray:
    """For each pixel, the cut that is the first to open on it, or -1."""
    height, width = disparity.shape
    cuts, soonest = np.full((height, width), -1), np.full((height, width), np.inf, np.float32)
    for cut in range(len(near)):
        top, left = divmod(near[cut], width)
        hiding = levels[cut] + _HIDING * (disparity[top, left] - levels[cut])
        for right, down in slides[:, cut]:
            length = math.hypot(right, down) + 1e-6
            for step in range(int(length) + 1):
                y, x = round(top + down * step / length), round(left + right * step / length)
                if not (0 <= y < height and 0 <= x < width and disparity[y, x] > hiding):
                    break
                if step < soonest[y, x]:
                    cuts[y, x], soonest[y, x] = cut, step
    return cuts


def _slides(photo: View, path: CameraPath, unit: float, pixels: np.ndarray, disparity: np.ndarray) -> np.ndarray:
    """(cameras, pixels, 2): how far these pixels slide over what is behind them, for each unit of disparity."""
    height, width = photo.size
    centres = F.pad(path.spaced(_PROBES).positions.double(), (0, 1), value=1)
    epipoles = (centres @ projection(photo.world_from_camera, photo.intrinsics, unit).T / unit).numpy()[:, None]
    places, ahead = np.stack([pixels % width, pixels // width], 1) + 0.5, epipoles[..., 2:3]
    return (places * ahead - epipoles[..., :2] * (width, height)) / np.maximum(1 - ahead * disparity[:, None], _CLOSEST)
