"""Text with one camera on each line: RealEstate10K, TUM, .chan, and any table whose header names its columns."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import MAX_FPS, check_frames
from ..geometry import Size
from ..path import CameraPath
from . import chan
from .columns import ANGLES, POSITION, QUATERNION, Column, columns_of, header_in
from .record import (
    Hints,
    Record,
    Unreadable,
    Where,
    by_convention,
    check_frame_numbers,
    inverted,
    lenses_of,
    poses_from,
    poses_of,
    require,
    require_finite,
    rotations_from,
    rotations_from_angles,
    rows_as_text,
)
from .rows import Row, cells_of, numbers_of, remedy

_REALESTATE_WIDTH = 19
_REALESTATE_LENS = ["fx", "fy", "cx", "cy"]
_WIDTHS = "19 (RealEstate10K), 8 (TUM or .chan) or 7 (.chan) unless a header names them"
_CHAN_PARTS = ("frame", *POSITION, *ANGLES)
_SAMPLED_ROWS = 100  # enough to find a table's usual width


def read(file: Path, above: Sequence[str], rows: Sequence[Row], hints: Hints) -> Record:
    check_frames(len(rows))

    def where(index: int) -> str:
        return f"line {rows[index].number}"

    width = Counter(len(cells_of(row.text)) for row in rows[:_SAMPLED_ROWS]).most_common(1)[0][0]
    names = header_in(above, width)
    if names is not None and not _is_realestate(names):
        return _named(file, names, rows, where, hints)
    if width == 4:
        raise Unreadable("its lines have 4 values, as a matrix has; if each frame has such a file, name their folder")
    if width not in (7, 8, _REALESTATE_WIDTH):
        raise Unreadable(f"{where(0)} has {width} values, but a camera has {_WIDTHS}; {remedy(rows[0])}")
    table = numbers_of(rows, width)
    require_finite(table, where)
    if width == _REALESTATE_WIDTH:
        return _realestate(table, where)
    if width == 8 and abs(table[0, 7]) < 1.01:  # the end of a quaternion, not a field of view
        poses = poses_from(rotations_from(table[:, 4:], where), table[:, 1:4])
        return _clocked(Record("TUM (world-from-camera, OpenCV axes)", poses, where=where), table[:, 0])
    return chan.read(table, where, hints)


def _is_realestate(names: Sequence[str]) -> bool:
    return (
        len(names) == _REALESTATE_WIDTH and [name.lower().replace("_", "") for name in names[1:5]] == _REALESTATE_LENS
    )


def _named(file: Path, names: Sequence[str], rows: Sequence[Row], where: Where, hints: Hints) -> Record:
    columns = columns_of(names)
    rotation = next((parts for parts in (QUATERNION, ANGLES) if columns.keys() >= {*POSITION, *parts}), None)
    if rotation is None:
        raise Unreadable(
            f"its columns are {', '.join(names):.200}, but a camera needs x, y, z and either qx, qy, qz, qw or "
            "rx, ry, rz; rename them"
        )
    # Nuke and Blender's own names for the position, beside their angles, keep the axes of those programs.
    named_chan = file.suffix.lower() == ".chan"
    is_chan = rotation == ANGLES and "frame" in columns and (named_chan or columns["x"].name.lower() == "tx")
    clock = next(((part,) for part in ("time", "frame") if part in columns), ())
    parts = (*_CHAN_PARTS, *({"fov"} & columns.keys())) if is_chan else (*clock, *POSITION, *rotation)
    used = [columns[part] for part in parts]
    table = numbers_of(rows, len(names), [column.place for column in used]) * [column.unit or 1 for column in used]
    require_finite(table, where)

    def values(wanted: Sequence[str]) -> np.ndarray:
        return table[:, [parts.index(part) for part in wanted]]

    if rotation == ANGLES and not named_chan:
        _check_angle_unit([columns[part] for part in ANGLES], values(ANGLES))
    if is_chan:
        record = chan.read(table, where, hints)
    else:
        record = _posed(values(POSITION), values(rotation), where, hints)
        if clock == ("frame",):
            check_frame_numbers(table[:, 0], where)
            record.times, record.numbered = table[:, 0], True
        elif clock:
            record = _clocked(record, table[:, 0])
    if unused := [name for name in names if name and name not in {column.name for column in used}]:
        record.notes.append(f"Left out the columns {', '.join(unused):.200}.")
    return record


def _check_angle_unit(columns: Sequence[Column], angles: np.ndarray) -> None:
    """Angles with no unit are degrees only if they are too large for radians."""
    bare = [index for index, column in enumerate(columns) if column.unit is None]
    largest = np.abs(angles[:, bare]).max(initial=0)
    if 0 < largest <= math.tau:
        name = columns[bare[0]].name
        raise Unreadable(
            f"its angles reach only {largest:.3g}, so they could be degrees or radians; name the columns like "
            f"{name}_deg or {name}_rad"
        )


def _posed(positions: np.ndarray, turns: np.ndarray, where: Where, hints: Hints) -> Record:
    """`turns` are quaternions, or three angles in degrees."""
    order, has_angles = hints.rotation_order or "xyz", turns.shape[1] == len(ANGLES)
    rotations = rotations_from_angles(turns, order) if has_angles else rotations_from(turns, where)
    record = by_convention("a table, by its columns' names", poses_from(rotations, positions), hints)
    record.where = where
    if has_angles:
        record.notes.append(f"Assumed the rotation order {order}.")
    return record


def _clocked(record: Record, seconds: np.ndarray) -> Record:
    require(np.diff(seconds, prepend=-np.inf) >= 0, record.where, "has an earlier time than the line before")
    return record if (np.diff(seconds) == 1).all() else _timed(record, seconds)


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


def realestate_rows(path: CameraPath) -> np.ndarray:  # (T, 19)
    microseconds = np.round(np.arange(len(path)) * 1e6 / path.fps)
    camera_from_world = inverted(poses_of(path))[:, :3].reshape(-1, 12)
    return np.column_stack([microseconds, lenses_of(path), np.zeros((len(path), 2)), camera_from_world])


def write_realestate(path: CameraPath, file: Path, size: Size, hints: Hints) -> None:
    # Other readers skip the first line, which holds a video's URL in the data set.
    file.write_text("DollyLoop\n" + rows_as_text(realestate_rows(path)), encoding="utf-8")
