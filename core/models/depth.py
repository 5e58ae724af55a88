"""Monocular depth from any transformers depth model."""

from typing import Any

import torch
from torch import Tensor, nn

from ..depth.sources import Depth
from ..errors import DollyLoopError
from .hub import loading

DEFAULT_DEPTH_MODEL = "Intel/zoedepth-nyu-kitti"
OUTPUTS = ("auto", "metric", "relative")


class DepthModel(nn.Module):
    """A transformers network with its processor. Calling it on a (3, H, W) image in 0..1 gives that image's depth."""

    def __init__(self, network: nn.Module, processor: Any, *, relative: bool) -> None:
        super().__init__()
        self.network, self.processor, self.relative = network, processor, relative

    @torch.no_grad()
    def forward(self, image: Tensor) -> Depth:
        size, weight = tuple(image.shape[-2:]), next(self.network.parameters())
        picture = image.cpu().mul(255).round().clamp(0, 255).byte()
        inputs = self.processor(images=picture, input_data_format="channels_first", return_tensors="pt")
        output = self.network(pixel_values=inputs["pixel_values"].to(weight))
        # ZoeDepth's processor pads the image, and needs the source's size to cut that off again.
        padded = {"source_sizes": [size]} if type(self.processor).__name__.startswith("ZoeDepth") else {}
        result = self.processor.post_process_depth_estimation(output, target_sizes=[size], **padded)[0]
        focal = result.get("focal_length")
        return Depth(
            result["predicted_depth"].reshape(size).to(image.device, torch.float32),
            relative=self.relative,
            focal=None if focal is None else float(focal) / max(size),
        )


def load_depth_model(name: str = DEFAULT_DEPTH_MODEL, *, output: str = "auto") -> DepthModel:
    """Load by hub id or folder, never running the repository's code.

    `output` says what the model predicts: "metric" depth, "relative" inverse depth, or "auto" to tell from its config.
    """
    from transformers import AutoImageProcessor, AutoModelForDepthEstimation

    if output not in OUTPUTS:
        raise DollyLoopError(f"A depth model's output cannot be {output!r}; choose one of {', '.join(OUTPUTS)}.")
    with loading("depth model", name):
        network = AutoModelForDepthEstimation.from_pretrained(name, trust_remote_code=False).float().eval()
        processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    relative = _is_relative(network.config) if output == "auto" else output == "relative"
    return DepthModel(network, processor, relative=relative)


def _is_relative(config: Any) -> bool:
    if config.model_type == "dpt":  # MiDaS, unless it is one of DINOv2's metric heads
        return getattr(config.backbone_config, "model_type", None) != "dinov2"
    return getattr(config, "depth_estimation_type", "metric") == "relative"
