"""Building a scene: from a photo, from several, from a clip, and from the pictures that are made along the way."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from ..cameras.binding import bind, framing_for, lens_for, picture_lens
from ..cameras.geometry import invert
from ..cameras.path import CameraPath
from ..depth.alignment import aligned, continued, matched
from ..depth.relief import DEFAULT_NEAREST, Relief, fit_relief
from ..depth.sources import Depth
from ..errors import DollyLoopError
from ..filters import size_of
from .patching import with_patch
from .scene import Scene
from .view import View
from .warp import warp

ROLES = ("generated", "photo", "replace")
_WORTH_KEEPING = 0.002  # the share of a generated picture that must be new
_STILL = 0.1  # the change of colour below which a pixel of a clip has not moved


def start_scene(
    image: Tensor, depth: Depth, path: CameraPath, *, nearest: float | None = None, rescale: bool = True
) -> tuple[Scene, CameraPath]:
    """The scene of one photo at the path's first camera, and the path bound to that photo.

    The depth is scaled so that the subject lies at the path's focus, unless `rescale` is off. The foreground is eased
    until little is closer than `nearest` times that: by default 0.55, and 0 for measured depth or real cameras.
    """
    scene, path, _ = _started(image, depth, path, nearest, rescale)
    return scene, path


def _started(
    image: Tensor, depth: Depth, path: CameraPath, nearest: float | None, rescale: bool
) -> tuple[Scene, CameraPath, Relief]:
    path = bind(path, framing_for(path, size_of(image), depth.focal))
    intrinsics, disparity = picture_lens(path, size_of(image)), depth.disparity(image)
    relief = Relief(path.focus)
    if rescale:
        if nearest is None:
            nearest = DEFAULT_NEAREST if path.designed and not depth.measured else 0
        x, y, distance = (intrinsics @ path.subject_from(0)).tolist()
        relief = fit_relief(disparity, (x / distance, y / distance) if distance > 0 else (-1, -1), nearest)
    unit = distance if rescale and distance > 0 else path.focus
    view = View(image, unit / relief(disparity), path.world_from_camera[0], intrinsics)
    return Scene((view,), unit, path.framing, path.subject_position), path, relief


def photos_scene(
    photos: Tensor, depths: Sequence[Depth], world_from_camera: Tensor, path: CameraPath
) -> tuple[Scene, CameraPath]:
    """Photos whose cameras and depths were found together, in one unit. The first stands at the path's first camera."""
    scene, path, relief = _started(photos[0], depths[0], path, nearest=0, rescale=True)
    poses = invert(world_from_camera[0]) @ world_from_camera
    poses[:, :3, 3] *= scene.unit / relief.scale
    for photo, depth, pose in list(zip(photos, depths, scene[0].world_from_camera @ poses))[1:]:
        intrinsics = scene[0].intrinsics if depth.focal is None else lens_for(depth.focal, size_of(photo))
        scene = scene.with_view(View(photo, scene.unit / relief(depth.disparity(photo)), pose, intrinsics))
    return scene, path


def clip_scene(
    frames: Tensor, depths: Sequence[Depth], path: CameraPath, *, nearest: float | None = None, rescale: bool = True
) -> tuple[Scene, CameraPath]:
    """A clip as a scene: each frame stands at the path's first camera, and is shown only at its own moment."""
    if not len(frames) == len(depths) == len(path):
        raise DollyLoopError(
            f"Got {len(frames)} images, {len(depths)} depth maps and {len(path)} cameras, but a batch of images is a "
            f"clip, which needs one of each per frame; give the path {len(frames)} frames, or pick one image."
        )
    scene, path, relief = _started(frames[0], depths[0], path, nearest, rescale)
    views, before = [scene[0]], depths[0].disparity(frames[0])
    for previous, frame, depth in zip(frames, frames[1:], depths[1:]):
        disparity = depth.disparity(frame)
        if not depth.measured:  # estimates wander in scale from frame to frame, which would shake the picture
            disparity = before = aligned(disparity, before, (frame - previous).abs().amax(0) < _STILL, offset=False)
        views.append(replace(scene[0], image=frame, depth=scene.unit / relief(disparity)))
    return replace(scene, views=tuple(views), is_clip=True), path


def add_view(
    views: Sequence[View],
    image: Tensor,
    depth: Depth,
    path: CameraPath,
    *,
    role: str = "generated",
    nearest: float | None = None,
    rescale: bool = True,
) -> tuple[Scene, CameraPath]:
    """Add `image`, seen from the path's first camera, with its depth aligned to the scene. An empty scene is started.

    A "generated" picture was made from this scene, so it brings only what the scene lacks. Another "photo" keeps its
    own depth. With "replace" it does too, and the other views are forgotten, as in the paper.
    """
    if role not in ROLES:
        raise DollyLoopError(f"A view's role cannot be {role!r}; choose one of {', '.join(ROLES)}.")
    if not views:
        return start_scene(image, depth, path, nearest=nearest, rescale=rescale)
    scene, size = Scene.of(views), size_of(image)
    if scene.is_clip:
        raise DollyLoopError("The scene is a clip, which takes no further view; disconnect the scene input.")
    depth.check_fits(size)
    path = scene.bound(path)
    camera = replace(path[0], intrinsics=picture_lens(path, size)[None])
    seen = warp(scene, camera, size=size, device=image.device)
    known, shared = seen.depth[0], seen.visible[0]
    if role == "generated":
        if shared.float().mean() > 1 - _WORTH_KEEPING:
            return scene, path
        return with_patch(scene, camera, image, continued(depth, image, known, shared, rescale=rescale), seen), path
    own = 1 / matched(depth, image, known, shared, rescale=rescale)
    view = View(image, own, camera.world_from_camera[0], camera.intrinsics[0])
    if role == "photo":
        return scene.with_view(view), path
    return replace(scene, views=(replace(view, generation=scene.next_generation),)), path
