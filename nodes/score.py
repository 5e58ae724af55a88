"""Score Video."""

import json
from functools import cache, lru_cache

import numpy as np
import torch
from comfy_api.latest import io, ui
from torch import Tensor

from ..core.cameras.path import CameraPath
from ..core.metrics import score_video
from ..core.metrics.plots import plot_score
from ..core.metrics.score import check_lengths
from ..core.models.depth import DepthModel
from ..core.models.features import FeatureModel, load_feature_model
from .depth import DepthModelSocket
from .host import Managed, PathSocket, from_comfy_images, progress
from .wiring import HIDDEN, check_is_the_videos


@cache
def _features() -> Managed[FeatureModel]:
    return Managed(load_feature_model())


class ScoreVideo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopScoreVideo",
            display_name="Score Video",
            category="DollyLoop/results",
            description="Measures how well a video follows its camera path, and whether it drifts, freezes or jumps.",
            search_aliases=["metrics", "evaluate", "fpa", "zmr", "epipolar error", "consistency", "drift"],
            is_output_node=True,
            hidden=[*HIDDEN],
            inputs=[
                io.Image.Input("frames", tooltip="The video, before any frame interpolation."),
                PathSocket.Input("path", tooltip="Its cameras, from the node that made the video."),
                io.Boolean.Input(
                    "use_dino",
                    default=False,
                    tooltip="Add the perceptual metrics. Downloads DINOv2-small (88 MB) once.",
                ),
                DepthModelSocket.Input(
                    "depth_model", optional=True, tooltip="A metric depth model, to find collisions."
                ),
                io.Int.Input(
                    "stride",
                    default=0,
                    min=0,
                    max=1000,
                    optional=True,
                    advanced=True,
                    tooltip="Frames between those that the motion metrics compare. 0 picks it as CamTrol++ does.",
                ),
            ],
            outputs=[
                io.String.Output(display_name="report", tooltip="The scores as text."),
                io.Image.Output(display_name="plots", tooltip="Each metric, frame by frame."),
                io.String.Output(display_name="json", tooltip="The scores and their per-frame values, for programs."),
            ],
        )

    @classmethod
    def execute(
        cls,
        frames: Tensor,
        path: CameraPath,
        use_dino: bool,
        depth_model: Managed[DepthModel] | None = None,
        stride: int = 0,
    ) -> io.NodeOutput:
        check_is_the_videos(cls.hidden, path)
        check_lengths(len(frames), path)
        # Loading one network may push the other off the GPU, and loading is slow, so ask only on a change of network.
        load = lru_cache(1)(lambda network: network.load(2**30))
        features = _features() if use_dino else None
        score = score_video(
            from_comfy_images(frames),
            path,
            features=(lambda image: load(features)(image)) if features else None,
            depth=(lambda image: load(depth_model)(image)) if depth_model else None,
            stride=stride or None,
            on_frame=progress(len(path)),
        )
        plots = torch.from_numpy(np.array(plot_score(score)))[None] / 255
        shown = {**ui.PreviewImage(plots, cls=cls).as_dict(), "text": [score.report()]}
        return io.NodeOutput(score.report(), plots, json.dumps(score.to_json(per_frame=True)), ui=shown)


NODES = [ScoreVideo]
