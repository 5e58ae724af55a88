"""Seed points for a 3D dataset: from depth where there is some, or else triangulated from the frames."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ..cameras.formats.colmap import Points
from ..cameras.formats.record import lenses_of, poses_of
from ..cameras.geometry import Size, project, projection, transform, unproject
from ..cameras.path import CameraPath
from .video import to_bytes

_VIEW_POINTS = 30_000
_TRACK_FRAMES = 8  # longer tracks drift, above all in generated video
_TRACK_SIDE = 640
_CORNERS = 1500
_MAX_ERROR = 0.9  # pixels


def joined(parts: list[Points], limit: int) -> Points:
    """All the points, thinned evenly to at most `limit`."""
    starts = np.cumsum([0, *(len(part.positions) for part in parts)])
    parts = [part._replace(seen_point=part.seen_point + start) for part, start in zip(parts, starts)]
    points = Points(*map(np.concatenate, zip(*parts)))
    return _only(points, np.random.default_rng(0).permutation(len(points.positions)) < limit)


def _only(points: Points, kept: np.ndarray) -> Points:
    seen = kept[points.seen_point]
    numbers = (kept.cumsum() - 1)[points.seen_point[seen]]
    return Points(
        points.positions[kept],
        points.colours[kept],
        points.errors[kept],
        numbers,
        points.seen_frame[seen],
        points.seen_at[seen],
    )


def _project(positions: np.ndarray, cameras: CameraPath, size: Size) -> np.ndarray:
    """(N, 3) -> (T, N, 2) in pixels; NaN behind a camera."""
    points = torch.nn.functional.pad(torch.from_numpy(positions), (0, 1), value=1)
    return project(points, projection(cameras.world_from_camera, cameras.intrinsics))[..., :2].numpy() * size[::-1]


def points_from_depth(
    image: Tensor, depth: Tensor, world_from_camera: Tensor, intrinsics: Tensor, path: CameraPath, size: Size
) -> Points:
    """A grid of one view's pixels, as the most similar frame of `path` sees them."""
    step = math.ceil(math.sqrt(depth.numel() / _VIEW_POINTS))
    grid = (slice(step // 2, None, step),) * 2
    local, view_pose = unproject(depth.float(), intrinsics)[grid].cpu().double(), world_from_camera.cpu().double()
    known = local.isfinite().all(-1) & (local[..., 2] > 0)
    positions = transform(view_pose, local[known]).numpy()
    colours = to_bytes(image[:, grid[0], grid[1]])[known].numpy()

    gaps = (path.world_from_camera - view_pose)[:, :3] / torch.tensor([1, 1, 1, path.focus])
    frame = int(gaps.square().sum((1, 2)).argmin())
    pixels = _project(positions, path[frame], size)[0]
    inside = np.flatnonzero(((pixels >= 0) & (pixels <= size[::-1])).all(1))
    return Points(positions, colours, np.zeros(len(positions)), inside, np.full(len(inside), frame), pixels[inside])


@dataclass
class _Tracks:
    first: int
    colours: np.ndarray  # (N, 3)
    alive: np.ndarray  # (N,)
    places: list[np.ndarray] = field(default_factory=list)  # (N, 2) for each frame, in the tracker's own pixels


class Triangulator:
    """Follows corners through a few frames at a time, and keeps those that the known cameras explain."""

    def __init__(self, path: CameraPath, size: Size) -> None:
        self.parts: list[Points] = []
        self._path, self._size = path, size
        self._poses, self._lenses, self._focus = poses_of(path), lenses_of(path, size), path.focus
        shrink = min(1, _TRACK_SIDE / max(size))
        self._small = (max(round(size[1] * shrink), 1), max(round(size[0] * shrink), 1))
        self._enlarge = np.divide(size[::-1], self._small)
        self._tracks: _Tracks | None = None
        self._before: np.ndarray | None = None

    def add(self, index: int, picture: np.ndarray) -> None:  # (H, W, 3) uint8
        import cv2

        small = cv2.resize(picture, self._small, interpolation=cv2.INTER_AREA)
        grey, tracks = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), self._tracks
        if tracks is not None and self._before is not None:
            places, found, _ = cv2.calcOpticalFlowPyrLK(
                self._before, grey, tracks.places[-1], tracks.places[-1].copy(), winSize=(11, 11)
            )
            tracks.alive &= found.ravel() == 1
            tracks.places.append(places)
            if len(tracks.places) == _TRACK_FRAMES or index == len(self._poses) - 1:
                self.parts.append(self._triangulated(tracks))
                self._tracks = None
        if self._tracks is None and (corners := cv2.goodFeaturesToTrack(grey, _CORNERS, 0.005, 4)) is not None:
            corners = corners.reshape(-1, 2)
            columns, rows = corners.astype(int).T
            self._tracks = _Tracks(index, small[rows, columns], np.ones(len(corners), bool), [corners])
        self._before = grey

    def _triangulated(self, tracks: _Tracks) -> Points:
        frames = np.arange(len(tracks.places)) + tracks.first
        poses, lenses = self._poses[frames], self._lenses[frames]
        pixels = (np.stack(tracks.places)[:, tracks.alive] + 0.5) * self._enlarge  # OpenCV's first centre is at 0
        flat = (pixels - lenses[:, None, 2:]) / lenses[:, None, :2]
        rays = np.dstack([flat, np.ones(flat.shape[:2])]) @ poses[:, :3, :3].swapaxes(1, 2)
        rays /= np.linalg.norm(rays, axis=2, keepdims=True)

        # The point of the first ray that is nearest to the others. Without parallax, the prior puts it at the focus.
        origins = poses[:, None, :3, 3] - poses[0, :3, 3]
        across = rays[0] - rays * (rays * rays[0]).sum(2, keepdims=True)
        prior = 1e-12 if np.abs(origins).max() > 1e-4 * self._focus else 1.0
        distance = ((across * origins).sum((0, 2)) + prior * self._focus) / (np.square(across).sum((0, 2)) + prior)
        positions = poses[0, :3, 3] + rays[0] * distance[:, None]

        errors = np.linalg.norm(_project(positions, self._path[frames.tolist()], self._size) - pixels, axis=2)
        count = len(positions)
        seen = (np.tile(np.arange(count), len(frames)), frames.repeat(count), pixels.reshape(-1, 2))
        points = Points(positions, tracks.colours[tracks.alive], errors.mean(0), *seen)
        return _only(points, (errors < _MAX_ERROR).all(0) & (distance < 100 * self._focus))
