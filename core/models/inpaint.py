"""Stable Diffusion inpainting through diffusers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..devices import pick_device
from ..seeds import plain_generator
from .hub import Say, load_pipeline

DEFAULT_INPAINTER = "stable-diffusion-v1-5/stable-diffusion-inpainting"
# CamTrol++'s. Guidance pushes from one towards the other, so two equal prompts would turn it off.
DEFAULT_PROMPT = "consistent coherent background scene outpainting"
DEFAULT_NEGATIVE_PROMPT = "blurry, low quality, distorted, artifacts"
STEPS, GUIDANCE = 25, 7.5


class Inpainter:
    """Calling it redraws one image's holes. `on_step` is called after each denoising step."""

    def __init__(
        self, pipeline: Any, prompt: str, negative_prompt: str, *, on_step: Callable[[], object] | None = None
    ) -> None:
        self.pipeline, self.prompt, self.negative_prompt, self.on_step = pipeline, prompt, negative_prompt, on_step

    def __call__(self, image: Tensor, holes: Tensor, seed: int) -> Tensor:  # (3, H, W), (H, W) bool
        def stepped(_pipeline: object, _step: int, _time: object, state: dict[str, Tensor]) -> dict[str, Tensor]:
            if self.on_step:
                self.on_step()
            return state

        return (
            self.pipeline(
                self.prompt,
                negative_prompt=self.negative_prompt,
                image=image[None],
                mask_image=holes[None, None].float(),
                height=image.shape[1],
                width=image.shape[2],
                num_inference_steps=STEPS,
                guidance_scale=GUIDANCE,
                generator=plain_generator(seed),
                output_type="pt",
                callback_on_step_end=stepped,
            )
            .images[0]
            .to(image)
        )


def load_inpainter(
    name: str = DEFAULT_INPAINTER,
    device: torch.device | None = None,
    prompt: str | None = None,
    negative_prompt: str | None = None,
    *,
    offload: bool = False,
    say: Say | None = None,
) -> Inpainter:
    """A prompt that is not given is the paper's, and the device the best one present."""
    # The safety checker answers a false alarm with a black picture, which every later frame would be warped from.
    without_checker = {"safety_checker": None, "requires_safety_checker": False}
    pipeline = load_pipeline(
        "StableDiffusionInpaintPipeline",
        "inpainting model",
        name,
        device or pick_device(),
        offload=offload,
        say=say,
        **without_checker,
    )
    from diffusers import EulerDiscreteScheduler

    # As ComfyUI's `euler` on its `simple` schedule.
    pipeline.scheduler = EulerDiscreteScheduler.from_config(pipeline.scheduler.config, timestep_spacing="trailing")
    return Inpainter(
        pipeline,
        DEFAULT_PROMPT if prompt is None else prompt,
        DEFAULT_NEGATIVE_PROMPT if negative_prompt is None else negative_prompt,
    )
