"""`dollyloop walk`: several photos of one place become one camera move."""

import argparse
from pathlib import Path
from typing import Any

from .paths import PATH_HELP, add_path_options
from .shot_options import add_shot_options, add_tier_options


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "walk", help="join photos of one place into a camera move", description="Walk from photo to photo."
    )
    add = parser.add_argument
    add("photos", type=Path, nargs="+", metavar="PHOTO", help="2 to 30 that overlap, in any order")
    add_shot_options(parser)
    add(
        "--borders",
        choices=("inside", "fill"),
        help="frame tightly enough to stay on the photos, or show each whole and invent the rest "
        "(default: fill, or as for `move` with --path)",
    )
    add("--cameras", type=Path, metavar="FILE", help="the photos' cameras, if known, as COLMAP's: by name or in order")
    add("--save-viewpoints", metavar="FILE", help="also save the photos' cameras, in any format of `dollyloop path`")
    add = parser.add_argument_group("the walk", "Without --frames, its length follows from the way.").add_argument
    add("--hold", type=float, metavar="SECONDS", help="stop at each photo")
    add("--ease", choices=("linear", "in", "out", "in-out"), help="start or stop gently (default: an even speed)")
    add("--loop", action="store_true", default=None, help="come back to the first photo, with no frame doubled")
    add("--keep-order", action="store_true", default=None, help="take the photos as given, and not by the shortest way")
    add("--path", help=f"in place of the walk, from the first photo: {PATH_HELP}")
    add_path_options(parser)
    add_tier_options(parser)
    parser.set_defaults(run=_run, recipe=None)


def _run(options: argparse.Namespace) -> None:
    from .walk_job import run

    run(options)
