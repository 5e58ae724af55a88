"""glTF 2.0, as .gltf and .glb: one camera, its parents, and the animations of them all."""

import base64
import json
import os
import struct
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from ...errors import MAX_FRAMES, check_frames, check_range
from ..geometry import Size
from ..path import DEFAULT_FPS, CameraPath
from .reading import json_of, mapped, require_only_one
from .record import (
    FLIP,
    Hints,
    Record,
    Unreadable,
    centred_lenses,
    choose,
    extras_of,
    focal_from_angle,
    lenses_of,
    poses_from,
    poses_of,
    quaternions_of,
    require,
    rotations_from,
)

_FLOAT = 5126
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", _FLOAT: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}
_AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
_POINTER = "KHR_animation_pointer"  # the extension that animates a lens
_HAIR = 2e-4  # seconds: key times are float32, so a frame may fall this far from its own key
_MOST_VALUES = 3 * MAX_FRAMES  # of a track: a cubic spline has three for each key
_FRAME = "frame {}".format


class _Track(NamedTuple):
    times: np.ndarray  # (K,), seconds
    values: np.ndarray  # (K, C), or for a cubic spline (3K, C): incoming tangent, value, outgoing tangent
    interpolation: str

    def at(self, times: np.ndarray) -> np.ndarray:
        cubic, last = self.interpolation == "CUBICSPLINE", len(self.times) - 1
        keys = self.values.reshape(last + 1, 3 if cubic else 1, -1)
        before = (np.searchsorted(self.times, times + _HAIR, "right") - 1).clip(0, last)
        since = (times - self.times[before])[:, None]
        after = (before + 1).clip(max=last)
        span = (self.times[after] - self.times[before])[:, None]
        u = np.where(since > _HAIR, since / np.maximum(span, _HAIR), 0).clip(max=1)
        start, end = keys[before, int(cubic)], keys[after, int(cubic)]
        if cubic:
            bend = span * u * (1 - u) * ((1 - u) * keys[before, 2] - u * keys[after, 0])
            values = start + (end - start) * u * u * (3 - 2 * u) + bend
            return values / np.linalg.norm(values, axis=1, keepdims=True) if values.shape[1] == 4 else values
        if self.interpolation == "STEP":
            return start
        if start.shape[1] != 4:
            return start + (end - start) * u
        cosine = (start * end).sum(1, keepdims=True)
        turn = np.arccos(np.abs(cosine).clip(max=1)) / np.pi
        far = np.where(cosine < 0, -end, end)
        return (start * (1 - u) * np.sinc((1 - u) * turn) + far * u * np.sinc(u * turn)) / np.sinc(turn)


