"""Which frames are denoised together at each step (the paper's sections 3.2 and 3.5)."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.path import CameraPath
from ..cameras.revisits import find_revisits, meets_its_start, view_points
from ..errors import DollyLoopError, check_range

MAX_TEXT = 1_000_000
_SEAM_REPEATS = 2  # as the authors list them: a seam's windows take two steps of three


class Window(NamedTuple):
    """Frame numbers, with a chunk in the middle. Those outside the path stand for pure noise."""

    frames: tuple[int, ...]
    poses: Tensor | None = None  # (len(frames), 4, 4) world-from-camera, in place of the path's own

    def posed(self, cameras: CameraPath) -> CameraPath:
        return cameras if self.poses is None else replace(cameras, world_from_camera=self.poses)


@dataclass(frozen=True, eq=False)
class WindowPlan:
    path: CameraPath
    chunk: int
    overlap: int
    cycles: tuple[tuple[Window, ...], ...]
    """Each chunk's windows, the temporal one first. Steps take them in turn."""

    @property
    def middle(self) -> slice:
        return slice(self.overlap, self.overlap + self.chunk)

    @property
    def temporal(self) -> list[list[int]]:
        return [list(cycle[0].frames) for cycle in self.cycles]

    @property
    def spatial(self) -> list[list[int]]:
        """The windows that close loops. One that is listed twice is used twice as often."""
        return [list(window.frames) for cycle in self.cycles for window in cycle[1:]]

    def along(self, path: CameraPath) -> "WindowPlan":
        """The same windows on another path of that length, such as this one with a photo's lens."""
        if len(path) != len(self.path):
            raise DollyLoopError(
                f"The windows are for {len(self.path)} frames, but the path has {len(path)}; plan them for this path."
            )
        return replace(self, path=path)

    def window(self, chunk: int, step: int) -> Window:
        return self.cycles[chunk][step % len(self.cycles[chunk])]

    def targets(self, chunk: int) -> range:
        """The frames that a chunk's windows update. A short last chunk has more context instead."""
        return range(chunk * self.chunk, min((chunk + 1) * self.chunk, len(self.path)))

    def cameras(self, window: Window) -> CameraPath:
        last = len(self.path) - 1
        # As in the authors' code, the padding repeats the first and the last cameras in their order.
        inside = [frame + self.overlap * ((frame < 0) - (frame > last)) for frame in window.frames]
        return window.posed(self.path[[min(max(frame, 0), last) for frame in inside]])


def plan_windows(
    path: CameraPath, *, chunk: int = 4, overlap: int = 2, spatial: Iterable[Sequence[int] | Window] | None = None
) -> WindowPlan:
    """Cut `path` into chunks, each with `overlap` frames of context on both sides, and close the loops it has.

    `spatial` replaces the windows that would be found, so an empty list leaves every loop open.
    """
    check_range("chunk size", chunk, 1, 1000)
    check_range("overlap", overlap, 0, 1000)
    starts = [max(0, min(start, len(path) - chunk)) for start in range(0, len(path), chunk)]
    cycles = {start: [Window(tuple(range(start - overlap, start + chunk + overlap)))] for start in starts}
    for each in _loops(path, starts, chunk, overlap) if spatial is None else spatial:
        window = each if isinstance(each, Window) else Window(tuple(each))
        window = _checked(window, len(path), cycles, chunk, overlap)
        cycles[window.frames[overlap]].append(window_across_closure(window, path))
    return WindowPlan(path, chunk, overlap, tuple(tuple(cycle) for cycle in cycles.values()))


