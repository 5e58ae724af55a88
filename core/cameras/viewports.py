"""A path through the cameras of ComfyUI's 3D viewers, which are three.js's: y is up, and they look down -z."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import DollyLoopError, check_frames, check_range
from .geometry import focal_from_fov, invert, lens, zoomed
from .keyframes import Key, aimed_key, play_keys
from .path import DEFAULT_FOCUS, DEFAULT_FPS, CameraPath

_DEFAULT_FOV = 35.0  # of those viewers


def path_through_viewports(
    cameras: Sequence[Mapping[str, Any]],
    frames: int,
    *,
    fps: float = DEFAULT_FPS,
    ease: bool = False,
    loop: bool = False,
    aspect: float | None = None,
) -> CameraPath:
    """Evenly timed keys, relative to the first, whose target is the subject. `aspect` is the picture's width over its
    height, which the viewers' vertical field of view needs; by default it is the first viewer's."""
    check_frames(len(cameras))
    spacing = 1 / (len(cameras) if loop else max(len(cameras) - 1, 1))
    keys = [_key(camera, index, index * spacing) for index, camera in enumerate(cameras)]
    if ease and not loop:
        keys[0], keys[-1] = keys[0]._replace(easing="ease"), keys[-1]._replace(easing="ease")
    aspect = aspect or float(cameras[0].get("aspect") or 1)
    check_range("aspect ratio", aspect, 0.01, 100)
    poses, focals = play_keys(keys, frames, loop=loop)
    return CameraPath(
        invert(poses[0]) @ poses,
        zoomed(lens(1 / aspect, 1), focals),
        fps=fps,
        focus=keys[0].distance or DEFAULT_FOCUS,
        closure=poses.new_ones(4).diag() if loop else None,
        designed=True,
    )


def _key(camera: Mapping[str, Any], index: int, time: float) -> Key:
    from scipy.spatial.transform import Rotation

    def opencv(name: str) -> list[float]:
        return [float(camera[name]["x"]), -float(camera[name]["y"]), -float(camera[name]["z"])]

    try:
        orthographic = camera.get("cameraType") == "orthographic"
        position = opencv("position")
        key = aimed_key(time, position, opencv("target") if camera.get("target") else position)
        if camera.get("quaternion"):
            rotation = Rotation.from_quat([*opencv("quaternion"), camera["quaternion"]["w"]])
            pivot = position + rotation.apply((0, 0, key.distance))
            key = Key(time, pivot.tolist(), rotation.as_euler("YXZ").tolist(), key.distance)
        fov, zoom = float(camera.get("fov") or _DEFAULT_FOV), float(camera.get("zoom") or 1)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise DollyLoopError(f"Camera {index + 1} has no position or rotation; connect a 3D viewer's camera.") from None
    if orthographic:
        raise DollyLoopError(f"Camera {index + 1} is orthographic, but a path needs perspective; change its type.")
    check_range(f"zoom of camera {index + 1}", zoom, 1e-6, math.inf)
    return key._replace(zoom=focal_from_fov(fov) * zoom)
