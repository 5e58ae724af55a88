"""What `move` and `walk` share: their models, and the way from a scene and a path to the video."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm import tqdm

from ..core.cameras.framing import DEFAULT_SIDE, frame_size
from ..core.cameras.path import CameraPath
from ..core.depth.sources import Depth
from ..core.devices import cpu_warning
from ..core.errors import DollyLoopError, check_range
from ..core.files.dataset import saving_dataset
from ..core.files.resume import Resume
from ..core.files.video import write_video
from ..core.fill.draft import fill_scene
from ..core.fill.grow import stretches
from ..core.fill.inpainting import Inpainting, inpaint_scene
from ..core.filters import Size
from ..core.models.card import is_small, offloaded
from ..core.models.depth import DEFAULT_DEPTH_MODEL, load_depth_model
from ..core.models.inpaint import DEFAULT_INPAINTER, Inpainter, load_inpainter
from ..core.models.svd import DEFAULT_SVD, SIZE_MULTIPLE, SvdRefiner, load_svd
from ..core.scene.scene import Scene
from ..core.scene.view import View
from ..core.scene.warp import warp_batches
from ..core.smallstep.chunks import Chunk
from ..core.smallstep.loop import Loop
from ..core.smallstep.refine import RECIPES, Networks
from ..core.smallstep.run import restored, run_chunks
from ..core.smallstep.survey import survey

_INPAINT_ONLY = ("prompt", "negative_prompt", "inpaint_model")
_REFINE_ONLY = ("recipe", "svd_model", "epipolar_alpha")
_DECISIVE = ("seed", "depth_model", "depth_output", *_INPAINT_ONLY, *_REFINE_ONLY)

KeepViews = Callable[[Iterable[View]], object]


class Models(NamedTuple):
    depth: Callable[[Tensor], Depth]
    inpainter: Inpainter | None
    svd: SvdRefiner | None


def check_options(options: argparse.Namespace) -> None:
    wanted, multiple = options.size or (0, 0), SIZE_MULTIPLE if options.refine else 1
    for names, is_used, lack, remedy in (
        (_INPAINT_ONLY, inpaints(options), "an inpainter", "--fill inpaint"),
        (_REFINE_ONLY, options.refine, "a video model", "--refine svd"),
    ):
        if unused := [name for name in names if getattr(options, name) is not None and not is_used]:
            raise DollyLoopError(
                f"--{unused[0].replace('_', '-')} has no effect without {lack}; add {remedy}, or drop it."
            )
    nearest = frame_size((wanted[0] or 1, wanted[1] or 1), wanted, multiple)  # refuses a size beyond the limits
    if any(side % multiple for side in wanted):
        raise DollyLoopError(
            f"The size is {wanted[1]}x{wanted[0]}, but SVD needs multiples of {multiple}; "
            f"try {wanted[1] and nearest[1]}x{wanted[0] and nearest[0]}."
        )
    check_range("epipolar attention's alpha", options.epipolar_alpha or 0, 0, 1)
    if not options.check and not options.output:
        raise DollyLoopError("There is no output to write the video to; name one, as in -o out.mp4.")


def inpaints(options: argparse.Namespace) -> bool:
    return options.fill == "inpaint" if options.fill else bool(options.refine)


def side_for(options: argparse.Namespace, detail: float) -> int:
    """The shorter side that a photo needs, for this many of its pixels to each of the video's."""
    return round((max(options.size or (0, 0)) or DEFAULT_SIDE) * detail)


def size_for(options: argparse.Namespace, photo: Size) -> Size:
    wanted, multiple = options.size or (0, 0), SIZE_MULTIPLE if options.refine else 2
    return wanted if all(wanted) else frame_size(photo, wanted, multiple, enlarge=bool(options.refine))


def resume_for(options: argparse.Namespace, inputs: Mapping[str, object]) -> Resume | None:
    """`inputs` are what else decides the video. A check reads an unfinished run's state too, but never discards it."""
    if not options.refine or (options.check and (options.restart or not options.output)):
        return None
    settings = {**inputs, **{name: getattr(options, name) for name in _DECISIVE}}
    settings["fill"] = None if inpaints(options) else options.fill
    return Resume(options.output, settings, restart=options.restart)


def load_models(options: argparse.Namespace, device: torch.device, size: Size) -> Models:
    offload = options.offload or is_small(device, size, inpaints=inpaints(options), refines=bool(options.refine))
    inpainter, svd = (None, None) if options.check else _diffusion_models(options, device, offload)
    return Models(_depth_model(options, device, offload), inpainter, svd)


