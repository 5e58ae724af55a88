"""The named paths of the Generative View Stitching paper."""

from .path import CameraPath

PRESETS: dict[str, bool] = {}  # each name, and whether it takes a number of laps


def preset_path(name: str, *, laps: int | None = None, frames: int | None = None) -> CameraPath:
    """The preset with the default lens, in the paper's own frame count unless `frames` is given."""
    raise KeyError(name)
