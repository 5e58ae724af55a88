"""The PATH argument and its options, shared by every subcommand."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..core.cameras.path import CameraPath

PATH_HELP = "moves ('orbit left 12, dolly in 0.2'), a preset ('panorama') or a camera file"


def add_path_options(parser: argparse.ArgumentParser) -> None:
    """The options that shape `options.path`, which the subcommand adds itself."""
    group = parser.add_argument_group("path")
    group.add_argument("--frames", type=int, metavar="N", help="frame count (default: 53, or the preset's or file's)")
    group.add_argument("--fps", type=float, metavar="N", help="frame rate (default: 24, or the preset's or file's)")
    group.add_argument("--fov", type=float, metavar="DEG", help="field of view across the frame's longer side")


def path_from(options: argparse.Namespace) -> "CameraPath":
    from ..core.cameras.text import parse_moves

    return parse_moves(options.path, options.frames, fps=options.fps, fov=options.fov)
