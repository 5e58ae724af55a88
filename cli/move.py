"""`dollyloop move`: one photo becomes a camera move."""

import argparse
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .paths import PATH_HELP, add_path_options, path_from, size_argument

if TYPE_CHECKING:
    import torch

    from ..core.cameras.path import CameraPath
    from ..core.files.resume import Resume
    from ..core.scene.view import Scene

_REFINE_ONLY = ("prompt", "recipe", "svd_model", "inpaint_model", "epipolar_alpha")


def register(commands: Any) -> None:
    parser = commands.add_parser("move", help="turn a photo into a camera move", description=__doc__.split(": ")[1])
    add = parser.add_argument
    add("photo", type=Path, metavar="PHOTO")
    add("--path", required=True, help=PATH_HELP)
    add("-o", "--output", required=True, type=Path, metavar="OUT", help=".mp4, .mov, .mkv, .webm, or a folder of PNGs")
    add(
        "--size",
        type=size_argument,
        metavar="WxH",
        help="0 for a side follows the photo (default: up to 960x704's area)",
    )
    add("--subject", type=_point, metavar="X,Y", help="what to orbit, from the top left in 0..1 (default: 0.5,0.5)")
    add("--seed", type=int, default=0, metavar="N")
    add("--check", action="store_true", help="only report each chunk's holes, and where the camera hits something")
    add("--dataset", type=Path, metavar="FOLDER", help="also save frames, cameras and points for a 3D trainer")
    add("--depth-model", metavar="ID", help="hub id or folder (default: ZoeDepth)")
    add("--depth-output", choices=("metric", "relative"), help="what that model predicts (default: from its config)")
    add(
        "--nearest",
        type=float,
        metavar="N",
        help="flatten depth closer than this share of the subject's (default: 0.55)",
    )
    add("--device", help="cpu, cuda, cuda:1, mps (default: the best one present)")
    add_path_options(parser)
    add = parser.add_argument_group(
        "refining", "Without --refine the video is a draft: no diffusion model runs."
    ).add_argument
    add("--refine", choices=("svd",), help="inpaint, and refine with Stable Video Diffusion; wants a GPU")
    add("--prompt", metavar="TEXT", help="what the inpainter should draw")
    add("--recipe", choices=("dollyloop", "paper"), help="paper: inpaint every frame, keep the last, match histograms")
    add("--svd-model", metavar="ID", help="hub id or folder")
    add("--inpaint-model", metavar="ID", help="hub id or folder")
    add("--epipolar-alpha", type=float, metavar="N", help="0 turns epipolar attention off (default: 0.9)")
    add("--restart", action="store_true", help="discard an unfinished run's saved state instead of carrying on")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from ..core.devices import pick_device
    from ..core.files.dataset import saving_dataset
    from ..core.files.resume import Resume
    from ..core.files.video import write_video

    device = pick_device(options.device)
    photo, path = _checked_inputs(options)
    if options.check:
        print(_report(*_scene(options, _depth_model(options, device), photo.to(device), path), most=1000))
        return
    resume = None
    if options.refine:
        settings = {
            name: getattr(options, name) for name in ("seed", "depth_model", "depth_output", "nearest", *_REFINE_ONLY)
        }
        resume = Resume(options.output, {"photo": photo, "path": path, **settings}, restart=options.restart)
    depth_model, networks = _networks(options, device)
    scene, path = _scene(options, depth_model, photo.to(device), path)
    with ExitStack() as stack:
        dataset = stack.enter_context(saving_dataset(options.dataset, path)) if options.dataset else None
        keep = dataset.add_views if dataset else lambda views: None
        frames = (
            _refined(options, networks, scene, path, resume, keep) if resume else _draft(options, scene, path, keep)
        )
        write_video(dataset.recording(frames) if dataset else frames, options.output, path.fps)
    if resume:
        resume.clear()
    _say(f"Wrote {len(path)} frames of {photo.shape[2]}x{photo.shape[1]} to {options.output}.")


