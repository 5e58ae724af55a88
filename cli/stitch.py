"""`dollyloop stitch`: a video along a path, alone or shared among the ranks that `torchrun` starts."""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .paths import PATH_HELP, add_path_options, is_camera_file, path_from

if TYPE_CHECKING:
    import torch

    from ..core.cameras.path import CameraPath
    from ..core.stitching import Pin, Team

_SETTINGS = ("steps", "eta", "guidance", "camera_guidance", "neighbour_guidance", "seed", "resolution", "precision")


def register(commands: Any) -> None:
    summary = "sample a long path all at once, with closed loops"
    parser = commands.add_parser("stitch", help=summary, description=f"{summary.capitalize()}.")
    add = parser.add_argument
    add("--path", required=True, help=PATH_HELP)
    add("-o", "--output", required=True, metavar="OUT", help="a video file, or a folder for PNGs")
    add("--model", type=Path, metavar="FILE", help="DFoT_RE10K.ckpt or a safetensors copy (default: download it)")
    add("--seed", type=int, default=0, metavar="N", help="each seed is another scene (default: 0)")
    add("--dataset", type=Path, metavar="FOLDER", help="also save frames, cameras and points for 3D training")
    add("--restart", action="store_true", help="discard an unfinished run of this output, which otherwise carries on")
    add_path_options(parser, frames="what suits the model", fps="6")

    add = parser.add_argument_group("photos").add_argument
    add("--photo", action="append", default=[], metavar="FILE[@FRAME]", help="show it at that frame (default: 0)")
    add("--hold", type=float, metavar="SHARE", help="of the steps that follow the photos (default: 0.7; 0 only pins)")
    add("--depth-model", metavar="MODEL", help="for photos that the camera moves away from (default: ZoeDepth)")

    add = parser.add_argument_group("sampling").add_argument
    add("--steps", type=int, default=50, metavar="N", help="denoising steps (default: 50)")
    add("--eta", type=float, default=0.9, metavar="N", help="fresh noise at each step, 0 to 1 (default: 0.9)")
    add("--guidance", type=float, default=1.0, metavar="N", help="Omni Guidance; 0 halves the time (default: 1)")
    add("--camera-guidance", type=float, default=0.0, metavar="N", help="further guidance by the camera alone")
    add("--neighbour-guidance", type=float, default=0.0, metavar="N", help="the same by the neighbouring frames")
    add("--overlap", type=int, default=2, choices=range(4), help="context on each side of a window's 8 (default: 2)")
    add(
        "--windows",
        metavar="TEXT",
        help="loop windows in place of the found ones: '22 23 0-3 4 5; ...', or '' for none",
    )

    add = parser.add_argument_group("hardware").add_argument
    add("--resolution", type=int, default=256, metavar="N", help="that the model was trained at (default: 256)")
    add("--device", help="cpu, cuda, cuda:1 or mps (default: the best present, or the rank's own GPU)")
    add("--precision", choices=("auto", "float16", "float32"), default="auto", help="auto is float16 on a GPU")
    add("--batch", type=int, metavar="N", help="windows at once (default: what fits)")
    add("--compile", action="store_true", help="use torch.compile: faster steps after a slow first one")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from ..core.stitching import joined_team

    with joined_team() as team:
        _stitch(options, team)


