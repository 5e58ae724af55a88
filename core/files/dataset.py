"""A video with its cameras and seed points, in the folder layout that Gaussian-splat trainers open."""

import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..cameras.formats import colmap, nerf
from ..cameras.formats.record import Hints, frame_name
from ..cameras.geometry import Size
from ..cameras.path import CameraPath
from ..disk.folders import check_fillable, filling
from ..errors import DollyLoopError
from ..scene.view import View
from .points import Triangulator, joined, points_from_depth
from .video import FRAME_FILES, to_bytes

MAX_POINTS = 300_000
_CONTENTS = (f"images/{FRAME_FILES}", "sparse/0/[!.]*", "transforms.json", "points.ply")
_WRITERS = 4  # threads that compress PNGs, and so the frames that wait in memory


class DatasetWriter:
    """Takes the frames one at a time, and the scene's views at any time. `saving_dataset` makes one."""

    def __init__(self, folder: Path, path: CameraPath, pool: ThreadPoolExecutor) -> None:
        self._folder, self._path, self._pool = folder, path, pool
        self._pending: deque[Future[None]] = deque()
        self._count = 0
        self._failure: OSError | None = None
        self._first: Tensor | None = None
        self._triangulator: Triangulator | None = None
        self._waiting_views: list[View] = []
        self._depth_points: list[colmap.Points] = []
        (folder / "images").mkdir()

    @property
    def _size(self) -> Size:
        assert self._first is not None
        return self._first.shape[1], self._first.shape[2]

    def add_frame(self, frame: Tensor) -> None:  # (3, H, W) in 0..1
        if self._first is None:
            self._first = frame.cpu().clone()
            self._path = self._path.fitted(self._size)
            self._triangulator = Triangulator(self._path, self._size)
            self.add_views(())
        if frame.shape[1:] != self._size or self._count == len(self._path):
            raise DollyLoopError(
                f"Frame {self._count} is {frame.shape[2]}x{frame.shape[1]}, but the dataset takes {len(self._path)} "
                f"frames of {self._size[1]}x{self._size[0]}, one for each camera; give the path that made this video."
            )
        picture = to_bytes(frame).numpy()
        if len(self._pending) == _WRITERS:
            self._pending.popleft().result()
        file = self._folder / "images" / frame_name(self._count)
        self._pending.append(self._pool.submit(_write_png, picture, file))
        if self._triangulator and not self._depth_points:
            self._triangulator.add(self._count, picture)
        self._count += 1

    def recording(self, frames: Iterable[Tensor]) -> Iterator[Tensor]:
        """Add the frames as they pass on to another writer. If our disk fails, that one still gets them all."""
        for frame in frames:
            if not self._failure:
                try:
                    self.add_frame(frame)
                except OSError as error:
                    self._failure = error
                    wait(self._pending)
                    shutil.rmtree(self._folder, ignore_errors=True)  # the other writer may need the room
            yield frame

    def add_views(self, views: Iterable[View]) -> None:
        """Seed the points from these views' depth. With no view at all, they are triangulated from the frames."""
        self._waiting_views += views
        while self._first is not None and self._waiting_views:
            view = self._waiting_views.pop(0)
            camera = (view.world_from_camera, view.intrinsics)
            depth = view.depth if view.mask is None else view.depth.where(view.mask, torch.nan)
            points = points_from_depth(view.image, depth, *camera, self._path, self._size)
            if len(points.positions):
                self._depth_points.append(points)

    def _finish(self) -> None:
        if self._failure:
            raise self._failure
        path = self._path
        if self._count != len(path):
            raise DollyLoopError(
                f"Got {self._count} frames for {len(path)} cameras, but each camera needs one; "
                "give the path that made this video."
            )
        assert self._first is not None and self._triangulator
        parts = self._depth_points or self._triangulator.parts
        if not any(len(part.positions) for part in parts):  # trainers need some seed, and the focus is all we know
            flat, camera = torch.full(self._size, path.focus), (path.world_from_camera[0], path.intrinsics[0])
            parts = [points_from_depth(self._first, flat, *camera, path, self._size)]
        points = joined(parts, MAX_POINTS)
        (self._folder / "sparse" / "0").mkdir(parents=True)
        colmap.write_binary(path, self._folder / "sparse" / "0", self._size, points)
        nerf.write_transforms(path, self._folder / "transforms.json", self._size, Hints(), ply_file_path="points.ply")
        _write_ply(points, self._folder / "points.ply")
        for written in self._pending:
            written.result()


def check_dataset_output(folder: Path | str) -> None:
    """Refuse a folder that `saving_dataset` could not write, before any work is done."""
    check_fillable(Path(folder), _CONTENTS)


@contextmanager
def saving_dataset(folder: Path | str, path: CameraPath) -> Iterator[DatasetWriter]:
    """A writer for the frames of `path`. The files appear when the block ends, all of them or none."""
    with filling(Path(folder), _CONTENTS) as staged, ThreadPoolExecutor(_WRITERS) as pool:
        writer = DatasetWriter(staged, path, pool)
        yield writer
        writer._finish()


def save_dataset(frames: Iterable[Tensor], path: CameraPath, folder: Path | str, views: Iterable[View] = ()) -> None:
    with saving_dataset(folder, path) as dataset:
        dataset.add_views(views)
        for frame in frames:
            dataset.add_frame(frame)


def _write_png(picture: np.ndarray, file: Path) -> None:
    import cv2  # several times quicker than Pillow at its quickest

    file.write_bytes(cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes())


def _write_ply(points: colmap.Points, file: Path) -> None:
    vertices = np.empty(len(points.positions), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"], vertices["colour"] = points.positions, points.colours
    fields = [f"property float {axis}" for axis in "xyz"] + [
        f"property uchar {name}" for name in ("red", "green", "blue")
    ]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}", *fields, "end_header", ""]
    file.write_bytes("\n".join(header).encode() + vertices.tobytes())
