"""What every reader returns and every writer shares. Poses stay in float64 until they are relative to the first."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ...errors import DollyLoopError, check_frames
from ..geometry import Size, invert
from ..path import CameraPath

FLIP = np.diag([1.0, -1.0, -1.0, 1.0])  # between OpenCV's axes and OpenGL's, either way
EXTRAS_VERSION = 1
_ZEROS = str.maketrans("123456789", "000000000")

ROTATION_ORDERS = ("xyz", "zxy", "xzy", "yxz", "yzx", "zyx")
CONVENTIONS = ("c2w opencv", "w2c opencv", "c2w opengl", "w2c opengl")

Where = Callable[[int], str]  # names a camera's place in the file


@dataclass(frozen=True)
class Hints:
    """What some files cannot tell."""

    camera: str = ""  # which of several, by name or by number from 1
    chan: str = "blender"  # the program that a .chan is from or for, unless its name says: see `chan.PROGRAMS`
    rotation_order: str | None = None  # of a .chan or of a table's angles, if not that program's
    sensor_aspect: float | None = None  # of a .chan, if not that program's
    convention: str = "c2w opencv"  # of a .npy, a table with a header, and a folder of matrices


@dataclass
class Record:
    format: str
    world_from_camera: np.ndarray  # (T, 4, 4), OpenCV's camera axes
    lenses: np.ndarray | None = None  # (T, 4): normalised fx, fy, cx, cy
    times: np.ndarray | None = None  # (T,), in any unit, where the cameras may be unevenly spaced
    fps: float | None = None
    numbered: bool = False  # the times are frame numbers, and the frames between them are to be filled in
    lost: np.ndarray | None = None  # (T,) bool: frames that the tracker lost, whose poses mean nothing
    notes: list[str] = field(default_factory=list)  # what the reader assumed
    extras: dict[str, Any] = field(default_factory=dict)  # see `extras_of`
    where: Where = "frame {}".format
    names: Sequence[str] = ()  # of the cameras' pictures


class Unreadable(DollyLoopError):
    """A fault and its remedy, which the caller puts after the file's name."""


def require(good: np.ndarray | np.bool_, where: Where, fault: str) -> None:
    if not good.all():
        raise Unreadable(f"{where(int(np.argmin(good)))} {fault}; correct it or export the file again")


def require_finite(table: np.ndarray, where: Where) -> None:
    require(np.isfinite(table).all(1), where, "holds NaN or infinity")


def choose(names: Sequence[str], wanted: str, notes: list[str]) -> int:
    """The place among `names` of the camera that the user asked for, or else of the first."""
    listed = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
    numbers = [str(number) for number in range(1, len(names) + 1)]
    for labels in (names, numbers):
        if (wanted or "1") in labels:
            index = labels.index(wanted) if wanted else 0
            if len(names) > 1:
                notes.append(f"Took the camera {names[index]}, out of {listed}.")
            return index
    raise Unreadable(f"it has no camera {wanted!r}; choose one of {listed}")


def name_order(names: Sequence[str]) -> list[int]:
    """Indices that sort names as people do: 2 before 10."""
    keys, shapes = names, "\n".join(names).translate(_ZEROS).split("\n")
    if len(set(shapes)) > 1:  # or else the numbers are padded alike, and sort as they are
        keys = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in names]
    return sorted(range(len(keys)), key=keys.__getitem__)


def check_frame_numbers(numbers: np.ndarray, where: Where) -> None:
    rising = (numbers % 1 == 0) & (np.diff(numbers, prepend=-np.inf) > 0)
    require(rising, where, "does not start with a frame number above the last")


def frame_name(index: int) -> str:
    return f"frame_{index:06}.png"


