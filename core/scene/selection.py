"""Which views draw a frame. A few are chosen for each, so a frame's cost does not grow with the scene."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..cameras.geometry import invert
from ..cameras.path import CameraPath
from .view import View

MOST_VIEWS = 8
CROSSFADE = 0.004  # views whose costs are about this close are mixed, so that no frame pops
_PROBES = (12, 9)  # rays across and down each frame
# One more pass through a generative model costs as much as seeing a surface from 36 degrees further round.
_GENERATION_COST = 0.4


class Selector:
    def __init__(self, views: Sequence[View], focus: float) -> None:
        self._poses = torch.stack([view.world_from_camera for view in views])
        self._lenses = torch.stack([view.intrinsics for view in views])
        self._focals = self._lenses[:, 0, 0] * torch.tensor([view.size[1] for view in views])
        self._generations = torch.tensor([view.generation for view in views])
        self._projections = self._lenses @ invert(self._poses)[:, :3]
        self._focus = focus
        self._probes = F.pad(torch.cartesian_prod(*(torch.linspace(0.001, 0.999, n) for n in _PROBES)), (0, 1), value=1)

    def choose(self, camera: CameraPath, width: int) -> dict[int, float]:
        """The views for a path of one camera, best first, each with its cost."""
        pose, intrinsics = camera.world_from_camera[0], camera.intrinsics[0]
        rays = self._probes @ intrinsics.inverse().T @ pose[:3, :3].T
        covers = [self._sees(pose[:3, 3] + rays * self._focus * scale) for scale in (1, 0.3, 30)]
        overlaps = torch.stack(covers).any(0).any(1)

        stretch = (float(intrinsics[0, 0]) * width / self._focals).log().clamp(min=0)
        apart = ((self._poses[:, :3, 3] - pose[:3, 3]) / self._focus).square().sum(1) + stretch.square()
        turned = (self._poses[:, :3, 2] - pose[:3, 2]).square().sum(1)
        cost = apart + 0.1 * turned + _GENERATION_COST * self._generations + 1e6 * ~overlaps
        # The most trusted view gives the picture, with its runner-up in a close call. The two closest views hold what
        # was filled in for cameras like this.
        best, closest = cost.argsort(stable=True)[:2], (apart + turned).argsort(stable=True)[:2]
        best = best[cost[best] <= cost[best[0]] + 8 * CROSSFADE]
        chosen = {int(best[0]), *(index for index in torch.cat([best, closest]).tolist() if overlaps[index])}
        # The stretch between two probes counts too, and only for a view that sees both, or a gap could open there.
        seen = covers[0].unflatten(1, _PROBES)
        spans = (seen, seen[:, 1:] & seen[:, :-1], seen[..., 1:] & seen[..., :-1])
        covered = torch.cat([each.flatten(1) for each in spans], 1)
        while len(chosen) < MOST_VIEWS:
            gain = (covered & ~covered[list(chosen)].any(0)).sum(1)
            if not gain.any():
                break
            chosen.add(int(gain.argmax()))
        return dict(sorted(((index, float(cost[index])) for index in chosen), key=lambda item: item[::-1]))

    def _sees(self, points: Tensor) -> Tensor:  # (P, 3) -> (V, P)
        x, y, z = (self._projections[..., :3] @ points.T + self._projections[..., 3:]).unbind(1)
        return (x >= 0) & (x <= z) & (y >= 0) & (y <= z)
