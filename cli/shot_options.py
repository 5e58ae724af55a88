"""The options that `move` and `walk` share."""

import argparse
from pathlib import Path
from typing import Any

from .paths import size_argument


def add_shot_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", help=".mp4, .mov, .mkv, .webm, or a folder of PNGs")
    add(
        "--size",
        type=size_argument,
        metavar="WxH",
        help="0 for a side follows the photo (default: up to 960x704's area)",
    )
    add("--seed", type=int, default=0, metavar="N")
    add("--check", action="store_true", help="only report each chunk's holes, and where the camera hits something")
    add("--dataset", type=Path, metavar="FOLDER", help="also save frames, cameras and points for a 3D trainer")
    add("--depth-model", metavar="ID", help="hub id or folder (default: ZoeDepth)")
    add("--depth-output", choices=("metric", "relative"), help="what that model predicts (default: from its config)")
    add("--device", help="cpu, cuda, cuda:1, mps (default: the best one present)")
    add(
        "--offload", action="store_true", help="keep one network at a time on the GPU (default: if they do not all fit)"
    )


def add_tier_options(parser: argparse.ArgumentParser) -> tuple[Any, Any]:
    """Returns the two groups, for more."""
    filling = parser.add_argument_group("filling", "What the move uncovers has to be made up.")
    add = filling.add_argument
    add(
        "--fill",
        choices=("patches", "inpaint"),
        help="with the photo's own texture, or with an image inpainter at a few views, which wants a GPU "
        "(default: patches, or inpaint with --refine)",
    )
    add("--prompt", metavar="TEXT", help="what the inpainter should draw (default: the paper's, for any background)")
    add("--negative-prompt", metavar="TEXT", help="what it should avoid (default: the paper's, against blur)")
    add("--inpaint-model", metavar="ID", help="hub id or folder")
    refining = parser.add_argument_group("refining", "Without --refine no video model runs.")
    add = refining.add_argument
    add("--refine", choices=("svd",), help="redraw the frames with Stable Video Diffusion; wants a GPU")
    add("--svd-model", metavar="ID", help="hub id or folder")
    add("--epipolar-alpha", type=float, metavar="N", help="0 turns epipolar attention off (default: 0.9)")
    add("--restart", action="store_true", help="discard an unfinished run's saved state instead of carrying on")
    return filling, refining
