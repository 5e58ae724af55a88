"""Splat Warp: a scene as each camera of a path sees it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.geometry import Size
from ..cameras.path import CameraPath
from ..errors import DollyLoopError, check_memory, check_size
from .filters import dilate, empty, erode
from .layers import Layers, prepare
from .render import Rendering, render
from .selection import CROSSFADE, MOST_VIEWS, Selector
from .view import View, known_inverse_depth

_SAME_SURFACE = 1.15  # two views' inverse depths within this ratio are one surface, which the better view draws
_PLANNED_AT_ONCE = 16  # frames
_FEATHER = 0.06  # of the way from a view's border to its centre


class Warp(NamedTuple):
    image: Tensor  # (T, 3, H, W), with holes filled from the background
    visible: Tensor  # (T, H, W) bool: False where the picture is made up
    depth: Tensor  # (T, H, W)

    def holes(self) -> Tensor:  # (T, H, W) bool
        """The mask to inpaint: without slivers, which the fill serves well, and with a rim to redraw."""
        rim = max(2, round(min(self.visible.shape[1:]) / 128))
        return dilate(erode((~self.visible).byte(), 1), 1 + rim).bool()


def warp(
    views: Sequence[View],
    path: CameraPath,
    *,
    size: Size | None = None,
    device: torch.device | None = None,
    on_frame: Callable[[], object] | None = None,
) -> Warp:
    """Render `views` from every camera of `path`, at the first view's size unless `size` is given.

    The work is done on `device`, by default the first view's. The result lies on the first view's device.
    """
    size = _checked_size(views, path, size)
    check_memory(len(path), size, bytes_per_pixel=17)
    result, done = _room_for(len(path), size, views[0].image.device), 0
    for batch in _batches(views, path, size, device or views[0].image.device, result):
        for whole, part in zip(result, batch):
            whole[done : done + len(part)] = part  # which costs nothing where the batch was drawn in place
        done += len(batch.image)
        if on_frame:
            for _ in batch.image:
                on_frame()
    return result


def warp_batches(
    views: Sequence[View], path: CameraPath, *, size: Size | None = None, device: torch.device | None = None
) -> Iterator[Warp]:
    """`warp`, a few frames at a time and left on `device`, so that memory does not grow with the path."""
    return _batches(views, path, _checked_size(views, path, size), device or views[0].image.device)


def _checked_size(views: Sequence[View], path: CameraPath, size: Size | None) -> Size:
    if not views:
        raise DollyLoopError("The scene has no view, but a warp needs at least one; add the photo as a view first.")
    size = size or views[0].size
    check_size(size)
    clip = [view.frame for view in views if view.frame is not None]
    if clip and sorted(clip) != list(range(len(path))):
        raise DollyLoopError(
            f"The clip has {len(clip)} frames and the path {len(path)}, but each frame needs one camera; "
            f"give the path {len(clip)} frames."
        )
    return size


@torch.no_grad()
def _batches(
    views: Sequence[View], path: CameraPath, size: Size, device: torch.device, into: Warp | None = None
) -> Iterator[Warp]:
    finest_focal = float((path.intrinsics[:, 0, 0] * size[1]).maximum(path.intrinsics[:, 1, 1] * size[0]).max())

    @lru_cache(1)
    def inverse(index: int) -> Tensor:
        return known_inverse_depth(views[index].depth.to(device), 1 / path.focus)

    @lru_cache(MOST_VIEWS + 2)
    def layers(index: int) -> Layers:
        return prepare(views[index], inverse(index), path.focus, finest_focal)

    # A CPU is quickest while a batch fits its cache. A GPU wants many frames for each launch.
    budget = 3 * 2**18 if device.type == "cpu" else 2**24
    most = max(1, budget // (size[0] * size[1]))
    plans = enumerate(_plans(views, path, size))
    for (own, order), run in itertools.groupby(plans, lambda plan: (plan[1][0], tuple(plan[1][1]))):
        while stretch := list(itertools.islice(run, most * max(_PLANNED_AT_ONCE // most, 1))):
            if own is not None:
                for start in range(0, len(stretch), most):
                    yield _unchanged(views[own], inverse(own), len(stretch[start : start + most]))
                continue
            cameras = path[stretch[0][0] : stretch[-1][0] + 1]
            costs = torch.tensor([list(plan[1].values()) for _, plan in stretch])
            mixes = (costs.diff() / -CROSSFADE).sigmoid() * (torch.arange(len(order) - 1) == 0)
            views_of = zip(*(render(layers(index), cameras, size, most, fill=index == order[0]) for index in order))
            for draws, mix, (first, _) in zip(views_of, mixes.to(device).split(most), stretch[::most]):
                room = None if into is None else Warp(*(part[first : first + len(mix)] for part in into))
                yield _drawn(draws, mix, size, room, budget)


def _drawn(
    draws: Sequence[Callable[[range], Rendering]], mix: Tensor, size: Size, room: Warp | None, budget: int
) -> Warp:
    """A batch of frames from their views, best first. A frame of more pixels than the `budget` is made in strips."""

    def strip(rows: range) -> Warp:
        result = draws[0](rows)
        for draw, share in zip(draws[1:], mix.T):
            result = _combined(result, draw(rows), share)
        return Warp(result.image, result.seen[:, 0] > 0.5, result.inverse[:, 0].reciprocal_())

    height = budget // size[1]
    if height >= size[0]:
        return strip(range(size[0]))
    frames = room or _room_for(len(mix), size, mix.device)
    for top in range(0, size[0], height):
        rows = range(max(top - 1, 0), min(top + height + 1, size[0]))  # each pixel looks at its neighbours
        for whole, part in zip(frames, strip(rows)):
            whole[..., top : top + height, :] = part[..., top - rows.start :, :][..., :height, :]
    return frames


def _room_for(count: int, size: Size, device: torch.device) -> Warp:
    return Warp(
        empty((count, 3, *size), device), empty((count, *size), device, torch.bool), empty((count, *size), device)
    )


def _plans(views: Sequence[View], path: CameraPath, size: Size) -> Iterator[tuple[int | None, dict[int, float]]]:
    """For each frame: the photo that was taken from its camera, or else the views to render with their costs."""
    of_frame = {view.frame: index for index, view in enumerate(views)}
    stills = [index for index, view in enumerate(views) if view.frame is None]
    selector = Selector([views[index] for index in stills], path.focus) if len(stills) > 1 else None
    own = torch.full((len(path),), -1)
    oldest = min(view.generation for view in views)
    for index, view in reversed(list(enumerate(views))):
        frames = slice(None) if view.frame is None else slice(view.frame, view.frame + 1)
        if view.size == size and view.generation == oldest:
            own[frames].masked_fill_(view.stands_at(path[frames]), index)
    for frame, index in enumerate(own.tolist()):
        if index >= 0:
            yield index, {}
            continue
        chosen = selector.choose(path[frame], size[1]) if selector else dict.fromkeys(range(len(stills)), 0.0)
        moment = {of_frame[frame]: -1.0} if frame in of_frame else {}
        yield None, moment | {stills[choice]: cost for choice, cost in chosen.items()}


def _unchanged(view: View, inverse: Tensor, count: int) -> Warp:
    parts = (view.image.to(inverse), torch.ones_like(inverse, dtype=torch.bool), inverse.reciprocal())
    return Warp(*(part.expand(count, *part.shape) for part in parts))


def _combined(better: Rendering, other: Rendering, mix: Tensor) -> Rendering:
    """`other` shows where `better` has a hole, where it is clearly in front, and faintly along `better`'s border."""
    # Views never agree on an outline to the pixel, so a sliver does not count as in front.
    in_front = erode(other.inverse * other.seen, 1).gt_(better.inverse * _SAME_SURFACE)
    behind = better.inverse.clone().gt_(other.inverse * _SAME_SURFACE)
    border = (better.inset / -_FEATHER).add_(1).clamp_(0, 1).mul_((other.inset / _FEATHER).clamp_(0, 1))
    # The pixels beside a hole are smoothed with it, so they count as part of it if the other view has them clean.
    share = border.maximum(mix[:, None, None, None]).maximum(1 - erode(better.seen, 1)).mul_(1 - behind)
    share = share.mul_(erode(other.seen, 1)).maximum(in_front.maximum(1 - better.seen).mul_(other.seen))
    solid = share.round()
    return Rendering(
        better.image.lerp_(other.image, share),
        better.inverse.lerp_(other.inverse, solid),
        better.seen.maximum(other.seen),
        better.inset.lerp_(other.inset, solid),
    )
