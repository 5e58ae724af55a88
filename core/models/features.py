"""Patch features from DINOv2, for comparing frames."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .hub import loading

DEFAULT_FEATURE_MODEL = "facebook/dinov2-small"
_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


class FeatureModel(nn.Module):
    """Calling it on a (3, H, W) image in 0..1 gives (C, rows, columns) features that span the whole image."""

    def __init__(self, network: nn.Module, patch: int) -> None:
        super().__init__()
        self.network, self.patch = network, patch

    @torch.no_grad()
    def forward(self, image: Tensor) -> Tensor:
        rows, columns = (round(side / self.patch) for side in image.shape[1:])
        pixels = functional.interpolate(image[None], (rows * self.patch, columns * self.patch), mode="bilinear")
        mean, std = pixels.new_tensor(_IMAGENET)[..., None, None]
        tokens = self.network(((pixels - mean) / std).to(next(self.parameters()))).last_hidden_state[0]
        return tokens[-rows * columns :].T.reshape(-1, rows, columns)


def load_feature_model(name: str = DEFAULT_FEATURE_MODEL) -> FeatureModel:
    """Load a DINOv2 by hub id or folder, never running the repository's code."""
    from transformers import AutoModel

    with loading("feature model", name):
        network = AutoModel.from_pretrained(name, trust_remote_code=False).float().eval()
        return FeatureModel(network, int(network.config.patch_size))
