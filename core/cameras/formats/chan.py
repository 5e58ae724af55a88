"""The .chan of Nuke and of Blender. The columns are the same, but each program means its own by them."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..geometry import Size
from ..path import CameraPath
from .record import (
    FLIP,
    Hints,
    Record,
    Where,
    centred_lenses,
    check_frame_numbers,
    focal_from_angle,
    lenses_of,
    poses_from,
    poses_of,
    rotations_from_angles,
    rows_as_text,
)


class Program(NamedTuple):
    """A program's default camera. A .chan holds the field of view of the sensor's height, whatever the frame's is."""

    name: str
    rotation_order: str
    sensor_aspect: float
    spans_width: bool  # the sensor's width spans the frame's, and not the frame's longer side


PROGRAMS = {
    "blender": Program("Blender", "xyz", 36 / 24, spans_width=False),
    "nuke": Program("Nuke", "zxy", 24.576 / 18.672, spans_width=True),
}


def program_in_name(file: Path) -> str | None:
    """The program in a name such as shot.nuke.chan."""
    word = Path(file.stem).suffix[1:].lower()
    return word if word in PROGRAMS else None


def program_of(hints: Hints) -> Program:
    """The hinted program's camera, with any settings of the user's own."""
    program = PROGRAMS[hints.chan]
    return program._replace(
        rotation_order=hints.rotation_order or program.rotation_order,
        sensor_aspect=hints.sensor_aspect or program.sensor_aspect,
    )


def read(table: np.ndarray, where: Where, hints: Hints) -> Record:
    """`table` has the frame, the position, the angles in degrees and perhaps the field of view."""
    check_frame_numbers(table[:, 0], where)
    program = program_of(hints)
    poses = poses_from(rotations_from_angles(table[:, 4:7], program.rotation_order), table[:, 1:4]) @ FLIP
    record = Record(".chan (world-from-camera, OpenGL axes)", poses, times=table[:, 0], numbered=True, where=where)
    assumed = f"the rotation order {program.rotation_order}"
    if table.shape[1] == 8:
        focal = focal_from_angle(np.radians(table[:, 7])) / program.sensor_aspect
        record.lenses = centred_lenses(focal, focal)
        assumed += f", and a sensor {program.sensor_aspect:.4g} times as wide as high across the frame's longer side"
    record.notes.append(f"Took it for {program.name}'s, with {assumed}.")
    if hints.chan == "blender" and not hints.rotation_order:
        record.notes.append("If it is from Nuke, set chan to nuke.")
    return record


def write(path: CameraPath, file: Path, size: Size, hints: Hints) -> None:
    from scipy.spatial.transform import Rotation

    program = program_of(hints)
    poses, order = FLIP @ poses_of(path) @ FLIP, program.rotation_order
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # the angles are still right, only not unique
        angles = Rotation.from_matrix(poses[:, :3, :3]).as_euler(order)
    # Every rotation has two sets of angles. Taking the nearer keeps the curves smooth, which motion blur needs.
    other = angles * (1, -1, 1) + np.pi
    jumps = [np.cos(each[1:] - angles[:-1]).sum(1) for each in (angles, other)]
    angles[1:] = np.where((np.cumsum(jumps[1] > jumps[0]) % 2 == 1)[:, None], other[1:], angles[1:])
    angles = np.degrees(np.unwrap(angles, axis=0))[:, [order.index(axis) for axis in "xyz"]]
    focal = lenses_of(path)[:, 0] if program.spans_width else lenses_of(path)[:, :2].min(1)
    fov = np.degrees(2 * np.arctan(0.5 / (focal * program.sensor_aspect)))
    rows = np.column_stack([np.arange(1, len(path) + 1), poses[:, :3, 3], angles, fov])
    file.write_text(rows_as_text(rows, "\t"), encoding="utf-8")