def _checked_inputs(options: argparse.Namespace) -> tuple["torch.Tensor", "CameraPath"]:
    """Everything that can be refused without a model."""
    from ..core.errors import DollyLoopError, check_range
    from ..core.files.dataset import check_dataset_output
    from ..core.files.photo import read_photo
    from ..core.files.video import check_video_output
    from ..core.models.svd import SIZE_MULTIPLE
    from ..core.scene.framing import DEFAULT_SIDE, frame_photo, frame_size
    from ..core.smallstep.chunks import plan_chunks

    wanted, multiple = options.size or (0, 0), SIZE_MULTIPLE if options.refine else 1
    if unused := [name for name in _REFINE_ONLY if getattr(options, name) is not None and not options.refine]:
        raise DollyLoopError(f"--{unused[0].replace('_', '-')} has no effect on a draft; add --refine svd, or drop it.")
    nearest = frame_size((wanted[0] or 1, wanted[1] or 1), wanted, multiple)  # refuses a size beyond the limits
    if any(side % multiple for side in wanted):
        raise DollyLoopError(
            f"The size is {wanted[1]}x{wanted[0]}, but SVD needs multiples of {multiple}; "
            f"try {wanted[1] and nearest[1]}x{wanted[0] and nearest[0]}."
        )
    check_range("epipolar attention's alpha", options.epipolar_alpha or 0, 0, 1)
    check_range("nearest distance", options.nearest or 0, 0, 0.99)
    check_video_output(options.output)
    if options.dataset:
        check_dataset_output(options.dataset)
    outputs = [each.resolve() for each in (options.output, options.dataset) if each]
    for index, output in enumerate(outputs):
        if any(
            other.is_relative_to(output) for other in (options.photo.resolve(), *outputs[:index], *outputs[index + 1 :])
        ):
            raise DollyLoopError(f"Writing {output} would replace the photo or the other output; give it its own name.")
    path = path_from(options)
    photo = read_photo(options.photo, shorter_side=max(*wanted, 0) or DEFAULT_SIDE)
    own = (photo.image.shape[1], photo.image.shape[2])
    size = wanted if all(wanted) else frame_size(own, wanted, max(multiple, 2), enlarge=bool(options.refine))
    image, path = frame_photo(photo.image, path, size, focal=photo.focal, subject=options.subject)
    plan_chunks(path)
    return image, path


def _depth_model(options: argparse.Namespace, device: "torch.device") -> Any:
    from ..core.models.depth import DEFAULT_DEPTH_MODEL, load_depth_model

    name = options.depth_model or DEFAULT_DEPTH_MODEL
    _say(f"Loading {name}, which the first run downloads.")
    model = load_depth_model(name, output=options.depth_output or "auto").to(device)
    return model if options.nearest is None else partial(model, nearest=options.nearest)


def _networks(options: argparse.Namespace, device: "torch.device") -> tuple[Any, Any]:
    from ..core.models.inpaint import DEFAULT_INPAINTER, load_inpainter
    from ..core.models.svd import DEFAULT_SVD, load_svd
    from ..core.smallstep.refine import Networks

    if not options.refine:
        _say("Draft: holes get the photo's own texture, and no diffusion model runs (--refine svd adds one).")
        return _depth_model(options, device), None
    svd = load_svd(options.svd_model or DEFAULT_SVD, device)
    if options.epipolar_alpha is not None:
        svd.alpha = options.epipolar_alpha
    inpainter = load_inpainter(options.inpaint_model or DEFAULT_INPAINTER, device, options.prompt or "")
    depth_model = _depth_model(options, device)
    return depth_model, Networks(depth_model, inpainter, svd)


def _scene(
    options: argparse.Namespace, depth_model: Any, photo: "torch.Tensor", path: "CameraPath"
) -> tuple["Scene", "CameraPath"]:
    from ..core.scene.build import start_scene

    _say("Estimating depth.")
    scene, path = start_scene(photo, depth_model(photo), path)
    if not options.check:
        _say(_report(scene, path, most=4))
    return scene, path


def _report(scene: "Scene", path: "CameraPath", most: int) -> str:
    from ..core.smallstep.chunks import plan_chunks
    from ..core.smallstep.survey import survey

    return survey(scene, path, plan_chunks(path)).report(most)


def _draft(
    options: argparse.Namespace, scene: "Scene", path: "CameraPath", keep: Callable[["Scene"], object]
) -> Iterator["torch.Tensor"]:
    from tqdm import tqdm

    from ..core.scene.warp import warp_batches
    from ..core.smallstep.draft import draft_chunks, fill_scene

    with tqdm(desc="Filling holes", total=len(draft_chunks(path)), unit="part") as bar:
        scene = fill_scene(scene, path, seed=options.seed, on_chunk=bar.update)
    keep(scene)
    frames = (frame for batch in warp_batches(scene, path) for frame in batch.image)
    yield from tqdm(frames, "Rendering", len(path), unit="frame")


def _refined(
    options: argparse.Namespace,
    networks: Any,
    scene: "Scene",
    path: "CameraPath",
    resume: "Resume",
    keep: Callable[["Scene"], object],
) -> Iterator["torch.Tensor"]:
    from tqdm import tqdm

    from ..core.smallstep.loop import Loop
    from ..core.smallstep.refine import RECIPES
    from ..core.smallstep.run import run_chunks

    loop, newest = Loop.begin(scene[0].image, path, seed=options.seed), -1
    with tqdm(desc="Chunks", total=len(loop.chunks), unit="chunk") as bar, tqdm(desc="Denoising", unit="step") as steps:
        networks.inpaint.on_step = networks.refine.on_step = steps.update

        def advanced(loop: Loop) -> None:
            nonlocal newest
            keep(tuple(view for view in loop.scene if view.generation > newest or len(loop.scene) == 1))
            newest = loop.scene[-1].generation
            bar.update(loop.index - bar.n)

        yield from run_chunks(loop, networks, RECIPES[options.recipe or "dollyloop"], resume=resume, on_chunk=advanced)


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _point(text: str) -> tuple[float, float]:
    if not (match := re.fullmatch(r"\s*(\d*\.?\d+)\s*,\s*(\d*\.?\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a point; write its x and y like 0.3,0.6")
    return float(match[1]), float(match[2])
