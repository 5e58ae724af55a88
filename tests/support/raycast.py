"""A ray-cast room with exact frames and depth, from any camera. The origin looks at a box whose face is at depth 3."""

import torch
import torch.nn.functional as F

from dollyloop.core import View
from dollyloop.core.cameras.geometry import pixel_centres

WALLS = ((-4.5, -2.5, -4.0), (4.5, 1.5, 6.0))
BOXES = (
    ((-0.5, -0.5, 3.0), (0.5, 1.5, 3.7)),
    ((-2.2, 0.4, 3.8), (-1.3, 1.5, 4.6)),
    ((1.4, -1.2, 4.4), (1.8, 1.5, 4.8)),
)


class Room:
    """Each face has its own tint and smooth random texture. Larger `detail` makes the texture finer."""

    def __init__(self, seed=0, detail=1.0, boxes=BOXES):
        generator = torch.Generator().manual_seed(seed)
        self.boxes = torch.tensor([WALLS, *boxes])
        self._tints = 0.3 + 0.4 * torch.rand(len(self.boxes), 3, 3, generator=generator)
        directions = F.normalize(torch.randn(24, 3, generator=generator), dim=1)
        self._waves = directions * torch.logspace(0.3, 1.4, 24)[:, None] * detail
        self._phases = 6.28 * torch.rand(24, generator=generator)
        self._colors = 0.03 * (1 + 0.5 * torch.randn(24, 3, generator=generator))

    def render(self, path, size):
        """(T, 3, H, W) frames and (T, H, W) depth."""
        frames = [self._frame(pose, lens, size) for pose, lens in zip(path.world_from_camera, path.intrinsics)]
        return tuple(torch.stack(part) for part in zip(*frames))

    def view(self, path, size, frame=0):
        pose, lens = path.world_from_camera[frame], path.intrinsics[frame]
        return View(*self._frame(pose, lens, size), pose, lens)

    def _frame(self, pose, lens, size):
        rays, origin = pixel_centres(size) @ lens.inverse().T @ pose[:3, :3].T, pose[:3, 3]
        sides = (self.boxes - origin)[:, :, None, None] / (rays + 1e-12)
        enter, leave = sides.amin(1).max(-1), sides.amax(1).min(-1)
        hits = enter.values.where((enter.values < leave.values) & (enter.values > 0), torch.inf)
        depth, box = torch.cat([leave.values[:1], hits[1:]]).min(0)
        axis = torch.cat([leave.indices[:1], enter.indices[1:]]).gather(0, box[None])[0]
        texture = ((origin + rays * depth[..., None]) @ self._waves.T + self._phases).sin() @ self._colors
        return (self._tints[box, axis] + texture).clamp(0, 1).movedim(-1, 0).contiguous(), depth


def psnr(a, b, where=None):
    """Of (..., 3, H, W) pictures, over the (..., H, W) pixels `where`."""
    error = (a - b).square().mean(-3)
    return float(-10 * (error if where is None else error[where]).mean().clamp(min=1e-12).log10())
