"""What a stitching run is made of: the model, the windows and the step."""

from typing import Any, NamedTuple

import comfy.model_management
import folder_paths
import torch
from comfy_api.latest import io

from ..core.cameras.path import CameraPath
from ..core.errors import DollyLoopError
from ..core.models.dfot import DFoT, load_dfot
from ..core.models.dfot.checkpoint import MAX_RESOLUTION, PRECISIONS
from ..core.models.dfot.uvit import STRIDE
from ..core.stitching import Guidance, WindowPlan, plan_windows
from ..core.stitching.batches import MAX_BATCH
from ..core.stitching.step import MAX_GUIDANCE, MAX_STEPS, check_step
from ..core.stitching.windows import parse_windows
from .host import Managed, PathSocket

CATEGORY = "DollyLoop/stitching"
DenoiserSocket = io.Custom("DOLLYLOOP_DENOISER")  # a ManagedDenoiser
WindowsSocket = io.Custom("DOLLYLOOP_WINDOWS")  # a WindowPlan
StepSocket = io.Custom("DOLLYLOOP_STEP")  # a Step

_FOLDER = "diffusion_models"


class ManagedDenoiser:
    """A denoiser whose sizes can be read at any time, and whose weights ComfyUI moves."""

    def __init__(self, model: DFoT) -> None:
        self.size, self.window = model.size, model.window
        self._managed, self._working_bytes = Managed(model), MAX_BATCH * model.window_bytes

    def load(self) -> DFoT:
        return self._managed.load(self._working_bytes)


class Step(NamedTuple):
    steps: int
    eta: float
    guidance: Guidance


def steps_input(tooltip: str) -> io.Input:
    return io.Int.Input("steps", default=50, min=1, max=MAX_STEPS, tooltip=tooltip)


def guidance_input(name: str, default: float, tooltip: str, **more: Any) -> io.Input:
    return io.Float.Input(name, default=default, min=0, max=MAX_GUIDANCE, step=0.05, tooltip=tooltip, **more)


