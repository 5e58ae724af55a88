"""The nodes that look at a scene along a path: Splat Warp, Farthest View, Fill Holes and Check Path."""

import math
from typing import Any

from comfy_api.latest import io, ui
from torch import Tensor

from ..core.cameras.path import CameraPath
from ..core.errors import check_memory
from ..core.fill.draft import fill_scene
from ..core.fill.grow import farthest_view, stretches
from ..core.scene.scene import Scene
from ..core.scene.warp import BYTES_PER_PIXEL, DEFAULT_RIM, warp
from ..core.smallstep.chunks import plan_chunks
from ..core.smallstep.survey import survey
from .chunk_loop import limit_inputs, limits_from
from .host import PathSocket, SceneSocket, make_room, progress, to_comfy_images

_NODE_BYTES_PER_PIXEL = BYTES_PER_PIXEL + 11  # two masks as floats, and three boolean steps towards the holes


def _scene_and_path() -> list[io.Input]:
    return [SceneSocket.Input("scene", tooltip="From Add View."), PathSocket.Input("path", tooltip="The cameras.")]


def _depth_images(depth: Tensor) -> Tensor:
    """Near is white, on one scale for all frames. The warp's own tensor is reused."""
    inverse = depth.reciprocal_()
    nearest = inverse[:, ::8, ::8].max().clamp(min=1e-12)
    return inverse.div_(nearest).clamp_(max=1)[..., None].expand(-1, -1, -1, 3)


class SplatWarp(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopSplatWarp",
            display_name="Splat Warp",
            category="DollyLoop/scene",
            description="Renders a scene from every camera of a path. No diffusion model runs.",
            search_aliases=["render scene", "parallax", "reproject", "novel view", "re-shoot"],
            inputs=[
                *_scene_and_path(),
                io.Combo.Input(
                    "fill",
                    options=["background", "grey"],
                    tooltip="What the holes show: the background continued, or the grey that Wan's controls expect.",
                ),
                io.Float.Input(
                    "rim",
                    default=100 * DEFAULT_RIM,
                    min=0,
                    max=10,
                    step=0.1,
                    optional=True,
                    tooltip="How far the mask reaches beyond each hole, in percent of the frame's shorter side.",
                ),
            ],
            outputs=[
                io.Image.Output(display_name="frames", tooltip="One for each camera."),
                io.Mask.Output(display_name="holes", tooltip="White where the scene shows nothing, ready to inpaint."),
                io.Image.Output(display_name="depth", tooltip="Inverse depth: near is white."),
                io.Float.Output(display_name="fps", tooltip="The path's frame rate."),
                io.Mask.Output(display_name="invented", tooltip="White where a filler or a model made the picture up."),
                PathSocket.Output(display_name="path", tooltip="The frames' cameras, for Score Video or a saver."),
            ],
        )

    @classmethod
    def execute(cls, scene: Scene, path: CameraPath, fill: str, rim: float = 100 * DEFAULT_RIM) -> io.NodeOutput:
        path = scene.bound(path)
        check_memory(len(path), path.frame_size, bytes_per_pixel=_NODE_BYTES_PER_PIXEL)
        make_room(len(path) * math.prod(path.frame_size) * _NODE_BYTES_PER_PIXEL)
        result = warp(scene, path, on_frame=progress(len(path)))
        holes = result.holes(rim / 100)
        if fill == "grey":
            result.image.masked_fill_(holes[:, None], 0.5)
        frames, depth = to_comfy_images(result.image), _depth_images(result.depth)
        return io.NodeOutput(frames, holes.float(), depth, path.fps, result.invented.float(), path)


class FarthestView(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopFarthestView",
            display_name="Farthest View",
            category="DollyLoop/small steps",
            description="Picks the camera that sees most of what the scene lacks. "
            "Inpaint that one view and add it, and the holes hold the same content in every frame.",
            search_aliases=["inpaint once", "key view", "last frame"],
            inputs=_scene_and_path(),
            outputs=[PathSocket.Output(display_name="camera", tooltip="A path of one frame, to warp to and add at.")],
        )

    @classmethod
    def execute(cls, scene: Scene, path: CameraPath) -> io.NodeOutput:
        return io.NodeOutput(farthest_view(scene, path)[0])


class FillHoles(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopFillHoles",
            display_name="Fill Holes",
            category="DollyLoop/scene",
            description="Fills what a path will uncover with the photo's own texture, once, so nothing flickers. "
            "No diffusion model runs.",
            search_aliases=["content-aware fill", "patchmatch", "draft", "outpaint"],
            inputs=[
                *_scene_and_path(),
                io.Int.Input("seed", default=0, min=0, max=2**64 - 1, tooltip="Another seed gives another fill."),
            ],
            outputs=[SceneSocket.Output(display_name="scene", tooltip="The scene with the filled views.")],
        )

    @classmethod
    def execute(cls, scene: Scene, path: CameraPath, seed: int) -> io.NodeOutput:
        path = scene.bound(path)
        step = progress(len(stretches(path)))
        return io.NodeOutput(fill_scene(scene, path, seed=seed, on_chunk=step))


class CheckPath(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopCheckPath",
            display_name="Check Path",
            category="DollyLoop/small steps",
            description="Before any sampling: each chunk's share of holes, and where the camera enters a surface.",
            search_aliases=["collision", "holes report", "preflight"],
            is_output_node=True,
            inputs=[*_scene_and_path(), *limit_inputs()],
            outputs=[
                io.String.Output(display_name="report", tooltip="The report as text; Preview Any shows it."),
                PathSocket.Output(display_name="path", tooltip="The same path. What takes it waits for the check."),
            ],
        )

    @classmethod
    def execute(cls, scene: Scene, path: CameraPath, **limits: Any) -> io.NodeOutput:
        cameras = scene.bound(path)
        report = survey(scene, cameras, plan_chunks(cameras, limits_from(limits))).report()
        return io.NodeOutput(report, path, ui=ui.PreviewText(report))


NODES = [SplatWarp, FarthestView, FillHoles, CheckPath]
