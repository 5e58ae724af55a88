"""OpenCV's filters in plain words, for (H, W) and (H, W, C) arrays. Masks stay boolean."""

import cv2
import numpy as np
import torch
from torch import Tensor


def as_array(image: Tensor) -> np.ndarray:  # (3, H, W) -> (H, W, 3)
    return image.movedim(0, -1).to("cpu", torch.float32).contiguous().numpy()


def as_image(array: np.ndarray) -> Tensor:  # (H, W, 3) -> (3, H, W)
    return torch.from_numpy(array).movedim(-1, 0)


def _by_disc(operation: int, values: np.ndarray, radius: float) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(round(radius), 1) + 1,) * 2)
    if values.dtype == bool:
        return cv2.morphologyEx(values.view(np.uint8), operation, disc).view(bool)
    return cv2.morphologyEx(values, operation, disc)


def grown(values: np.ndarray, radius: float) -> np.ndarray:
    """The maximum over a disc."""
    return _by_disc(cv2.MORPH_DILATE, values, radius)


def shrunk(values: np.ndarray, radius: float) -> np.ndarray:
    """The minimum over a disc."""
    return _by_disc(cv2.MORPH_ERODE, values, radius)


def blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)


def blurred_within(values: np.ndarray, mask: np.ndarray, sigma: float) -> np.ndarray:
    """The local mean of the values in `mask` alone. Far from it, that fades to 0."""
    shape = mask.shape + (1,) * (values.ndim - 2)
    return blurred(values * mask.reshape(shape), sigma) / (blurred(mask, sigma).reshape(shape) + 1e-6)


def scaled(values: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """At `size`, as floats: the mean of an area, or bilinear."""
    method = cv2.INTER_AREA if size[0] < values.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(values.astype(np.float32), (size[1], size[0]), interpolation=method)


def distance_from(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def nearest_in(mask: np.ndarray) -> np.ndarray:  # (H, W)
    """The flat index of the nearest True pixel. There must be one."""
    _, labels = cv2.distanceTransformWithLabels((~mask).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    return np.flatnonzero(mask)[np.asarray(labels, np.int32) - 1]


def extended(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each pixel takes the value of the nearest that is `known`."""
    return values.reshape(known.size, *values.shape[2:])[nearest_in(known)] if known.any() else values


def connected_to(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The pieces of `mask` that hold a seed."""
    count, pieces = cv2.connectedComponents(mask.view(np.uint8))
    return (np.bincount(pieces[seeds & mask], minlength=count) > 0).take(np.asarray(pieces, np.int32))


def without_specks(mask: np.ndarray, area: float) -> np.ndarray:
    """The pieces of `mask` that have at least `area` pixels."""
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return mask & (statistics[:, cv2.CC_STAT_AREA] >= area).take(np.asarray(pieces, np.int32))


def pixel_places(size: tuple[int, ...]) -> np.ndarray:  # (H, W, 2)
    """Each pixel's x and y, with centres at whole numbers."""
    return np.indices(size[:2], np.float32)[::-1].transpose(1, 2, 0).copy()


def sample(values: np.ndarray, places: np.ndarray, *, cubic: bool = False) -> np.ndarray:
    """The `values` at (H, W, 2) `places`. Beyond the border, they are the border's."""
    method = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
    return cv2.remap(values, places[..., 0], places[..., 1], method, borderMode=cv2.BORDER_REPLICATE)


def optical_flow(a: np.ndarray, b: np.ndarray) -> np.ndarray:  # grey bytes -> (H, W, 2)
    """How far each pixel of `a` has moved in `b`, by the dense inverse search of Kroeger et al. 2016."""
    return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(a, b, None)  # type: ignore[call-overload]
