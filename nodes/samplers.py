"""The stitching sampler, the paper's baselines, and the photos that they can start from."""

import math
import time
from functools import partial
from typing import Any

import comfy.model_management
import comfy.utils
import torch
from comfy_api.latest import io
from einops import rearrange
from PIL import Image
from torch import Tensor

from ..core.cameras.path import CameraPath
from ..core.errors import MAX_FRAMES, DollyLoopError
from ..core.stitching import Denoiser, Pin, Progress, WindowPlan, autoregress, pin_photos, stitch, stochsync
from ..core.stitching.running import check_window_length
from ..core.stitching.sketch import DEFAULT_HOLD
from .depth import depth_input, depths_for
from .host import PathSocket, from_comfy_image, to_comfy_images
from .stitching import (
    CATEGORY,
    DenoiserSocket,
    ManagedDenoiser,
    Step,
    StepSocket,
    WindowsSocket,
    guidance_input,
    steps_input,
)
from .wiring import HIDDEN, check_has_the_photos_subject

PhotosSocket = io.Custom("DOLLYLOOP_PHOTOS")  # a tuple of Pins


class LivePreview:
    """Moves the node's bar, lets the user cancel, and shows frames from along the path as the model expects them."""

    _COLUMNS, _ROWS, _SECONDS = 4, 3, 0.5

    def __init__(self, model: Denoiser, frames: int) -> None:
        count = min(frames, self._COLUMNS * self._ROWS)
        self._places = {place * frames // count: place for place in range(count)}
        self._columns = min(count, self._COLUMNS)
        self._sheet = torch.zeros(math.ceil(count / self._columns) * self._columns, *model.shape, device=model.device)
        self._model, self._bar, self._due = model, comfy.utils.ProgressBar(1), 0.0

    def __call__(self, progress: Progress) -> None:
        comfy.model_management.throw_exception_if_processing_interrupted()
        for frame, clean in zip(progress.frames, progress.clean):
            if frame in self._places:
                self._sheet[self._places[frame]] = clean
        preview = None
        if time.monotonic() >= self._due or progress.done == progress.total:
            sheet = rearrange(self._model.decode(self._sheet), "(y x) c h w -> (y h) (x w) c", x=self._columns)
            preview = ("JPEG", Image.fromarray((sheet * 255).byte().cpu().numpy()), 1024)
            self._due = time.monotonic() + self._SECONDS
        self._bar.update_absolute(progress.done, progress.total, preview)


def _model_input() -> io.Input:
    return DenoiserSocket.Input("model", tooltip="From Load DFoT.")


def _seed_input() -> io.Input:
    return io.Int.Input(
        "seed", default=0, min=0, max=2**53 - 1, control_after_generate=True, tooltip="Each seed is another scene."
    )


def _video_outputs() -> list[io.Output]:
    return [
        io.Image.Output(display_name="frames", tooltip="One square frame per camera."),
        io.Float.Output(display_name="fps", tooltip="The path's frame rate."),
        PathSocket.Output(display_name="path", tooltip="The frames' cameras, for Score Video or Save 3D Dataset."),
    ]


class PinPhoto(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopPinPhoto",
            display_name="Pin Photo",
            category=CATEGORY,
            description="Makes a frame of a stitched video show a photo. Chain several to walk from one to the next.",
            search_aliases=["start image", "keyframe", "image to video", "context frame"],
            inputs=[
                io.Image.Input("image", tooltip="The photo. Its central square becomes the frame."),
                io.Int.Input("frame", default=0, min=0, max=MAX_FRAMES - 1, tooltip="Where on the path, from 0."),
                depth_input(
                    optional=True,
                    tooltip="As for Add View. It is needed unless the camera only turns on the spot.",
                ),
                PhotosSocket.Input("photos", optional=True, tooltip="Photos pinned so far."),
            ],
            outputs=[PhotosSocket.Output(display_name="photos", tooltip="For a sampler, or the next Pin Photo.")],
        )

    @classmethod
    def execute(cls, image: Tensor, frame: int, depth: Any = None, photos: tuple[Pin, ...] = ()) -> io.NodeOutput:
        photo = from_comfy_image(image, "image")
        return io.NodeOutput((*photos, Pin(frame, photo, None if depth is None else depths_for(photo[None], depth)[0])))


class StitchSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopStitchSampler",
            display_name="Stitch Sampler",
            category=CATEGORY,
            description="Samples the whole path at once, so that the scene never blocks the camera and loops close.",
            search_aliases=["generative view stitching", "gvs", "long video", "seamless loop", "walkthrough"],
            inputs=[
                _model_input(),
                WindowsSocket.Input("windows", tooltip="From the Window Scheduler, which also carries the path."),
                StepSocket.Input("step", tooltip="From Omni-Guided DDIM Step."),
                _seed_input(),
                PhotosSocket.Input(
                    "photos", optional=True, tooltip="From Pin Photo. Without any, the scene is made up."
                ),
                io.Float.Input(
                    "hold",
                    default=DEFAULT_HOLD,
                    min=0,
                    max=1,
                    step=0.05,
                    optional=True,
                    advanced=True,
                    tooltip="The share of the steps in which frames follow what they see of the photos. 0 only pins.",
                ),
            ],
            outputs=_video_outputs(),
            hidden=[*HIDDEN],
        )

    @classmethod
    def execute(
        cls,
        model: ManagedDenoiser,
        windows: WindowPlan,
        step: Step,
        seed: int,
        photos: tuple[Pin, ...] = (),
        hold: float = DEFAULT_HOLD,
    ) -> io.NodeOutput:
        check_window_length(windows, model.window)
        check_has_the_photos_subject(cls.hidden, windows.path)
        path, given, sketch = pin_photos(photos, windows.path, model.size, hold=hold)
        denoiser = model.load()
        preview = LivePreview(denoiser, len(path))
        video = stitch(
            denoiser,
            path,
            windows=windows,
            **step._asdict(),
            seed=seed,
            given=given,
            sketch=sketch,
            on_progress=preview,
        )
        return io.NodeOutput(to_comfy_images(video), path.fps, path)


class BaselineSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopBaselineSampler",
            display_name="Baseline Sampler",
            category=CATEGORY,
            description="The two samplers that the stitching paper compares with, on the same model and path.",
            search_aliases=["autoregressive", "history guidance", "stochsync", "rollout"],
            inputs=[
                _model_input(),
                PathSocket.Input("path", tooltip="The cameras, one per frame."),
                io.Combo.Input(
                    "method",
                    options=["autoregressive", "stochsync"],
                    tooltip="Autoregressive continues from earlier frames. StochSync redraws shifting windows.",
                ),
                steps_input("Denoising steps for each window; in StochSync, for the first of its 25 rounds."),
                guidance_input("guidance", 3, "0 is none, so 3 is the scale of 4 that the paper gives both methods."),
                _seed_input(),
                PhotosSocket.Input("photos", optional=True, tooltip="From Pin Photo, for autoregressive only."),
                io.Boolean.Input(
                    "close_loops",
                    default=True,
                    optional=True,
                    advanced=True,
                    tooltip="Use the method's own loop closing. On a loop it makes autoregression 4 times slower.",
                ),
            ],
            outputs=_video_outputs(),
            hidden=[*HIDDEN],
        )

    @classmethod
    def execute(
        cls,
        model: ManagedDenoiser,
        path: CameraPath,
        method: str,
        steps: int,
        guidance: float,
        seed: int,
        photos: tuple[Pin, ...] = (),
        close_loops: bool = True,
    ) -> io.NodeOutput:
        if photos and method == "stochsync":
            raise DollyLoopError("StochSync got a photo, but it cannot take one; choose autoregressive or remove it.")
        check_has_the_photos_subject(cls.hidden, path)
        path, given, _ = pin_photos(photos, path, model.size, hold=0)
        denoiser = model.load()
        sample = stochsync if method == "stochsync" else partial(autoregress, given=given)
        preview = LivePreview(denoiser, len(path))
        video = sample(
            denoiser, path, steps=steps, guidance=guidance, seed=seed, close_loops=close_loops, on_progress=preview
        )
        return io.NodeOutput(to_comfy_images(video), path.fps, path)


NODES = [PinPhoto, StitchSampler, BaselineSampler]
