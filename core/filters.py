"""Image filters over the last two dimensions. Those that OpenCV has run there, whatever the tensor's device."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

Size = tuple[int, int]  # (height, width)


def size_of(picture: Tensor) -> Size:
    return picture.shape[-2], picture.shape[-1]


def within(size: Size, side: int) -> Size:
    """`size`, reduced until its longer side is at most `side`."""
    shrink = min(side / max(size), 1)
    return max(round(size[0] * shrink), 1), max(round(size[1] * shrink), 1)


def _by_plane(values: Tensor, work: Callable[[np.ndarray], np.ndarray]) -> Tensor:
    if values.ndim > 2:
        return torch.stack([_by_plane(each, work) for each in values])
    plane = values.to("cpu", torch.uint8 if values.dtype == torch.bool else torch.float32)
    return torch.from_numpy(work(plane.numpy())).to(values)


def dilate(values: Tensor, radius: int) -> Tensor:
    """The maximum over a square. A mask stays boolean."""
    return _by_plane(values, lambda plane: cv2.dilate(plane, np.ones((2 * radius + 1,) * 2, np.uint8)))


def erode(values: Tensor, radius: int) -> Tensor:
    """The minimum over a square. A mask stays boolean."""
    return _by_plane(values, lambda plane: cv2.erode(plane, np.ones((2 * radius + 1,) * 2, np.uint8)))


def blur(values: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur, with `sigma` in pixels."""
    return _by_plane(values, lambda plane: cv2.GaussianBlur(plane, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE))


def resize(values: Tensor, size: Size, mode: str = "bilinear") -> Tensor:
    """Any leading dimensions. Shrinking is antialiased, except in the mode "nearest-exact"."""
    if size_of(values) == size:
        return values
    shrinks = size[0] < values.shape[-2] or size[1] < values.shape[-1]
    if mode == "nearest-exact":
        return _by_plane(values, lambda plane: cv2.resize(plane, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT))
    if values.is_cpu and mode == "bilinear" and not shrinks:  # the same result, in a tenth of the time
        return _by_plane(values, lambda plane: cv2.resize(plane, size[::-1]))
    planes = values.reshape(-1, 1, *size_of(values))
    planes = F.interpolate(planes, size, mode=mode, antialias=shrinks)
    return planes.view(*values.shape[:-2], *size)


def spread(values: Tensor, weight: Tensor) -> Tensor:  # (C, H, W), (H, W) in 0..1
    """Keep `values` where the weight is 1, and carry them smoothly to where it is 0."""
    filled = pull_push(values.movedim(0, -1).cpu().numpy(), weight.cpu().numpy())
    return torch.from_numpy(filled).movedim(-1, 0).to(values)


def pull_push(values: np.ndarray, weight: np.ndarray) -> np.ndarray:  # (H, W, C), (H, W) in 0..1
    """`spread` on arrays, by the pyramid of Gortler et al. 1996."""
    levels: list[np.ndarray] = [np.dstack([values * weight[..., None], weight]).astype(np.float32)]
    while max(levels[-1].shape[:2]) > 1:
        sums = 4 * cv2.pyrDown(levels[-1])
        levels.append(sums / np.maximum(sums[..., -1:], 1))
    filled = levels[-1] / np.maximum(levels[-1][..., -1:], np.finfo(np.float32).tiny)
    for level in reversed(levels[:-1]):
        filled = level + (1 - level[..., -1:]) * cv2.pyrUp(filled, dstsize=level.shape[1::-1])
    return filled[..., :-1]
