"""LAB Anchor."""

from comfy_api.latest import io
from torch import Tensor

from ..core.scene.color import anchor_color, anchor_to_draft
from .host import from_comfy_image, from_comfy_images, to_comfy_images

_SHARED, _HISTOGRAM = "shared pixels", "histogram"


class LabAnchor(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopLabAnchor",
            display_name="LAB Anchor",
            category="DollyLoop/scene",
            description="Stops colour drift by holding generated frames to the scene's colours.",
            search_aliases=["color match", "colour drift", "color correction", "histogram match"],
            inputs=[
                io.Image.Input("frames", tooltip="The generated frames."),
                io.Image.Input("reference", tooltip="Their warp for shared pixels; one photo for the histogram."),
                io.Combo.Input(
                    "method",
                    options=[_SHARED, _HISTOGRAM],
                    tooltip="Shared pixels corrects lightness and colour by what both show. "
                    "Histogram forces the photo's palette on every frame, as the paper does.",
                ),
                io.Float.Input("strength", default=1, min=0, max=1, step=0.05, tooltip="0 changes nothing."),
                io.Mask.Input("holes", optional=True, tooltip="The warp's holes, which are not compared."),
            ],
            outputs=[io.Image.Output(display_name="frames", tooltip="The corrected frames.")],
        )

    @classmethod
    def execute(
        cls, frames: Tensor, reference: Tensor, method: str, strength: float, holes: Tensor | None = None
    ) -> io.NodeOutput:
        pictures = from_comfy_images(frames)
        if method == _HISTOGRAM:
            anchored = anchor_color(pictures, from_comfy_image(reference, "reference"), strength=strength)
        else:
            shared = None if holes is None else holes.reshape(-1, *holes.shape[-2:]) < 0.5
            anchored = anchor_to_draft(pictures, from_comfy_images(reference), shared, strength=strength)
        return io.NodeOutput(to_comfy_images(anchored))


NODES = [LabAnchor]
