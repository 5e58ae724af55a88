"""COLMAP's sparse models, in text and binary."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ...errors import MAX_FRAMES, check_frames
from ..geometry import Size
from ..path import CameraPath
from .reading import MAX_SKIMMED_BYTES, MEGABYTE, head_of, lines_of, mapped, require_only_one
from .record import (
    Hints,
    Record,
    Unreadable,
    Where,
    choose,
    frame_name,
    inverted,
    lenses_of,
    name_order,
    poses_from,
    poses_of,
    quaternions_of,
    require,
    require_finite,
    rotations_from,
)

FILE_NAME = r"(cameras|images|points3[dD]|rigs|frames)\.(txt|bin)"
BINARY_NAME = r"(cameras|images)( \(\d+\))?\.bin"  # perhaps renamed by an upload

# By their numbers: each model's name, its count of parameters, and how many are focal lengths (0 if it is no pinhole).
_MODELS = (
    *(("SIMPLE_PINHOLE", 3, 1), ("PINHOLE", 4, 2), ("SIMPLE_RADIAL", 4, 1), ("RADIAL", 5, 1), ("OPENCV", 8, 2)),
    *(("OPENCV_FISHEYE", 8, 0), ("FULL_OPENCV", 12, 2), ("FOV", 5, 0), ("SIMPLE_RADIAL_FISHEYE", 4, 0)),
    *(("RADIAL_FISHEYE", 5, 0), ("THIN_PRISM_FISHEYE", 12, 0), ("RAD_TAN_THIN_PRISM_FISHEYE", 16, 0)),
    *(("SIMPLE_DIVISION", 4, 1), ("DIVISION", 5, 2), ("SIMPLE_FISHEYE", 3, 0), ("FISHEYE", 4, 0), ("EUCM", 6, 0)),
    ("EQUIRECTANGULAR", 2, 0),
)
_PINHOLE = 1
_LONGEST_LINE = 16 * MEGABYTE  # an image's sightings, at about 50 characters each
_LONGEST_NAME = 4096
_IMAGE = struct.Struct("<I7dI")
_SIGHTING = np.dtype([("xy", "<f8", 2), ("point", "<i8")])
_POSE_LINE = re.compile(r"\s*\d+((?:\s+\S+){7})\s+(\d+)\s+(?![-+.\de]+\s+[-+.\de]+\s+-?\d+(?:\s|$))(\S.*)")
_SIGHTINGS_LINE = re.compile(r"\s*\S+\s+\S+\s+-?\d+(\s|$)")


class _Camera(NamedTuple):
    model: str
    width: int
    height: int
    parameters: tuple[float, ...]
    where: str


class _Images(NamedTuple):
    poses: np.ndarray  # (N, 7), camera-from-world: w, x, y, z and the translation
    cameras: list[int]
    names: list[str]
    where: Where


class Points(NamedTuple):
    positions: np.ndarray  # (N, 3)
    colours: np.ndarray  # (N, 3) uint8
    errors: np.ndarray  # (N,): mean distance in pixels between a point's projections and its sightings
    seen_point: np.ndarray  # (M,): each sighting's point,
    seen_frame: np.ndarray  # (M,): its frame
    seen_at: np.ndarray  # (M, 2): and its place in pixels


def model_files(place: Path) -> tuple[Path, Path] | None:
    """The cameras and images files of the model in a folder, or of the one that a file belongs to."""
    suffixes = (".bin", ".txt") if place.is_dir() else (place.suffix.lower(),)
    folders = [place / each for each in ("", "sparse/0", "sparse", "0", "colmap/sparse/0")]
    for folder in filter(Path.is_dir, folders if place.is_dir() else [place.parent]):
        files = {file.name.lower(): file for file in folder.iterdir()}
        for suffix in suffixes:
            if f"cameras{suffix}" in files and f"images{suffix}" in files:
                return files[f"cameras{suffix}"], files[f"images{suffix}"]
    return None


def read(cameras_file: Path, images_file: Path, hints: Hints) -> Record:
    require_only_one(cameras_file)
    require_only_one(images_file)
    if images_file.suffix.lower() == ".bin":
        cameras = dict(_binary_cameras(mapped(cameras_file)))
        with images_file.open("rb") as stream:
            images = _binary_images(stream, images_file.stat().st_size)
    else:
        cameras, images = dict(_text_cameras(cameras_file)), _text_images(images_file)
    check_frames(len(images.names))
    notes, order = ["Ordered the images by name."], name_order(images.names)
    folders = [name.replace("\\", "/").rpartition("/")[0] or "." for name in images.names]  # one for each of a rig
    names = list(dict.fromkeys(folders[index] for index in order))
    chosen = names[choose(names, hints.camera, notes)]
    order = [index for index in order if folders[index] == chosen]

    def where(index: int) -> str:
        return images.where(order[index])

    numbers, table = [images.cameras[index] for index in order], images.poses[order]
    require(np.array([number in cameras for number in numbers]), where, f"has no camera in {cameras_file.name}")
    rows = {number: row for row, number in enumerate(dict.fromkeys(numbers))}
    lenses = np.array([_lens(cameras[number], notes) for number in rows])
    require_finite(table, where)
    return Record(
        "COLMAP (camera-from-world, OpenCV axes)",
        inverted(poses_from(rotations_from(table[:, [1, 2, 3, 0]], where), table[:, 4:])),
        lenses[[rows[number] for number in numbers]],
        notes=list(dict.fromkeys(notes)),
        where=where,
        names=[images.names[index] for index in order],
    )


def _lens(camera: _Camera, notes: list[str]) -> tuple[float, ...]:
    count, focals = next((model[1:] for model in _MODELS if model[0] == camera.model), (0, 0))
    if not focals:
        raise Unreadable(
            f"{camera.where} has the lens {camera.model}, but a path needs a pinhole, not a fisheye or a panorama; "
            "run COLMAP's image_undistorter first"
        )
    values, width, height = camera.parameters, camera.width, camera.height
    if len(values) != count or min(width, height, *values[:focals]) <= 0 or not np.isfinite(values).all():
        raise Unreadable(f"{camera.where} needs a size above 0 and {count} finite lens values; export the model again")
    cx, cy, *distortion = values[focals:]
    if any(distortion):
        notes.append("Left out the lens distortion.")
    if abs(cx / height - 0.5) + abs(cy / width - 0.5) < 0.002 < 0.1 < abs(cx / width - 0.5) + abs(cy / height - 0.5):
        notes.append("Swapped the width and the height: only then is the principal point in the centre.")
        width, height = height, width
    return values[0] / width, values[focals - 1] / height, cx / width, cy / height


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    lines = lines_of(file, limit=MAX_SKIMMED_BYTES, longest=_LONGEST_LINE)
    return ((number, line) for number, line in lines if not re.match(r"\s*#", line))


def _check_count(count: int, what: str) -> None:
    if count > MAX_FRAMES:
        raise Unreadable(f"it has over {MAX_FRAMES:,} {what}, which is the limit; export a part of the model")


def _text_cameras(file: Path) -> Iterator[tuple[int, _Camera]]:
    for count, (number, line) in enumerate(_lines(file), 1):
        _check_count(count, "cameras")
        where = f"line {number} of cameras.txt"
        try:
            key, model, width, height, *values = line.partition("#")[0].split()
            yield int(key), _Camera(model, int(width), int(height), tuple(map(float, values)), where)
        except ValueError:
            raise Unreadable(f"{where} is not 'id model width height values'; export the model again") from None


def _text_images(file: Path) -> _Images:
    def fault(number: int) -> Unreadable:
        form = "id qw qx qy qz tx ty tz camera name"
        return Unreadable(f"line {number} of images.txt is not '{form}'; export the model again")

    # Each image has a second line, of sightings. It may be empty, and editors drop or add those, so go by content.
    poses, cameras, names, numbers, after_pose = [], [], [], [], False
    for number, line in _lines(file):
        if match := _POSE_LINE.match(line):
            poses.append(match[1])
            cameras.append(int(match[2]))
            names.append(match[3].strip())
            numbers.append(number)
            _check_count(len(poses), "images")
        elif not (after_pose and _SIGHTINGS_LINE.match(line)):
            raise fault(number)
        after_pose = bool(match)
    check_frames(len(poses))
    try:
        table = np.loadtxt(poses, ndmin=2, comments=None)
    except ValueError as error:
        row = re.search(r"at row (\d+)", str(error))
        raise fault(numbers[int(row[1]) if row else 0]) from None
    stated = re.search(r"Number of images: (\d+)", head_of(file).decode(errors="replace"))
    if stated and int(stated[1]) > len(poses) and not line.endswith("\n"):
        raise Unreadable(f"images.txt is cut short at line {number}, after {len(poses)} of {stated[1]}; copy it again")
    return _Images(table, cameras, names, lambda index: f"line {numbers[index]} of images.txt")


def _binary_cameras(data: memoryview) -> Iterator[tuple[int, _Camera]]:
    offset, where = 8, "camera 1 of cameras.bin"
    try:
        for index in range(struct.unpack_from("<Q", data)[0]):
            _check_count(index + 1, "cameras")
            where = f"camera {index + 1} of cameras.bin"
            key, model, width, height = struct.unpack_from("<IIQQ", data, offset)
            name, count, _ = _MODELS[model]
            yield key, _Camera(name, width, height, struct.unpack_from(f"<{count}d", data, offset + 24), where)
            offset += 24 + 8 * count
    except (struct.error, IndexError):
        raise Unreadable(f"{where} is cut short or has an unknown lens; export the model again") from None


def _binary_images(stream: BinaryIO, size: int) -> _Images:
    def where(index: int) -> str:
        return f"image {index + 1} of images.bin"

    heads, names = [], list[str]()
    try:
        for index in range(struct.unpack("<Q", stream.read(8))[0]):
            _check_count(index + 1, "images")
            heads.append(_IMAGE.unpack(stream.read(_IMAGE.size)))
            start, name = stream.tell(), stream.read(_LONGEST_NAME).partition(b"\0")[0]
            stream.seek(start + len(name) + 1)
            end = stream.tell() + 8 + _SIGHTING.itemsize * struct.unpack("<Q", stream.read(8))[0]
            if end > size:
                raise EOFError
            stream.seek(end)
            names.append(name.decode(errors="replace"))
    except (struct.error, EOFError):
        raise Unreadable(f"{where(len(names))} is cut short; copy or export the model again") from None
    return _Images(np.array([head[1:8] for head in heads]), [head[8] for head in heads], names, where)


def _model(path: CameraPath, size: Size) -> tuple[list[list[float]], list[tuple[int, list[float], int]]]:
    """The distinct lenses in pixels, and each image's id, pose and camera id."""
    lenses, cameras = np.unique(lenses_of(path, size), axis=0, return_inverse=True)
    camera_from_world = inverted(poses_of(path))
    poses = np.column_stack([quaternions_of(camera_from_world)[:, [3, 0, 1, 2]], camera_from_world[:, :3, 3]]) + 0.0
    return lenses.tolist(), list(zip(range(1, len(path) + 1), poses.tolist(), (cameras.ravel() + 1).tolist()))


