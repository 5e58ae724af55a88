"""Text with one camera on each line: RealEstate10K, TUM and Nuke's .chan."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...errors import MAX_FPS, check_frames
from ..geometry import Size
from ..path import CameraPath
from .record import (
    FLIP,
    Hints,
    Record,
    Unreadable,
    centred_lenses,
    focal_from_angle,
    inverted,
    lenses_of,
    poses_from,
    poses_of,
    require,
    rotations_from,
    rows_as_text,
)

_SEPARATORS = str.maketrans(',;"', "   ")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_COLUMNS = "19 (RealEstate10K), 8 (TUM or .chan) or 7 (.chan)"

Where = Callable[[int], str]


def read(text: str, hints: Hints) -> Record:
    table, where = _table(text)
    if table.shape[1] == 19:
        return _realestate(table, where)
    if table.shape[1] == 8 and abs(table[0, 7]) < 1.01:  # the end of a quaternion, not a field of view
        return _tum(table, where)
    return _chan(table, where, hints)


def _table(text: str) -> tuple[np.ndarray, Where]:
    rows: list[list[str]] = []
    numbers = []
    for number, line in enumerate(text.translate(_SEPARATORS).splitlines(), 1):
        cells = line.partition("#")[0].split()
        # Above the first camera there may be a URL, a title or the names of the columns.
        if cells and (rows or 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)):
            rows.append(cells)
            numbers.append(number)
    if not rows:
        raise Unreadable("it holds no camera in a known format; export the camera as glTF")
    check_frames(len(rows))

    def where(index: int) -> str:
        return f"line {numbers[index]}"

    width = Counter(map(len, rows)).most_common(1)[0][0]
    if width not in (7, 8, 19):
        comma = "write decimals with a point" if re.search(r"[ \t;]-?\d+,\d+[ \t;]|\"-?\d+,\d", text) else None
        raise Unreadable(f"{where(0)} has {width} values, but a camera has {_COLUMNS}; {comma or 'export it again'}")
    require(np.array([len(row) == width for row in rows]), where, f"does not have the {width} values of the others")
    try:
        table = np.array(rows, dtype=np.float64)
    except ValueError:
        numeric = [all(map(_NUMBER.fullmatch, row)) for row in rows]
        require(np.array(numeric), where, "holds something that is not a number")
        raise
    require(np.isfinite(table).all(1), where, "holds NaN or infinity")
    return table, where


def _timed(record: Record, seconds: np.ndarray) -> Record:
    """Many files hold zeros or frame numbers in place of times."""
    steps = np.diff(seconds)
    if len(steps) and (steps >= 0).all() and 0.1 <= len(steps) / max(steps.sum(), 1e-9) <= MAX_FPS:
        record.times, record.fps = seconds - seconds[0], round(len(steps) / steps.sum(), 3)
    return record


def _realestate(table: np.ndarray, where: Where) -> Record:
    poses = inverted(table[:, 7:].reshape(-1, 3, 4))
    record = Record("RealEstate10K (camera-from-world, OpenCV axes)", poses, table[:, 1:5], where=where)
    require((np.abs(table[:, 3:5]) < 4).all(1), where, "has a lens in pixels, but it must be divided by the image size")
    return _timed(record, table[:, 0] / 1e6)


def _tum(table: np.ndarray, where: Where) -> Record:
    poses = poses_from(rotations_from(table[:, 4:], where), table[:, 1:4])
    require(np.diff(table[:, 0], prepend=-np.inf) >= 0, where, "has an earlier time than the line before")
    record = Record("TUM (world-from-camera, OpenCV axes)", poses, where=where)
    return record if (np.diff(table[:, 0]) == 1).all() else _timed(record, table[:, 0])


def _chan(table: np.ndarray, where: Where, hints: Hints) -> Record:
    from scipy.spatial.transform import Rotation

    numbers, order = table[:, 0], hints.rotation_order
    rising = (numbers % 1 == 0) & (np.diff(numbers, prepend=-np.inf) > 0)
    require(rising, where, "does not start with a frame number above the last, as a line of a .chan does")
    angles = table[:, [4 + "xyz".index(axis) for axis in order]]
    poses = poses_from(Rotation.from_euler(order, angles, degrees=True).as_matrix(), table[:, 1:4]) @ FLIP
    record = Record(".chan (world-from-camera, OpenGL axes)", poses, times=numbers, numbered=True, where=where)
    record.notes.append(f"Assumed the rotation order {order} (Blender's default is xyz, Nuke's zxy).")
    if table.shape[1] == 8:
        focal = focal_from_angle(np.radians(table[:, 7])) / hints.sensor_aspect
        record.lenses = centred_lenses(focal, focal)
        record.notes.append(
            f"Assumed a sensor {hints.sensor_aspect:g} times as wide as high (Blender 1.5, Nuke 1.316)."
        )
    return record


def realestate_rows(path: CameraPath) -> np.ndarray:  # (T, 19)
    microseconds = np.round(np.arange(len(path)) * 1e6 / path.fps)
    camera_from_world = inverted(poses_of(path))[:, :3].reshape(-1, 12)
    return np.column_stack([microseconds, lenses_of(path), np.zeros((len(path), 2)), camera_from_world])


def write_realestate(path: CameraPath, file: Path, size: Size, hints: Hints) -> None:
    # Other readers skip the first line, which holds a video's URL in the data set.
    file.write_text("DollyLoop\n" + rows_as_text(realestate_rows(path)), encoding="utf-8")


def write_chan(path: CameraPath, file: Path, size: Size, hints: Hints) -> None:
    import warnings

    from scipy.spatial.transform import Rotation

    poses, order = FLIP @ poses_of(path) @ FLIP, hints.rotation_order
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # the angles are still right, only not unique
        angles = Rotation.from_matrix(poses[:, :3, :3]).as_euler(order)
    # Every rotation has two sets of angles. Taking the nearer keeps the curves smooth, which motion blur needs.
    other = angles * (1, -1, 1) + np.pi
    jumps = [np.cos(each[1:] - angles[:-1]).sum(1) for each in (angles, other)]
    angles[1:] = np.where((np.cumsum(jumps[1] > jumps[0]) % 2 == 1)[:, None], other[1:], angles[1:])
    angles = np.degrees(np.unwrap(angles, axis=0))[:, [order.index(axis) for axis in "xyz"]]
    fov = np.degrees(2 * np.arctan(0.5 / (lenses_of(path)[:, :2].min(1) * hints.sensor_aspect)))
    rows = np.column_stack([np.arange(1, len(path) + 1), poses[:, :3, 3], angles, fov])
    file.write_text(rows_as_text(rows, "\t"), encoding="utf-8")
