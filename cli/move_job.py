"""What `dollyloop move` does once its options are read."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from ..core.cameras.framing import DEFAULT_SIDE, frame_size
from ..core.cameras.geometry import fov_of
from ..core.cameras.path import CameraPath, Move
from ..core.depth.sources import Depth, check_sky_fits
from ..core.devices import cpu_warning, pick_device
from ..core.errors import DollyLoopError, check_range
from ..core.files.dataset import saving_dataset
from ..core.files.photo import read_photo
from ..core.files.resume import Resume
from ..core.files.video import write_video
from ..core.fill.draft import fill_scene
from ..core.fill.grow import stretches
from ..core.fill.inpainting import Inpainting, inpaint_scene
from ..core.filters import size_of
from ..core.models.card import is_small, offloaded
from ..core.models.depth import DEFAULT_DEPTH_MODEL, load_depth_model
from ..core.models.inpaint import DEFAULT_INPAINTER, Inpainter, load_inpainter
from ..core.models.svd import DEFAULT_SVD, SIZE_MULTIPLE, SvdRefiner, load_svd
from ..core.scene.build import add_view, start_scene
from ..core.scene.clean_plate import check_plate_fits
from ..core.scene.framing import content_size, detail_for, frame_photo
from ..core.scene.scene import Scene
from ..core.scene.view import View
from ..core.scene.warp import warp_batches
from ..core.smallstep.chunks import Chunk
from ..core.smallstep.loop import Loop
from ..core.smallstep.refine import RECIPES, Networks
from ..core.smallstep.run import restored, run_chunks
from ..core.smallstep.survey import survey
from .outputs import check_outputs
from .paths import path_from

_INPAINT_ONLY = ("prompt", "negative_prompt", "inpaint_model")
_REFINE_ONLY = ("recipe", "svd_model", "epipolar_alpha")
_DECISIVE = ("seed", "depth_model", "depth_output", "nearest", "plate", *_INPAINT_ONLY, *_REFINE_ONLY)

KeepViews = Callable[[Iterable[View]], object]


def run(options: argparse.Namespace) -> None:
    device = pick_device(options.device)
    photo, path = _checked_inputs(options)
    sky = None if options.sky is None else _sky_mask(options.sky, photo)
    plate = None if options.plate is None else _clean_plate(options.plate, photo).to(device)
    resume = _resume(options, photo, path)
    offload = options.offload or _must_offload(options, device, path)
    inpainter, svd = (None, None) if options.check else _diffusion_models(options, device, offload)
    depth = _depth_model(options, device, offload)
    _say(f"Estimating depth on {device}.")
    photo, asked = photo.to(device), path
    estimate = depth(photo) if sky is None else depth(photo).with_sky(sky)
    scene, path = start_scene(photo, estimate, asked, nearest=options.nearest)
    if plate is not None:
        scene, _ = add_view(scene, plate, depth(plate), path, role="clean plate")
    _say(f"Lens: {fov_of(scene[0].intrinsics):.1f} degrees across the photo, {_lens_source(options, asked, path)}.")
    if asked.framing and asked.framing.inside and path.framing:
        _say(path.framing.inset.report())
    loop = _loop(options, photo, asked, scene, resume) if options.refine else None
    path = loop.path if loop else path
    found = survey(scene, path, loop.chunks if loop else [Chunk(each.double()) for each in stretches(path)])
    if options.check:
        print(found.report())
        return
    _say(found.report(most=4))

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
        _say(f"Wrote {count} of {width}x{height} to {options.output}.")  # the dataset may yet fail
    if resume:
        resume.clear()


def _checked_inputs(options: argparse.Namespace) -> tuple[Tensor, CameraPath]:
    """Everything that can be refused without a model."""
    wanted, multiple = options.size or (0, 0), SIZE_MULTIPLE if options.refine else 1
    _check_options_agree(options)
    nearest = frame_size((wanted[0] or 1, wanted[1] or 1), wanted, multiple)  # refuses a size beyond the limits
    if any(side % multiple for side in wanted):
        raise DollyLoopError(
            f"The size is {wanted[1]}x{wanted[0]}, but SVD needs multiples of {multiple}; "
            f"try {wanted[1] and nearest[1]}x{wanted[0] and nearest[0]}."
        )
    check_range("epipolar attention's alpha", options.epipolar_alpha or 0, 0, 1)
    check_range("nearest distance", options.nearest or 0, 0, 0.99)
    if not options.check:
        if not options.output:
            raise DollyLoopError("There is no output to write the video to; name one, as in -o out.mp4.")
        check_outputs(options, [file for file in (options.photo, options.sky, options.plate) if file])
    path = path_from(options)
    borders = options.borders or ("fill" if options.refine or _inpaints(options) else "auto")
    photo = read_photo(options.photo, shorter_side=round((max(wanted) or DEFAULT_SIDE) * detail_for(path, borders)))
    own = content_size(photo.image, path)
    size = wanted if all(wanted) else frame_size(own, wanted, max(multiple, 2), enlarge=bool(options.refine))
    return frame_photo(photo.image, path, size, focal=photo.focal, subject=options.subject, borders=borders)


def _inpaints(options: argparse.Namespace) -> bool:
    return options.fill == "inpaint" if options.fill else bool(options.refine)


def _check_options_agree(options: argparse.Namespace) -> None:
    if options.refine and options.recipe == "paper" and (options.plate or not _inpaints(options)):
        option = "--plate" if options.plate else "--fill patches"
        raise DollyLoopError(f"--recipe paper inpaints every frame, so {option} has no effect; drop one of the two.")
    for names, is_used, lack, remedy in (
        (_INPAINT_ONLY, _inpaints(options), "an inpainter", "--fill inpaint"),
        (_REFINE_ONLY, options.refine, "a video model", "--refine svd"),
    ):
        if unused := [name for name in names if getattr(options, name) is not None and not is_used]:
            raise DollyLoopError(
                f"--{unused[0].replace('_', '-')} has no effect without {lack}; add {remedy}, or drop it."
            )
    if options.refine and (options.sky or options.borders == "inside"):
        option = "--sky" if options.sky else "--borders inside"
        raise DollyLoopError(f"{option} is for a draft, and has no effect with --refine; drop one of the two.")


def _resume(options: argparse.Namespace, photo: Tensor, path: CameraPath) -> Resume | None:
    """A check reads an unfinished run's state too, but never discards it."""
    if not options.refine or (options.check and (options.restart or not options.output)):
        return None
    settings = {"photo": photo, "path": path} | {name: getattr(options, name) for name in _DECISIVE}
    settings["fill"] = None if _inpaints(options) else options.fill
    return Resume(options.output, settings, restart=options.restart)