def write_text(path: CameraPath, folder: Path, size: Size, hints: Hints) -> None:
    lenses, images = _model(path, size)

    def numbers(values: list[float]) -> str:
        return " ".join([f"{value:.12g}" for value in values])

    contents = {
        "cameras.txt": ["# CAMERA_ID MODEL WIDTH HEIGHT FX FY CX CY\n"]
        + [f"{key} PINHOLE {size[1]} {size[0]} {numbers(lens)}\n" for key, lens in enumerate(lenses, 1)],
        "images.txt": [f"# IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME\n# Number of images: {len(images)}\n"]
        + [f"{key} {numbers(pose)} {camera} {frame_name(key - 1)}\n\n" for key, pose, camera in images],
        "points3D.txt": [],
    }
    for name, lines in contents.items():
        (folder / name).write_text("".join(lines), encoding="utf-8")


def write_binary(path: CameraPath, folder: Path, size: Size, points: Points) -> None:
    lenses, images = _model(path, size)
    cameras = [struct.pack("<IIQQ4d", key, _PINHOLE, *size[::-1], *lens) for key, lens in enumerate(lenses, 1)]
    _write_counted(folder / "cameras.bin", cameras)

    by_frame = np.argsort(points.seen_frame, kind="stable")
    starts = np.searchsorted(points.seen_frame[by_frame], np.arange(len(path) + 1))
    sightings = np.empty(len(by_frame), _SIGHTING)
    sightings["xy"], sightings["point"] = points.seen_at[by_frame], points.seen_point[by_frame] + 1
    entries = [
        _IMAGE.pack(key, *pose, camera)
        + frame_name(key - 1).encode()
        + struct.pack("<xQ", stop - start)
        + sightings[start:stop].tobytes()
        for (key, pose, camera), start, stop in zip(images, starts, starts[1:])
    ]
    _write_counted(folder / "images.bin", entries)

    # A track lists each sighting's image, and its place among that image's sightings.
    frames = points.seen_frame[by_frame]
    tracks = np.column_stack([frames + 1, np.arange(len(frames)) - starts[frames]]).astype("<u4")
    track_bytes = tracks[np.argsort(sightings["point"], kind="stable")].tobytes()
    fields = [("id", "<u8"), ("xyz", "<f8", 3), ("rgb", "u1", 3), ("error", "<f8"), ("length", "<u8")]
    heads = np.empty(len(points.positions), np.dtype(fields))
    heads["id"], heads["xyz"], heads["rgb"] = np.arange(1, len(heads) + 1), points.positions, points.colours
    heads["error"], heads["length"] = points.errors, np.bincount(points.seen_point, minlength=len(heads))
    ends, head_bytes, width = (8 * heads["length"].cumsum()).tolist(), heads.tobytes(), heads.itemsize
    entries = [
        head_bytes[index * width : (index + 1) * width] + track_bytes[start:stop]
        for index, (start, stop) in enumerate(zip([0, *ends], ends))
    ]
    _write_counted(folder / "points3D.bin", entries)


def _write_counted(file: Path, entries: list[bytes]) -> None:
    file.write_bytes(struct.pack("<Q", len(entries)) + b"".join(entries))
