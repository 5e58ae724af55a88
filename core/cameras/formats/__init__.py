"""Camera files in and out. A file's format is recognised from its content; an output's from its name."""

import csv
import json
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from ...disk.atomic import check_writable, replacing
from ...disk.folders import check_fillable, filling, names_a_folder
from ...errors import MAX_FRAMES, MAX_SIDE, DollyLoopError, check_range
from ..geometry import Size
from ..path import CameraPath
from . import arrays, chan, colmap, gltf, matrices, nerf, recammaster, tables
from .fitting import centred, focused, path_of, retimed, scaled, trimmed
from .reading import head_of, json_of, mapped
from .record import CONVENTIONS, ROTATION_ORDERS, Hints, Record, Unreadable
from .rows import read_rows

__all__ = [
    "CONVENTIONS",
    "ROTATION_ORDERS",
    "SUFFIXES",
    "Loaded",
    "cameras_of",
    "check_path_output",
    "load_path",
    "read_path",
    "save_path",
    "source_files",
]

SUFFIXES = (".chan", ".csv", ".glb", ".gltf", ".json", ".log", ".npy", ".npz", ".tum", ".txt")  # usual on camera files

_WRITERS: dict[str, Callable[[CameraPath, Path, Size, Hints], None]] = {
    ".txt": tables.write_realestate,
    ".json": nerf.write_transforms,
    ".glb": gltf.write,
    ".gltf": gltf.write,
    ".chan": chan.write,
    ".npz": arrays.write_npz,
    "": colmap.write_text,
}
_COLMAP_FILES = (  # of any model, since a reader would mix another with ours, or prefer it
    *(f"{name}.{kind}" for name in ("cameras", "images", "points3D", "rigs", "frames") for kind in ("txt", "bin")),
    "sparse/[!.]*",
)
_WITHOUT_SHIFT = (".glb", ".gltf", ".chan")
_SLIGHT_SHIFT = 0.002  # of the frame: no more than rounding the window to whole pixels
_LONGER_SIDE = 1280
# What parsers and NumPy raise when a file's structure is not what its format promises.
_DAMAGE = (
    *(LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError, EOFError, MemoryError),
    *(SyntaxError, csv.Error, struct.error, zipfile.BadZipFile, zlib.error),
)


class Loaded(NamedTuple):
    path: CameraPath
    notes: tuple[str, ...]  # the format, and everything that was assumed


def load_path(file: Path | str, **options: Any) -> CameraPath:
    """The path in a camera file or folder. `read_path` has the options, and also says what it assumed."""
    return read_path(file, **options).path


def read_path(
    file: Path | str,
    *,
    first: int = 0,
    last: int | None = None,
    frames: int | None = None,
    fps: float | None = None,
    focus: float | None = None,
    scale: float = 1.0,
    **hints: Any,
) -> Loaded:
    """Read the cameras `first` to `last` (both included), in the axes of the file's first camera.

    `frames` resamples them; `fps` alone does too, keeping the duration, if the file has one. `focus` is the subject's
    distance in the file's unit, and `scale` multiplies that unit. `hints` are the fields of `Hints`.
    """
    file, checked = Path(file), _hints(hints, Path(file))
    try:
        with np.errstate(all="ignore"):  # NaN and infinity are reported by frame
            record = _record(file, checked)
            path = path_of(record, first, last)
    except json.JSONDecodeError as error:
        fault = f"its JSON is broken or cut short at line {error.lineno}; correct it or export it again."
        raise DollyLoopError(f"Cannot read the camera file {file.name}: {fault}") from error
    except DollyLoopError as error:
        raise DollyLoopError(f"Cannot read the camera file {file.name}: {str(error).rstrip('.')}.") from error
    except (OSError, *_DAMAGE) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short: {error!r:.200}"
        raise DollyLoopError(
            f"Cannot read the camera file {file.name} ({reason}); check the name, or export it again."
        ) from error

    count = len(record.world_from_camera)
    path, source = focused(path, record, focus, first)
    path = scaled(retimed(path, record, trimmed(count, first, last), frames, fps), scale)
    lens = f"Field of view {path.fov_degrees:.1f} degrees." if path.lens_given else "No lens: the photo's own applies."
    timing = f"{len(path)} frames at {path.fps:g} a second" + ", as a loop" * (path.closure is not None)
    summary = f"{timing}. {lens} The subject is {path.focus / scale:.4g} units away, {source}."
    return Loaded(path, (f"Read {count} cameras as {record.format}.", *record.notes, summary))


