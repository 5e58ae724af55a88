"""The move through the photos' own viewpoints."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ..cameras.easing import easing_curve
from ..cameras.framing import Framing
from ..cameras.geometry import Size, pose
from ..cameras.path import DEFAULT_FPS, CameraPath
from ..errors import MAX_FPS, DollyLoopError, check_frames, check_range, check_size
from ..scene.scene import Scene
from ..scene.view import View

# Lengths are in the subject's distances.
_TURN = 0.5  # the step that is as long as a turn by a radian, or a zoom by an e-fold
_AIM = 0.6  # how much of a leg's length is how far its aim sweeps, which is what moves the whole picture
_PACE = 0.1  # in a second
_SHORTEST, LONGEST_HOLD = 2.0, 600.0  # seconds
_DETOUR = 1.15  # the photos keep the order that they came in, unless that way is so much longer than the shortest
_SAME_PLACE = 1e-4


def viewpoints(views: Sequence[View]) -> CameraPath:
    """The cameras of a scene's photos, one for each, in their order."""
    scene = Scene.of(views)
    photos = [view for view in scene if not view.generation] or scene
    poses, lenses = zip(*((photo.world_from_camera, photo.intrinsics) for photo in photos))
    return CameraPath(torch.stack(poses), torch.stack(lenses), focus=scene.unit, subject=scene.subject)


def walk_through(
    views: Sequence[View],
    *,
    size: Size | None = None,
    frames: int | None = None,
    fps: float = DEFAULT_FPS,
    hold: float = 0.0,
    ease: str = "linear",
    loop: bool = False,
    keep_order: bool = False,
) -> CameraPath:
    """A smooth path at an even speed, with a frame at each photo's camera.

    The photos are taken by the shortest way, unless `keep_order` is on. Without `frames`, the pace is a stroll's. With
    `hold`, the camera stops for so many seconds at each photo. `ease` shapes the whole walk, or with holds each leg.
    """
    from scipy.interpolate import CubicHermiteSpline
    from scipy.spatial.transform import Rotation

    scene, stops = Scene.of(views), viewpoints(views)
    if len(stops) < 2 or scene.is_clip:
        raise DollyLoopError("A walk goes from photo to photo, but the scene has only one; join at least two.")
    check_timing(len(stops), frames=frames, fps=fps, hold=hold, ease=ease)
    assert scene.framing is not None
    check_size(size := size or scene.framing.size)
    order = list(range(len(stops))) if keep_order else shortest_order(stops, loop=loop)
    way = stops[order + order[:1] * loop].fitted(size)
    states, aims = _states(way), (way.positions / way.focus + way.world_from_camera[:, :3, 2]).double().numpy()
    moved, swept = (np.square(np.diff(each, axis=0)).sum(1) for each in (states, aims))
    legs = np.sqrt((1 - _AIM) * moved + _AIM * swept).clip(_SAME_PLACE)
    along = np.cumsum([0, *legs])
    curve = CubicHermiteSpline(along, states, _tangents(states, legs, loop))
    moments = curve(_timetable(along, frames, fps, round(hold * fps), ease, loop))

    position, turn, focal, centre = np.split(moments, [3, 7, 9], axis=1)
    lenses = np.tile(np.eye(3), (len(moments), 1, 1))
    lenses[:, [0, 1, 0, 1], [0, 1, 2, 2]] = np.c_[np.exp(focal * math.sqrt(2) / _TURN), centre]
    return replace(
        stops,
        world_from_camera=pose(*map(torch.from_numpy, (Rotation.from_quat(turn).as_matrix(), position * stops.focus))),
        intrinsics=torch.from_numpy(lenses),
        fps=fps,
        closure=torch.eye(4) if loop else None,
        framing=Framing(size, size, lens=torch.from_numpy(lenses[0]).float()),
    )


def check_timing(
    photos: int,
    *,
    frames: int | None = None,
    fps: float = DEFAULT_FPS,
    hold: float = 0.0,
    ease: str = "linear",
) -> None:
    """Refuse the arguments that `walk_through` would, before there is a scene."""
    check_range("frame rate", fps, 0.01, MAX_FPS)
    check_range("hold in seconds", hold, 0, LONGEST_HOLD)
    easing_curve(ease)
    check_frames(fewest := photos * (1 + round(hold * fps)))
    check_frames(frames := fewest if frames is None else frames)
    if frames < fewest:
        raise DollyLoopError(
            f"The walk has {frames} frames, but it needs at least {fewest} to show its {photos} photos"
            f"{' and hold on each' * bool(hold)}; give it more, or leave the count open."
        )


