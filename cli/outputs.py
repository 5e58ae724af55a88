"""The outputs that `move`, `walk` and `stitch` share: a video, and perhaps a dataset."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..core.disk.folders import check_apart
from ..core.files.dataset import check_dataset_output
from ..core.files.video import check_video_output
from .paths import is_camera_file


def check_outputs(options: argparse.Namespace, inputs: Sequence[Path | None], more: Sequence[str | None] = ()) -> None:
    """Refuse outputs that cannot be written, or that would replace one of `inputs` or the camera file."""
    camera_file = options.path if options.path and is_camera_file(options.path) else None
    check_apart([options.output, options.dataset, *more], [*inputs, camera_file])
    check_video_output(options.output)
    if options.dataset:
        check_dataset_output(options.dataset)