class _Asset:
    def __init__(self, document: dict[str, Any], folder: Path, embedded: bytes | memoryview) -> None:
        self.document, self._folder, self._embedded = document, folder, embedded
        self._buffers: dict[int, bytes | memoryview] = {}

    def array(self, index: int) -> np.ndarray:
        accessor = self.document["accessors"][index]
        view = self.document["bufferViews"][accessor["bufferView"]]
        if "sparse" in accessor or view.get("extensions"):
            raise Unreadable("its animation is compressed or sparse; export it without compression")
        check_range("length of an animation", accessor["count"], 1, _MOST_VALUES)
        if view["buffer"] not in self._buffers:
            self._buffers[view["buffer"]] = self._buffer(self.document["buffers"][view["buffer"]].get("uri"))
        kind, width = np.dtype(_COMPONENTS[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        offset = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        strides = (max(view.get("byteStride", 0), kind.itemsize * width), kind.itemsize)
        stored = np.ndarray((accessor["count"], width), kind, self._buffers[view["buffer"]], offset, strides)
        values = stored.astype(np.float64)
        return values if kind.kind == "f" else (values / np.iinfo(kind).max).clip(min=-1)

    def _buffer(self, uri: str | None) -> bytes | memoryview:
        if uri is None:
            return self._embedded
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        file = (self._folder / unquote(uri)).resolve()
        if not file.is_relative_to(self._folder.resolve()) or not file.is_file():
            raise Unreadable(f"its animation is in {uri}, which is not in its folder; put it there, or export a .glb")
        require_only_one(file)
        return mapped(file)

    def tracks(self, pointers: set[str], notes: list[str]) -> dict[str, _Track]:
        """The tracks of these properties. Blender gives each object an animation of its own, so all of them play."""
        tracks: dict[str, _Track] = {}
        for animation in self.document.get("animations", []):
            for channel in animation["channels"]:
                target, sampler = channel["target"], animation["samplers"][channel["sampler"]]
                pointer = target.get("extensions", {}).get(_POINTER, {}).get("pointer")
                pointer = pointer or f"/nodes/{target.get('node')}/{target['path']}"
                if pointer in tracks:
                    notes.append(
                        f"Left out the animation {animation.get('name')}: an earlier one moves the same thing."
                    )
                elif pointer in pointers:
                    times, values = self.array(sampler["input"])[:, 0], self.array(sampler["output"])
                    rising = np.isfinite(times) & (np.diff(times, prepend=-np.inf) >= 0)
                    require(rising, "key {}".format, "has no time, or an earlier one than the key before")
                    tracks[pointer] = _Track(times, values, sampler.get("interpolation", "LINEAR"))
        return tracks


def buffer_files(file: Path) -> list[Path]:
    """The other files that a .gltf or a .glb keeps its numbers in."""
    uris = (buffer.get("uri", "data:") for buffer in _opened(file)[0].get("buffers", []))
    files = [Path(os.path.normpath(file.parent / unquote(uri))) for uri in uris if not uri.startswith("data:")]
    return [each for each in files if each.is_relative_to(file.parent)]


def _opened(file: Path) -> tuple[dict[str, Any], bytes | memoryview]:
    """The file's JSON, and the numbers that a .glb holds after it."""
    data = mapped(file)
    if data[:4] != b"glTF":
        return json_of(data), b""
    _, _, length, text_length = struct.unpack_from("<4I", data)
    if len(data) < length:
        raise Unreadable(f"it is cut short, at {len(data)} of {length} bytes; copy or export it again")
    return json_of(data[20 : 20 + text_length]), data[28 + text_length :]


def read_glb(file: Path, hints: Hints) -> Record:
    document, embedded = _opened(file)
    return read(document, file.parent, hints, embedded)


def read(document: dict[str, Any], folder: Path, hints: Hints, embedded: bytes | memoryview = b"") -> Record:
    nodes, notes = document.get("nodes", []), list[str]()
    holders = [index for index, node in enumerate(nodes) if "camera" in node]
    if not holders:
        raise Unreadable("it holds no camera; export it again with cameras (in Blender: Include, Cameras)")
    chain = [holders[choose([nodes[index].get("name", "unnamed") for index in holders], hints.camera, notes)]]
    parents = {child: index for index, node in enumerate(nodes) for child in node.get("children", [])}
    while chain[-1] in parents:
        chain.append(parents.pop(chain[-1]))
    camera = nodes[chain[0]]["camera"]
    lens = document["cameras"][camera].get("perspective")
    if lens is None:
        raise Unreadable("its camera is orthographic, but a path needs a perspective one; change the camera's type")

    zoom = f"/cameras/{camera}/perspective/yfov"
    pointers = {zoom, *(f"/nodes/{index}/{name}" for index in chain for name in _AT_REST)}
    tracks = _Asset(document, folder, embedded).tracks(pointers, notes)
    extras = document.get("extras", {}).get("dollyloop", {})
    times, fps = _frame_times(list(tracks.values()), extras.get("fps"), notes)

    def sampled(pointer: str, at_rest: Any) -> np.ndarray:
        return tracks[pointer].at(times) if pointer in tracks else np.tile(np.float64(at_rest), (len(times), 1))

    poses = np.tile(np.eye(4), (len(times), 1, 1))
    for index in chain:
        if "matrix" in nodes[index]:
            poses = np.array(nodes[index]["matrix"], np.float64).reshape(4, 4).T @ poses
            continue
        position, xyzw, scale = (
            sampled(f"/nodes/{index}/{name}", nodes[index].get(name, at_rest)) for name, at_rest in _AT_REST.items()
        )
        poses = poses_from(rotations_from(xyzw, _FRAME) * scale[:, None], position) @ poses
    poses[:, :3, :3] /= np.linalg.norm(poses[:, :3, :3], axis=1, keepdims=True)  # scale means nothing to a camera

    if "aspectRatio" not in lens:
        notes.append("Assumed a 16:9 frame, since the camera has no aspect ratio.")
    fy = focal_from_angle(sampled(zoom, lens["yfov"])[:, 0])
    lenses = centred_lenses(fy / lens.get("aspectRatio", 16 / 9), fy)
    name = "glTF (world-from-camera, OpenGL axes)"
    return Record(name, poses @ FLIP, lenses, fps=fps, notes=list(dict.fromkeys(notes)), extras=extras)


def _frame_times(tracks: list[_Track], fps: float | None, notes: list[str]) -> tuple[np.ndarray, float | None]:
    keys = np.unique(np.concatenate([np.zeros(0), *(track.times for track in tracks)]))
    if len(keys) < 2:
        notes.append("The camera is not animated.")
        return np.zeros(1), None
    duration, gaps = keys[-1] - keys[0], np.diff(keys)
    if fps is None:
        steps = gaps / gaps.min()
        fps = round(steps.round().sum() / duration, 3)
        if not (10 <= fps <= 240 and np.abs(steps - steps.round()).max() < 0.1):  # keyframes, not baked frames
            fps = DEFAULT_FPS
            notes.append(f"Played the keyframes at {fps:g} frames a second.")
    frames = max(round(duration * fps), 1) + 1
    check_frames(frames)
    return np.linspace(keys[0], keys[-1], frames), fps


def write(path: CameraPath, file: Path, size: Size, hints: Hints) -> None:
    poses, lenses = FLIP @ poses_of(path) @ FLIP, lenses_of(path)
    times = np.arange(1, len(path) + 1)[:, None] / path.fps  # Blender's first frame is 1
    yfov = 2 * np.arctan(0.5 / lenses[:, 1:2])
    arrays = [times, poses[:, :3, 3], quaternions_of(poses)]
    targets: list[dict[str, Any]] = [{"node": 0, "path": "translation"}, {"node": 0, "path": "rotation"}]
    zooms = np.ptp(yfov) > 0
    if zooms:
        arrays.append(yfov)
        targets.append({"path": "pointer", "extensions": {_POINTER: {"pointer": "/cameras/0/perspective/yfov"}}})
    arrays = [array.astype("<f4") for array in arrays]
    binary, offsets = b"".join(array.tobytes() for array in arrays), np.cumsum([0, *(each.nbytes for each in arrays)])
    kinds = {width: kind for kind, width in _WIDTHS.items()}
    accessors = [
        {"bufferView": index, "componentType": _FLOAT, "count": len(path), "type": kinds[array.shape[1]]}
        for index, array in enumerate(arrays)
    ]
    accessors[0] |= {"min": arrays[0][0].tolist(), "max": arrays[0][-1].tolist()}
    lens = {"yfov": yfov[0, 0], "aspectRatio": lenses[0, 1] / lenses[0, 0], "znear": path.focus / 100}
    document: dict[str, Any] = {
        "asset": {"version": "2.0", "generator": "DollyLoop"},
        **({"extensionsUsed": [_POINTER]} if zooms else {}),
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [
            {"name": "Camera", "camera": 0, "translation": arrays[1][0].tolist(), "rotation": arrays[2][0].tolist()}
        ],
        "cameras": [{"type": "perspective", "perspective": {**lens, "zfar": path.focus * 1000}}],
        "animations": [
            {
                "name": "Camera path",
                "samplers": [{"input": 0, "output": index + 1} for index in range(len(targets))],
                "channels": [{"sampler": index, "target": target} for index, target in enumerate(targets)],
            }
        ],
        "accessors": accessors,
        "bufferViews": [
            {"buffer": 0, "byteOffset": int(offset), "byteLength": array.nbytes}
            for offset, array in zip(offsets, arrays)
        ],
        "buffers": [{"byteLength": len(binary)}],
        "extras": {"dollyloop": extras_of(path)},
    }
    if file.suffix.lower() == ".gltf":
        document["buffers"][0]["uri"] = "data:application/octet-stream;base64," + base64.b64encode(binary).decode()
        file.write_text(json.dumps(document), encoding="utf-8")
        return
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(binary), len(text), b"JSON")
    file.write_bytes(header + text + struct.pack("<I4s", len(binary), b"BIN") + binary)
