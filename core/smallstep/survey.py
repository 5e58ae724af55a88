"""What a path will ask of a scene, found from a small draft before anything is sampled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.geometry import Size, unproject
from ..cameras.path import CameraPath
from ..scene.filters import resize
from ..scene.view import Scene
from ..scene.warp import warp_batches
from .chunks import Chunk

_SIDE = 256  # of the small draft
_PROBES = 7  # cameras looked at in a chunk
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
    times = [chunk.times[_probes(len(chunk.times))] for chunk in chunks]
    holes = torch.cat([_hole_shares(scene, path.at(part)) for part in torch.cat(times).split(10_000)])
    worst = [float(each.max()) for each in holes.split([len(each) for each in times])]
    return Survey(chunks, worst, _collisions(scene, path))


def farthest_view(scene: Scene, path: CameraPath) -> tuple[CameraPath, float]:
    """The camera of `path` that sees most of what the scene lacks, usually its last, and its share of holes."""
    probes = _probes(len(path))
    shares = _hole_shares(scene, path[probes])
    # The last camera starts the next chunk, so it wins a close call.
    best = -1 if shares[-1] >= 0.9 * shares.max() else int(shares.argmax())
    return path[int(probes[best])], float(shares[best])


def _probes(count: int) -> Tensor:
    return torch.linspace(0, count - 1, min(count, _PROBES + 1)).round().long()


def _small(size: Size) -> Size:
    scale = min(_SIDE / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _still(scene: Scene) -> Scene:
    """A clip's first frame stands for all of it."""
    return scene if scene[0].frame is None else (replace(scene[0], frame=None),)


def _hole_shares(scene: Scene, path: CameraPath) -> Tensor:
    batches = warp_batches(_still(scene), path, size=_small(scene[0].size))
    return torch.cat([1 - batch.visible.float().mean((1, 2)).cpu() for batch in batches])


def _collisions(scene: Scene, path: CameraPath) -> list[int]:
    clouds = []
    for view in _still(scene):
        depth = resize(view.depth.float().cpu(), _small(view.size), "nearest-exact")
        points = unproject(depth, view.intrinsics)[(depth > 0) & depth.isfinite()]
        clouds.append(points @ view.world_from_camera[:3, :3].T + view.world_from_camera[:3, 3])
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
