"""A first guess of the cameras: each photo is placed against the one that it overlaps most."""

from collections.abc import Iterator

import cv2
import numpy as np

from .bundle import Bundle, Cameras
from .matching import Tracks

_NOISE = 2.0  # pixels, with room for a wrong guess of the lens
_MOST_MATCHES = 400  # that judge a pose
# What a pose pays, in squared pixels for each point, for a disparity off by 1 from one that is known, or from a wall's.
_DISAGREEING, _UNEVEN = 2.0, 0.3
_LEAST_PARALLAX = 0.005  # the baseline, over the distance, below which disparities say nothing


def tree_order(overlaps: np.ndarray, root: int = 0) -> Iterator[tuple[int, int]]:
    """Every photo but the `root`, after the one before it in the tree of the strongest overlaps: (that one, itself)."""
    is_placed = np.arange(len(overlaps)) == root
    while not is_placed.all():
        old, new = divmod(int(np.where(is_placed[:, None] & ~is_placed, overlaps, -1).argmax()), len(overlaps))
        is_placed[new] = True
        yield old, new


def placed(cameras: Cameras, tracks: Tracks) -> Cameras:
    """The lenses of `cameras`, with poses. The first photo is at the origin, and its points about 1 away."""
    count = len(cameras.position)
    rotation, position = np.tile(np.eye(3), (count, 1, 1)), np.zeros((count, 3))
    known, trust, typical = np.ones(len(tracks.point)), np.zeros(len(tracks.point)), np.ones(count)
    for old, new in tree_order(tracks.overlaps(count)):
        rows = np.stack(tracks.shared(old, new), 1)
        pair = Cameras(*(part[[old, new]] for part in cameras))
        expected = np.where(trust[rows[:, 0]] > 0, known[rows[:, 0]], typical[old])
        bundle = _best_pose(pair, tracks.place[rows], expected, trust[rows[:, 0]] > 0)
        turn, move = bundle.cameras.rotation[1], bundle.cameras.position[1]
        rotation[new], position[new] = rotation[old] @ turn, position[old] + rotation[old] @ move

        depths = bundle.points.rays(bundle.cameras, bundle.tracks)[:, 2].clip(1e-3).reshape(-1, 2)
        disparity = bundle.points.values[:, 2:] / depths
        typical[new], baseline = np.median(disparity[:, 1]) or typical[old], np.linalg.norm(move) * typical[old]
        is_better = (baseline > trust[rows].clip(_LEAST_PARALLAX)) & (bundle.errors().reshape(-1, 2)[:, 1:] < _NOISE)
        known[rows[is_better]], trust[rows[is_better]] = disparity[is_better], baseline
    return cameras._replace(rotation=rotation, position=position)


def _best_pose(pair: Cameras, places: np.ndarray, expected: np.ndarray, is_known: np.ndarray) -> Bundle:
    """The second camera against the first. `places` is (N, 2, 2), and `expected` the disparities in the first.

    A wall fits two poses equally well, and a turn fits any direction of a step of no length. What is expected decides.
    """
    tracks = Tracks(np.arange(len(places)).repeat(2), np.tile([0, 1], len(places)), places.reshape(-1, 2))
    rays = pair.rays(tracks.photo, tracks.place).reshape(-1, 2, 3)[:: len(places) // _MOST_MATCHES + 1]

    def bundle_at(turn: np.ndarray, move: np.ndarray) -> Bundle:
        posed = pair._replace(rotation=np.stack([np.eye(3), turn]), position=np.stack([np.zeros(3), move]))
        return Bundle.triangulated(posed, tracks)

    def to_scale(turn: np.ndarray, move: np.ndarray) -> Bundle:
        ratios = bundle_at(turn, move).points.values[:, 2] / expected.clip(1e-3)
        return bundle_at(turn, move * np.median(ratios[is_known] if is_known.sum() > 8 else ratios))

    def cost(bundle: Bundle) -> float:
        surprise = np.abs(bundle.points.values[:, 2] - expected) / np.median(expected)
        misfit = np.minimum(bundle.errors()[1::2], 2 * _NOISE) ** 2
        return float((misfit + np.where(is_known, _DISAGREEING, _UNEVEN) * np.minimum(surprise, 2)).mean())

    poses = _possible_poses(rays[:, 0], rays[:, 1], _NOISE / pair.focal.mean())
    return min((to_scale(turn.T, -turn.T @ shift.ravel()) for turn, shift in poses), key=cost)


def _possible_poses(first: np.ndarray, second: np.ndarray, noise: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rotations and translations, second from first, that may explain two cameras' (N, 3) rays."""
    from scipy.spatial.transform import Rotation

    directions = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (second, first))
    yield Rotation.align_vectors(*directions)[0].as_matrix(), np.zeros(3)
    if len(first) < 8:
        return
    flat = np.ascontiguousarray(first[:, :2]), np.ascontiguousarray(second[:, :2])
    essential, _ = cv2.findEssentialMat(*flat, np.eye(3), cv2.USAC_MAGSAC, 0.999, noise / 2)
    if essential is not None:
        *twisted_pair, shift = cv2.decomposeEssentialMat(essential[:3])
        yield from ((turn, sign * shift) for turn in twisted_pair for sign in (1, -1))
    homography, _ = cv2.findHomography(*flat, cv2.RANSAC, noise)
    if homography is not None:
        _, turns, shifts, _ = cv2.decomposeHomographyMat(homography, np.eye(3))
        yield from ((turn, shift) for turn, shift in zip(turns, shifts) if np.isfinite(shift).all())
