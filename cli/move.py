"""`dollyloop move`: one photo becomes a camera move."""

import argparse
from pathlib import Path
from typing import Any

from .paths import PATH_HELP, add_path_options, add_subject_option, size_argument


def register(commands: Any) -> None:
    parser = commands.add_parser("move", help="turn a photo into a camera move", description="Move through a photo.")
    add = parser.add_argument
    add("photo", type=Path, metavar="PHOTO")
    add("--path", required=True, help=PATH_HELP)
    add("-o", "--output", metavar="OUT", help=".mp4, .mov, .mkv, .webm, or a folder of PNGs")
    add(
        "--size",
        type=size_argument,
        metavar="WxH",
        help="0 for a side follows the photo (default: up to 960x704's area)",
    )
    add_subject_option(parser)
    add(
        "--borders",
        choices=("inside", "fill"),
        help="frame tightly enough to stay on the photo, or start on all of it and invent the rest "
        "(default: inside for a draft, unless the path has its own lens)",
    )
    add("--sky", type=Path, metavar="MASK", help="a picture of the photo's shape in which the sky is white")
    add("--seed", type=int, default=0, metavar="N")
    add("--check", action="store_true", help="only report each chunk's holes, and where the camera hits something")
    add("--dataset", type=Path, metavar="FOLDER", help="also save frames, cameras and points for a 3D trainer")
    add("--depth-model", metavar="ID", help="hub id or folder (default: ZoeDepth)")
    add("--depth-output", choices=("metric", "relative"), help="what that model predicts (default: from its config)")
    add(
        "--nearest",
        type=float,
        metavar="N",
        help="ease back what is closer than this share of the subject's distance (default: 0.55; 0 for camera files)",
    )
    add("--device", help="cpu, cuda, cuda:1, mps (default: the best one present)")
    add(
        "--offload", action="store_true", help="keep one network at a time on the GPU (default: if they do not all fit)"
    )
    add_path_options(parser)
    add = parser.add_argument_group("filling", "What the move uncovers has to be made up.").add_argument
    add(
        "--fill",
        choices=("patches", "inpaint"),
        help="with the photo's own texture, or with an image inpainter at a few views, which wants a GPU "
        "(default: patches, or inpaint with --refine)",
    )
    add("--plate", type=Path, metavar="PICTURE", help="the photo with its subject removed, to show behind that subject")
    add("--prompt", metavar="TEXT", help="what the inpainter should draw (default: the paper's, for any background)")
    add("--negative-prompt", metavar="TEXT", help="what it should avoid (default: the paper's, against blur)")
    add("--inpaint-model", metavar="ID", help="hub id or folder")
    add = parser.add_argument_group("refining", "Without --refine no video model runs.").add_argument
    add("--refine", choices=("svd",), help="redraw the frames with Stable Video Diffusion; wants a GPU")
    add("--recipe", choices=("dollyloop", "paper"), help="paper: inpaint every frame, keep the last, match histograms")
    add("--svd-model", metavar="ID", help="hub id or folder")
    add("--epipolar-alpha", type=float, metavar="N", help="0 turns epipolar attention off (default: 0.9)")
    add("--restart", action="store_true", help="discard an unfinished run's saved state instead of carrying on")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from .move_job import run

    run(options)
