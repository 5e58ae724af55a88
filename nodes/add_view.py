"""Add View."""

from typing import Any

from comfy_api.latest import io, ui
from torch import Tensor

from ..core.cameras.path import CameraPath
from ..core.depth.relief import DEFAULT_NEAREST
from ..core.depth.sources import DEFAULT_RANGE, Depth
from ..core.errors import DollyLoopError
from ..core.scene.build import ROLES, add_view, clip_scene, lacks_picture, photos_scene
from ..core.scene.scene import Scene
from .depth import EXACT, INVERSE, LINEAR, Estimate, depth_input, depths_for, nearest_input, poses_in
from .host import PathSocket, SceneSocket, from_comfy_images
from .wiring import HIDDEN, check_has_the_photos_subject


class AddView(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopAddView",
            display_name="Add View",
            category="DollyLoop/scene",
            description="Lifts an image into the scene with its depth, at the path's first camera. "
            "A batch of images becomes a clip to re-shoot.",
            search_aliases=["lift", "point cloud", "scene", "moge", "depth anything 3", "unproject"],
            inputs=[
                io.Image.Input("image", tooltip="A photo, a generated picture, or the frames of a clip."),
                depth_input(
                    lazy=True, tooltip="From Estimate Depth, MoGe or Depth Anything 3, or a depth image of its shape."
                ),
                PathSocket.Input("path", tooltip="The image is seen from this path's first camera."),
                io.Combo.Input(
                    "role",
                    options=list(ROLES),
                    advanced=True,
                    tooltip="With a scene: a picture generated from it, another photo of it, a picture to replace "
                    "it, or its photo with the subject removed. For a batch with Depth Anything 3's cameras, photo "
                    "places each one.",
                ),
                io.Combo.Input(
                    "depth_image",
                    options=[INVERSE, LINEAR, EXACT],
                    advanced=True,
                    tooltip="How to read depth that comes as an image: depth packs give inverse, renderers linear.",
                ),
                io.Float.Input(
                    "depth_range",
                    default=DEFAULT_RANGE,
                    min=1,
                    max=1000,
                    step=0.1,
                    advanced=True,
                    tooltip="For inverse or relative depth: how many times further black is than white.",
                ),
                SceneSocket.Input("scene", optional=True, tooltip="The scene so far. Without one, a new one starts."),
                nearest_input(
                    "The closest that things may come, as a share of the subject's distance; a deeper foreground is "
                    "eased back to that. 0 is off. Left as it is, it is off for measured depth and for camera files."
                ),
                io.Mask.Input("sky", optional=True, tooltip="Marks the sky, in place of what the depth says of it."),
            ],
            outputs=[
                SceneSocket.Output(display_name="scene", tooltip="The scene with this view."),
                PathSocket.Output(display_name="path", tooltip="The final cameras: the path, bound to the scene."),
            ],
            hidden=[*HIDDEN],
        )

    @classmethod
    def check_lazy_status(
        cls, image: Tensor, path: CameraPath, role: str, scene: Scene | tuple[()] = (), **_: Any
    ) -> list[str]:
        """No depth is estimated for a picture that the scene has no room for."""
        might_be_known = scene and role == "generated" and len(image) == 1
        return [] if might_be_known and not lacks_picture(scene, path, (image.shape[1], image.shape[2])) else ["depth"]

    @classmethod
    def execute(cls, path: CameraPath, scene: Scene | tuple[()] = (), **inputs: Any) -> io.NodeOutput:
        if not scene:
            check_has_the_photos_subject(cls.hidden, path)
        elif inputs["depth"] is None:
            return io.NodeOutput(scene, Scene.of(scene).bound(path))
        scene, bound = lifted(path=path, scene=scene, **inputs)
        asked, found = path.framing, bound.framing
        report = found.inset.report() if asked and asked.inside and found else ""
        return io.NodeOutput(scene, bound, ui=ui.PreviewText(report) if report else None)


def lifted(
    image: Tensor,
    depth: Any,
    path: CameraPath,
    role: str,
    depth_image: str,
    depth_range: float,
    scene: Scene | tuple[()] = (),
    nearest: float = DEFAULT_NEAREST,
    sky: Tensor | None = None,
) -> tuple[Scene, CameraPath]:
    images = from_comfy_images(image)
    depths = depths_for(images, depth, depth_image, depth_range)
    if sky is not None:
        depths = _with_skies(depths, sky.reshape(-1, *sky.shape[-2:]))
    if scene and len(images) > 1:
        raise DollyLoopError(f"Got {len(images)} images, but a scene takes one at a time; pick one from the batch.")
    wishes = (nearest, depth.nearest if isinstance(depth, Estimate) else DEFAULT_NEAREST)
    options: dict[str, Any] = {
        "nearest": next((each for each in wishes if each != DEFAULT_NEAREST), None),
        "rescale": not (isinstance(depth, Tensor) and depth_image == EXACT),
    }
    if len(images) == 1:
        return add_view(scene, images[0], depths[0], path, role=role, **options)
    if role == "photo" and isinstance(depth, dict) and "extrinsics" in depth:
        return photos_scene(images, depths, poses_in(depth), path)
    return clip_scene(images, depths, path, **options)


def _with_skies(depths: list[Depth], masks: Tensor) -> list[Depth]:
    if len(masks) not in (1, len(depths)):
        raise DollyLoopError(f"Got {len(masks)} sky masks for {len(depths)} images; give one for all, or one for each.")
    return [depth.with_sky(mask) for depth, mask in zip(depths, masks.expand(len(depths), -1, -1))]


NODES = [AddView]