class LoadDFoT(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        names = sorted(folder_paths.get_filename_list(_FOLDER), key=lambda name: "dfot" not in name.lower())
        return io.Schema(
            node_id="DollyLoopLoadDFoT",
            display_name="Load DFoT",
            category=CATEGORY,
            description="Loads the camera-guided video model that stitching runs on. No code in the file is run.",
            search_aliases=["diffusion forcing", "gvs model", "realestate10k", "re10k"],
            inputs=[
                io.Combo.Input(
                    "model_name",
                    options=names,
                    tooltip="DFoT_RE10K.ckpt or a safetensors copy, in models/diffusion_models.",
                ),
                io.Int.Input(
                    "resolution",
                    default=256,
                    min=STRIDE,
                    max=MAX_RESOLUTION,
                    step=STRIDE,
                    optional=True,
                    advanced=True,
                    tooltip="The side it was trained at: 256 for the released checkpoint. Upscale afterwards.",
                ),
                io.Combo.Input(
                    "precision",
                    options=list(PRECISIONS),
                    optional=True,
                    advanced=True,
                    tooltip="Auto is float16 on a GPU that runs it well, and float32 elsewhere.",
                ),
                io.Boolean.Input(
                    "compile",
                    default=False,
                    optional=True,
                    advanced=True,
                    tooltip="Use torch.compile: faster steps after a slow first one. On a GPU it needs Triton.",
                ),
            ],
            outputs=[DenoiserSocket.Output(display_name="model", tooltip="For the Stitch or the Baseline Sampler.")],
        )

    @classmethod
    def execute(
        cls, model_name: str, resolution: int = 256, precision: str = "auto", compile: bool = False
    ) -> io.NodeOutput:
        if model_name not in folder_paths.get_filename_list(_FOLDER):
            raise DollyLoopError(f"There is no {model_name!r} in models/{_FOLDER}; put DFoT_RE10K.ckpt there.")
        half = comfy.model_management.should_use_fp16(comfy.model_management.get_torch_device())
        model = load_dfot(
            folder_paths.get_full_path_or_raise(_FOLDER, model_name),
            resolution=resolution,
            device="cpu",
            dtype=PRECISIONS.get(precision) or (torch.float16 if half else torch.float32),
            compile=compile,
        )
        return io.NodeOutput(ManagedDenoiser(model))


class WindowScheduler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopWindowScheduler",
            display_name="Window Scheduler",
            category=CATEGORY,
            description="Cuts a path into overlapping windows, and links the places that it comes back to.",
            search_aliases=["loop closing", "cyclic conditioning", "context windows", "gvs"],
            has_intermediate_output=True,
            inputs=[
                PathSocket.Input("path", tooltip="The cameras, one per frame. Any number from 1 up."),
                io.Boolean.Input(
                    "close_loops", default=True, tooltip="Make the path find the same scene wherever it comes back."
                ),
                io.Int.Input(
                    "chunk",
                    default=4,
                    min=1,
                    max=100,
                    optional=True,
                    advanced=True,
                    tooltip="The frames that a window updates. For DFoT, chunk + 2 x overlap must be 8.",
                ),
                io.Int.Input(
                    "overlap",
                    default=2,
                    min=0,
                    max=100,
                    optional=True,
                    advanced=True,
                    tooltip="The frames of context on each side of a chunk.",
                ),
                io.String.Input(
                    "spatial_windows",
                    default="",
                    multiline=True,
                    optional=True,
                    advanced=True,
                    placeholder="22 23 0-3 4 5",
                    tooltip="Your own loop windows in place of the found ones: one a line, with a chunk in the middle.",
                ),
            ],
            outputs=[WindowsSocket.Output(display_name="windows", tooltip="The path with its windows.")],
        )

    @classmethod
    def execute(
        cls, path: CameraPath, close_loops: bool, chunk: int = 4, overlap: int = 2, spatial_windows: str = ""
    ) -> io.NodeOutput:
        spatial = (parse_windows(spatial_windows) or None) if close_loops else []
        plan = plan_windows(path, chunk=chunk, overlap=overlap, spatial=spatial)
        return io.NodeOutput(plan, ui={"dollyloop_windows": [_chart(plan)]})


def _chart(plan: WindowPlan) -> dict[str, object]:
    sizes = {"frames": len(plan.path), "chunk": plan.chunk, "overlap": plan.overlap}
    return {**sizes, "temporal": plan.temporal, "spatial": plan.spatial}


class OmniGuidedStep(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        rare = {"optional": True, "advanced": True}
        return io.Schema(
            node_id="DollyLoopOmniGuidedStep",
            display_name="Omni-Guided DDIM Step",
            category=CATEGORY,
            description="How the Stitch Sampler denoises: its steps, its fresh noise and its guidance.",
            search_aliases=["omni guidance", "ddim", "eta", "stochasticity", "gvs"],
            inputs=[
                steps_input("Denoising steps. Time grows with them; with few, neighbouring windows agree less."),
                io.Float.Input(
                    "eta",
                    default=0.9,
                    min=0,
                    max=1,
                    step=0.05,
                    tooltip="Fresh noise at each step. More is steadier but smoother; try 0.8 for two laps.",
                ),
                guidance_input(
                    "guidance", 1, "Pull towards the camera and the neighbouring frames. 0 halves the time."
                ),
                guidance_input(
                    "camera_guidance", 0, "A further pull towards the camera alone, in one more pass.", **rare
                ),
                guidance_input("neighbour_guidance", 0, "The same for the neighbouring frames alone.", **rare),
            ],
            outputs=[StepSocket.Output(display_name="step", tooltip="For the Stitch Sampler.")],
        )

    @classmethod
    def execute(
        cls, steps: int, eta: float, guidance: float, camera_guidance: float = 0, neighbour_guidance: float = 0
    ) -> io.NodeOutput:
        step = Step(steps, eta, Guidance(guidance, camera_guidance, neighbour_guidance))
        check_step(*step)
        return io.NodeOutput(step)


NODES = [LoadDFoT, WindowScheduler, OmniGuidedStep]
