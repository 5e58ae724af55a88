"""ReCamMaster's JSON: Unreal Engine matrices, for several cameras."""

from typing import Any

import numpy as np

from ...errors import check_frames
from .record import Hints, Record, Unreadable, choose, name_order, poses_from

# Unreal is left-handed, with x forward, y right and z up. Changing the world's axes too makes it right-handed.
_OPENCV_FROM_UNREAL = np.array([[0.0, 1, 0], [0, 0, -1], [1, 0, 0]])
_BRACKETS = str.maketrans("[]", "  ")


def read(document: dict[str, Any], hints: Hints) -> Record:
    keys = [key for key in document if key.startswith("frame")]
    keys = [keys[index] for index in name_order(keys)]
    check_frames(len(keys))
    names, notes, matrices = sorted(document[keys[0]]), list[str](), []
    camera = names[choose(names, hints.camera, notes)]
    for key in keys:
        try:
            matrices.append(np.array(document[key][camera].translate(_BRACKETS).split(), np.float64).reshape(4, 4).T)
        except (KeyError, ValueError, AttributeError):
            raise Unreadable(f"{key} has no 4x4 matrix for {camera}; correct it or export the file again") from None
    rows = _OPENCV_FROM_UNREAL @ np.stack(matrices)[:, :3]
    poses = poses_from(rows[..., :3] @ _OPENCV_FROM_UNREAL.T, rows[..., 3] / 100)
    return Record(
        "ReCamMaster (Unreal's axes, centimetres turned into metres)", poses, notes=notes, where=keys.__getitem__
    )