def _loop(options: argparse.Namespace, photo: Tensor, path: CameraPath, scene: Scene, resume: Resume | None) -> Loop:
    """The refined run's state. It starts from the scene that was checked, unless the recipe keeps none."""
    loop = Loop.begin(photo, path, seed=options.seed)
    kept = Scene() if options.recipe == "paper" else scene
    loop = replace(loop, path=scene.bound(loop.path), scene=kept, nearest=options.nearest)
    return restored(loop, resume) if resume else loop


def _sky_mask(file: Path, photo: Tensor) -> Tensor:
    mask = read_photo(file, shorter_side=min(size_of(photo))).image.mean(0)
    check_sky_fits(mask, size_of(photo))
    return mask


def _clean_plate(file: Path, photo: Tensor) -> Tensor:
    plate = read_photo(file, shorter_side=min(size_of(photo))).image
    check_plate_fits(size_of(plate), size_of(photo))
    return plate


def _depth_model(options: argparse.Namespace, device: torch.device, offload: bool = False) -> Callable[[Tensor], Depth]:
    name = options.depth_model or DEFAULT_DEPTH_MODEL
    _say(f"Loading {name}." if options.depth_model else "Loading ZoeDepth, which the first run downloads (1.4 GB).")
    model = load_depth_model(name, output=options.depth_output or "auto")
    return offloaded(model, device) if offload else model.to(device)


def _lens_source(options: argparse.Namespace, asked: CameraPath, bound: CameraPath) -> str:
    assert asked.framing and bound.framing
    if not isinstance(asked, Move) or options.fov is not None:
        return "from the camera file" if options.fov is None else "as given"
    if asked.framing.lens is not None:
        return "from its EXIF"
    return "a guess that --fov replaces" if bound.framing.lens is None else "as the depth model found it"


def _must_offload(options: argparse.Namespace, device: torch.device, path: CameraPath) -> bool:
    return is_small(device, path.frame_size, inpaints=_inpaints(options), refines=bool(options.refine))


def _diffusion_models(
    options: argparse.Namespace, device: torch.device, offload: bool
) -> tuple[Inpainter | None, SvdRefiner | None]:
    inpainter = svd = None
    if not (options.refine or _inpaints(options)):
        _say("Draft: holes get the photo's own texture, and no diffusion model runs (--fill inpaint adds one).")
        return None, None
    if warning := cpu_warning(device):
        _say(warning)
    if offload:
        _say("The networks take turns on the GPU, which needs far less of its memory but is slower.")
    if options.refine:
        svd = load_svd(options.svd_model or DEFAULT_SVD, device, offload=offload, say=_say)
        if options.epipolar_alpha is not None:
            svd.alpha = options.epipolar_alpha
    if _inpaints(options):
        prompts = (options.prompt, options.negative_prompt)
        inpainter = load_inpainter(
            options.inpaint_model or DEFAULT_INPAINTER, device, *prompts, offload=offload, say=_say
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
    _say(f"Inpainted {count} view{'s' * (count != 1)}.")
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


def _say(text: str) -> None:
    print(text, file=sys.stderr)
