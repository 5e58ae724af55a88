"""The JSON files of NeRF and nerfstudio: transforms.json and camera_path.json."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import check_frames
from ..geometry import Size
from ..path import CameraPath
from .record import (
    FLIP,
    Hints,
    Record,
    Unreadable,
    centred_lenses,
    extras_of,
    focal_from_angle,
    frame_name,
    lenses_of,
    name_order,
    poses_from_rows,
    poses_of,
)

_PINHOLES = ("perspective", "opencv", "full_opencv", "pinhole", "simple_pinhole", "radial", "simple_radial")


def read_transforms(document: dict[str, Any]) -> Record:
    frames, notes = document["frames"], list[str]()
    poses = poses_from_rows(_each(frames, "4x4 transform_matrix", lambda frame: _matrix(frame["transform_matrix"])))
    lenses = _each(frames, "lens in numbers", lambda frame: _lens({**document, **frame}, notes))
    names = [str(frame.get("file_path", "")) for frame in frames]
    order = name_order(names) if all(names) else list(range(len(frames)))
    if order != sorted(order):
        notes.append("Ordered the frames by file name.")
    return Record(
        "transforms.json (world-from-camera, OpenGL axes)",
        poses[order] @ FLIP,
        np.array([lenses[index] or [np.nan] * 4 for index in order]) if any(lenses) else None,
        notes=list(dict.fromkeys(notes)),
        extras=document.get("dollyloop", {}),
        where=lambda index: f"frame {order[index]}",
        names=[names[index] for index in order],
    )


def read_camera_path(document: dict[str, Any]) -> Record:
    _require_pinhole(document.get("camera_type", "perspective"))
    frames = document["camera_path"]
    poses = poses_from_rows(_each(frames, "4x4 camera_to_world", lambda frame: _matrix(frame["camera_to_world"])))
    fy = focal_from_angle(np.radians(_each(frames, "fov", lambda frame: float(frame["fov"]))))
    if not all(isinstance(document.get(side), int | float) for side in ("render_width", "render_height")):
        raise Unreadable("its render_width and render_height are not both numbers; correct them")
    fps = len(frames) / document["seconds"] if document.get("seconds") else None
    return Record(
        "nerfstudio camera path (world-from-camera, OpenGL axes)",
        poses @ FLIP,
        centred_lenses(fy * document["render_height"] / document["render_width"], fy),
        fps=document.get("fps", fps),
    )


def _each(frames: list[Any], what: str, take: Callable[[Any], Any]) -> list[Any]:
    check_frames(len(frames))
    values = []
    for index, frame in enumerate(frames):
        try:
            values.append(take(frame))
        except Unreadable:
            raise
        except (LookupError, TypeError, ValueError, ArithmeticError):
            raise Unreadable(f"frame {index} has no {what}; correct it or export the file again") from None
    return values


def _matrix(values: Any) -> np.ndarray:
    matrix = np.array(values, dtype=np.float64).reshape(-1, 4)
    return matrix.reshape(4, 4) if len(matrix) != 3 else np.vstack([matrix, (0, 0, 0, 1)])


def _require_pinhole(model: str) -> None:
    if model.lower() not in _PINHOLES:
        raise Unreadable(f"its lens is {model}, but a path needs a pinhole, not a fisheye or a panorama; undistort it")


def _lens(values: dict[str, Any], notes: list[str]) -> tuple[float, ...] | None:
    _require_pinhole("fisheye" if values.get("is_fisheye") else str(values.get("camera_model") or "opencv"))
    if any(values.get(key) for key in ("k1", "k2", "p1", "p2")):
        notes.append("Left out the lens distortion.")
    if "fl_x" in values and ("w" in values or "cx" in values):
        if "w" not in values:
            notes.append("Assumed that the principal point is in the centre, since the file has no image size.")
        width, height = values.get("w") or 2 * values["cx"], values.get("h") or 2 * values["cy"]
        fx, fy = values["fl_x"] / width, values.get("fl_y", values["fl_x"]) / height
        return fx, fy, values.get("cx", width / 2) / width, values.get("cy", height / 2) / height
    if "camera_angle_x" not in values:
        return None
    fx = 0.5 / math.tan(values["camera_angle_x"] / 2) if 0 < values["camera_angle_x"] < math.pi else math.nan
    if "camera_angle_y" in values:
        return fx, 0.5 / math.tan(values["camera_angle_y"] / 2), 0.5, 0.5
    if "w" in values and "h" in values:
        return fx, fx * values["w"] / values["h"], 0.5, 0.5
    notes.append("Assumed square images, since the file has no image size.")
    return fx, fx, 0.5, 0.5


def write_transforms(path: CameraPath, file: Path, size: Size, hints: Hints, **more: Any) -> None:
    lenses = [dict(zip(("fl_x", "fl_y", "cx", "cy"), lens)) for lens in lenses_of(path, size).round(6).tolist()]
    head: dict[str, Any] = {"camera_model": "OPENCV", "w": size[1], "h": size[0], **more, "dollyloop": extras_of(path)}
    if all(lens == lenses[0] for lens in lenses):  # nerfstudio would let a shared lens override each frame's own
        head |= {**lenses[0], "camera_angle_x": 2 * math.atan(size[1] / 2 / lenses[0]["fl_x"])}
        lenses = [{}] * len(path)
    frames = [
        json.dumps({"file_path": f"images/{frame_name(index)}", "transform_matrix": matrix, **lens})
        for index, (matrix, lens) in enumerate(zip(((poses_of(path) @ FLIP).round(12) + 0.0).tolist(), lenses))
    ]
    file.write_text(json.dumps(head)[:-1] + ', "frames": [\n' + ",\n".join(frames) + "\n]}\n", encoding="utf-8")
