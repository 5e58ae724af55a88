"""Which views draw a frame. Only a few whole pictures are chosen, so a frame's cost does not grow with their number."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..cameras.geometry import project, projection
from .view import View

MOST_VIEWS = 8
_CROSSFADE = 0.004  # views whose costs are about this close are mixed, so that no frame pops
_UNNOTICED = 0.01  # the share below which a runner-up is left out of the mix
_PROBES = (12, 9)  # rays across and down each frame
_PROBE_DEPTHS = (1, 0.3, 30)  # in units of the subject's
_INSIDE = 0.001  # of the frame: how far the outermost probes lie within it, so that its own view sees them
_OUT_OF_SIGHT = 1e6  # the cost of a view that sees no probe, which puts it last
_TURN_COST = 0.1  # turning on the spot hides nothing, so it counts far less than moving
# One more pass through a generative model costs as much as seeing a surface from 36 degrees further round.
_GENERATION_COST = 0.4


class Selector:
    def __init__(self, views: Sequence[View], unit: float) -> None:
        self._views, self._unit = views, unit
        self._poses = torch.stack([view.world_from_camera for view in views])
        self._focals = torch.tensor([view.focal_pixels for view in views])
        self._generations = torch.tensor([view.generation for view in views])
        self._projections = projection(self._poses, torch.stack([view.intrinsics for view in views])).float()
        places = torch.cartesian_prod(*(torch.linspace(_INSIDE, 1 - _INSIDE, count) for count in _PROBES))
        self._probes = F.pad(places, (0, 1), value=1)

    def choose(self, pose: Tensor, intrinsics: Tensor, width: int) -> tuple[list[View], float]:
        """The views for one camera, best first, and the share of the frame that the second should lead."""
        if len(self._views) == 1:
            return list(self._views), 0
        rays = self._probes @ intrinsics.inverse().T @ pose[:3, :3].T
        covers = [self._sees(pose[:3, 3] + rays * self._unit * depth) for depth in _PROBE_DEPTHS]
        overlaps = torch.stack(covers).any(0).any(1)

        stretch = (float(intrinsics[0, 0]) * width / self._focals).log().clamp(min=0)
        apart = ((self._poses[:, :3, 3] - pose[:3, 3]) / self._unit).square().sum(1) + stretch.square()
        turned = (self._poses[:, :3, 2] - pose[:3, 2]).square().sum(1)
        cost = apart + _TURN_COST * turned + _GENERATION_COST * self._generations + _OUT_OF_SIGHT * ~overlaps
        # The two best give the picture, and the two closest see most of what those miss.
        best, closest = cost.argsort(stable=True)[:2], (apart + turned).argsort(stable=True)[:2]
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
        order = sorted(chosen, key=lambda index: (float(cost[index]), index))
        mix = float((cost[best].diff() / -_CROSSFADE).sigmoid()) if len(order) > 1 else 0
        return [self._views[index] for index in order], mix if mix > _UNNOTICED else 0

    def _sees(self, points: Tensor) -> Tensor:  # (P, 3) -> (V, P)
        places = project(F.pad(points, (0, 1), value=1), self._projections)[..., :2]
        return ((places >= 0) & (places <= 1)).all(-1)