def cameras_of(pictures: Sequence[Path], file: Path | str, **options: Any) -> Loaded:
    """One camera for each picture: by its name if the file has those names, and else in order. `options` are hints."""
    path, notes = read_path(file, **options)
    names = _record(Path(file), _hints(options, Path(file))).names
    numbers = {PureWindowsPath(name).stem.casefold(): number for number, name in enumerate(names)}
    wanted = [picture.stem.casefold() for picture in pictures]
    missing = [picture.name for picture, name in zip(pictures, wanted) if name not in numbers]
    if not missing and len(set(wanted)) == len(wanted):
        return Loaded(path[[numbers[name] for name in wanted]], notes[:-1])
    if 0 < len(missing) < len(pictures):
        raise DollyLoopError(f"{Path(file).name} has no camera for {', '.join(missing)}; leave out what it lacks.")
    if len(path) != len(pictures):
        raise DollyLoopError(
            f"{Path(file).name} has {len(path)} cameras for {len(pictures)} photos, and not under their names; give "
            "the photos those names, or give one photo for each camera, in order."
        )
    return Loaded(path, (*notes[:-1], "Gave the cameras to the photos in order."))


def check_path_output(file: Path | str) -> None:
    """Refuse what `save_path` would, before any work."""
    if _suffix_for(file, None):
        check_writable(Path(file))
    else:
        check_fillable(Path(file), _COLMAP_FILES)


def _suffix_for(file: Path | str, suffix: str | None) -> str:
    if suffix is None:
        suffix = "" if names_a_folder(file, _WRITERS) else Path(file).suffix.lower()
    if suffix not in _WRITERS:
        raise DollyLoopError(
            f"Cannot write a path as {Path(file).suffix}; end the name in {', '.join(filter(None, _WRITERS))}, "
            "or in nothing for a COLMAP folder."
        )
    return suffix


def save_path(
    path: CameraPath, file: Path | str, *, size: Size | None = None, suffix: str | None = None, **hints: Any
) -> tuple[str, ...]:
    """Write .txt (RealEstate10K), .json (transforms.json), .glb, .gltf, .chan, .npz, or with no extension a COLMAP
    folder; `suffix` overrides the name's. With `size`, the lens is cropped to frames of that size. A .chan is
    for the program that its name says (shot.nuke.chan, shot.blender.chan), or else for the hint `chan`.

    Returns notes on what the format could not hold.
    """
    suffix, file, checked = _suffix_for(file, suffix), Path(file), _hints(hints, Path(file))
    size = size or (path.framing.size if path.framing else None)
    if size is None:
        fx, fy = path.intrinsics[0].diagonal()[:2].tolist()
        size = (max(round(_LONGER_SIDE * min(fx / fy, 1)), 1), max(round(_LONGER_SIDE * min(fy / fx, 1)), 1))
    else:
        for name, side in zip(("height", "width"), size):
            check_range(name, side, 1, MAX_SIDE)
        path = path.fitted(size)
    notes: tuple[str, ...] = ()
    if suffix in _WITHOUT_SHIFT and path.framing and (path.intrinsics[:, :2, 2] - 0.5).abs().max() > _SLIGHT_SHIFT:
        path = centred(path)
        notes = (
            f"The frames lie off the photo's centre, and {suffix} has no lens shift, so the cameras were turned. "
            "They match in the middle of the frame; COLMAP, transforms.json and .npz match everywhere.",
        )
    with replacing(file) if suffix else filling(file, _COLMAP_FILES) as staged:
        _WRITERS[suffix](path, staged, size, checked)
    return notes


