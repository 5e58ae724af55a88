"""Monocular depth from any transformers depth model."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ..bars import content_of, cropped, uncropped
from ..depth.sources import Depth
from ..errors import DollyLoopError
from ..filters import size_of
from .hub import loading
from .sky import padding_of, sky_head_for, sky_mask, token_features

DEFAULT_DEPTH_MODEL = "Intel/zoedepth-nyu-kitti"
OUTPUTS = ("auto", "metric", "relative")


class DepthModel(nn.Module):
    """A transformers network with its processor. Calling it on a (3, H, W) image in 0..1 gives that image's depth."""

    def __init__(self, network: nn.Module, processor: Any, *, relative: bool) -> None:
        super().__init__()
        self.network, self.processor, self.relative = network, processor, relative
        self.sky_head = sky_head_for(network)

    @torch.no_grad()
    def forward(self, image: Tensor) -> Depth:
        """The network is not shown a picture's bars, which it would take for a frame right before the lens."""
        content, size = content_of(image), size_of(image)
        depth = self._estimate(inner := cropped(image, content))
        return replace(
            depth,
            values=uncropped(depth.values, content, size),
            sky=None if depth.sky is None else uncropped(depth.sky.float(), content, size) > 0,
            focal=depth.focal and depth.focal * max(size_of(inner)) / max(size),
        )

    def _estimate(self, image: Tensor) -> Depth:
        size, weight = size_of(image), next(self.network.parameters())
        picture = image.cpu().mul(255).round().clamp(0, 255).byte()
        inputs = self.processor(images=picture, input_data_format="channels_first", return_tensors="pt")
        pixel_values = inputs["pixel_values"].to(weight)
        wanted = {} if self.sky_head is None else {"output_hidden_states": True}
        output = self.network(pixel_values=pixel_values, **wanted)
        # ZoeDepth's processor pads the image, and needs the source's size to cut that off again.
        padded = {"source_sizes": [size]} if type(self.processor).__name__.startswith("ZoeDepth") else {}
        result = self.processor.post_process_depth_estimation(output, target_sizes=[size], **padded)[0]
        focal, sky = result.get("focal_length"), None
        if self.sky_head is not None:
            logits = self.sky_head.logits(token_features(output.hidden_states, pixel_values)).to(image.device)
            sky = sky_mask(logits, size, padding_of(size) if self.processor.do_pad else (0, 0))
        return Depth(
            result["predicted_depth"].reshape(size).to(image.device, torch.float32),
            relative=self.relative,
            sky=sky,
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
