"""Paths from and to the camera types of ComfyUI and of other packs."""

from typing import Any

import comfy.model_management
from comfy_api.latest import io

from ..core.cameras.conditioning import cameractrl_poses, in_room_units, wan_embedding, wan_length
from ..core.cameras.path import DEFAULT_FPS, CameraPath
from ..core.cameras.text import DEFAULT_FRAMES
from ..core.cameras.viewports import path_through_viewports
from ..core.errors import MAX_FPS, MAX_FRAMES, MAX_SIDE
from .host import PathSocket, progress
from .wiring import HIDDEN, check_models_get_the_subject


def _model_inputs(multiple: int, length_tooltip: str) -> list[io.Input]:
    return [
        PathSocket.Input("path", tooltip="The camera move."),
        io.Int.Input("width", default=832, min=multiple, max=MAX_SIDE, step=multiple, tooltip="The video's width."),
        io.Int.Input("height", default=480, min=multiple, max=MAX_SIDE, step=multiple, tooltip="The video's height."),
        io.Int.Input("length", default=0, min=0, max=MAX_FRAMES, tooltip=length_tooltip),
        io.Float.Input(
            "translation_scale",
            default=1.0,
            min=0,
            max=1000,
            step=0.05,
            tooltip="Multiplies how far the camera travels, not its turns. At 1 the subject is 3 units away.",
        ),
    ]


def _size_outputs() -> list[io.Output]:
    return [
        io.Int.Output(name, tooltip=f"The video's {name}, for the model.") for name in ("width", "height", "length")
    ]


class WanCamera(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopWanCamera",
            display_name="Path to Wan Camera",
            category="DollyLoop/camera",
            description="Drives Wan Fun Camera along any path. It takes the place of WanCameraEmbedding's presets.",
            search_aliases=["wan camera embedding", "fun camera", "plucker rays", "camera control"],
            inputs=_model_inputs(16, "The video's frames; 0 is the path's. It is rounded to Wan's 4n + 1."),
            outputs=[
                io.WanCameraEmbedding.Output("camera_embedding", tooltip="For WanCameraImageToVideo."),
                *_size_outputs(),
                io.Float.Output("fps", tooltip="The path's frame rate."),
            ],
            hidden=[*HIDDEN],
        )

    @classmethod
    def execute(cls, path: CameraPath, width: int, height: int, length: int, translation_scale: float) -> io.NodeOutput:
        check_models_get_the_subject(cls.hidden)
        length = wan_length(length or len(path))
        path = in_room_units(path, translation_scale).resampled(length).fitted((height, width))
        rays = wan_embedding(path, (height, width), progress(length))
        return io.NodeOutput(rays.to(comfy.model_management.intermediate_device()), width, height, length, path.fps)


class CameraCtrlPoses(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopCameraCtrlPoses",
            display_name="Path to CameraCtrl Poses",
            category="DollyLoop/camera",
            description="Gives a path to the CameraCtrl nodes of AnimateDiff-Evolved and WanVideoWrapper.",
            search_aliases=["cameractrl", "animatediff camera", "wanvideowrapper camera", "poses"],
            inputs=_model_inputs(8, "The video's frames; 0 is the path's."),
            outputs=[
                io.Custom("CAMERACTRL_POSES").Output("poses", tooltip="One row of 19 numbers for each frame."),
                *_size_outputs(),
            ],
            hidden=[*HIDDEN],
        )

    @classmethod
    def execute(cls, path: CameraPath, width: int, height: int, length: int, translation_scale: float) -> io.NodeOutput:
        check_models_get_the_subject(cls.hidden)
        path = in_room_units(path, translation_scale).resampled(length or len(path))
        return io.NodeOutput(cameractrl_poses(path, (height, width)), width, height, len(path))


class PathFrom3DCameras(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        camera = io.Load3DCamera.Input("camera", tooltip="The camera_info of Load 3D or Create Camera Info.")
        return io.Schema(
            node_id="DollyLoopPathFrom3DCameras",
            display_name="Path from 3D Cameras",
            category="DollyLoop/camera",
            description="Makes a smooth path through the cameras of ComfyUI's 3D nodes. The first is the photo's.",
            search_aliases=["load 3d camera", "camera info", "viewport camera", "interpolate cameras"],
            inputs=[
                io.Autogrow.Input(
                    "cameras",
                    io.Autogrow.TemplatePrefix(camera, "camera", min=1, max=32),
                    tooltip="The cameras to pass through, evenly in time. The first one's target is the subject.",
                ),
                io.Int.Input("frames", default=DEFAULT_FRAMES, min=1, max=MAX_FRAMES, tooltip="The path's length."),
                io.Float.Input("fps", default=DEFAULT_FPS, min=0.01, max=MAX_FPS, step=0.01, tooltip="The frame rate."),
                io.Boolean.Input("ease", default=False, tooltip="Start and stop gently."),
                io.Boolean.Input("loop", default=False, tooltip="Go on from the last camera back to the first."),
                io.Float.Input(
                    "aspect",
                    default=0.0,
                    min=0,
                    max=100,
                    step=0.001,
                    advanced=True,
                    tooltip="The photo's width over its height, which the lens depends on. 0 is the first viewer's.",
                ),
            ],
            outputs=[PathSocket.Output("path", tooltip="The path, relative to the first camera.")],
        )

    @classmethod
    def execute(cls, cameras: dict[str, Any], frames: int, **options: Any) -> io.NodeOutput:
        lists = [each if isinstance(each, list) else [each] for each in cameras.values() if each is not None]
        return io.NodeOutput(path_through_viewports([camera for each in lists for camera in each], frames, **options))


NODES = [WanCamera, CameraCtrlPoses, PathFrom3DCameras]
