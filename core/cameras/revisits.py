"""Where a path comes back to a view that it has shown before."""

import math

import torch
from torch import Tensor

from .path import CameraPath

NEAR = 0.5  # the gap between views that share half their field, or stand a reach apart
_MAX_FIELD = math.radians(90)  # a wider lens does not make wider turns safe
_MAX_REACH = 1.0  # about a metre, well under a storey
_DETOUR = 0.25


def view_points(path: CameraPath) -> Tensor:  # (T, 13), float64
    """Each camera as a point. The distance between two, their gap, is near the share of the view that changes.

    It counts turning by a field of view as 1, and likewise moving by two reaches (each a third of the subject's
    distance) or zooming by a factor of e. Cameras that face each other are thus far apart even if they see one wall.
    """
    poses = path.world_from_camera.double()
    focal = path.intrinsics.diagonal(dim1=1, dim2=2)[:, :2].amax(1).double()
    field = min(2 * math.atan(0.5 / float(focal.median())), _MAX_FIELD)
    reach = min(path.focus / 3, _MAX_REACH)
    turn = poses[:, :3, :3].flatten(1) / (math.sqrt(2) * field)  # rotations an angle apart differ by sqrt(2) times it
    return torch.cat([turn, poses[:, :3, 3] / (2 * reach), focal.log()[:, None]], 1)


def meets_its_start(path: CameraPath) -> bool:
    """Whether the path is a loop, by its own word or because it goes away and ends beside its first camera."""
    if path.closure is not None:
        return True
    points = view_points(path)
    gap = (points[-1] - points[0]).norm()
    return bool(gap <= NEAR and _is_detour(points.diff(dim=0).norm(dim=1).sum(), gap))


def find_revisits(path: CameraPath, starts: list[int], length: int, *, apart: int, ring: bool) -> list[int | None]:
    """For the run of `length` frames at each start, the first frame of the nearest run on another visit, if any.

    Another visit is at least `apart` frames away, and the camera has left in between. With `ring`, frames on the two
    sides of the seam belong to one visit. Of equally near visits the earliest wins, so many laps share one scene.
    """
    points = view_points(path)
    travelled = torch.cat([points.new_zeros(1), points.diff(dim=0).norm(dim=1).cumsum(0)])
    circuit = travelled[-1] + (points[-1] - points[0]).norm()
    runs = torch.arange(len(path) - length + 1)
    centres, travelled = (
        (each[runs + (length - 1) // 2] + each[runs + length // 2]) / 2 for each in (points - points.mean(0), travelled)
    )
    found: list[int | None] = []
    for block in torch.tensor(starts, dtype=torch.long).split(max(1, 2**19 // len(runs))):
        gap = torch.cdist(centres[block], centres)
        way, wait = (travelled[block, None] - travelled).abs(), (block[:, None] - runs).abs()
        if ring:
            way, wait = way.minimum(circuit - way), wait.minimum(len(path) - wait)
        gap.masked_fill_((wait < apart) | ~_is_detour(way, gap), math.inf)
        least = gap.amin(1)
        earliest = (gap <= least[:, None] + 1e-4).byte().argmax(1)
        found += [run if near else None for run, near in zip(earliest.tolist(), (least <= NEAR).tolist())]
    return found


def _is_detour(way: Tensor, gap: Tensor) -> Tensor:
    return way >= 2 * gap + _DETOUR
