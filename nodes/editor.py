"""The two nodes with a 3D view. The view itself is in web/."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io
from torch import Tensor

from ..core.cameras.keyframes import DEFAULT_KEYFRAMES, parse_keyframes
from ..core.cameras.path import DEFAULT_FPS, CameraPath
from ..core.cameras.text import DEFAULT_FRAMES, parse_moves
from ..core.depth.sources import DEFAULT_RANGE
from ..core.errors import MAX_FPS, MAX_FRAMES
from ..core.preview.data import Preview, as_shown, loop_links, write_preview
from ..core.preview.picture import draw_preview
from ..core.scene.scene import Scene
from ..core.smallstep.chunks import plan_chunks
from .add_view import lifted
from .chunk_loop import limit_inputs, limits_from
from .depth import INVERSE, depth_input
from .host import PathSocket, SceneSocket, from_comfy_images, to_comfy_images


def _ui(preview: Preview) -> dict[str, Any]:
    return {"dollyloop_preview": [write_preview(preview, Path(folder_paths.get_temp_directory()))]}


class PreviewCameraPath(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopPreviewCameraPath",
            display_name="Preview Camera Path",
            category="DollyLoop/camera",
            description="Shows a path in 3D, and plays the view through its camera, before anything is generated.",
            search_aliases=["view camera path", "trajectory viewer", "3d preview", "point cloud", "frustum"],
            is_output_node=True,
            inputs=[
                PathSocket.Input("path", tooltip="The path to show."),
                SceneSocket.Input("scene", optional=True, tooltip="From Add View: shows the photo, and the holes."),
                *limit_inputs(),
            ],
            outputs=[io.Image.Output("picture", tooltip="The path from above and from the side, for headless runs.")],
        )

    @classmethod
    def execute(cls, path: CameraPath, scene: Scene | None = None, **limits: Any) -> io.NodeOutput:
        if scene:
            path = scene.bound(path)
        elif path.intrinsics[0, 0, 0] == path.intrinsics[0, 1, 1]:  # a built path has no shape until it meets a photo
            path = path.fitted((9, 16))
        boundaries = [chunk.frames[0] for chunk in plan_chunks(path, limits_from(limits))[1:]]
        preview = Preview(path, scene or Scene(), boundaries, loop_links(path))
        return io.NodeOutput(to_comfy_images(draw_preview(preview)[None]), ui=_ui(preview))


class CameraKeyframes(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopCameraKeyframes",
            display_name="Camera Keyframes",
            category="DollyLoop/camera",
            description="Draws a camera move by hand, in 3D, with a live view of the photo through the camera.",
            search_aliases=["path editor", "camera editor", "animate camera", "spline", "keyframe editor"],
            is_output_node=True,
            inputs=[
                io.Int.Input(
                    "frames", default=DEFAULT_FRAMES, min=1, max=MAX_FRAMES, tooltip="The move's length in frames."
                ),
                io.Float.Input("fps", default=DEFAULT_FPS, min=0.01, max=MAX_FPS, step=0.01, tooltip="The frame rate."),
                io.String.Input(
                    "keyframes",
                    default=DEFAULT_KEYFRAMES,
                    advanced=True,
                    tooltip="The JSON that the editor writes. Copy it to share a move, or set it headless.",
                ),
                io.Image.Input("photo", optional=True, tooltip="The photo or clip to show in the editor."),
                depth_input(
                    optional=True,
                    tooltip="Its depth, as for Add View. Without it the photo is shown flat. The path ignores both.",
                ),
                SceneSocket.Input("scene", optional=True, tooltip="From Join Photos: shown in place of a photo."),
            ],
            outputs=[PathSocket.Output("path", tooltip="The path through the keyframes.")],
        )

    @classmethod
    def execute(
        cls,
        frames: int,
        fps: float,
        keyframes: str,
        photo: Tensor | None = None,
        depth: Any = None,
        scene: Scene | None = None,
    ) -> io.NodeOutput:
        path, scene = parse_keyframes(keyframes, frames, fps=fps), scene or Scene()
        if photo is not None and not scene:
            # With the photo's own lens: the editor applies the user's as they type it.
            still = replace(parse_moves("hold", len(photo)), focus=path.focus)
            photo = as_shown(from_comfy_images(photo)).movedim(1, -1)
            depth = photo.new_ones(photo.shape[:3]) if depth is None else depth
            scene = lifted(photo, depth, still, "generated", INVERSE, DEFAULT_RANGE)[0]
        return io.NodeOutput(path, ui=_ui(Preview(path, scene)))


NODES = [PreviewCameraPath, CameraKeyframes]