def poses_from(rotations: np.ndarray, positions: np.ndarray) -> np.ndarray:  # (T, 3, 3), (T, 3) -> (T, 4, 4)
    poses = np.tile(np.eye(4), (len(rotations), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = rotations, positions
    return poses


def inverted(poses: np.ndarray) -> np.ndarray:  # (T, 3 or 4, 4), rigid
    return invert(torch.tensor(poses)).numpy()


def poses_from_rows(matrices: Any, where: Where = "frame {}".format) -> np.ndarray:
    """(T, 4, 4) poses from (T, 3, 4) or (T, 4, 4) matrices."""
    matrices = np.asarray(matrices)
    if matrices.ndim != 3 or matrices.shape[1:] not in ((3, 4), (4, 4)):
        raise Unreadable(f"its poses have the shape {matrices.shape}; save one 4x4 or 3x4 matrix for each frame")
    check_frames(len(matrices))
    matrices = matrices.astype(np.float64)
    if matrices.shape[1] == 4:
        wrong = np.abs(matrices[:, 3] - (0, 0, 0, 1)).max(1) > 1e-4
        require(~wrong, where, "does not end in the row 0 0 0 1, so it may be transposed")
    return poses_from(matrices[:, :3, :3], matrices[:, :3, 3])


def by_convention(name: str, poses: np.ndarray, hints: Hints) -> Record:
    """The record of a format that does not say which way its poses go, or what their axes are."""
    direction, axes = hints.convention.split()
    poses = inverted(poses) if direction == "w2c" else poses
    note = f"Assumed the convention {hints.convention!r}, which the file does not store."
    return Record(name, poses @ FLIP if axes == "opengl" else poses, notes=[note])


def rotations_from_angles(degrees: np.ndarray, order: str) -> np.ndarray:  # (T, 3): about x, y and z
    from scipy.spatial.transform import Rotation

    return Rotation.from_euler(order, degrees[:, ["xyz".index(axis) for axis in order]], degrees=True).as_matrix()


def rotations_from(xyzw: np.ndarray, where: Where) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    unit = np.abs(np.linalg.norm(xyzw, axis=1) - 1) < 0.01
    require(unit, where, "has a quaternion whose length is not 1, so it is not a rotation")
    return Rotation.from_quat(xyzw).as_matrix()


def quaternions_of(poses: np.ndarray) -> np.ndarray:  # (T, 4): x, y, z, w, each on the side of the one before
    from scipy.spatial.transform import Rotation

    xyzw = Rotation.from_matrix(poses[:, :3, :3]).as_quat()
    xyzw[1:] *= np.cumprod(np.where((xyzw[1:] * xyzw[:-1]).sum(1) < 0, -1, 1))[:, None]
    return xyzw


def centred_lenses(fx: Any, fy: Any) -> np.ndarray:
    return np.stack(np.broadcast_arrays(fx, fy, 0.5, 0.5), -1)


def focal_from_angle(radians: Any) -> np.ndarray:
    """NaN for an angle that no pinhole has."""
    return 0.5 / np.tan(np.where((radians > 0) & (radians < np.pi), radians, np.nan) / 2)


def poses_of(path: CameraPath) -> np.ndarray:
    return path.world_from_camera.double().numpy()


def lenses_of(path: CameraPath, size: Size = (1, 1)) -> np.ndarray:  # (T, 4): fx, fy, cx, cy in pixels of `size`
    return path.intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]].double().numpy() * np.tile(size[::-1], 2)


def extras_of(path: CameraPath) -> dict[str, Any]:
    """What a path has beyond its cameras, for the formats with room for it. Other programs ignore it."""
    closure = path.relative().closure
    extras = {"version": EXTRAS_VERSION, "fps": path.fps, "focus": path.focus, "lens_given": path.lens_given}
    return extras if closure is None else {**extras, "closure": closure.tolist()}


def rows_as_text(rows: np.ndarray, separator: str = " ") -> str:
    line = separator.join(["%d"] + ["%.9g"] * (rows.shape[1] - 1)) + "\n"
    return (line * len(rows)) % tuple((rows + 0.0).ravel().tolist())
