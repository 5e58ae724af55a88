"""What `dollyloop walk` does once its options are read."""

import argparse
from collections.abc import Sequence

from torch import Tensor
from tqdm import tqdm

from ..core.cameras.formats import cameras_of, check_path_output, save_path, source_files
from ..core.cameras.framing import MOST_TIGHTENED, same_shape
from ..core.cameras.geometry import Size, focal_from_fov, fov_of
from ..core.cameras.path import CameraPath
from ..core.devices import pick_device
from ..core.errors import DollyLoopError
from ..core.files.photo import read_photo
from ..core.filters import size_of
from ..core.scene.framing import detail_for, stays_inside
from ..core.scene.inside import kept_inside
from ..core.scene.scene import Scene
from ..core.smallstep.loop import Loop
from ..core.walk.build import JOINING_STEPS, join, reduced_for
from ..core.walk.locating import check_count, locate
from ..core.walk.route import check_timing, shortest_order, viewpoints, walk_through
from .outputs import check_outputs
from .paths import FILE_OPTIONS, HINTS, given, path_from
from .shooting import check_options, inpaints, load_models, resume_for, say, shoot, side_for, size_for

_OF_THE_WALK = ("hold", "ease", "loop", "keep_order")


def run(options: argparse.Namespace) -> None:
    device, names = pick_device(options.device), [str(file) for file in options.photos]
    timing = given(options, ("frames", "fps", *_OF_THE_WALK))
    _check(options)
    move, cameras = None if options.path is None else path_from(options), _known_cameras(options)
    borders = options.borders or ("fill" if options.refine or inpaints(options) or move is None else "auto")
    detail = detail_for(move, borders) if move else MOST_TIGHTENED if borders == "inside" else 1
    photos, focals, size = _photos(options, detail)
    resume = resume_for(options, {"photos": photos, "lenses": focals, "cameras": cameras, "path": move, **timing})

    with tqdm(desc="Finding the cameras", total=len(photos), unit="photo") as bar:
        located = locate(photos, focal=focals, cameras=cameras, names=names, on_step=bar.update)
    models = load_models(options, device, size)
    depths = [models.depth(photo.to(device)) for photo in tqdm(photos, f"Estimating depth on {device}", unit="photo")]
    with tqdm(desc="Joining", total=JOINING_STEPS * len(photos), unit="step") as bar:
        scene = join([photo.to(device) for photo in photos], depths, located, bar.update)
    source = _lens_source(options, cameras, focals)
    say(f"Lens: {fov_of(scene[0].intrinsics):.1f} degrees across the first photo, {source}.")
    if options.save_viewpoints and not options.check:
        _save_viewpoints(scene, options.save_viewpoints)

    path = walk_through(scene, size=size, **timing) if move is None else scene.bound(move, size)
    if move is None and not options.keep_order:
        order = shortest_order(viewpoints(scene), loop=bool(options.loop))
        say(f"The way: {', '.join(options.photos[index].name for index in order)}.")
    if stays_inside(move or path, borders):
        path = kept_inside(scene, path)
        assert path.framing is not None
        say(path.framing.inset.report())
    loop = Loop.on_scene(scene, path, seed=options.seed) if options.refine else None
    shoot(options, models, scene, path, loop, resume)


def _check(options: argparse.Namespace) -> None:
    """Everything that can be refused before a photo is read."""
    check_count(len(options.photos))
    check_options(options)
    if options.path is None:
        check_timing(len(options.photos), **given(options, ("frames", "fps", "hold", "ease")))
    usable = (*FILE_OPTIONS, *HINTS) if options.path else (*_OF_THE_WALK, *HINTS * bool(options.cameras))
    if unused := [name for name in given(options, (*_OF_THE_WALK, *FILE_OPTIONS, *HINTS)) if name not in usable]:
        why = "with --path, which replaces the walk" if options.path else "without a camera file"
        raise DollyLoopError(f"--{unused[0].replace('_', '-')} has no effect {why}; drop it.")
    if options.refine and options.borders == "inside":
        raise DollyLoopError("--borders inside is for a draft, and has no effect with --refine; drop one of the two.")
    if not options.check:
        cameras = source_files(options.cameras) if options.cameras else []
        check_outputs(options, [*options.photos, *cameras], [options.save_viewpoints])
        if options.save_viewpoints:
            check_path_output(options.save_viewpoints)


def _known_cameras(options: argparse.Namespace) -> CameraPath | None:
    if options.cameras is None:
        return None
    cameras, notes = cameras_of(options.photos, options.cameras, **given(options, HINTS))
    say("\n".join(notes))
    return cameras if options.fov is None else cameras.with_focal(None)


def _photos(options: argparse.Namespace, detail: float) -> tuple[list[Tensor], list[float | None], Size]:
    """The photos at the detail that is needed, their focal lengths, and the video's size."""
    photos, focals, size = [], [], None
    for file in options.photos:
        image, focal = read_photo(file, shorter_side=side_for(options, detail))
        size = size or size_for(options, size_of(image))
        photos.append(reduced_for(image, size, detail))
        focals.append(focal if options.fov is None else focal_from_fov(options.fov))
    assert size is not None
    return photos, focals, size


def _lens_source(options: argparse.Namespace, cameras: CameraPath | None, focals: Sequence[float | None]) -> str:
    if options.fov is not None:
        return "as given"
    if cameras is not None and cameras.lens_given:
        return "from the camera file"
    return "as estimated; --fov replaces that" if focals[0] is None else "from its EXIF"


def _save_viewpoints(scene: Scene, file: str) -> None:
    size = scene[0].size if all(same_shape(photo.size, scene[0].size) for photo in scene) else None
    save_path(viewpoints(scene), file, size=size)
    say(f"Wrote the {len(scene)} photos' cameras to {file}, in the order that the photos were given in.")
