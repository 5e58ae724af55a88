"""NumPy files: Lyra's .npz, and a bare .npy of matrices. Nothing is ever unpickled."""

import io
import json
from pathlib import Path

import numpy as np

from ..geometry import Size
from ..path import CameraPath
from .record import (
    FLIP,
    MAX_FILE_BYTES,
    Hints,
    Record,
    Unreadable,
    extras_of,
    inverted,
    poses_from_rows,
    poses_of,
)


def read_npy(data: bytes, hints: Hints) -> Record:
    direction, axes = hints.convention.split()
    poses = poses_from_rows(np.load(io.BytesIO(data), allow_pickle=False))
    poses = inverted(poses) if direction == "w2c" else poses
    note = f"Assumed the convention {hints.convention!r}, which a .npy does not store."
    return Record(".npy", poses @ FLIP if axes == "opengl" else poses, notes=[note])


def read_npz(data: bytes) -> Record:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        names = {"w2c", "c2w", "intrinsics", "image_width", "image_height", "dollyloop"}.intersection(archive)
        if not names & {"w2c", "c2w"}:
            raise Unreadable(f"it has no array w2c or c2w, only {', '.join(list(archive)[:8])}; save the poses as one")
        if any(each.file_size > MAX_FILE_BYTES // 16 for each in archive.zip.filelist if each.filename[:-4] in names):
            raise Unreadable("its arrays are far larger than any path's; save only the cameras")
        arrays = {name: archive[name] for name in names}
    if "w2c" in arrays:
        record = Record(".npz (camera-from-world, OpenCV axes)", inverted(poses_from_rows(arrays["w2c"])))
    else:
        record = Record(".npz (world-from-camera, OpenCV axes)", poses_from_rows(arrays["c2w"]))
    record.extras = json.loads(str(arrays.get("dollyloop", "{}")))
    if "intrinsics" in arrays:
        count, shape = len(record.world_from_camera), arrays["intrinsics"].shape
        if shape not in ((3, 3), (1, 3, 3), (count, 3, 3)):
            raise Unreadable(f"its intrinsics have the shape {shape}; save one 3x3 matrix for each of {count} frames")
        pixels = np.broadcast_to(arrays["intrinsics"], (count, 3, 3))[:, [0, 1, 0, 1], [0, 1, 2, 2]].astype(np.float64)
        if {"image_width", "image_height"} <= names:
            extent = np.column_stack([arrays["image_width"].ravel(), arrays["image_height"].ravel()])
        else:
            extent = 2 * pixels[:, 2:]
            record.notes.append("Assumed that the principal point is in the centre, since the file has no image size.")
        record.lenses = pixels / np.tile(extent, 2)
    return record


def write_npz(path: CameraPath, file: Path, size: Size, hints: Hints) -> None:
    with file.open("wb") as stream:  # given a name, NumPy would add .npz to .NPZ
        np.savez(
            stream,
            w2c=inverted(poses_of(path)).astype(np.float32),
            intrinsics=path.intrinsics.numpy() * np.array([[size[1]], [size[0]], [1]], dtype=np.float32),
            image_width=size[1],
            image_height=size[0],
            dollyloop=json.dumps(extras_of(path)),
        )