def parse_windows(text: str) -> list[list[int]]:
    """Windows written one to a line or in brackets, such as `22 23 0-3 4 5`."""
    check_range("length of the windows' text", len(text), 0, MAX_TEXT)
    windows = []
    for line in re.split(r"[\n\r;\[\]()]", text):
        frames: list[int] = []
        for word in re.findall(r"[^\s,]+", "-".join(part.strip() for part in line.split("-"))):
            if not (match := re.fullmatch(r"([0-9]{1,6})(?:(?:-|\.\.)([0-9]{1,6}))?", word)):
                raise DollyLoopError(
                    f"Cannot read {word[:40]!r} as a frame number or a range; write a window like 22 23 0-3 4 5."
                )
            first, last = int(match[1]), int(match[2] or match[1])
            check_range("length of a window", len(frames) + abs(last - first) + 1, 1, 100)
            frames += range(first, last + 1) if first <= last else range(first, last - 1, -1)
        windows += [frames] if frames else []
    return windows


def _loops(path: CameraPath, starts: list[int], chunk: int, overlap: int) -> list[list[int]]:
    count = len(path)
    if count <= chunk + overlap or not overlap:
        return []
    points, ring = view_points(path), meets_its_start(path)
    # A closure that moves the world is no way round for the camera: only its seam is joined.
    plain_ring = ring and not shifts_world(path)
    others = find_revisits(path, starts, chunk, apart=chunk + 2 * overlap, ring=plain_ring)
    windows = []

    # On a second lap the seam's neighbours are neighbours in time too, so the links between the laps close it.
    seam_repeats = (points[:-1] - points[-1]).norm(dim=1) + (points[1:] - points[0]).norm(dim=1) < 1e-3
    if ring and not (plain_ring and others[0] is not None and others[-1] is not None and seam_repeats[1:-1].any()):
        for start in starts:
            if start < overlap or start + chunk + overlap > count:
                windows += [[n % count for n in range(start - overlap, start + chunk + overlap)]] * _SEAM_REPEATS

    for start, other in zip(starts, others):
        if other is not None:
            run = list(range(other, other + chunk))
            if (points[run[-1]] - points[start]).norm() < (points[run[0]] - points[start]).norm():
                run.reverse()  # that visit goes the other way
            before = [run[min(place, chunk - 1)] for place in reversed(range(overlap))]
            after = [run[max(chunk - 1 - place, 0)] for place in range(overlap)]
            windows.append([*before, *range(start, start + chunk), *after])
    return windows


def _checked(window: Window, count: int, cycles: dict[int, list[Window]], chunk: int, overlap: int) -> Window:
    frames, length = [operator.index(frame) for frame in window.frames], chunk + 2 * overlap
    if len(frames) != length or (window.poses is not None and window.poses.shape != (length, 4, 4)):
        raise DollyLoopError(f"The window {frames} needs {length} frames, with a camera for each; list that many.")
    if not 0 <= min(frames) <= max(frames) < count:
        raise DollyLoopError(f"The window {frames} leaves the path's frames, 0 to {count - 1}; use only those.")
    start = frames[overlap]
    if start not in cycles or frames[overlap : overlap + chunk] != list(range(start, start + chunk)):
        nearest = min(cycles, key=lambda each: abs(each - start))
        raise DollyLoopError(
            f"The window {frames} must have a chunk as its middle {chunk} frames; "
            f"put one there, such as {nearest}-{nearest + chunk - 1}."
        )
    return window._replace(frames=tuple(frames))


def shifts_world(path: CameraPath) -> bool:
    """Whether the path is a loop that ends elsewhere than it began, like the impossible staircase."""
    return path.closure is not None and not torch.allclose(path.closure, torch.eye(4), atol=1e-6)


def window_across_closure(window: Window, path: CameraPath) -> Window:
    """With a closure that moves the world, each camera comes from the lap that brings it nearest to the chunk."""
    if window.poses is not None or path.closure is None or not shifts_world(path):
        return window
    own, length = path[window.frames], len(window.frames)
    laps = torch.stack([torch.eye(4), path.closure, path.closure.inverse()])[:, None] @ own.world_from_camera
    copies = replace(own[list(range(length)) * 3], world_from_camera=laps.flatten(0, 1))
    points = view_points(copies)
    lap = (points - points[length // 2]).norm(dim=1).view(3, length).argmin(0)
    return window._replace(poses=laps[lap, torch.arange(length)])