def _stitch(options: argparse.Namespace, team: "Team") -> None:
    from tqdm import tqdm

    from ..core.devices import cpu_warning
    from ..core.errors import check_range
    from ..core.files.dataset import save_dataset
    from ..core.files.resume import Resume, fingerprint
    from ..core.files.video import write_video
    from ..core.models.dfot import fetch_dfot, load_dfot
    from ..core.models.dfot.checkpoint import PRECISIONS, check_resolution
    from ..core.models.dfot.uvit import WINDOW
    from ..core.stitching import Guidance, Progress, pin_photos, plan_windows, stitch
    from ..core.stitching.denoiser import check_video_fits
    from ..core.stitching.sketch import DEFAULT_HOLD
    from ..core.stitching.step import check_step
    from ..core.stitching.windows import parse_windows
    from .outputs import check_outputs

    path, size, device = _path(options, team), (options.resolution, options.resolution), _device(options.device)
    guidance = Guidance(options.guidance, options.camera_guidance, options.neighbour_guidance)
    hold = DEFAULT_HOLD if options.hold is None else options.hold
    check_range("share given as --hold", hold, 0, 1)
    check_step(options.steps, options.eta, guidance)
    check_resolution(options.resolution)
    check_video_fits(len(path), (3, *size))
    photos = [_file_and_frame(text) for text in options.photo]
    if team.leads:
        check_outputs(options, [options.model, *(file for file, _ in photos)])
    pins = [_pin(*each) for each in photos]
    pinned_path = pin_photos(pins, path, size, hold=0).path
    spatial = None if options.windows is None else parse_windows(options.windows)
    plan = plan_windows(pinned_path, chunk=WINDOW - 2 * options.overlap, overlap=options.overlap, spatial=spatial)

    if team.leads and (warning := cpu_warning(device)):
        print(warning, file=sys.stderr)
    file = options.model or fetch_dfot()
    settings = {name: getattr(options, name) for name in _SETTINGS} | {
        "path": path.world_from_camera,
        "lens": pinned_path.intrinsics,
        "windows": plan.cycles,
        "photos": pins and (pins, hold, options.depth_model, path.focus),
        "model": fingerprint(file),
    }
    team.check_same(fingerprint(settings))
    resume = Resume(options.output, settings, restart=options.restart) if team.leads else None
    if resume and resume.has("state"):
        print(f"Carrying on from {resume.folder}.", file=sys.stderr)
    pinned = pin_photos(_with_depth(pins, path, options.depth_model, device) if hold else pins, path, size, hold=hold)
    model = load_dfot(
        file, resolution=options.resolution, device=device, dtype=PRECISIONS[options.precision], compile=options.compile
    )

    with tqdm(desc="Stitching", unit="window", disable=not team.leads) as bar:

        def show(progress: Progress) -> None:
            if bar.total is None:  # a resumed run starts part of the way
                bar.total, bar.initial, bar.n, bar.last_print_n = progress.total, *[progress.done] * 3
            bar.update(progress.done - bar.n)

        video = stitch(
            model,
            pinned.path,
            windows=plan,
            steps=options.steps,
            eta=options.eta,
            guidance=guidance,
            seed=options.seed,
            given=pinned.given,
            sketch=pinned.sketch,
            batch=options.batch,
            on_progress=show,
            resume=resume,
            team=team,
        )
    if resume:
        write_video(video, options.output, path.fps)
        print(f"Wrote {len(video)} frames to {options.output}.", file=sys.stderr)
        if options.dataset:
            save_dataset(video, pinned.path, options.dataset)
        resume.clear()


def _path(options: argparse.Namespace, team: "Team") -> "CameraPath":
    """Moves get the frame count that suits the model, unless one is given, or an unfinished run has another."""
    import torch

    from ..core.stitching.pace import paced_moves
    from ..core.stitching.running import unfinished_frames

    path = path_from(options)
    if options.frames is not None or is_camera_file(options.path):
        return path
    paced = paced_moves(options.path, fps=options.fps, fov=options.fov)
    started = team.leads and not options.restart and unfinished_frames(options.output, options.overlap)
    return path if team.spread(torch.tensor(started == len(path) != len(paced))) else paced


def _device(name: str | None) -> "torch.device":
    import torch

    from ..core.devices import pick_device

    if name in (None, "cuda") and torch.cuda.is_available():
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', '0')) % torch.cuda.device_count()}"
    return pick_device(name)


def _file_and_frame(text: str) -> tuple[Path, int]:
    match = None if Path(text).is_file() else re.fullmatch(r"(.+)@(-?\d{1,9})", text)
    return (Path(match[1]), int(match[2])) if match else (Path(text), 0)


def _pin(file: Path, frame: int) -> "Pin":
    from ..core.files.photo import read_photo
    from ..core.stitching import Pin

    photo = read_photo(file, shorter_side=512)
    return Pin(frame, photo.image, focal=photo.focal)


def _with_depth(pins: "list[Pin]", path: "CameraPath", name: str | None, device: "torch.device") -> "list[Pin]":
    from ..core.models.depth import DEFAULT_DEPTH_MODEL, load_depth_model
    from ..core.stitching.photos import needs_depth

    if not any(needs_depth(pin, path) for pin in pins):
        return pins
    model = load_depth_model(name or DEFAULT_DEPTH_MODEL).to(device)
    return [pin._replace(depth=model(pin.image)) for pin in pins]
