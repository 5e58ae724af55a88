"""What `dollyloop move` does once its options are read."""

import argparse
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from ..core.cameras.geometry import fov_of
from ..core.cameras.path import CameraPath, Move
from ..core.depth.sources import check_sky_fits
from ..core.devices import pick_device
from ..core.errors import DollyLoopError, check_range
from ..core.files.photo import read_photo
from ..core.filters import size_of
from ..core.scene.build import add_view, start_scene
from ..core.scene.clean_plate import check_plate_fits
from ..core.scene.framing import content_size, detail_for, frame_photo
from ..core.smallstep.loop import Loop
from .outputs import check_outputs
from .paths import path_from
from .shooting import check_options, inpaints, load_models, resume_for, say, shoot, side_for, size_for


def run(options: argparse.Namespace) -> None:
    device = pick_device(options.device)
    photo, path = _checked_inputs(options)
    sky = None if options.sky is None else _sky_mask(options.sky, photo)
    plate = None if options.plate is None else _clean_plate(options.plate, photo).to(device)
    resume = resume_for(options, {"photo": photo, "path": path, "nearest": options.nearest, "plate": options.plate})
    models = load_models(options, device, path.frame_size)
    say(f"Estimating depth on {device}.")
    photo, asked = photo.to(device), path
    estimate = models.depth(photo) if sky is None else models.depth(photo).with_sky(sky)
    scene, path = start_scene(photo, estimate, asked, nearest=options.nearest)
    if plate is not None:
        scene, _ = add_view(scene, plate, models.depth(plate), path, role="clean plate")
    say(f"Lens: {fov_of(scene[0].intrinsics):.1f} degrees across the photo, {_lens_source(options, asked, path)}.")
    if asked.framing and asked.framing.inside and path.framing:
        say(path.framing.inset.report())
    loop = replace(Loop.begin(photo, asked, seed=options.seed), nearest=options.nearest) if options.refine else None
    shoot(options, models, scene, path, loop, resume)


def _checked_inputs(options: argparse.Namespace) -> tuple[Tensor, CameraPath]:
    """Everything that can be refused without a model."""
    _check_options_agree(options)
    check_options(options)
    check_range("nearest distance", options.nearest or 0, 0, 0.99)
    if not options.check:
        check_outputs(options, [file for file in (options.photo, options.sky, options.plate) if file])
    path = path_from(options)
    borders = options.borders or ("fill" if options.refine or inpaints(options) else "auto")
    photo = read_photo(options.photo, shorter_side=side_for(options, detail_for(path, borders)))
    size = size_for(options, content_size(photo.image, path))
    return frame_photo(photo.image, path, size, focal=photo.focal, subject=options.subject, borders=borders)


def _check_options_agree(options: argparse.Namespace) -> None:
    if options.refine and options.recipe == "paper" and (options.plate or not inpaints(options)):
        option = "--plate" if options.plate else "--fill patches"
        raise DollyLoopError(f"--recipe paper inpaints every frame, so {option} has no effect; drop one of the two.")
    if options.refine and (options.sky or options.borders == "inside"):
        option = "--sky" if options.sky else "--borders inside"
        raise DollyLoopError(f"{option} is for a draft, and has no effect with --refine; drop one of the two.")


def _sky_mask(file: Path, photo: Tensor) -> Tensor:
    mask = read_photo(file, shorter_side=min(size_of(photo))).image.mean(0)
    check_sky_fits(mask, size_of(photo))
    return mask


def _clean_plate(file: Path, photo: Tensor) -> Tensor:
    plate = read_photo(file, shorter_side=min(size_of(photo))).image
    check_plate_fits(size_of(plate), size_of(photo))
    return plate


def _lens_source(options: argparse.Namespace, asked: CameraPath, bound: CameraPath) -> str:
    assert asked.framing and bound.framing
    if not isinstance(asked, Move) or options.fov is not None:
        return "from the camera file" if options.fov is None else "as given"
    if asked.framing.lens is not None:
        return "from its EXIF"
    return "a guess that --fov replaces" if bound.framing.lens is None else "as the depth model found it"
