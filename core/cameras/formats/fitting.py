"""From what a file holds to a path: checked, relative to its first camera, trimmed, resampled and given a focus."""

from dataclasses import replace

import numpy as np
import torch

from ...errors import MAX_FPS, DollyLoopError, check_frames, check_range
from ..geometry import DEFAULT_FOCAL, blend_poses, pose, rotation_about
from ..path import DEFAULT_FOCUS, DEFAULT_FPS, CameraPath
from .record import EXTRAS_VERSION, Record, Unreadable, centred_lenses, inverted, require

_VIDEO_RATES = (8, 60)


def path_of(record: Record, first: int, last: int | None) -> CameraPath:
    """The cameras `first` to `last`, in the axes of the file's first, so that all parts of one file share a world.

    The focus is still the default, or the stored one.
    """
    poses, extras, where = record.world_from_camera, record.extras, record.where
    check_frames(len(poses))
    if extras.get("version", EXTRAS_VERSION) > EXTRAS_VERSION:
        raise Unreadable("a later DollyLoop wrote it; update this one")
    lenses = record.lenses
    if lenses is None:
        lenses = np.tile(centred_lenses(DEFAULT_FOCAL, DEFAULT_FOCAL), (len(poses), 1))
    require((np.abs(poses) < 1e18).all((1, 2)), where, "holds NaN or infinity")
    rotations = poses[:, :3, :3]
    error = rotations.swapaxes(1, 2) @ rotations - np.eye(3)
    rigid = (np.abs(error).max((1, 2)) < 0.02) & (np.linalg.det(rotations) > 0)
    require(rigid, where, "is scaled, sheared or mirrored, so it is not a rotation")
    require((np.abs(lenses) < 1e6).all(1) & (lenses[:, :2] > 1e-6).all(1), where, "has no usable focal length")

    poses = poses.copy()
    poses[:, :3, :3] = rotations @ (np.eye(3) - error / 2 + 3 / 8 * error @ error)  # mends rounded digits
    if record.lost is not None and record.lost.any():
        poses = _bridged(poses, record.lost)
        record.notes.append(
            f"Filled in {record.lost.sum()} lost frames from their neighbours; the first is {record.lost.argmax()}."
        )
    kept = trimmed(len(poses), first, last)
    poses, lenses = inverted(poses[:1]) @ poses[kept], lenses[kept]
    intrinsics = np.tile(np.eye(3), (len(poses), 1, 1))
    intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]] = lenses
    closure = extras.get("closure") if len(poses) == len(record.world_from_camera) else None
    path = CameraPath(
        torch.from_numpy(poses),
        torch.from_numpy(intrinsics),
        fps=float(record.fps or extras.get("fps", DEFAULT_FPS)),
        focus=float(extras.get("focus", DEFAULT_FOCUS)),
        closure=None if closure is None else torch.from_numpy(np.array(closure, np.float64).reshape(4, 4)),
    )
    return path if record.lenses is not None and extras.get("lens_given", True) else path.with_focal(None)


