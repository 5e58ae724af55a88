"""Features with planted matches, for epipolar attention."""

import torch
import torch.nn.functional as F

from dollyloop.core import parse_moves
from dollyloop.core.cameras.geometry import invert, unproject
from dollyloop.core.filters import blur

MOVES = {
    "sideways": "truck right 0.15",
    "vertical": "pedestal up 0.15",
    "forward": "dolly in 0.2",
    "orbit": "orbit left 12",
    "turning": "pan left 8 + tilt up 4",
}


def planted(text, size, channels):
    """A path of two cameras; q, k and v; the value that each query of frame 1 should find; and which have one.

    The features are smooth over a pixel or two, as a network's are. The surface is bumpy, so no one depth would do.
    """
    path, generator = parse_moves(text, 2).fitted(size), torch.Generator().manual_seed(0)
    keys, values = blur(torch.randn(2, channels, *size, generator=generator), 1)
    depth = 2.5 + 1.5 * F.interpolate(torch.rand(1, 1, 6, 8, generator=generator), size, mode="bilinear")[0, 0]
    projection = path.intrinsics[0] @ (invert(path.world_from_camera[0]) @ path.world_from_camera[1])[:3]
    points = unproject(depth, path.intrinsics[1]) @ projection[:, :3].T + projection[:, 3]
    grid = points[..., :2] / points[..., 2:] * 2 - 1
    found_keys, found_values = F.grid_sample(
        torch.stack([keys, values]), grid.expand(2, -1, -1, -1), align_corners=False
    )
    noise = torch.randn(channels, *size, generator=generator)
    frames = ([keys, found_keys], [keys, noise], [values, noise])
    q, k, v = (torch.stack(each).flatten(2).mT.contiguous() for each in frames)
    return path, q, k, v, found_values.flatten(1).T, (grid.abs() < 0.97).all(-1).flatten()
