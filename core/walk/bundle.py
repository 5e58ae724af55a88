"""Bundle adjustment: the cameras and points that best explain every sighting (Triggs et al. 2000).

A point is held as a ray and a disparity, so one that is very far, or seen from one spot only, does no harm.
"""

from typing import NamedTuple

import numpy as np

from .matching import Tracks

# A camera's unknowns.
TURN, MOVE, FOCAL, BARREL = slice(0, 3), slice(3, 6), 6, 7
UNKNOWNS = 8

_FLATNESS = 0.05  # pixels of error that it costs a point to be off disparity 1 by 1. This also sets the world's scale
_NUDGE = 1e-6  # for derivatives
_DAMPING, _MOST_DAMPING = 1e-4, 1e4
_SETTLED = 1e-3  # the share by which a step must cut the cost, to be worth another
_AHEAD = 1e-3  # the least depth of a point, over its first


class Cameras(NamedTuple):
    """In the pixels of `Tracks`."""

    rotation: np.ndarray  # (N, 3, 3), world from camera
    position: np.ndarray  # (N, 3)
    focal: np.ndarray  # (N, 2)
    centre: np.ndarray  # (N, 2)
    barrel: np.ndarray  # (N,): Brown's first radial coefficient

    @classmethod
    def at_origin(cls, focal: np.ndarray) -> "Cameras":  # (N,)
        count = len(focal)
        poses = np.tile(np.eye(3), (count, 1, 1)), np.zeros((count, 3))
        return cls(*poses, np.stack([focal, focal], 1), np.zeros((count, 2)), np.zeros(count))

    def places(self, photo: np.ndarray | int, rays: np.ndarray) -> np.ndarray:  # (M,), (M, 3) -> (M, 2)
        """Where rays in the camera's own axes meet its picture."""
        flat = rays[..., :2] / np.maximum(rays[..., 2:], _AHEAD)
        spread = 1 + self.barrel[photo] * np.einsum("...i,...i", flat, flat)
        return flat * spread[..., None] * self.focal[photo] + self.centre[photo]

    def rays(self, photo: np.ndarray | int, places: np.ndarray) -> np.ndarray:  # (M,), (M, 2) -> (M, 3)
        """The inverse of `places`, at depth 1."""
        flat = bent = (places - self.centre[photo]) / self.focal[photo]
        for _ in range(8):
            flat = bent / (1 + self.barrel[photo] * np.square(flat).sum(-1))[..., None]
        return np.concatenate([flat, np.ones_like(flat[..., :1])], -1)

    def stepped(self, step: np.ndarray) -> "Cameras":  # (N, UNKNOWNS)
        from scipy.spatial.transform import Rotation

        return self._replace(
            rotation=self.rotation @ Rotation.from_rotvec(step[:, TURN]).as_matrix(),
            position=self.position + step[:, MOVE],
            focal=self.focal * np.exp(step[:, FOCAL, None]),
            barrel=self.barrel + step[:, BARREL],
        )


class Points(NamedTuple):
    """Each lies at `origin + axes @ (x, y, 1) / disparity`."""

    origin: np.ndarray  # (P, 3)
    axes: np.ndarray  # (P, 3, 3)
    values: np.ndarray  # (P, 3): x, y and disparity

    def rays(self, cameras: Cameras, tracks: Tracks) -> np.ndarray:  # (M, 3)
        """For each sighting, the point in that camera's axes, times its own disparity."""
        direction = np.einsum("pij,pj->pi", self.axes[..., :2], self.values[:, :2]) + self.axes[..., 2]
        offset = self.origin[tracks.point] - cameras.position[tracks.photo]
        ray = direction[tracks.point] + self.values[tracks.point, 2:] * offset
        return np.einsum("mji,mj->mi", cameras.rotation[tracks.photo], ray)


