"""Things are solid. Behind each outline lies a side that no view has seen, and what it hides is unknown.

Nobody knows how deep a thing is, so it is taken to be somewhat deeper than it is wide. A wire then hides nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..cameras.geometry import Size, projection, reproject
from ..depth.disparity import FAR, find_cuts
from ..filters import erode, resize, within
from ..kernels import kernel, part
from .view import View

_SIDE = 256  # sides are found and drawn at this size
_DEPTH_OVER_WIDTH = 2.0
_GRAZING = 3.0  # the tangent of the angle past which a surface is seen too poorly to hide the side behind it
_SLIVER = 3  # pixels
_SAMPLES = 12  # along a side, to carve it
_CLEARLY = 0.03  # of disparity: what is less far in front of a surface may be that surface


class Sides(NamedTuple):
    """Lines that run back from a view's outlines along its rays, on the CPU. Disparity is in units of the subject's."""

    front: Tensor  # (N, 3): x and y in 0..1, and disparity
    back: Tensor  # (N, 3)
    image_from_world: Tensor  # (4, 4), a `projection`
    empty_until: Tensor  # (h, w): the disparity down to which the view looks through empty space


def sides_of(view: View, unit: float) -> Sides:
    size = height, width = within(view.size, _SIDE)
    disparity = resize(view.disparity, size, "nearest-exact") * unit
    focal = view.focal_pixels * width / view.size[1]
    behind = erode(disparity, 1)
    row, column = (disparity - behind > disparity.clamp(min=FAR) * _GRAZING / focal).nonzero().unbind(1)
    front = torch.stack([(column + 0.5) / width, (row + 0.5) / height, disparity[row, column]], 1)
    # A face seen edge-on is a sliver, but belongs to the wider thing in front of it.
    around = F.pad(torch.stack([disparity, _widths(disparity, focal)]), (_SLIVER,) * 4)
    nearby, widths = around.unfold(1, 2 * _SLIVER + 1, 1).unfold(2, 2 * _SLIVER + 1, 1)[:, row, column].flatten(2)
    thickness = _DEPTH_OVER_WIDTH * (widths * (nearby >= front[:, 2:])).amax(1) / focal  # over the depth
    back = torch.cat([front[:, :2], behind[row, column].maximum(front[:, 2] / (1 + thickness))[:, None]], 1)
    return Sides(front, back, projection(view.world_from_camera, view.intrinsics, unit), behind)


def _widths(disparity: Tensor, focal: float) -> Tensor:  # (h, w)
    """For each pixel, the shorter of the unbroken row and the unbroken column that it lies in."""
    lengths = []
    for dim, cuts in zip((1, 0), find_cuts(disparity, focal)):
        run = cuts.cumsum(dim) - cuts.long()
        lengths.append(torch.zeros_like(disparity).scatter_add_(dim, run, torch.ones_like(disparity)).gather(dim, run))
    return torch.minimum(*lengths)


def seen_through(sides: Sides, other: Sides) -> Tensor:  # (N, samples) bool
    """The places along each line that the `other` view shows to be empty."""
    seen = reproject(_samples(sides), other.image_from_world @ sides.image_from_world.inverse())
    return in_front_of(other.empty_until, seen)


def _samples(sides: Sides) -> Tensor:  # (N, samples, 3)
    return sides.front[:, None].lerp(sides.back[:, None], torch.linspace(0, 1, _SAMPLES)[:, None])


def carved(sides: Sides, empty: Sequence[Tensor]) -> Sides:
    """Each line's first stretch that is not `seen_through` by any other view."""
    if not empty:
        return sides
    samples, solid = _samples(sides), ~torch.stack(list(empty)).any(0)
    first_run = solid & ((solid.cummax(1).values & ~solid).cumsum(1) == 0)
    start, length = first_run.byte().argmax(1), first_run.sum(1)
    kept = (length > 1).nonzero()[:, 0]
    return sides._replace(front=samples[kept, start[kept]], back=samples[kept, (start + length - 1)[kept]])


def in_front_of(disparity: Tensor, points: Tensor) -> Tensor:  # (h, w), (m, n, 3) -> (m, n) bool
    """Which points, as x and y in 0..1 and disparity, lie within a picture and clearly in front of what it shows."""
    places = points[..., :2].nan_to_num(-1)
    there = F.grid_sample(disparity[None, None], places[None] * 2 - 1, "nearest", "border", False)[0, 0]
    return ((places > 0) & (places < 1)).all(-1) & (points[..., 2] > just_before(there))


def just_before(disparity: Tensor) -> Tensor:
    return disparity + _CLEARLY * disparity.clamp(min=FAR)


def draw_sides(all_sides: Sequence[Sides], image_from_world: np.ndarray, frame: Size) -> np.ndarray:  # (h, w)
    """In a small picture: the disparity that a surface needs to be seen, and not be hidden by a side."""
    nearest: np.ndarray = np.zeros(within(frame, _SIDE), np.float32)
    for sides in all_sides:
        matrix = image_from_world @ np.linalg.inv(sides.image_from_world.numpy())
        _draw_lines(nearest, sides.front.numpy(), sides.back.numpy(), matrix)
    nearest = cv2.morphologyEx(nearest, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))  # the lines may have spread apart
    return nearest - _CLEARLY * np.maximum(nearest, FAR)


@kernel
def _draw_lines(nearest: np.ndarray, fronts: np.ndarray, backs: np.ndarray, matrix: np.ndarray) -> None:
    height, width = nearest.shape
    for line in range(len(fronts)):
        x, y, disparity = _seen(matrix, fronts[line], width, height)
        end_x, end_y, end_disparity = _seen(matrix, backs[line], width, height)
        length = max(abs(end_x - x), abs(end_y - y))
        if not disparity + end_disparity >= 0:
            continue
        for step in range(1, int(min(length, 4.0 * _SIDE)) + 1):  # step 0 would lie on the outline itself
            share = step / length
            column, row = x + (end_x - x) * share, y + (end_y - y) * share
            if 0 <= column < width and 0 <= row < height:
                here = disparity + (end_disparity - disparity) * share
                nearest[int(row), int(column)] = max(nearest[int(row), int(column)], here)


@part
def _seen(matrix: np.ndarray, point: np.ndarray, width: int, height: int) -> tuple[float, float, float]:
    """`reproject` for one point, in pixels."""
    x = matrix[0, 0] * point[0] + matrix[0, 1] * point[1] + matrix[0, 2] + matrix[0, 3] * point[2]
    y = matrix[1, 0] * point[0] + matrix[1, 1] * point[1] + matrix[1, 2] + matrix[1, 3] * point[2]
    z = matrix[2, 0] * point[0] + matrix[2, 1] * point[1] + matrix[2, 2] + matrix[2, 3] * point[2]
    return x / z * width, y / z * height, point[2] / z if z > 0 else np.nan
