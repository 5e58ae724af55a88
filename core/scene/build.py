"""Building a scene: from a photo, from a clip, and from the pictures that are generated along the way."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..cameras.geometry import Size, invert
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from .depth import Depth, aligned, joined, relief_to_keep, subject_scale, typical
from .filters import dilate, sample
from .view import Scene, View, inverse_depth
from .warp import warp

ROLES = ("generated", "photo", "replace")
MOST_GENERATED = 48  # views that a scene keeps, photos aside
_WORTH_KEEPING = 0.002  # the share of a generated view that must be new


def start_scene(image: Tensor, depth: Depth, path: CameraPath, *, rescale: bool = True) -> tuple[Scene, CameraPath]:
    """The scene of one photo at the path's first camera, and the path with that photo's shape and lens.

    The depth is scaled so that the subject lies at the path's focus, unless `rescale` is off.
    """
    view, path, _ = _first_view(image, depth, path, rescale)
    return (view,), path


def _first_view(
    image: Tensor, depth: Depth, path: CameraPath, rescale: bool
) -> tuple[View, CameraPath, tuple[float, float]]:
    path, inverse = path.fitted((image.shape[1], image.shape[2]), photo_focal=depth.focal), depth.inverse(image)
    scale = subject_scale(inverse, path.subject, path.focus) if rescale else 1
    kept = relief_to_keep(inverse * (scale * path.focus), depth.nearest) if rescale else 1
    scale, offset = scale * kept, (1 - kept) / path.focus
    view = View(image, 1 / (inverse * scale + offset), path.world_from_camera[0], path.intrinsics[0])
    return view, replace(path, lens_given=True), (scale, offset)


def photos_scene(
    photos: Tensor, depths: Sequence[Depth], world_from_camera: Tensor, path: CameraPath
) -> tuple[Scene, CameraPath]:
    """Photos whose cameras and depths were found together, in one unit. The first stands at the path's first camera."""
    first, path, (scale, _) = _first_view(photos[0], replace(depths[0], nearest=0), path, rescale=True)
    poses = invert(world_from_camera[0]) @ world_from_camera
    poses[:, :3, 3] /= scale
    views = [first]
    for photo, depth, pose in list(zip(photos, depths, first.world_from_camera @ poses))[1:]:
        intrinsics = first.camera.with_focal(depth.focal or path.focal).intrinsics[0]
        views.append(View(photo, 1 / (depth.inverse(photo) * scale), pose, intrinsics))
    return tuple(views), path


def clip_scene(
    frames: Tensor, depths: Sequence[Depth], path: CameraPath, *, rescale: bool = True
) -> tuple[Scene, CameraPath]:
    """A clip as a scene: each frame stands at the path's first camera, and is shown only at its own moment."""
    if not len(frames) == len(depths) == len(path):
        raise DollyLoopError(
            f"Got {len(frames)} images, {len(depths)} depth maps and {len(path)} cameras, but a batch of images is a "
            f"clip, which needs one of each per frame; give the path {len(frames)} frames, or pick one image."
        )
    first, path, (scale, offset) = _first_view(frames[0], depths[0], path, rescale)
    views, before = [replace(first, frame=0)], (1 / first.depth - offset) / scale
    for index, (frame, depth) in list(enumerate(zip(frames, depths)))[1:]:
        inverse = depth.inverse(frame)
        if not depth.measured:  # estimates wander in scale from frame to frame, which would shake the picture
            still = (frame - frames[index - 1]).abs().amax(0) < 0.1
            inverse = before = aligned(inverse, before, still, offset=False)
        views.append(replace(first, image=frame, depth=1 / (inverse * scale + offset), frame=index))
    return tuple(views), path


def add_view(
    scene: Scene,
    image: Tensor,
    depth: Depth,
    path: CameraPath,
    *,
    role: str = "generated",
    rescale: bool = True,
    device: torch.device | None = None,
) -> tuple[Scene, CameraPath]:
    """Add `image`, seen from the path's first camera, with its depth aligned to the scene. An empty scene is started.

    A "generated" picture was made from this scene, so it keeps the depth that the scene knows and brings only the
    rest. Another "photo" keeps its own. With "replace" it does too, and the scene is forgotten, as in the paper.
    """
    if role not in ROLES:
        raise DollyLoopError(f"A view's role cannot be {role!r}; choose one of {', '.join(ROLES)}.")
    if not scene:
        return start_scene(image, depth, path, rescale=rescale)
    if scene[0].frame is not None:
        raise DollyLoopError("The scene is a clip, which takes no further view; disconnect the scene input.")
    size = (image.shape[1], image.shape[2])
    path = fit_to_scene(path, scene, size)
    camera, inverse = path[0], depth.inverse(image)
    _, seen, distance = (part[0].to(image.device) for part in warp(scene, camera, size=size, device=device))
    known = 1 / distance
    if rescale:
        inverse = aligned(inverse, known, seen, offset=depth.relative or depth.nearest > 0)
    view = View(image, 1 / inverse, camera.world_from_camera[0], camera.intrinsics[0])
    if role != "generated":
        return (*(scene if role == "photo" else ()), view), path
    if seen.float().mean() > 1 - _WORTH_KEEPING:
        return scene, path
    view = replace(view, depth=1 / joined(inverse, known, seen))
    for earlier in {id(each): each for each in (scene[0], scene[-1])}.values():
        view = replace(view, depth=torch.where(_blocks(view, earlier), view.depth.maximum(distance), view.depth))
    return with_generated(scene, view), path


def fit_to_scene(path: CameraPath, scene: Scene, size: Size | None = None) -> CameraPath:
    """The path for frames of `size`, by default the photo's. With no lens of its own, it takes the photo's."""
    if not scene:
        raise DollyLoopError("The scene has no view yet, as in a loop's first chunk; pass it through Add View first.")
    return path.fitted(scene[0].size, photo_focal=scene[0].camera.focal).fitted(size or scene[0].size)


def with_generated(scene: Scene, view: View) -> Scene:
    """The scene with a generated view, which is trusted less than all that came before it."""
    scene = (*scene, replace(view, generation=1 + max(other.generation for other in scene)))
    if sum(other.generation > 0 for other in scene) <= MOST_GENERATED:
        return scene
    # Forget the view that an older one stands closest to. The newest two are in use.
    unit = typical(inverse_depth(scene[0].depth).nan_to_num(0))
    places = torch.stack([(v.world_from_camera[:3, 2:] * torch.tensor([1, unit])).flatten() for v in scene])
    apart = torch.cdist(places, places) + torch.full((len(scene),) * 2, torch.inf).triu()
    spare = [index for index, other in enumerate(scene[:-2]) if other.generation]
    dropped = min(spare, key=lambda index: float(apart[index].min()))
    return scene[:dropped] + scene[dropped + 1 :]


def _blocks(view: View, earlier: View) -> Tensor:  # (H, W) bool
    """The pixels of `view` that would float in space which `earlier` shows to be empty."""
    grid, z = view.seen_from(earlier)
    surface = dilate(inverse_depth(earlier.depth.to(z.device)).nan_to_num(1e9), 1)
    return (grid.abs().amax(0) < 1) & (z * sample(surface[None], grid[None], "reflection")[0, 0] < 0.95)
