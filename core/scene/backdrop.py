"""What lies behind a view's depth edges. It is made up once, in the view's own pixels, so it cannot flicker."""

import torch
from torch import Tensor

from ..cameras.geometry import pixel_centres
from .filters import blur, dilate, erode, halve, resize, sample, spread

REACH = 0.7  # the longest sideways move that is prepared for, as a share of the scene's typical depth
_WORKING_SIDE = 256


def backdrop(image: Tensor, inverse: Tensor, jump: Tensor, focal: float) -> tuple[Tensor, Tensor]:
    """The image with its foreground removed, (3, H, W), and that background's inverse depth at a lower resolution.

    `inverse` (H, W) is in units of its typical value, `jump` (H, W) marks depth edges, and `focal` is in pixels.
    """
    size = (image.shape[1], image.shape[2])
    color, near, far = image, inverse, inverse
    while max(near.shape) > _WORKING_SIDE:
        color, near, far = halve(color), halve(near, torch.maximum), halve(far, torch.minimum)
        jump, focal = halve(jump, torch.maximum), focal / 2

    # A cell is foreground if a move within reach could make it slide off the far side of some edge.
    edge_floor = torch.where(jump > 0, erode(far, 1), torch.inf)
    hidden = (near > _cones(edge_floor, 1 / (focal * REACH)) * 1.02 + 0.01).float()
    # The fill comes from just beyond each edge, a little apart from it, since edges blur into their surroundings.
    at_edge = dilate(jump, 1)
    beyond = dilate(jump, 3) * (1 - at_edge) * (near < (dilate(near, 4) + erode(far, 4)) / 2)
    hidden = torch.maximum(hidden, at_edge) * (1 - beyond)
    weight = torch.maximum(beyond, (1 - hidden) * 1e-3) + 1e-12
    filled = spread(torch.cat([color, far[None]]), weight)
    base, floor = color.lerp(filled[:3], hidden), far.lerp(filled[3], hidden).minimum(far)

    mirror = _mirror(beyond)
    alike = (sample(near[None], mirror[None], "reflection")[0, 0] - floor).abs().div_(floor * 0.15 + 0.02)
    trust = blur(erode((2 - alike).clamp_(0, 1) * (1 - sample(at_edge[None], mirror[None], "reflection")[0, 0]), 1))
    coarse = sample(blur(color, 4), mirror[None], "reflection")[0]
    maps = resize(torch.cat([base - coarse * trust, mirror, trust[None], hidden[None]]), size)
    # Smooth colour alone reads as a smear, so the grain of the background is mirrored into it.
    textured = maps[:3].addcmul_(sample(image, maps[None, 3:5], "reflection")[0], maps[5])
    return textured.clamp_(0, 1).lerp_(image, 1 - maps[6]), blur(floor)


def _cones(values: Tensor, slope: float) -> Tensor:  # (H, W)
    """The lowest of the cones that rise from each value at `slope` per pixel."""
    for _ in range(2):
        ramp = torch.arange(values.shape[1], device=values.device) * slope
        from_left = (values - ramp).cummin(1).values + ramp
        from_right = (values + ramp).flip(1).cummin(1).values.flip(1) - ramp
        values = from_left.minimum(from_right).T.contiguous()
    return values


def _mirror(sources: Tensor) -> Tensor:  # (H, W) -> (2, H, W), a sampling grid
    """Each pixel's mirror image about the nearest source."""
    from scipy.ndimage import distance_transform_edt

    height, width = sources.shape
    rows, columns = distance_transform_edt((sources == 0).cpu().numpy(), return_distances=False, return_indices=True)
    nearest = torch.stack([torch.from_numpy(columns + 0.5) / width, torch.from_numpy(rows + 0.5) / height]).float()
    here = pixel_centres((height, width), sources.device)[..., :2].movedim(-1, 0)
    return (2 * blur(nearest.to(sources.device), 4) - here) * 2 - 1
