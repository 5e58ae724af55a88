"""Which views draw a frame, and how much each counts. Few are chosen, so a frame costs the same however many exist."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..cameras.geometry import project, projection
from .view import View

MOST_VIEWS = 8
_CLOSEST = 4  # views that are always drawn, since they see most of what the best ones miss
_FADE, _NOTICED = 0.3, 0.05  # one is opaque if this much closer than the next after those, or with this weight
_WORTH = (0.02, 0.1)  # a farther view fades in as the share of the frame that only it has grows between these
_SAME_SPOT = 0.02  # from this close, a view agrees with all others, and needs no fading
_PROBES = (12, 9)  # rays across and down each frame
_PROBE_DEPTHS = (1, 0.3, 30)  # in units of the subject's
_INSIDE = 0.001  # of the frame: how far the outermost probes lie within it, so that its own view sees them
_TURNING = 0.3  # turning on the spot hides nothing, so a radian counts only as much as moving this far
# One more pass through a generative model costs as much as seeing a surface from 36 degrees further round.
_GENERATION_COST = 0.4
_LOYALTY = 0.5  # at 0, weights change evenly from one view to the next. At 1, they hardly change near either
_SPARE = 1e-3  # the weight of a view that is only there for what the others lack


class Share(NamedTuple):
    weight: float  # against the other views, where they show the same place
    opacity: float  # where it alone does


class Selector:
    def __init__(self, views: Sequence[View], unit: float) -> None:
        self._views, self._unit = views, unit
        self._poses = torch.stack([view.world_from_camera for view in views])
        self._focals = torch.tensor([view.focal_pixels for view in views])
        self._generations = torch.tensor([view.generation for view in views])
        self._projections = projection(self._poses, torch.stack([view.intrinsics for view in views])).float()
        places = torch.cartesian_prod(*(torch.linspace(_INSIDE, 1 - _INSIDE, count) for count in _PROBES))
        self._probes = F.pad(places, (0, 1), value=1)

    def choose(self, pose: Tensor, intrinsics: Tensor, width: int) -> dict[View, Share]:
        """The views for one camera with their shares, the heaviest first."""
        if len(self._views) == 1:
            return {self._views[0]: Share(1, 1)}
        rays = self._probes @ intrinsics.inverse().T @ pose[:3, :3].T
        covers = [self._sees(pose[:3, 3] + rays * self._unit * depth) for depth in _PROBE_DEPTHS]
        overlaps = torch.stack(covers).any(0).any(1)

        offsets = self._poses[:, :3] - pose[:3]
        offsets = torch.cat([offsets[..., 3] / self._unit, offsets[..., 2] * _TURNING], 1).double()
        stretch = (float(intrinsics[0, 0]) * width / self._focals).log().clamp(min=0)
        blur = stretch - stretch.min()
        cost = offsets.square().sum(1) + blur.square() + _GENERATION_COST * self._generations
        weights = _weights(offsets.numpy(), cost.sqrt().numpy())

        # A view fades out before another takes its place.
        apart = offsets.norm(dim=1).numpy()
        beyond = np.sort(apart)[_CLOSEST] + 1e-9 if len(apart) > _CLOSEST else np.inf
        opacities = np.maximum((1 - apart / beyond) / _FADE, (weights - _SPARE) / _NOTICED).clip(0, 1)
        order = [int(index) for index in np.argsort(-weights, kind="stable")]
        chosen = [index for index in order if opacities[index] and overlaps[index]][:MOST_VIEWS] or order[:1]

        # The stretch between two probes counts too, and only for a view that sees both, or a gap could open there.
        seen = covers[0].unflatten(1, _PROBES)
        spans = (seen, seen[:, 1:] & seen[:, :-1], seen[..., 1:] & seen[..., :-1])
        covered = torch.cat([each.flatten(1) for each in spans], 1).numpy()
        is_here = offsets[:, :3].norm(dim=1).numpy() < _SAME_SPOT
        opacities = opacities * np.isin(range(len(order)), chosen)
        opacities[chosen[0]] = 1
        lacking = 1 - (covered[chosen] * opacities[chosen, None]).max(0)
        for _ in range(MOST_VIEWS):
            gains = (covered * lacking).mean(1) * (opacities < 1)
            best = int(gains.argmax())
            worth = 1 if is_here[best] and gains[best] else np.interp(gains[best], _WORTH, (0, 1))
            if worth <= opacities[best] or len({*chosen, best}) > MOST_VIEWS:
                break
            opacities[best], chosen = worth, [index for index in order if index in (*chosen, best)]
            lacking = np.minimum(lacking, 1 - covered[best] * worth)
        return {self._views[index]: Share(float(weights[index]), float(opacities[index])) for index in chosen}

    def _sees(self, points: Tensor) -> Tensor:  # (P, 3) -> (V, P)
        places = project(F.pad(points, (0, 1), value=1), self._projections)[..., :2]
        return ((places >= 0) & (places <= 1)).all(-1)


def _weights(offsets: np.ndarray, distances: np.ndarray) -> np.ndarray:  # (V, D), (V,) -> (V,)
    """The mix of near views whose mean offset from the camera is least.

    At a view's own camera it has all the weight, and between two views they share it. Weights never jump.
    """
    from scipy.optimize import nnls

    rows = np.vstack([offsets.T, np.sqrt(_LOYALTY) * distances]) / (distances.mean() + 1e-12)
    weights = nnls(np.vstack([rows, np.ones(len(distances))]), np.append(np.zeros(len(rows)), 1))[0]
    return weights / weights.sum() + _SPARE * ((distances.min() + 1e-6) / (distances + 1e-6)) ** 4
