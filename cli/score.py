"""`dollyloop score`: a video's metrics, as JSON."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .paths import PATH_HELP, add_path_options, add_subject_option, as_shot, is_camera_file, path_from

if TYPE_CHECKING:
    from torch import Tensor

    from ..core.cameras.path import CameraPath


def register(commands: Any) -> None:
    summary = "measure how well a video follows its path"
    parser = commands.add_parser("score", help=summary, description=f"{summary.capitalize()}. Prints JSON.")
    add = parser.add_argument
    add("video", type=Path, metavar="VIDEO", help="a video file or a folder of PNGs or JPEGs")
    add("--path", required=True, help=f"{PATH_HELP}; moves and presets take the video's frame count")
    add("--dino", nargs="?", const="", metavar="MODEL", help="add the perceptual metrics (default: DINOv2-small)")
    add("--depth-model", nargs="?", const="", metavar="MODEL", help="find collisions (default: ZoeDepth)")
    add("--stride", type=int, metavar="N", help="frames between those that the motion metrics compare")
    add("--per-frame", action="store_true", help="add each metric's value at each frame")
    add("--plots", type=Path, metavar="FILE", help="draw those values into a PNG")
    add("--device", help="for those models: cpu, cuda or mps (default: the best present)")
    add_subject_option(parser)
    add_path_options(parser)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ..core.cameras.framing import Framing
    from ..core.devices import pick_device
    from ..core.disk.atomic import check_writable, replacing
    from ..core.disk.folders import check_apart
    from ..core.errors import DollyLoopError
    from ..core.files.footage import read_frames
    from ..core.files.shot import read_framing
    from ..core.metrics import reduce_video, score_video
    from ..core.metrics.plots import plot_score
    from ..core.models.depth import DEFAULT_DEPTH_MODEL, load_depth_model
    from ..core.models.features import DEFAULT_FEATURE_MODEL, load_feature_model

    path, device = path_from(options), pick_device(options.device)
    if options.plots:
        if options.plots.suffix.lower() != ".png":
            raise DollyLoopError(f"Cannot draw the plots into {options.plots}; end the name in .png.")
        if options.plots.resolve().parent == options.video.resolve():
            raise DollyLoopError(f"The plots would become a frame of {options.video}; put them outside that folder.")
        check_apart([options.plots], [options.video])
        check_writable(options.plots)
    times: list[float] = []

    def images() -> "Iterator[Tensor]":
        for frame in read_frames(options.video):
            times.append(frame.time)
            yield frame.image

    clip = reduce_video(images())
    framing = read_framing(options.video) or Framing(clip.size, clip.size)
    path = as_shot(_camera_for_each(times, path, options), options, framing)

    features = depth = None
    if options.dino is not None:
        features = load_feature_model(options.dino or DEFAULT_FEATURE_MODEL).to(device)
    if options.depth_model is not None:
        depth = load_depth_model(options.depth_model or DEFAULT_DEPTH_MODEL).to(device)
    with tqdm(total=len(path), unit="frame", leave=False, disable=None) as bar:
        score = score_video(clip, path, features=features, depth=depth, stride=options.stride, on_frame=bar.update)
    if options.plots:
        with replacing(options.plots) as staged:
            plot_score(score).save(staged)
    print(json.dumps(score.to_json(per_frame=options.per_frame), indent=2))
    if sys.stdout.isatty():
        print(score.report(), file=sys.stderr)


def _camera_for_each(times: list[float], path: "CameraPath", options: argparse.Namespace) -> "CameraPath":
    """Moves take the video's length. A camera file must have a camera for each frame, or for each that was due."""
    from ..core.metrics.score import check_lengths
    from ..core.metrics.timing import cameras_at, rate_varies, steady_length

    length, as_filed = steady_length(times), is_camera_file(options.path) and options.frames is None
    if options.frames is None and not as_filed:
        options.frames = length
        path = path_from(options)
    if rate_varies(times) and (not as_filed or len(path) == length != len(times)):
        path = cameras_at(path, times)
    check_lengths(len(times), path)
    return path
