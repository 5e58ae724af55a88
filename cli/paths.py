"""The PATH argument that every subcommand shares, and `dollyloop path`, which only writes it to a file."""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..core.cameras.framing import Framing
    from ..core.cameras.path import CameraPath

PATH_HELP = "moves ('orbit left 12, dolly in 0.2'), a preset ('panorama') or a camera file"

_CHAN_OPTIONS = ("chan", "rotation_order", "sensor_aspect")  # these also apply when a .chan is written
FILE_OPTIONS = ("trim", "camera", "focus", "scale", "convention")
HINTS = ("camera", "convention", *_CHAN_OPTIONS)  # how to read a file


def register(commands: Any) -> None:
    parser = commands.add_parser("path", help="build or convert a camera path", description="Build or convert a path.")
    parser.add_argument("path", metavar="PATH", help=PATH_HELP)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help=".glb, .gltf, .nuke.chan, .blender.chan, .json (transforms.json), .txt (RealEstate10K), .npz, "
        "or a folder for COLMAP",
    )
    parser.add_argument("--size", type=size_argument, metavar="WxH", help="crop the lens to frames of this size")
    parser.add_argument("--video", type=Path, help="take the size, subject and lens of this video from `move`")
    add_subject_option(parser)
    add_path_options(parser)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from ..core.cameras.formats import save_path
    from ..core.cameras.formats.chan import program_in_name
    from ..core.cameras.framing import Framing
    from ..core.disk.folders import check_apart
    from ..core.errors import DollyLoopError
    from ..core.files.shot import read_framing

    check_apart([options.output], [options.video, options.path if is_camera_file(options.path) else None])
    if options.video and not (framing := read_framing(options.video)):
        raise DollyLoopError(f"{options.video} is no video from `dollyloop move`; give --size, --subject and --fov.")
    if not options.video:
        if options.subject and not options.size:
            raise DollyLoopError("The subject is a place in the photo, so it needs its shape too; add --size.")
        framing = Framing(options.size, options.size) if options.subject else None
    path = as_shot(path_from(options), options, framing)
    chan_options, file = given(options, _CHAN_OPTIONS), Path(options.output)
    notes = save_path(path, options.output, size=options.size, **chan_options)
    print(f"Wrote {len(path)} cameras to {options.output}.", *notes, sep="\n", file=sys.stderr)
    if file.suffix.lower() == ".chan" and not (program_in_name(file) or chan_options):
        print("It is a .chan for Blender. For Nuke, give --chan nuke or end the name in .nuke.chan.", file=sys.stderr)


def add_subject_option(parser: argparse.ArgumentParser) -> None:
    where = "what the move is aimed at, from the photo's top left in 0..1 (default: 0.5,0.5)"
    parser.add_argument("--subject", type=_point, metavar="X,Y", help=where)


def add_path_options(parser: argparse.ArgumentParser, frames: str = "53", fps: str = "24") -> None:
    """The options that shape `options.path`, which the subcommand adds itself."""
    group = parser.add_argument_group("path")
    group.add_argument(
        "--frames", type=int, metavar="N", help=f"frame count (default: {frames}, or the preset's or file's)"
    )
    group.add_argument("--fps", type=float, metavar="N", help=f"frame rate (default: {fps}, or the preset's or file's)")
    group.add_argument("--fov", type=float, metavar="DEG", help="field of view across the photo's longer side")
    group = parser.add_argument_group("camera files")
    group.add_argument("--trim", type=_trim, metavar="FIRST:LAST", help="use only these frames, counted from 0")
    group.add_argument("--camera", metavar="NAME", help="which of several, by name or number (default: the first)")
    group.add_argument("--focus", type=float, metavar="N", help="the subject's distance, in the file's unit")
    group.add_argument("--scale", type=float, metavar="N", help="metres in the file's unit, for stitching (default: 1)")
    group.add_argument(
        "--chan",
        type=str.lower,
        choices=("blender", "nuke"),
        help="whose a .chan is, unless it is named like shot.nuke.chan (default: blender)",
    )
    group.add_argument("--rotation-order", metavar="XYZ", help="of angles (default: xyz, or zxy in Nuke's .chan)")
    group.add_argument("--sensor-aspect", type=float, metavar="N", help="of a .chan (default: 1.5, or 1.316 in Nuke's)")
    group.add_argument(
        "--convention",
        metavar="TEXT",
        help="of a .npy, a table with a header or a folder of matrices: c2w or w2c, opencv or opengl ('c2w opencv')",
    )


def path_from(options: argparse.Namespace) -> "CameraPath":
    """The path that `options.path` names. What had to be assumed about a file goes to standard error."""
    from ..core.cameras.formats import read_path
    from ..core.cameras.geometry import focal_from_fov
    from ..core.cameras.text import parse_moves
    from ..core.errors import DollyLoopError

    wishes = given(options, FILE_OPTIONS)
    if not is_camera_file(options.path):
        if wishes:
            raise DollyLoopError(f"--{next(iter(wishes))} is for camera files, but there is no file {options.path!r}.")
        return parse_moves(options.path, options.frames, fps=options.fps, fov=options.fov)
    wishes["first"], wishes["last"] = wishes.pop("trim", (0, None))
    wishes |= given(options, ("frames", "fps", *_CHAN_OPTIONS))
    path, notes = read_path(options.path, **wishes)
    print("\n".join(notes), file=sys.stderr)
    return path if options.fov is None else path.with_focal(focal_from_fov(options.fov))


def as_shot(path: "CameraPath", options: argparse.Namespace, framing: "Framing | None") -> "CameraPath":
    """`path` for the subject and the lens of a video that was framed like this, unless the options give others."""
    from dataclasses import replace

    from ..core.cameras.binding import bind

    return path if framing is None else bind(path, replace(framing, subject=options.subject or framing.subject))


def is_camera_file(text: str) -> bool:
    from ..core.cameras.presets import PRESETS

    if text.lower() in PRESETS and not Path(text).is_file():  # a folder of frames may well be named after its preset
        return False
    # No move has a slash or ends in an extension, so a mistyped name gets the error of a missing file.
    return os.path.exists(text) or bool(re.search(r"[/\\]|\.[a-z]{3,4}$", text, re.IGNORECASE))  # noqa: PTH110


def given(options: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def size_argument(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)x(\d+)", text.lower())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a width and a height; write them like 1280x720")
    return int(match[2]), int(match[1])


def _point(text: str) -> tuple[float, float]:
    if not (match := re.fullmatch(r"\s*(\d*\.?\d+)\s*,\s*(\d*\.?\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a point; write its x and y like 0.3,0.6")
    return float(match[1]), float(match[2])


def _trim(text: str) -> tuple[int, int | None]:
    if not (match := re.fullmatch(r"(\d*):(\d*)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a first and a last frame; write them like 10:60, or 10:")
    return int(match[1] or 0), int(match[2]) if match[2] else None
