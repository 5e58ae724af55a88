"""`dollyloop move`: one photo becomes a camera move."""

import argparse
from pathlib import Path
from typing import Any

from .paths import PATH_HELP, add_path_options, add_subject_option
from .shot_options import add_shot_options, add_tier_options


def register(commands: Any) -> None:
    parser = commands.add_parser("move", help="turn a photo into a camera move", description="Move through a photo.")
    add = parser.add_argument
    add("photo", type=Path, metavar="PHOTO")
    add("--path", required=True, help=PATH_HELP)
    add_shot_options(parser)
    add_subject_option(parser)
    add(
        "--borders",
        choices=("inside", "fill"),
        help="frame tightly enough to stay on the photo, or start on all of it and invent the rest "
        "(default: inside for a draft, unless the path has its own lens)",
    )
    add("--sky", type=Path, metavar="MASK", help="a picture of the photo's shape in which the sky is white")
    add(
        "--nearest",
        type=float,
        metavar="N",
        help="ease back what is closer than this share of the subject's distance (default: 0.55; 0 for camera files)",
    )
    add_path_options(parser)
    filling, refining = add_tier_options(parser)
    filling.add_argument(
        "--plate", type=Path, metavar="PICTURE", help="the photo with its subject removed, to show behind that subject"
    )
    refining.add_argument(
        "--recipe", choices=("dollyloop", "paper"), help="paper: inpaint every frame, keep the last, match histograms"
    )
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from .move_job import run

    run(options)
