"""Whole Shot Control and Whole Shot Video, which stand before and after Wan."""

from comfy_api.latest import io
from torch import Tensor

from ..core.cameras.path import CameraPath
from ..core.smallstep.whole_shot import check_control, control_order, finished_shot
from .host import PathSocket, from_comfy_images, to_comfy_images


class WholeShotControl(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopWholeShotControl",
            display_name="Whole Shot Control",
            category="DollyLoop/small steps",
            description="Makes a warp of any length into a control video for Wan, and runs a loop on across its seam.",
            search_aliases=["vace control video", "uni3c render video", "context windows", "pad frames"],
            inputs=[
                io.Image.Input("frames", tooltip="From Splat Warp."),
                io.Mask.Input("masks", tooltip="White where the model is to draw, one for each frame."),
                PathSocket.Input("path", tooltip="The frames' cameras."),
            ],
            outputs=[
                io.Image.Output(display_name="frames", tooltip="The control video, of 4n + 1 frames."),
                io.Mask.Output(display_name="masks", tooltip="One for each of those frames."),
                *(
                    io.Int.Output(display_name=name, tooltip=f"The control video's {name}, for the model.")
                    for name in ("width", "height", "length")
                ),
            ],
        )

    @classmethod
    def execute(cls, frames: Tensor, masks: Tensor, path: CameraPath) -> io.NodeOutput:
        masks, order = masks.reshape(-1, *masks.shape[-2:]), control_order(path)
        for each in (frames, masks):
            check_control(len(each), (each.shape[1], each.shape[2]), path)
        return io.NodeOutput(frames[order], masks[order], frames.shape[2], frames.shape[1], len(order))


class WholeShotVideo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopWholeShotVideo",
            display_name="Whole Shot Video",
            category="DollyLoop/small steps",
            description="Takes back what Whole Shot Control added, leaving one frame for each camera. A loop closes.",
            search_aliases=["trim frames", "seamless loop", "close loop"],
            inputs=[
                io.Image.Input("frames", tooltip="What the model made of the control video."),
                PathSocket.Input("path", tooltip="The path that Whole Shot Control got."),
            ],
            outputs=[io.Image.Output(display_name="frames", tooltip="One for each camera.")],
        )

    @classmethod
    def execute(cls, frames: Tensor, path: CameraPath) -> io.NodeOutput:
        return io.NodeOutput(to_comfy_images(finished_shot(from_comfy_images(frames), path)))


NODES = [WholeShotControl, WholeShotVideo]