def _hints(given: dict[str, Any], file: Path) -> Hints:
    hints = Hints(**given)
    order = hints.rotation_order and hints.rotation_order.lower()
    program = chan.program_in_name(file) or hints.chan.lower()
    for name, value, known in (
        ("rotation order", order or ROTATION_ORDERS[0], ROTATION_ORDERS),
        ("convention", hints.convention, CONVENTIONS),
        ("kind of .chan", program, tuple(chan.PROGRAMS)),
    ):
        if value not in known:
            raise DollyLoopError(f"There is no {name} {value!r}; choose one of {', '.join(known)}.")
    if hints.sensor_aspect is not None:
        check_range("sensor's aspect ratio", hints.sensor_aspect, 0.1, 10)
    return replace(hints, camera=str(hints.camera).strip(), chan=program, rotation_order=order)


def source_files(place: Path) -> list[Path]:
    """Every file that the path in a camera file or folder depends on."""
    if model := _colmap_model(place):
        return list(model)
    if place.is_dir():
        return [place / "transforms.json"] if (place / "transforms.json").is_file() else matrices.frame_files(place)
    return [place, *(gltf.buffer_files(place) if place.suffix.lower() in (".gltf", ".glb") else ())]


def _colmap_model(place: Path) -> tuple[Path, Path] | None:
    is_part = place.exists() and re.fullmatch(colmap.FILE_NAME, place.name.lower())
    return colmap.model_files(place) if place.is_dir() or is_part else None


def _record(place: Path, hints: Hints) -> Record:
    if model := _colmap_model(place):
        return colmap.read(*model, hints)
    if not place.is_dir():
        return _file_record(place, hints)
    if (place / "transforms.json").is_file():
        return _file_record(place / "transforms.json", hints)
    if frames := matrices.frame_files(place):
        return matrices.read_frames(frames, hints)
    raise Unreadable(
        "the folder holds no COLMAP model, transforms.json or numbered .txt files; name the camera file itself"
    )


def _file_record(file: Path, hints: Hints) -> Record:
    head = head_of(file)
    if head.startswith(b"glTF"):
        return gltf.read_glb(file, hints)
    if head.startswith(b"PK"):
        return arrays.read_npz(file)
    if head.startswith(b"\x93NUMPY"):
        return arrays.read_npy(file, hints)
    if re.fullmatch(colmap.BINARY_NAME, file.name.lower()) or re.search(rb"IMAGE_ID|CAMERA_ID|PINHOLE", head[:400]):
        raise Unreadable("COLMAP's cameras and images files belong together; put both in one folder, under those names")
    if head and (file.suffix.lower() in (".json", ".gltf") or re.match(rb"(\xef\xbb\xbf)?\s*\{", head)):
        return _json_record(json_of(mapped(file)), file.parent, hints)
    above, rows = read_rows(file, matrices.LOG_LINES * MAX_FRAMES)
    return matrices.read_log(rows) if matrices.is_log(rows) else tables.read(file, above, rows, hints)


def _json_record(document: Any, folder: Path, hints: Hints) -> Record:
    if "asset" in document:
        return gltf.read(document, folder, hints)
    if "camera_path" in document:
        return nerf.read_camera_path(document)
    if "frames" in document:
        return nerf.read_transforms(document)
    if any(re.fullmatch(r"frame\d+", key) for key in document if isinstance(key, str)):
        return recammaster.read(document, hints)
    raise Unreadable("its JSON is not from nerfstudio, NeRF, ReCamMaster or glTF; export the camera as one of those")