def shortest_order(stops: CameraPath, *, loop: bool = False) -> list[int]:
    """The way through all the cameras. It starts at the end that is nearer the front of the list, or on a loop at the
    first. From every start, the way to the nearest camera each time is untangled (Croes 1958), and the best is kept."""
    rotations = stops.world_from_camera[:, :3, :3].flatten(1) * _TURN / math.sqrt(2)
    states = torch.cat([stops.positions / stops.focus, rotations], 1).double()
    apart, given = torch.cdist(states, states).numpy(), list(range(len(stops)))

    def length(order: list[int]) -> float:
        return float(apart[order, np.roll(order, -1)][: len(order) - (not loop)].sum())

    def untangled(start: int) -> list[int]:
        order = [start]
        while len(order) < len(given):
            order.append(min(set(given) - set(order), key=lambda each: apart[order[-1], each]))
        while (shorter := _with_a_part_reversed(order, apart, loop)) is not None:
            order = shorter
        return order

    best = min(map(untangled, given), key=length)
    if length(given) <= _DETOUR * length(best):
        return given
    if loop:
        return min(np.roll(way, -way.index(0)).tolist() for way in (best, best[::-1]))
    return min(best, best[::-1])


def _with_a_part_reversed(order: list[int], apart: np.ndarray, loop: bool) -> list[int] | None:
    """The order with the part reversed that shortens it most, if any does."""
    ring = np.array(order if loop else [*order, len(order)])  # an open way closes through a place that is near to all
    apart, after = np.pad(apart, (0, 1)), np.roll(ring, -1)
    legs = apart[ring, after]
    gain = np.triu(legs[:, None] + legs - apart[np.ix_(ring, ring)] - apart[np.ix_(after, after)], 1)
    first, last = divmod(int(gain.argmax()), len(ring))
    if gain[first, last] < 1e-9:
        return None
    ring[first + 1 : last + 1] = ring[last:first:-1].copy()
    return ring.tolist() if loop else np.roll(ring, -int(ring.argmax()))[1:].tolist()


def _states(stops: CameraPath) -> np.ndarray:  # (N, 11)
    """Position, quaternion, log focal lengths and centre, scaled so that a distance between two is a length."""
    from scipy.spatial.transform import Rotation

    turns = Rotation.from_matrix(stops.world_from_camera[:, :3, :3].double().numpy()).as_quat()
    turns[1:] *= np.cumprod(np.where((turns[1:] * turns[:-1]).sum(1) < 0, -1, 1))[:, None]
    lenses = stops.intrinsics.double().numpy()
    focals = np.log(lenses[:, [0, 1], [0, 1]]) * _TURN / math.sqrt(2)
    return np.c_[stops.positions.double().numpy() / stops.focus, 2 * _TURN * turns, focals, lenses[:, :2, 2]]


def _tangents(states: np.ndarray, legs: np.ndarray, loop: bool) -> np.ndarray:
    """Between the legs on either side. The sharper a corner is, the shorter that is, so the camera slows for it."""
    ways = np.diff(states, axis=0) / legs[:, None]
    before, after = ways[0].copy(), ways[-1].copy()
    if loop:  # once round, the quaternion may have changed its sign
        before, after = after, before
        for way in (before, after):
            way[3:7] *= np.sign(states[0, 3:7] @ states[-1, 3:7])
    ways = np.vstack([before, ways, after])
    return (ways[:-1] + ways[1:]) / 2


def _timetable(along: np.ndarray, frames: int | None, fps: float, held: int, ease: str, loop: bool) -> np.ndarray:
    """How far along each frame is. One falls on every stop, and `held` more stay there."""
    from scipy.interpolate import PchipInterpolator

    def eased(times: np.ndarray) -> np.ndarray:
        return easing_curve("in-out" if held and ease == "linear" else ease)(torch.from_numpy(times)).numpy()

    legs, stops = len(along) - 1, len(along) - loop
    still = stops * held + (not loop)  # the frames that are not followed by a step
    steps = max(round(max(along[-1] / _PACE, _SHORTEST) * fps), 2 * legs) if frames is None else frames - still
    check_frames(steps + still)
    fine = np.linspace(0, 1, 1001)
    times = along / along[-1] if held else np.interp(along / along[-1], eased(fine), fine)
    counted = np.arange(legs + 1)
    arrivals = np.maximum.accumulate((np.round(times * steps).astype(int) - counted).clip(0, steps - legs)) + counted
    if not held:
        shares = eased(PchipInterpolator(arrivals, times)(np.arange(steps + 1)))
        shares[arrivals] = along / along[-1]
        return shares[: steps + still] * along[-1]
    parts = []
    for start, end, count in zip(along, along[1:], np.diff(arrivals)):
        parts += [np.full(held, start), start + (end - start) * eased(np.arange(count) / count)]
    return np.concatenate([*parts, np.full((held + 1) * (not loop), along[-1])])
