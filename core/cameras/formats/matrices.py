"""Text with a matrix for each frame: the .log of Open3D and Tanks and Temples, and ScanNet's file for each frame."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from ...errors import MAX_FRAMES
from .record import Hints, Record, Unreadable, by_convention, name_order, poses_from_rows
from .rows import Row, cells_of, numbers_of, read_rows

LOG_LINES = 5  # for each camera: three whole numbers, then its matrix
_UNPLACED = -1  # Tanks and Temples' second number, for an image that it could not place
_FRAME_NAME = re.compile(r"(?!\.).*\d.*\.txt", re.IGNORECASE)
_FRAME_BYTES = 1024  # a file of one matrix is smaller


def is_log(rows: Sequence[Row]) -> bool:
    return [len(cells_of(row.text)) for row in rows[:2]] == [3, 4]


def read_log(rows: Sequence[Row]) -> Record:
    heads = rows[::LOG_LINES]
    whole = len(rows) // LOG_LINES * LOG_LINES
    lost = numbers_of(heads, 3)[:, 1] == _UNPLACED
    matrices = numbers_of([row for index, row in enumerate(rows[:whole]) if index % LOG_LINES], 4).reshape(-1, 4, 4)
    if whole < len(rows):
        raise Unreadable(f"the camera at line {heads[-1].number} is cut short; copy or export the file again")

    def where(index: int) -> str:
        return f"the camera at line {heads[index].number}"

    poses = poses_from_rows(matrices, where)
    return Record("an Open3D .log (world-from-camera, OpenCV axes)", poses, lost=lost, where=where)


def is_frame(file: Path) -> bool:
    """Whether a file looks like one of a folder of matrices."""
    if not _FRAME_NAME.fullmatch(file.name) or file.stat().st_size > _FRAME_BYTES:
        return False
    return len(file.read_bytes().replace(b",", b" ").split()) in (12, 16)


def frame_files(place: Path) -> list[Path]:
    """The numbered text files of a folder, or of the pose folder in it, in their order."""
    folder = place / "pose" if (place / "pose").is_dir() else place
    files = list(islice((file for file in folder.iterdir() if _FRAME_NAME.fullmatch(file.name)), MAX_FRAMES + 1))
    if len(files) > MAX_FRAMES:
        raise Unreadable(f"the folder has over {MAX_FRAMES:,} frames, which is the limit; move some out of it")
    return [files[index] for index in name_order([file.name for file in files])]


def read_frames(files: Sequence[Path], hints: Hints) -> Record:
    series = list({re.sub(r"\d+", "0", file.name.lower()): file.name for file in files}.values())
    if len(series) > 1:
        raise Unreadable(
            f"{series[0]} and {series[1]} are not of one series; keep only the frames' poses in the folder"
        )

    def where(index: int) -> str:
        return files[index].name

    matrices = np.stack([_matrix(file) for file in files])
    lost = np.array([np.isneginf(matrix[:3]).all() for matrix in matrices])  # ScanNet's mark
    matrices[lost] = np.eye(4)
    record = by_convention("a matrix for each frame, ordered by name", poses_from_rows(matrices, where), hints)
    record.lost, record.where = lost, where
    return record


def _matrix(file: Path) -> np.ndarray:  # (4, 4)
    try:
        rows = read_rows(file, MAX_FRAMES)[1]
        width = len(cells_of(rows[0].text))
        if (len(rows), width) not in ((4, 4), (3, 4), (1, 16), (1, 12)):
            raise Unreadable("it is not one 4x4 matrix; correct it or move it out of the folder")
        values = numbers_of(rows, width).ravel()
    except Unreadable as error:
        raise Unreadable(f"in {file.name}, {error}") from None
    return np.append(values, (0, 0, 0, 1))[:16].reshape(4, 4)