class Bundle(NamedTuple):
    cameras: Cameras
    points: Points
    tracks: Tracks

    @classmethod
    def triangulated(cls, cameras: Cameras, tracks: Tracks) -> "Bundle":
        """With each point on the ray of its first sighting, where the other rays pass closest."""
        first, rays = tracks.photo[tracks.firsts], cameras.rays(tracks.photo, tracks.place)
        origin, axes = cameras.position[first], cameras.rotation[first]
        rays_in_world = np.einsum("mij,mj->mi", cameras.rotation[tracks.photo], rays)
        gap = np.cross(rays_in_world, rays_in_world[tracks.firsts][tracks.point])
        slide = np.cross(rays_in_world, cameras.position[tracks.photo] - origin[tracks.point])
        pull = (_FLATNESS / cameras.focal.mean()) ** 2
        fit, power = (np.bincount(tracks.point, (slide * each).sum(1)) + pull for each in (gap, slide))
        return cls(cameras, Points(origin, axes, np.c_[rays[tracks.firsts, :2], (fit / power).clip(0)]), tracks)

    def misses(self) -> np.ndarray:  # (M, 2), in pixels
        return self.cameras.places(self.tracks.photo, self.points.rays(self.cameras, self.tracks)) - self.tracks.place

    def errors(self) -> np.ndarray:  # (M,)
        return np.hypot(*self.misses().T)

    def cost(self, noise: float) -> float:
        """Cauchy's loss, which gives up on a sighting that is off by much more than `noise` pixels."""
        bumps = np.square(_FLATNESS * (self.points.values[:, 2] - 1)).sum()
        return float(noise**2 * np.log1p(np.square(self.errors() / noise)).sum() + bumps)

    def only(self, rows: np.ndarray) -> "Bundle":
        tracks, kept = self.tracks.only(rows)
        return Bundle(self.cameras, Points(*(part[kept] for part in self.points)), tracks)

    def stepped(self, cameras: np.ndarray, points: np.ndarray) -> "Bundle":  # (N, UNKNOWNS), (P, 3) or (3,)
        moved = self.points._replace(values=self.points.values + points)
        return Bundle(self.cameras.stepped(cameras), moved, self.tracks)


def adjusted(bundle: Bundle, unknowns: np.ndarray, noise: float, steps: int = 20) -> Bundle:
    """By Levenberg and Marquardt's method. `unknowns` is (N, UNKNOWNS): the same number from 0 up for the values
    that are one and the same, as a shared lens's are, and -1 for those that stay as they are."""
    cost, damping = bundle.cost(noise), _DAMPING
    for _ in range(steps):
        equations = _NormalEquations(bundle, unknowns, noise)
        while not (new_cost := (trial := bundle.stepped(*equations.solved(damping))).cost(noise)) < cost:
            if (damping := damping * 10) > _MOST_DAMPING:
                return bundle
        bundle, gain, cost, damping = trial, 1 - new_cost / cost, new_cost, damping / 10
        if gain < _SETTLED:
            break
    return bundle


class _NormalEquations:
    """Of one step. The points are eliminated first (Schur's complement), which leaves a few unknowns a photo."""

    def __init__(self, bundle: Bundle, unknowns: np.ndarray, noise: float) -> None:
        from scipy import sparse

        tracks, misses = bundle.tracks, bundle.misses()
        weight = 1 / np.sqrt(1 + np.square(misses / noise).sum(1, keepdims=True))

        def slopes(camera: np.ndarray, point: np.ndarray) -> np.ndarray:
            nudged = bundle.stepped(np.tile(camera * _NUDGE, (len(unknowns), 1)), point * _NUDGE)
            return (nudged.misses() - misses) / _NUDGE * weight

        def jacobian(blocks: list[np.ndarray], owner: np.ndarray) -> sparse.csr_array:
            return sparse.bsr_array((np.stack(blocks, -1), owner, np.arange(len(owner) + 1))).tocsr()

        is_free = unknowns.ravel() >= 0
        self._spread = np.eye(unknowns.max() + 2)[unknowns.ravel(), :-1] * is_free[:, None]
        by_camera = jacobian([slopes(each, np.zeros(3)) for each in np.eye(UNKNOWNS)], tracks.photo)
        by_camera.resize((by_camera.shape[0], unknowns.size))
        by_point = jacobian([slopes(np.zeros(UNKNOWNS), each) for each in np.eye(3)], tracks.point)
        weighted = (misses * weight).ravel()
        self._cameras = self._spread.T @ (by_camera.T @ by_camera).toarray() @ self._spread
        self._points = (by_point.T @ by_point + sparse.eye_array(by_point.shape[1]) * 1e-9).tobsr((3, 3)).data
        self._points[:, 2, 2] += _FLATNESS**2
        self._both = (by_camera.T @ by_point).tobsr((UNKNOWNS, 3))
        self._camera_pull, self._point_pull = -self._spread.T @ (by_camera.T @ weighted), -(by_point.T @ weighted)
        self._point_pull[2::3] -= _FLATNESS**2 * (bundle.points.values[:, 2] - 1)

    def solved(self, damping: float) -> tuple[np.ndarray, np.ndarray]:
        """The steps of the cameras and of the points."""
        from scipy import sparse

        rows = np.arange(len(self._points) + 1)
        inverse = sparse.bsr_array((np.linalg.inv(self._points * (1 + damping * np.eye(3))), rows[:-1], rows))
        carried = self._both @ inverse
        reduced = self._cameras + np.diag(damping * self._cameras.diagonal() + 1e-9)
        reduced -= self._spread.T @ (carried @ self._both.T).toarray() @ self._spread
        pull = self._camera_pull - self._spread.T @ (carried @ self._point_pull)
        cameras = self._spread @ np.linalg.solve(reduced, pull)
        return cameras.reshape(-1, UNKNOWNS), (inverse @ (self._point_pull - self._both.T @ cameras)).reshape(-1, 3)
