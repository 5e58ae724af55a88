"""Where each pixel of one frame is in another. Positions are in pixels, with centres at whole numbers as in OpenCV."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from ..arrays import optical_flow, pixel_places, sample
from ..cameras.geometry import fundamental_matrix, invert
from ..cameras.path import CameraPath

_AGREEMENT = 0.01  # of the longer side, between forward and backward flow
_GRID = 12  # pixels between tracked points
_LEAST_BASELINE = 1e-4  # of the subject's distance; below it the cameras only turn
_FAR = 12  # pixels of motion past which the flow may need a head start


@dataclass(frozen=True, eq=False)
class Pair:
    """Two pictures and their commanded cameras. Everything is worked out on first use."""

    a: np.ndarray  # (h, w, 3) uint8
    b: np.ndarray
    cameras: CameraPath  # of length 2

    @cached_property
    def pixels(self) -> np.ndarray:  # (h, w, 2): x, y
        return pixel_places(self.a.shape)

    @cached_property
    def lenses(self) -> np.ndarray:  # (2, 3, 3), in pixels
        height, width = self.a.shape[:2]
        return np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]]) @ self.cameras.intrinsics.numpy()

    @cached_property
    def b_from_a(self) -> np.ndarray:  # (4, 4)
        poses = self.cameras.world_from_camera.double()
        return (invert(poses[1]) @ poses[0]).numpy()

    @cached_property
    def fundamental(self) -> np.ndarray | None:
        """None if the camera only turns."""
        if np.linalg.norm(self.b_from_a[:3, 3]) < _LEAST_BASELINE * self.cameras.focus:
            return None
        return fundamental_matrix(torch.from_numpy(self.b_from_a), *torch.from_numpy(self.lenses)).numpy()

    @cached_property
    def turn(self) -> np.ndarray:  # (3, 3): the homography of the commanded rotation
        return self.lenses[1] @ self.b_from_a[:3, :3] @ np.linalg.inv(self.lenses[0])

    @cached_property
    def forward(self) -> np.ndarray:  # (h, w, 2): each pixel's place in b
        return _follow(self.a, self.b, self.pixels, self.turn)

    @cached_property
    def tracked(self) -> np.ndarray:  # (h, w) bool: the flow leads into b, and back to where it began
        backward = _follow(self.b, self.a, self.pixels, np.linalg.inv(self.turn))
        miss = np.linalg.norm(sample(backward, self.forward) - self.pixels, axis=-1)
        return inside(self.forward) & (miss < _AGREEMENT * max(self.a.shape))

    @cached_property
    def matches(self) -> np.ndarray:  # (2, N, 3): a grid of tracked points in a and in b, homogeneous
        grid = np.s_[_GRID // 2 :: _GRID, _GRID // 2 :: _GRID]
        return _homogeneous(np.stack([self.pixels[grid], self.forward[grid]])[:, self.tracked[grid]])

    @cached_property
    def commanded(self) -> np.ndarray:  # (h, w, 2)
        """The nearest places to the flow's that the commanded cameras allow. The flow then only supplies depth."""
        if self.fundamental is None:
            return _mapped(self.pixels, self.turn)
        lines = _homogeneous(self.pixels) @ self.fundamental.T
        off = (lines * _homogeneous(self.forward)).sum(-1) / (np.square(lines[..., :2]).sum(-1) + 1e-30)
        return (self.forward - off[..., None] * lines[..., :2]).astype(np.float32)


def inside(places: np.ndarray) -> np.ndarray:  # (h, w, 2) -> (h, w)
    x, y = places[..., 0], places[..., 1]
    return (x >= -0.5) & (x <= places.shape[1] - 0.5) & (y >= -0.5) & (y <= places.shape[0] - 0.5)


def _follow(a: np.ndarray, b: np.ndarray, pixels: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """DIS flow. It loses fast pans, so it also tries from the commanded turn; the pictures decide between the two."""
    import cv2

    a, b = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (a, b))
    found = pixels + optical_flow(a, b)
    turned = _mapped(pixels, turn)
    shared = inside(turned)
    if not shared.any() or np.abs(turned - pixels)[shared].mean() * 2 < _FAR:
        return found
    ahead = np.where(shared, sample(b, turned), a)
    other = _mapped(pixels + optical_flow(a, ahead), turn)
    return min(found, other, key=lambda places: cv2.absdiff(sample(b, places), a)[shared].mean())


def _homogeneous(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points, np.ones_like(points[..., :1])], -1)


def _mapped(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """Points that fall behind the camera land far outside the picture."""
    moved = _homogeneous(points) @ homography.T.astype(np.float32)
    return np.where(moved[..., 2:] > 1e-3, moved[..., :2] / np.maximum(moved[..., 2:], 1e-3), np.float32(-1e4))
