"""Estimated depth blurs each edge into a ramp, which would smear. Here every ramp becomes a step."""

import torch
from torch import Tensor

from ..filters import blur as _blur
from ..filters import dilate, erode, resize
from .disparity import FAR


def blur(values: Tensor, passes: int) -> Tensor:
    return _blur(values, (max(passes, 0.1) / 2) ** 0.5)


_NETWORK_SIDE = 384  # depth networks see about this many pixels across the shorter side, so ramps scale with the image
_LOWEST_STEP = 0.06  # of the inverse depth


def snap_edges(inverse: Tensor, image: Tensor) -> Tensor:  # any size, in units of its median; (3, H, W) -> (H, W)
    """Inverse depth at the image's size, with steps for edges."""
    size = (image.shape[1], image.shape[2])
    shrink = min(2 * _NETWORK_SIDE / min(size), 1)
    if shrink == 1:
        return _snapped(resize(inverse, size), image)
    small = (round(size[0] * shrink), round(size[1] * shrink))
    inverse = _snapped(resize(inverse, small), resize(image, small))
    high, low = dilate(inverse, 1), erode(inverse, 1)
    on_edge = (high - low > high.clamp(min=FAR) * _LOWEST_STEP).float()
    inverse, (high, low, on_edge) = (
        resize(inverse, size),
        resize(torch.stack([high, low, on_edge]), size, "nearest-exact"),
    )
    return inverse.lerp_(low.lerp(high, (2 * inverse).gt_(high + low)), on_edge)


def _snapped(inverse: Tensor, image: Tensor) -> Tensor:
    """Give each pixel of a ramp to its near or far side, by its depth and its colour. The near side gets the mixed
    pixels, since a rim of background on an object is far harder to notice than the object's outline left behind."""
    scale = max(min(inverse.shape) / _NETWORK_SIDE, 0.5)
    radius, size = round(4 * scale), (inverse.shape[0], inverse.shape[1])
    high, low = dilate(inverse, radius), erode(inverse, radius)
    rise = high - low
    # On a plane the rise is proportional to the window, while across an edge a small window holds most of it.
    steep = dilate(inverse, max(radius // 2, 1)) - erode(inverse, max(radius // 2, 1))
    wide = dilate(high, radius) - erode(low, radius)
    tall, abrupt = (steep / high.clamp(min=FAR) - 0.025) / 0.02, (steep / (wide + 1e-9) - 0.42) / 0.1
    ramp = blur(dilate(tall.clamp(0, 1) * abrupt.clamp(0, 1), radius - 1), round(3 * scale**2))

    place = (inverse - low) / (rise + 1e-9)  # 0 on the far side, 1 on the near
    sides = []
    for side in (place, 1 - place):
        weight = ((side - 0.75) * 4).clamp(min=1e-4)
        sums = torch.cat([image * weight, weight[None]])
        sums = resize(blur(resize(sums, (-(-size[0] // 4), -(-size[1] // 4))), round(3 * scale**2)), size)
        sides.append(sums[:3] / sums[3:])
    contrast = sides[0] - sides[1]
    likeness = ((image - (sides[0] + sides[1]) / 2) * contrast).sum(0) / (contrast.square().sum(0) + 0.02)
    vote = blur(place - 0.4 + 0.7 * likeness.clamp(-0.5, 0.5), round(2 * scale**2))
    near = blur(dilate((vote > 0).float(), max(round(scale), 1)), round(2 * scale**2)) > 0.45
    return _relaxed(inverse.lerp(torch.where(near, high, low), ramp), round(8 * scale**2))


def _relaxed(inverse: Tensor, passes: int) -> Tensor:
    """Smooth each surface without crossing its edges. Ripples would bend outlines, and low steps would tear."""
    floor = inverse.clamp(min=FAR) * _LOWEST_STEP
    for _ in range(passes):
        for dim in (0, 1):
            first, second = (inverse.narrow(dim, start, inverse.shape[dim] - 1) for start in (0, 1))
            flow = second - first
            flow.mul_(flow.abs().lt_(floor.narrow(dim, 0, flow.shape[dim])))
            first.add_(flow, alpha=0.3)
            second.sub_(flow, alpha=0.3)
    return inverse
