"""Load Depth Model and Estimate Depth."""

import re
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import folder_paths
import torch
from comfy_api.latest import io
from torch import Tensor

from ..core.errors import DollyLoopError
from ..core.models.depth import DEFAULT_DEPTH_MODEL, DEFAULT_NEAREST, OUTPUTS, DepthModel, load_depth_model
from ..core.scene.depth import Depth
from .host import Managed, from_comfy_images, progress

DepthModelSocket = io.Custom("DOLLYLOOP_DEPTH_MODEL")  # a Managed DepthModel
DepthSocket = io.Custom("DOLLYLOOP_DEPTH")  # a tuple of Depths, one for each image

_WORKING_BYTES = 2**30
# Each model's last result. Editing the path reruns Frame Photo, and the host then takes its photo for a new one.
_last: WeakKeyDictionary[Managed[DepthModel], tuple[Tensor, list[Depth]]] = WeakKeyDictionary()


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
                io.Float.Input(
                    "nearest",
                    default=DEFAULT_NEAREST,
                    min=0,
                    max=0.99,
                    step=0.05,
                    advanced=True,
                    optional=True,
                    tooltip="The closest that things may come, as a share of the subject's distance; a deeper scene "
                    "is flattened to that. 0 keeps the depth as estimated, for the strongest parallax.",
                ),
            ],
            outputs=[DepthSocket.Output(display_name="depth", tooltip="For Add View.")],
        )

    @classmethod
    def execute(
        cls, depth_model: Managed[DepthModel], image: Tensor, nearest: float = DEFAULT_NEAREST
    ) -> io.NodeOutput:
        last_image, depths = _last.get(depth_model, (None, []))
        if last_image is None or not torch.equal(last_image, image):
            network, step, depths = depth_model.load(_WORKING_BYTES), progress(len(image)), []
            for picture in from_comfy_images(image):
                depths.append(network(picture))
                step()
            _last[depth_model] = image, depths
        return io.NodeOutput(tuple(replace(each, nearest=nearest) for each in depths))


NODES = [LoadDepthModel, EstimateDepth]
