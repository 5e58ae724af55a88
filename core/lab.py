"""CIELAB, by OpenCV on the CPU, which is seven times as fast there as the same formulas in torch."""

from collections.abc import Callable

import cv2
import torch
from torch import Tensor


def to_lab(image: Tensor) -> Tensor:  # (3, H, W) sRGB in 0..1 -> (3, H, W) float32, on the CPU
    return _converted(image, cv2.COLOR_RGB2Lab)


def changed_in_lab(image: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:  # (3, H, W) sRGB in 0..1
    """The image after `change` has been made to its L*, a* and b*, on the CPU."""
    lab = to_lab(image)
    # OpenCV's round trip is about a level of 255 off at worst, which would add up over a long run. Here it cancels.
    difference = _converted(change(lab), cv2.COLOR_Lab2RGB) - _converted(lab, cv2.COLOR_Lab2RGB)
    return (image + difference.to(image)).clamp(0, 1)


def _converted(image: Tensor, code: int) -> Tensor:
    pixels = image.to("cpu", torch.float32).movedim(0, -1).contiguous().numpy()
    return torch.from_numpy(cv2.cvtColor(pixels, code)).movedim(-1, 0)
