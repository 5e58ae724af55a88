"""What a path will ask of a scene, found from small frames before anything is sampled."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from ..cameras.geometry import transform, unproject
from ..cameras.path import CameraPath, spaced_frames
from ..errors import MAX_FRAMES
from ..fill.grow import SURVEY_SIDE, unknown_shares
from ..filters import resize, within
from ..scene.scene import Scene
from .chunks import Chunk

_PROBES = 8  # cameras looked at in a chunk
_CLEARANCE = 0.03  # a camera this close to a surface is in it, as a share of the focus distance


class Survey(NamedTuple):
    chunks: Sequence[Chunk]
    holes: list[float]  # for each chunk, the largest share of a frame that the scene does not show
    collisions: list[int]  # frames in which the camera enters a surface

    def report(self, most: int = 1000) -> str:
        """For people. Of more chunks than `most`, the worst are listed."""
        worst = sorted(sorted(range(len(self.chunks)), key=lambda index: -self.holes[index])[:most])
        lines = [
            f"Chunk {index + 1} of {len(self.chunks)}, frames {self.chunks[index].frames[0]} to "
            f"{self.chunks[index].frames[-1]}: up to {self.holes[index]:.0%} holes."
            for index in worst
        ]
        if not self.collisions:
            return "\n".join([*lines, "The camera stays clear of every surface."])
        hit = set(self.collisions)
        runs = zip((f for f in self.collisions if f - 1 not in hit), (f for f in self.collisions if f + 1 not in hit))
        frames = ", ".join(f"{first}" + (f" to {last}" if last > first else "") for first, last in runs)
        return "\n".join([*lines, f"The camera enters a surface at frame {frames}; shorten or move the path."])


def survey(scene: Scene, path: CameraPath, chunks: Sequence[Chunk]) -> Survey:
    """A clip's first frame stands for all of it."""
    scene, path = scene.at(0), scene.bound(path)
    times = [chunk.times[spaced_frames(len(chunk.times), _PROBES)] for chunk in chunks]
    holes = torch.cat([unknown_shares(scene, path.at(part)) for part in torch.cat(times).split(MAX_FRAMES)])
    worst = [float(each.max()) for each in holes.split([len(each) for each in times])]
    return Survey(chunks, worst, _collisions(scene, path))


def _collisions(scene: Scene, path: CameraPath) -> list[int]:
    clouds = []
    for view in scene:
        depth = resize(view.depth.float().cpu(), within(view.size, SURVEY_SIDE), "nearest-exact")
        points = unproject(depth, view.intrinsics)[(depth > 0) & depth.isfinite()]
        clouds.append(transform(view.world_from_camera, points))
    points, clearance = torch.cat(clouds), _CLEARANCE * path.focus
    low, high = path.positions.aminmax(dim=0)
    points = points[((points > low - clearance) & (points < high + clearance)).all(1)]
    frames = []
    for frame in range(1, len(path)) if len(points) else ():  # along each step, which may jump right through a wall
        offset, step = points - path.positions[frame - 1], path.positions[frame] - path.positions[frame - 1]
        along = (offset @ step / step.square().sum().clamp(min=1e-20)).clamp(0, 1)
        if step.any() and (offset - along[:, None] * step).norm(dim=1).min() < clearance:
            frames.append(frame)
    return frames
