"""Inpaint Loop Begin and End: any inpainting graph as a scene's filler."""

from dataclasses import dataclass
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..core.cameras.path import CameraPath
from ..core.fill.grow import Growing, gap_at, stretches
from ..core.fill.inpainting import INPAINTED, fitted_in
from ..core.scene.scene import Scene
from .depth import depth_input, depths_for
from .expansion import Body, bodies_from, body_until, next_round
from .host import PathSocket, SceneSocket, announce, from_comfy_image, to_comfy_images
from .wiring import HIDDEN

InpaintLoopSocket = io.Custom("DOLLYLOOP_INPAINT_LOOP")  # a _Running
INPAINT_END = "DollyLoopInpaintLoopEnd"
_MEGAPIXEL = 2**20  # as ComfyUI counts


@dataclass(frozen=True, eq=False, repr=False)
class _Running:
    growing: Growing
    painted: int = 0  # views so far
    body: Body | None = None


class InpaintLoopBegin(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopInpaintLoopBegin",
            display_name="Inpaint Loop Begin",
            category="DollyLoop/scene",
            description="Finds the few views that show what a path uncovers. "
            "The nodes from here to Inpaint Loop End inpaint each of them.",
            search_aliases=["grow scene", "outpaint", "flux fill", "lama", "fill holes with a model"],
            inputs=[
                SceneSocket.Input("scene", tooltip="From Add View."),
                PathSocket.Input("path", tooltip="The cameras whose holes are to be filled."),
                io.Int.Input("seed", default=0, min=0, max=2**64 - 1, tooltip="Each view's seed derives from this."),
                io.Float.Input(
                    "megapixels",
                    default=INPAINTED.most_pixels / _MEGAPIXEL,
                    min=0.01,
                    max=64,
                    step=0.01,
                    advanced=True,
                    tooltip="The largest picture that the inpainter gets. The photo itself keeps the video's size.",
                ),
            ],
            outputs=[
                InpaintLoopSocket.Output(display_name="loop", tooltip="For Inpaint Loop End."),
                io.Image.Output(display_name="image", tooltip="The view to inpaint. Its sides are multiples of 16."),
                io.Mask.Output(display_name="holes", tooltip="White where the inpainter is to draw."),
                io.Int.Output(display_name="seed", tooltip="This view's own seed."),
            ],
            hidden=[*HIDDEN],
            accept_all_inputs=True,
        )

    @classmethod
    def execute(
        cls, scene: Scene, path: CameraPath, seed: int, megapixels: float, running: _Running | None = None
    ) -> io.NodeOutput:
        if running is None:
            bodies_from(cls.hidden, INPAINT_END)
            growth = INPAINTED._replace(most_pixels=megapixels * _MEGAPIXEL)
            running = _Running(Growing.begin(scene, path, growth, seed))
        growing = running.growing
        if gap := growing.gap:
            announce(cls.hidden, f"view {running.painted + 1}", growing.stretch, len(stretches(growing.path)))
        else:  # End asks for no picture then, but a preview may
            gap = gap_at(growing.scene, growing.path[0], growing.growth, seed)
        return io.NodeOutput(running, to_comfy_images(gap.image[None]), gap.holes[None].float(), gap.seed)


class InpaintLoopEnd(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id=INPAINT_END,
            display_name="Inpaint Loop End",
            category="DollyLoop/scene",
            description="Adds each inpainted view to the scene and starts the next, until the path is covered.",
            search_aliases=["grow scene", "end loop", "inpainted scene"],
            inputs=[
                InpaintLoopSocket.Input("loop", tooltip="Straight from Inpaint Loop Begin."),
                io.Image.Input("image", lazy=True, tooltip="The inpainted view, at the size that Begin gave it."),
                depth_input(lazy=True, tooltip="Of that inpainted view, from any source that Add View takes."),
            ],
            outputs=[SceneSocket.Output(display_name="scene", tooltip="The scene with the inpainted views.")],
            hidden=[*HIDDEN],
            enable_expand=True,
        )

    @classmethod
    def check_lazy_status(cls, loop: _Running, **_: Any) -> list[str]:
        return ["image", "depth"] if loop.growing.gap else []

    @classmethod
    def execute(cls, loop: _Running, image: Tensor, depth: Any) -> io.NodeOutput:
        growing = loop.growing
        if gap := growing.gap:
            painted = from_comfy_image(image, "image")
            (estimate,) = depths_for(painted[None], depth)
            growing = growing.filled(*fitted_in(painted, estimate, gap.image, gap.holes, gap.depth))
        if growing.gap is None:
            return io.NodeOutput(growing.scene)
        body, number = loop.body or body_until(cls.hidden), loop.painted + 1
        return next_round(cls.hidden, body, number, _Running(growing, number, body), outputs=1)


NODES = [InpaintLoopBegin, InpaintLoopEnd]
