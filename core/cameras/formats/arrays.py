"""NumPy files: Lyra's .npz, and a bare .npy of matrices. Nothing is ever unpickled."""

import json
from pathlib import Path

import numpy as np

from ..geometry import Size
from ..path import CameraPath
from .reading import MAX_SKIMMED_BYTES, MEGABYTE, check_bytes
from .record import (
    Hints,
    Record,
    Unreadable,
    by_convention,
    extras_of,
    inverted,
    poses_from_rows,
    poses_of,
)

_MAX_ARRAY_BYTES = 16 * MEGABYTE  # the longest path takes 12.2 as float64


def read_npy(file: Path, hints: Hints) -> Record:
    check_bytes("its array", file.stat().st_size, _MAX_ARRAY_BYTES)
    return by_convention(".npy", poses_from_rows(np.load(file, allow_pickle=False)), hints)


def read_npz(file: Path) -> Record:
    check_bytes(file.name, file.stat().st_size, MAX_SKIMMED_BYTES)
    with file.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
        names = {"w2c", "c2w", "intrinsics", "image_width", "image_height", "dollyloop"}.intersection(archive)
        if not names & {"w2c", "c2w"}:
            raise Unreadable(f"it has no array w2c or c2w, only {', '.join(list(archive)[:8])}; save the poses as one")
        for name in names:
            check_bytes(f"its array {name}", archive.zip.getinfo(f"{name}.npy").file_size, _MAX_ARRAY_BYTES)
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
