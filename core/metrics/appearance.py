"""Colour and sharpness."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..lab import to_lab

_LUMA = (0.299, 0.587, 0.114)


def lab(picture: np.ndarray) -> np.ndarray:  # (H, W, 3) sRGB in 0..1 -> CIELAB
    return to_lab(torch.from_numpy(picture).movedim(-1, 0)).movedim(0, -1).contiguous().numpy()


def color_difference(image: Tensor, reference: Tensor) -> float:  # (3, H, W) in 0..1
    """Delta E (CIE 1976) between the mean colours of two pictures of the same view."""
    return float((to_lab(image) - to_lab(reference)).double().mean((1, 2)).norm())


def sharpness(images: Tensor) -> Tensor:  # (..., 3, H, W) -> (...)
    """The mean size of the Laplacian of the brightness. It depends on what is shown too."""
    luma = torch.einsum("...chw,c->...hw", images, images.new_tensor(_LUMA))
    wide = functional.pad(luma.reshape(-1, *luma.shape[-2:]), (1, 1, 1, 1), "replicate")
    around = (wide[:, :-2, 1:-1] + wide[:, 2:, 1:-1]).add_(wide[:, 1:-1, :-2]).add_(wide[:, 1:-1, 2:])
    return around.view_as(luma).sub_(luma, alpha=4).abs_().mean((-2, -1))