def shoot(
    options: argparse.Namespace,
    models: Models,
    scene: Scene,
    path: CameraPath,
    loop: Loop | None,
    resume: Resume | None,
) -> None:
    """Check the shot, fill it, and write it. A refined run's `loop` starts from the scene, if its recipe keeps one."""
    if loop:
        loop = replace(loop, path=scene.bound(loop.path), scene=Scene() if options.recipe == "paper" else scene)
        loop = restored(loop, resume) if resume else loop
        path = loop.path
    found = survey(scene, path, loop.chunks if loop else [Chunk(each.double()) for each in stretches(path)])
    if options.check:
        print(found.report())
        return
    say(found.report(most=4))

    depth, inpainter, svd = models
    with ExitStack() as stack:
        dataset = stack.enter_context(saving_dataset(options.dataset, path)) if options.dataset else None
        keep: KeepViews = dataset.add_views if dataset else lambda views: None
        if loop and svd and resume:
            frames = _refined(loop, depth, inpainter, svd, options.recipe or "dollyloop", resume, keep)
        else:
            scene = _inpainted(scene, path, inpainter, depth, options.seed) if inpainter else scene
            frames = _draft(scene, path, options.seed, keep)
        write_video(dataset.recording(frames) if dataset else frames, options.output, path.fps, path.framing)
        count = f"{len(path)} frame{'s' * (len(path) > 1)}"
        height, width = path.frame_size
        say(f"Wrote {count} of {width}x{height} to {options.output}.")  # the dataset may yet fail
    if resume:
        resume.clear()


def _depth_model(options: argparse.Namespace, device: torch.device, offload: bool) -> Callable[[Tensor], Depth]:
    name = options.depth_model or DEFAULT_DEPTH_MODEL
    say(f"Loading {name}." if options.depth_model else "Loading ZoeDepth, which the first run downloads (1.4 GB).")
    model = load_depth_model(name, output=options.depth_output or "auto")
    return offloaded(model, device) if offload else model.to(device)


def _diffusion_models(
    options: argparse.Namespace, device: torch.device, offload: bool
) -> tuple[Inpainter | None, SvdRefiner | None]:
    inpainter = svd = None
    if not (options.refine or inpaints(options)):
        say("Draft: holes get the photo's own texture, and no diffusion model runs (--fill inpaint adds one).")
        return None, None
    if warning := cpu_warning(device):
        say(warning)
    if offload:
        say("The networks take turns on the GPU, which needs far less of its memory but is slower.")
    if options.refine:
        svd = load_svd(options.svd_model or DEFAULT_SVD, device, offload=offload, say=say)
        if options.epipolar_alpha is not None:
            svd.alpha = options.epipolar_alpha
    if inpaints(options):
        prompts = (options.prompt, options.negative_prompt)
        inpainter = load_inpainter(
            options.inpaint_model or DEFAULT_INPAINTER, device, *prompts, offload=offload, say=say
        )
    return inpainter, svd


def _inpainted(
    scene: Scene, path: CameraPath, inpainter: Inpainter, depth: Callable[[Tensor], Depth], seed: int
) -> Scene:
    with (
        tqdm(desc="Inpainting", total=len(stretches(path)), unit="chunk") as bar,
        tqdm(desc="Denoising", unit="step") as steps,
    ):
        inpainter.on_step = steps.update
        grown = inpaint_scene(scene, path, Inpainting(inpainter, depth), seed=seed, on_stretch=bar.update)
    count = grown.next_generation - scene.next_generation
    say(f"Inpainted {count} view{'s' * (count != 1)}.")
    return grown


def _draft(scene: Scene, path: CameraPath, seed: int, keep: KeepViews) -> Iterator[Tensor]:
    with tqdm(desc="Filling holes", total=len(stretches(path)), unit="chunk") as bar:
        scene = fill_scene(scene, path, seed=seed, on_chunk=bar.update)
    keep(scene)
    frames = (frame for batch in warp_batches(scene, path) for frame in batch.image)
    yield from tqdm(frames, "Rendering", len(path), unit="frame")


def _refined(
    loop: Loop,
    depth: Callable[[Tensor], Depth],
    inpainter: Inpainter | None,
    svd: SvdRefiner,
    recipe: str,
    resume: Resume,
    keep: KeepViews,
) -> Iterator[Tensor]:
    newest = -1
    with tqdm(desc="Chunks", total=len(loop.chunks), unit="chunk") as bar, tqdm(desc="Denoising", unit="step") as steps:
        svd.on_step = steps.update
        if inpainter:
            inpainter.on_step = steps.update

        def advanced(loop: Loop) -> None:
            nonlocal newest
            keep(tuple(view for view in loop.scene if view.generation > newest or recipe == "paper"))
            newest = loop.scene[-1].generation
            bar.update(loop.index - bar.n)

        yield from run_chunks(loop, Networks(depth, inpainter, svd), RECIPES[recipe], resume=resume, on_chunk=advanced)


def say(text: str) -> None:
    print(text, file=sys.stderr)
