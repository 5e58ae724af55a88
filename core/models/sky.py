"""Finds the sky in ZoeDepth's own features, since its depth puts the sky anywhere, even in front of buildings.

The head is a logistic regression on each patch's token. tools/fit_sky.py fits it to model-labelled boxes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from einops import rearrange
from safetensors.torch import load_file
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

HEAD_FILE = Path(__file__).with_name("sky.safetensors")
LAYERS = (15, 18)  # of the backbone's 24
PATCH = 16  # a token's side, in the network's pixels
_SURE = 3.0  # the logit of 95%; a region that is this sure over less than a token's area is a speck
_ROUNDING = 2**-8  # how far saving in bfloat16 can move a weight, as a part of it
_UNDERFLOW = 2**-24  # the step between float16's smallest numbers


@dataclass(frozen=True, eq=False)
class SkyHead:
    weight: Tensor  # (C,)
    bias: Tensor  # ()

    def logits(self, features: Tensor) -> Tensor:  # (..., C) -> (...)
        return features @ self.weight.to(features) + self.bias.to(features)


def sky_head_for(network: Any) -> SkyHead | None:
    """The head, if `network` is the checkpoint that it was fitted to, wherever that was loaded from."""
    config = network.config
    if config.model_type != "zoedepth" or [bins["name"] for bins in config.bin_configurations] != ["nyu", "kitti"]:
        return None
    saved, own = load_file(HEAD_FILE), fingerprint(network)
    fitted = saved["fingerprint"]
    if own.shape != fitted.shape or not torch.allclose(own, fitted, rtol=_ROUNDING, atol=_UNDERFLOW):
        return None
    return SkyHead(saved["weight"], saved["bias"])


def fingerprint(network: Any) -> Tensor:
    """The backbone's first filter, which tells one training run from another."""
    filters = (each[0].detach() for each in network.backbone.parameters() if each.ndim == 4)
    return next(filters, torch.empty(0)).flatten().to("cpu", torch.float32, copy=True)


def token_features(
    hidden_states: Sequence[Tensor],  # (1, 1 + rows * columns, D) after each layer, from none of them to all
    pixel_values: Tensor,  # (1, 3, rows * PATCH, columns * PATCH)
) -> Tensor:  # (rows, columns, C)
    layers = [hidden_states[layer][0, 1:].float() for layer in LAYERS]  # the first token is the class token
    features = torch.cat([F.layer_norm(tokens, tokens.shape[-1:]) for tokens in layers], dim=-1)
    return rearrange(features, "(rows columns) c -> rows columns c", rows=pixel_values.shape[-2] // PATCH)


def padding_of(size: tuple[int, int]) -> tuple[int, int]:
    """How many rows and columns ZoeDepth's processor mirrors onto each side of a photo, before it resizes it."""
    return int(3 * math.sqrt(size[0] / 2)), int(3 * math.sqrt(size[1] / 2))


def sky_mask(
    logits: Tensor,  # (rows, columns), over the padded photo
    size: tuple[int, int],
    padding: tuple[int, int],
) -> Tensor | None:  # (H, W) bool
    """Where the sky is, to about a token, or None if there is none."""
    (height, width), (top, left) = size, padding
    padded = (height + 2 * top, width + 2 * left)
    token_area = math.prod(padded) / logits.numel()
    logits = F.interpolate(logits[None, None], padded, mode="bilinear")[0, 0, top : top + height, left : left + width]
    regions = torch.from_numpy(ndimage.label((logits > 0).cpu().numpy())[0]).to(logits.device)
    sure_area = torch.bincount(regions[logits > _SURE], minlength=int(regions.max()) + 1)
    kept = sure_area >= token_area
    return kept[regions] if kept.any() else None