def _bridged(poses: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Lost frames keep their numbers, and lie on the way between the frames around them. At an end they hold still."""
    known = np.flatnonzero(~lost)
    if not len(known):
        raise Unreadable("all its frames are marked as lost; track the camera again")
    place = np.interp(np.flatnonzero(lost), known, np.arange(len(known)))
    before, after = (torch.from_numpy(poses[known[side(place).astype(int)]]) for side in (np.floor, np.ceil))
    bridged = poses.copy()
    bridged[lost] = blend_poses(before, after, torch.from_numpy(place % 1)).numpy()
    return bridged


def trimmed(count: int, first: int, last: int | None) -> slice:
    last = count - 1 if last is None else last
    if not 0 <= first <= last < count:
        raise Unreadable(f"it has the frames 0 to {count - 1}, not {first} to {last}; trim it within those")
    return slice(first, last + 1)


def retimed(path: CameraPath, record: Record, kept: slice, frames: int | None, fps: float | None) -> CameraPath:
    """With `frames`, the same motion in that many. With only `fps`, the same duration if the file has one."""
    times = None if record.times is None else record.times[kept]
    steps = len(path) - (path.closure is None)
    if fps is not None:
        check_range("frame rate", fps, 0.01, MAX_FPS)
    if frames is not None:
        fps = fps or (path.fps if _VIDEO_RATES[0] <= path.fps <= _VIDEO_RATES[1] else DEFAULT_FPS)
    elif fps is not None and (record.fps or record.extras):
        seconds = steps / path.fps if times is None else times[-1] - times[0]
        frames = max(round(seconds * fps) + (path.closure is None), 1)
    elif record.numbered and times is not None and times[-1] - times[0] > steps:
        frames = int(times[-1] - times[0]) + 1
    if frames is not None:
        check_frames(frames)
        if times is None:
            path = path.resampled(frames)
        else:
            even = np.linspace(times[0], times[-1], frames)
            path = path.at(torch.from_numpy(np.interp(even, times, np.arange(len(path)))))
    return path if fps is None else replace(path, fps=fps)


def focused(path: CameraPath, record: Record, focus: float | None, first: int) -> tuple[CameraPath, str]:
    """The path with its subject's distance, and where that came from."""
    if focus is not None:
        return replace(path, focus=focus), "as given"
    if "focus" in record.extras and first == 0:
        return path, "as the file says"
    relative = path.relative()
    if (seen := _looked_at(relative)) is not None:
        return replace(path, focus=seen), "where the cameras look"
    reach = float(relative.positions.norm(dim=1).max())
    guess = "a guess, since the cameras look at no one point: set the focus to change the size of the move"
    return replace(path, focus=max(path.focus, 1.5 * reach)), guess


def _looked_at(path: CameraPath) -> float | None:
    """The depth on the first camera's axis that lies nearest to all the other axes, if they do meet there."""
    axes, positions = path.world_from_camera[:, :3, 2].double(), path.positions.double()
    across = axes[0] - axes * (axes @ axes[0])[:, None]
    spread = float(across.square().sum(1).mean())
    if spread < np.radians(0.5) ** 2:
        return None
    depth = float((across * positions).sum(1).mean()) / spread
    to_subject = torch.nn.functional.normalize(depth * axes[0] - positions, dim=1)
    miss = float((to_subject - axes).square().sum(1).mean())
    return depth if depth > 1e-4 and miss < min(spread / 4, np.radians(15) ** 2) else None


def scaled(path: CameraPath, scale: float) -> CameraPath:
    """The same shot in a world `scale` times as large."""
    if not 0 < scale < 1e9:
        raise DollyLoopError(f"The scale is {scale}, but it must be above 0 and below 1e9; 1 keeps the file's unit.")
    factor = torch.ones(4, 4)
    factor[:3, 3] = scale
    closure = None if path.closure is None else path.closure * factor
    poses, subject = path.world_from_camera * factor, path.subject_position * scale
    return replace(path, world_from_camera=poses, focus=path.focus * scale, subject=subject, closure=closure)


def centred(path: CameraPath) -> CameraPath:
    """For formats that have no lens shift: each camera is turned to face the middle of its frame instead."""
    middle = torch.nn.functional.normalize(path.intrinsics.inverse() @ torch.tensor([0.5, 0.5, 1]), dim=1)
    right, down, _ = torch.eye(3)
    turn = rotation_about(down, middle[:, 0].atan2(middle[:, 2])) @ rotation_about(right, -middle[:, 1].asin())
    intrinsics = path.intrinsics.clone()
    intrinsics[:, :2, 2] = 0.5
    intrinsics[:, :2, :2] /= middle[:, 2, None, None] ** 1.5  # which keeps the area of things in the middle
    poses = path.world_from_camera @ pose(turn, torch.zeros(3))
    return replace(path.final(), world_from_camera=poses, intrinsics=intrinsics, subject=path.subject_position)
