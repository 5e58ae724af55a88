"""Add View, which takes depth in every form that ComfyUI has."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from comfy_api.latest import io
from torch import Tensor

from ..core.cameras.geometry import invert
from ..core.cameras.path import CameraPath
from ..core.errors import DollyLoopError
from ..core.scene.build import ROLES, add_view, clip_scene, photos_scene
from ..core.scene.depth import DEFAULT_RANGE, Depth
from ..core.scene.view import Scene
from .depth import DepthSocket
from .host import PathSocket, SceneSocket, compute_device, from_comfy_images

_INVERSE, _LINEAR, _EXACT = "inverse (near is white)", "linear", "linear, in the path's unit"


def _from_geometry(geometry: dict[str, Any]) -> list[Depth]:
    """MoGe's or Depth Anything 3's. Both give depth along z."""
    if "depth" not in geometry and "points" not in geometry:
        raise DollyLoopError("The geometry holds no depth, which a view needs; use a model that estimates it.")
    values = (geometry["depth"] if "depth" in geometry else geometry["points"][..., 2]).float()
    if "sky" in geometry:
        values = values.masked_fill(geometry["sky"] >= 0.5, torch.inf)
    if "mask" in geometry:  # what MoGe masks out is the sky
        values = values.masked_fill(~geometry["mask"].bool(), torch.inf)
    focals: list[float | None] = [None] * len(values)
    if "intrinsics" in geometry:
        # Normalised or in pixels of any size, the principal point is the centre, which gives the unit.
        lenses = geometry["intrinsics"].reshape(-1, 3, 3).float()
        focals = list((lenses.diagonal(dim1=1, dim2=2)[:, :2] / (2 * lenses[:, :2, 2])).amin(1).tolist())
    return [Depth(each, focal=focal) for each, focal in zip(values, focals)]


def _from_image(image: Tensor, kind: str, depth_range: float) -> list[Depth]:
    values = image.movedim(-1, 1)[:, :3] if image.ndim == 4 else image.reshape(-1, 1, *image.shape[-2:])
    if (values[:, 0] - values[:, -1]).nan_to_num().abs().mean() > 0.05 and values[:, 1:].any():
        raise DollyLoopError("The depth image is in colour, but it must be grey; turn the depth node's colour map off.")
    return [
        Depth(each, relative=kind == _INVERSE, depth_range=depth_range, measured=kind != _INVERSE)
        for each in values[:, 0]
    ]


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
                io.MultiType.Input(
                    "depth",
                    [DepthSocket, io.Custom("MOGE_GEOMETRY"), io.Custom("DA3_GEOMETRY"), io.Image, io.Mask],
                    tooltip="From Estimate Depth, MoGe or Depth Anything 3, or a depth image of any size.",
                ),
                PathSocket.Input("path", tooltip="The image is seen from this path's first camera."),
                io.Combo.Input(
                    "role",
                    options=list(ROLES),
                    advanced=True,
                    tooltip="With a scene: a picture generated from it, another photo of it, or a picture to replace "
                    "it. For a batch with Depth Anything 3's cameras, photo places each one.",
                ),
                io.Combo.Input(
                    "depth_image",
                    options=[_INVERSE, _LINEAR, _EXACT],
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
            ],
            outputs=[
                SceneSocket.Output(display_name="scene", tooltip="The scene with this view."),
                PathSocket.Output(display_name="path", tooltip="The path with the image's shape and lens."),
            ],
        )

    @classmethod
    def execute(
        cls,
        image: Tensor,
        depth: Any,
        path: CameraPath,
        role: str,
        depth_image: str,
        depth_range: float,
        scene: Scene = (),
    ) -> io.NodeOutput:
        images, rescale = from_comfy_images(image), not (isinstance(depth, Tensor) and depth_image == _EXACT)
        if isinstance(depth, Tensor):
            depths = _from_image(depth, depth_image, depth_range)
        elif isinstance(depth, dict):
            depths = _from_geometry(depth)
        else:
            depths = [replace(each, depth_range=depth_range) for each in depth]
        if len(images) != len(depths) or (scene and len(images) > 1):
            raise DollyLoopError(
                f"Got {len(images)} images and {len(depths)} depth maps, but each image needs one, and a scene takes "
                "one image at a time; estimate depth from the same image."
            )
        if len(images) == 1:
            result = add_view(scene, images[0], depths[0], path, role=role, rescale=rescale, device=compute_device())
        elif role == "photo" and isinstance(depth, dict) and "extrinsics" in depth:
            camera_from_world = F.pad(depth["extrinsics"][0, :, :3].float().cpu(), (0, 0, 0, 1))
            result = photos_scene(images, depths, invert(camera_from_world), path)
        else:
            result = clip_scene(images, depths, path, rescale=rescale)
        return io.NodeOutput(*result)


NODES = [AddView]
