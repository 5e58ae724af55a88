"""CamTrol++'s motion and geometry metrics (its equations 4 to 9), and the rotation that a video really makes."""

import numpy as np

from .flow import Pair

STILL = 0.75  # pixels
LEAST_MATCHES = 12
_EPSILON = 1e-6
_OUTLIER = 0.3  # pixels, the scale of the robust loss


def zero_motion_ratio(flow: np.ndarray) -> float:  # (h, w, 2)
    return float((np.linalg.norm(flow, axis=-1) < STILL).mean())


def flow_agreement(first: np.ndarray, second: np.ndarray) -> float:
    """FPA of two flows in a row: the mean of their agreement in direction and in size."""
    a, b = np.linalg.norm(first, axis=-1), np.linalg.norm(second, axis=-1)
    direction = ((first * second).sum(-1) / (a * b + _EPSILON)).mean()
    return float(direction + 1 - (np.abs(a - b) / (a + b + _EPSILON)).mean()) / 2


def epipolar_errors(pair: Pair) -> tuple[float, float] | None:
    """The median alignment error and Sampson distance, with the picture's diagonal as the unit of length."""
    if pair.fundamental is None or pair.matches.shape[1] < LEAST_MATCHES:
        return None
    a, b = pair.matches
    in_b, in_a = a @ pair.fundamental.T, b @ pair.fundamental
    miss = np.abs((in_b * b).sum(-1)) / np.hypot(*pair.a.shape[:2])
    lengths = np.linalg.norm(np.stack([in_a, in_b])[..., :2], axis=-1) + 1e-30
    return float(np.median((miss / lengths).mean(0))), float(np.median(miss**2 / np.square(lengths).sum(0)))


def seen_rotation(pair: Pair) -> np.ndarray | None:  # (3, 3), b from a
    """The rotation that best explains the tracked points.

    Two nearby views fit many mixes of turning and sliding almost equally well. So the commanded direction of travel
    is trusted unless another fits clearly better; the commanded rotation is never used.
    """
    if pair.matches.shape[1] < LEAST_MATCHES:
        return None
    rays = pair.matches @ np.linalg.inv(pair.lenses).transpose(0, 2, 1)
    a, b = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
    scale = _OUTLIER / pair.lenses[0, 0, 0]
    turn, turn_miss = _fit_turn(a, b, scale)
    if pair.fundamental is None:
        trusted, miss = turn, turn_miss / 2  # this miss has two dimensions, and the others one
    else:
        trusted, miss = _fit_motion(a, b, turn, pair.b_from_a[:3, 3], scale, steer=False)
    if miss < scale / 10:
        return trusted
    free, free_miss = min((_fit_motion(a, b, turn, axis, scale, steer=True) for axis in np.eye(3)), key=lambda x: x[1])
    return free if free_miss < miss / 2 else trusted


def _fit_turn(a: np.ndarray, b: np.ndarray, scale: float) -> tuple[np.ndarray, float]:
    from scipy.spatial.transform import Rotation

    miss = np.zeros(len(a))
    for _ in range(6):
        rotation = Rotation.align_vectors(b, a, 1 / (1 + (miss / scale) ** 2))[0].as_matrix()
        miss = np.linalg.norm(a @ rotation.T - b, axis=-1)
    return rotation, float(np.median(miss))


def _fit_motion(
    a: np.ndarray, b: np.ndarray, rotation: np.ndarray, travel: np.ndarray, scale: float, *, steer: bool
) -> tuple[np.ndarray, float]:
    """Reweighted Gauss-Newton on the epipolar constraint b . (t x Ra) = 0. With `steer`, t moves too."""
    from scipy.spatial.transform import Rotation

    for _ in range(12):
        travel = travel / np.linalg.norm(travel)
        turned = a @ rotation.T
        plane, across = np.cross(turned, b), np.cross(b, travel)
        length = np.sqrt(2 - (turned @ travel) ** 2 - (b @ travel) ** 2 + 1e-4)
        miss = plane @ travel / length
        along = (plane - np.outer(plane @ travel, travel)) * steer
        weight = 1 / np.sqrt(1 + (miss / max(scale, np.median(np.abs(miss)))) ** 2)
        jacobian = np.hstack([np.cross(turned, across), along]) * (weight / length)[:, None]
        change = np.linalg.lstsq(jacobian, -miss * weight, rcond=1e-7)[0]
        rotation, travel = Rotation.from_rotvec(change[:3]).as_matrix() @ rotation, travel + change[3:]
    return rotation, float(np.median(np.abs(miss)))
