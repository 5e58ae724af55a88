"""Load Depth Model, Estimate Depth, and the input that takes depth in every form that ComfyUI has."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import folder_paths
import torch
from comfy_api.latest import io
from torch import Tensor

from ..core.cameras.geometry import invert
from ..core.depth.relief import DEFAULT_NEAREST
from ..core.depth.sources import DEFAULT_RANGE, Depth, depth_from_geometry, depth_from_image
from ..core.errors import DollyLoopError
from ..core.models.depth import DEFAULT_DEPTH_MODEL, OUTPUTS, DepthModel, load_depth_model
from .host import Managed, from_comfy_images, progress

DepthModelSocket = io.Custom("DOLLYLOOP_DEPTH_MODEL")  # a Managed DepthModel
DepthSocket = io.Custom("DOLLYLOOP_DEPTH")  # an Estimate
INVERSE, LINEAR, EXACT = "inverse (near is white)", "linear", "linear, in the path's unit"

WORKING_BYTES = 2**30
# Each model's last result. Editing the path reruns Frame Photo, and the host then takes its photo for a new one.
_last: WeakKeyDictionary[Managed[DepthModel], tuple[Tensor, list[Depth]]] = WeakKeyDictionary()


class Estimate(NamedTuple):
    depths: list[Depth]  # one for each image
    nearest: float  # for the scene that they start


def depth_input(**options: Any) -> io.Input:
    kinds = [DepthSocket, io.Custom("MOGE_GEOMETRY"), io.Custom("DA3_GEOMETRY"), io.Image, io.Mask]
    return io.MultiType.Input("depth", kinds, **options)


def depths_for(images: Tensor, depth: Any, kind: str = INVERSE, depth_range: float = DEFAULT_RANGE) -> list[Depth]:
    """One for each of the (T, 3, H, W) `images`, from whatever came through `depth_input`."""
    if isinstance(depth, Tensor):
        pictures = depth.movedim(-1, 1) if depth.ndim == 4 else depth.reshape(-1, *depth.shape[-2:])
        depths = [depth_from_image(each, linear=kind != INVERSE) for each in pictures]
    else:
        depths = depth_from_geometry(depth) if isinstance(depth, dict) else depth.depths
    if len(depths) != len(images):
        raise DollyLoopError(
            f"Got {len(images)} images and {len(depths)} depth maps, but each image needs one; "
            "estimate depth from the same image."
        )
    depths[0].check_fits((images.shape[2], images.shape[3]))
    return [replace(each, depth_range=depth_range) for each in depths]


def poses_in(geometry: dict[str, Any]) -> Tensor:  # (T, 4, 4), world from camera
    """Those that Depth Anything 3 finds for several pictures."""
    return invert(torch.nn.functional.pad(geometry["extrinsics"][0, :, :3].float().cpu(), (0, 0, 0, 1)))


def nearest_input(tooltip: str) -> io.Input:
    return io.Float.Input(
        "nearest", default=DEFAULT_NEAREST, min=0, max=0.99, step=0.05, advanced=True, optional=True, tooltip=tooltip
    )


def _source(name: str) -> str:
    """A folder under models/depth, or else a hub id. transformers would take any other folder's path too."""
    if re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        folder = Path(folder_paths.models_dir, "depth", name)
        if folder.is_dir():
            return str(folder)
        if "/" in name and not Path(name).exists():
            return name
    raise DollyLoopError(
        f"The depth model {name!r} is neither a folder in models/depth nor a hub id; "
        f"put its folder there, or name one like {DEFAULT_DEPTH_MODEL}."
    )


class LoadDepthModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopLoadDepthModel",
            display_name="Load Depth Model",
            category="DollyLoop/scene",
            description="Loads any transformers depth model. The first run downloads it (ZoeDepth is 1.4 GB).",
            search_aliases=["zoedepth", "depth anything", "midas", "depth pro"],
            inputs=[
                io.String.Input(
                    "model", default=DEFAULT_DEPTH_MODEL, tooltip="A Hugging Face id, or a folder in models/depth."
                ),
                io.Combo.Input(
                    "output",
                    options=list(OUTPUTS),
                    advanced=True,
                    tooltip="What the model predicts: metric depth, or relative inverse depth. Auto reads its config.",
                ),
            ],
            outputs=[DepthModelSocket.Output(display_name="depth_model", tooltip="For Estimate Depth.")],
        )

    @classmethod
    def execute(cls, model: str, output: str) -> io.NodeOutput:
        return io.NodeOutput(Managed(load_depth_model(_source(model.strip()), output=output)))


class EstimateDepth(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopEstimateDepth",
            display_name="Estimate Depth",
            category="DollyLoop/scene",
            description="Estimates the depth of a photo, or of each frame of a clip.",
            search_aliases=["depth map", "monocular depth"],
            inputs=[
                DepthModelSocket.Input("depth_model", tooltip="From Load Depth Model."),
                io.Image.Input("image", tooltip="A photo, or the frames of a clip."),
                nearest_input("Handed on to Add View, for its setting of the same name while that is left as it is."),
            ],
            outputs=[DepthSocket.Output(display_name="depth", tooltip="For Add View.")],
        )

    @classmethod
    def execute(
        cls, depth_model: Managed[DepthModel], image: Tensor, nearest: float = DEFAULT_NEAREST
    ) -> io.NodeOutput:
        last_image, depths = _last.get(depth_model, (None, []))
        if last_image is None or not torch.equal(last_image, image):
            network, step, depths = depth_model.load(WORKING_BYTES), progress(len(image)), []
            for picture in from_comfy_images(image):
                depths.append(network(picture))
                step()
            _last[depth_model] = image, depths
        return io.NodeOutput(Estimate(depths, nearest))


NODES = [LoadDepthModel, EstimateDepth]
