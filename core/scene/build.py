"""Building a scene: from a photo, from several, from a clip, and from the pictures that are made along the way."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from ..bars import cropped
from ..cameras.binding import lens_for, picture_lens
from ..cameras.geometry import Size, invert
from ..cameras.path import CameraPath
from ..depth.alignment import aligned, continued, matched
from ..depth.sources import Depth
from ..errors import DollyLoopError
from ..filters import size_of
from .clean_plate import with_clean_plate
from .inside import kept_inside
from .lifting import Lift, lift_for, nearest_for
from .patching import with_patch
from .scene import Scene
from .view import View
from .warp import warp

ROLES = ("generated", "photo", "replace", "clean plate")
_WORTH_KEEPING = 0.002  # the share of a generated picture that must be new
_STILL = 0.1  # the change of colour below which a pixel of a clip has not moved


def start_scene(
    image: Tensor, depth: Depth, path: CameraPath, *, nearest: float | None = None, rescale: bool = True
) -> tuple[Scene, CameraPath]:
    """The scene of one photo at the path's first camera, and the path bound to that photo.

    The depth is scaled so that the subject lies at the path's focus, unless `rescale` is off. The foreground is eased
    until little is closer than `nearest` times that: by default 0.55, and 0 for measured depth or real cameras.
    With 0, the relief is neither eased nor suited to the lens.
    """
    nearest = nearest_for(depth, path, nearest)
    lift = lift_for(size_of(image), depth, path, nearest, rescale=rescale)
    if depth.measured:
        return _scene_of([lift.view(image, lift.disparity(image, depth))], lift)
    return _scene_of([lift.shaped(image, depth, ease=nearest > 0)], lift)


def photos_scene(
    photos: Tensor, depths: Sequence[Depth], world_from_camera: Tensor, path: CameraPath
) -> tuple[Scene, CameraPath]:
    """Photos whose cameras and depths were found together, in one unit. The first stands at the path's first camera."""
    lift = lift_for(size_of(photos), depths[0], path, 0, rescale=True)
    poses = invert(world_from_camera[0]) @ world_from_camera
    poses[:, :3, 3] *= lift.unit / lift.relief.scale
    views = [lift.view(photos[0], lift.disparity(photos[0], depths[0]))]
    for photo, depth, pose in list(zip(photos, depths, views[0].world_from_camera @ poses))[1:]:
        intrinsics = picture_lens(lift.path, size_of(photo))
        intrinsics = intrinsics if depth.focal is None else lens_for(depth.focal, size_of(photo))
        views.append(View(photo, lift.unit / lift.relief(depth.disparity(photo)), pose, intrinsics))
    return _scene_of(views, lift)


def clip_scene(
    frames: Tensor, depths: Sequence[Depth], path: CameraPath, *, nearest: float | None = None, rescale: bool = True
) -> tuple[Scene, CameraPath]:
    """A clip as a scene: each frame stands at the path's first camera, and is shown only at its own moment."""
    if not len(frames) == len(depths) == len(path):
        raise DollyLoopError(
            f"Got {len(frames)} images, {len(depths)} depth maps and {len(path)} cameras, but a batch of images is a "
            f"clip, which needs one of each per frame; give the path {len(frames)} frames, or pick one image."
        )
    nearest = nearest_for(depths[0], path, nearest)
    lift = lift_for(size_of(frames), depths[0], path, nearest, rescale=rescale)
    views = [lift.view(frames[0], before := lift.disparity(frames[0], depths[0]))]
    for previous, frame, depth in zip(frames, frames[1:], depths[1:]):
        disparity = lift.disparity(frame, depth)
        if not depth.measured:  # estimates wander in scale from frame to frame, which would shake the picture
            is_still = cropped(frame - previous, lift.content).abs().amax(0) < _STILL
            disparity = before = aligned(disparity, before, is_still, offset=False)
        views.append(lift.view(frame, disparity))
    return _scene_of(views, lift, is_clip=True)


def _scene_of(views: Sequence[View], lift: Lift, *, is_clip: bool = False) -> tuple[Scene, CameraPath]:
    path = lift.path
    scene = Scene(tuple(views), lift.unit, path.framing, path.subject_position, is_clip)
    if path.framing and path.framing.inside:
        path = kept_inside(scene, path)
    return replace(scene, framing=path.framing), path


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
    own depth. With "replace" it does too, and the other views are forgotten, as in the paper. A "clean plate"
    is the first photo with things removed, and brings what they hid.
    """
    if role not in ROLES:
        raise DollyLoopError(f"A view's role cannot be {role!r}; choose one of {', '.join(ROLES)}.")
    if not views and role == "clean plate":
        raise DollyLoopError("A clean plate completes a photo's scene, but none was given; add the photo first.")
    if not views:
        return start_scene(image, depth, path, nearest=nearest, rescale=rescale)
    scene, size = Scene.of(views), size_of(image)
    if scene.is_clip:
        raise DollyLoopError("The scene is a clip, which takes no further view; disconnect the scene input.")
    depth.check_fits(size)
    path = scene.bound(path)
    if role == "clean plate":
        return with_clean_plate(scene, image, depth), path
    camera = _picture_camera(path, size)
    seen = warp(scene, camera, size=size, device=image.device)
    known, shared = seen.depth[0], seen.visible[0]
    if role == "generated":
        if not _has_room(shared):
            return scene, path
        return with_patch(scene, camera, image, continued(depth, image, known, shared, rescale=rescale), seen), path
    own = 1 / matched(depth, image, known, shared, rescale=rescale)
    view = View(image, own, camera.world_from_camera[0], camera.intrinsics[0])
    if role == "photo":
        return scene.with_view(view), path
    return replace(scene, views=(replace(view, generation=scene.next_generation),)), path


def lacks_picture(views: Sequence[View], path: CameraPath, size: Size) -> bool:
    """Whether `add_view` would keep any of a generated picture of this size. If not, its depth is not needed."""
    scene = Scene.of(views)
    return scene.is_clip or _has_room(warp(scene, _picture_camera(scene.bound(path), size), size=size).visible)


def _picture_camera(path: CameraPath, size: Size) -> CameraPath:
    return replace(path[0], intrinsics=picture_lens(path, size)[None])


def _has_room(visible: Tensor) -> bool:
    return bool(visible.float().mean() <= 1 - _WORTH_KEEPING)
