"""Camera files in and out. A file's format is recognised from its content; an output's from its name."""

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import MAX_SIDE, DollyLoopError, check_range
from ...files.atomic import replacing
from ...files.folders import filling, names_a_folder
from ..geometry import Size
from ..path import CameraPath
from . import arrays, colmap, gltf, nerf, recammaster, tables
from .fitting import focused, path_of, retimed, scaled, trimmed
from .record import CONVENTIONS, ROTATION_ORDERS, Hints, Record, Unreadable, read_bytes, text_of

__all__ = ["CONVENTIONS", "ROTATION_ORDERS", "SUFFIXES", "Loaded", "load_path", "read_path", "save_path"]

SUFFIXES = (".chan", ".csv", ".glb", ".gltf", ".json", ".npy", ".npz", ".tum", ".txt")  # usual on camera files

_WRITERS: dict[str, Callable[[CameraPath, Path, Size, Hints], None]] = {
    ".txt": tables.write_realestate,
    ".json": nerf.write_transforms,
    ".glb": gltf.write,
    ".gltf": gltf.write,
    ".chan": tables.write_chan,
    ".npz": arrays.write_npz,
    "": colmap.write_text,
}
_COLMAP_FILES = (  # of any model, since a reader would mix another with ours, or prefer it
    *(f"{name}.{kind}" for name in ("cameras", "images", "points3D", "rigs", "frames") for kind in ("txt", "bin")),
    "sparse/[!.]*",
)
_LONGER_SIDE = 1280
# What parsers and NumPy raise when a file's structure is not what its format promises.
_DAMAGE = (
    *(LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError, EOFError, MemoryError),
    *(SyntaxError, struct.error, zipfile.BadZipFile, zlib.error),
)


class Loaded(NamedTuple):
    path: CameraPath
    notes: tuple[str, ...]  # the format, and everything that was assumed


def load_path(file: Path | str, **options: Any) -> CameraPath:
    """The path in a camera file or a COLMAP folder. `read_path` has the options, and also says what it assumed."""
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
    """Read the cameras `first` to `last` (both included), relative to the first of them.

    `frames` resamples them; `fps` alone does too, keeping the duration, if the file has one. `focus` is the subject's
    distance in the file's unit, and `scale` multiplies that unit. `hints` are the fields of `Hints`.
    """
    file, checked = Path(file), _hints(hints)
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


def save_path(
    path: CameraPath, file: Path | str, *, size: Size | None = None, suffix: str | None = None, **hints: Any
) -> None:
    """Write .txt (RealEstate10K), .json (transforms.json), .glb, .gltf, .chan, .npz, or with no extension a COLMAP
    folder; `suffix` overrides the name's. With `size`, the lens is cropped to frames of that size."""
    if suffix is None:
        suffix = "" if names_a_folder(file, _WRITERS) else Path(file).suffix.lower()
    file, checked = Path(file), _hints(hints)
    if suffix not in _WRITERS:
        raise DollyLoopError(
            f"Cannot write a path as {file.suffix}; end the name in {', '.join(filter(None, _WRITERS))}, "
            "or in nothing for a COLMAP folder."
        )
    if size is None:
        fx, fy = path.intrinsics[0].diagonal()[:2].tolist()
        size = (max(round(_LONGER_SIDE * min(fx / fy, 1)), 1), max(round(_LONGER_SIDE * min(fy / fx, 1)), 1))
    else:
        for name, side in zip(("height", "width"), size):
            check_range(name, side, 1, MAX_SIDE)
        path = path.fitted(size)
    with replacing(file) if suffix else filling(file, _COLMAP_FILES) as staged:
        _WRITERS[suffix](path, staged, size, checked)


def _hints(given: dict[str, Any]) -> Hints:
    hints = Hints(**given)
    order = hints.rotation_order.lower()
    for name, value, known in (
        ("rotation order", order, ROTATION_ORDERS),
        ("convention", hints.convention, CONVENTIONS),
    ):
        if value not in known:
            raise DollyLoopError(f"There is no {name} {value!r}; choose one of {', '.join(known)}.")
    check_range("sensor's aspect ratio", hints.sensor_aspect, 0.1, 10)
    return Hints(str(hints.camera).strip(), order, hints.sensor_aspect, hints.convention)


def _record(file: Path, hints: Hints) -> Record:
    if file.is_dir() or (file.exists() and re.fullmatch(colmap.FILE_NAME, file.name.lower())):
        if model := colmap.model_files(file):
            return colmap.read(*model, hints)
        if file.is_dir() and not (file := file / "transforms.json").is_file():
            raise Unreadable("the folder holds no COLMAP model and no transforms.json; name the camera file itself")
    data = read_bytes(file)
    if data.startswith(b"glTF"):
        return gltf.read_glb(data, file.parent, hints)
    if data.startswith(b"PK"):
        return arrays.read_npz(data)
    if data.startswith(b"\x93NUMPY"):
        return arrays.read_npy(data, hints)
    if file.name.lower() in ("images.bin", "cameras.bin") or re.search(rb"IMAGE_ID|CAMERA_ID|PINHOLE", data[:400]):
        raise Unreadable("COLMAP's cameras and images files belong together; put both in one folder, under those names")
    if file.suffix.lower() not in (".json", ".gltf") and not re.match(rb"(\xef\xbb\xbf)?\s*\{", data):
        return tables.read(text_of(data), hints)
    document = json.loads(data, strict=False)
    if "asset" in document:
        return gltf.read(document, file.parent, hints)
    if "camera_path" in document:
        return nerf.read_camera_path(document)
    if "frames" in document:
        return nerf.read_transforms(document)
    if any(re.fullmatch(r"frame\d+", key) for key in document if isinstance(key, str)):
        return recammaster.read(document, hints)
    raise Unreadable("its JSON is not from nerfstudio, NeRF, ReCamMaster or glTF; export the camera as one of those")
