"""The renderer's plain twin: every pixel's ray is marched through one view's depth until it meets a surface."""

from itertools import pairwise

import torch
import torch.nn.functional as F

from dollyloop.core.cameras.geometry import invert, pixel_centres

STEPS = 1500
CUT = 0.1  # neighbouring texels whose disparities differ by more than this share are different surfaces


def plain_warp(view, camera, size):
    """The (3, H, W) picture, (H, W) visibility and (H, W) depth that a path of one camera sees of `view`."""
    view_from_camera = invert(view.world_from_camera) @ camera.world_from_camera[0]
    rays = pixel_centres(size) @ camera.intrinsics[0].inverse().T @ view_from_camera[:3, :3].T
    surface = (1 / view.depth)[None, None]
    highest, lowest = F.max_pool2d(surface, 3, 1, 1), -F.max_pool2d(-surface, 3, 1, 1)
    surface = surface.where(highest - lowest < CUT * highest, torch.nan)

    def look(disparity):
        """Where the view sees each ray's point of this disparity, and how far behind its surface that is."""
        point = (rays / disparity[..., None] + view_from_camera[:3, 3]) @ view.intrinsics.T
        grid = (point[..., :2] / point[..., 2:] * 2 - 1)[None]
        gap = F.grid_sample(surface, grid, padding_mode="border", align_corners=False)[0, 0] - 1 / point[..., 2]
        return grid, gap.where((grid[0].abs() < 1).all(-1) & (point[..., 2] > 0), torch.nan)

    steps = torch.linspace(4 * float(highest.max()), 0.2 * float(lowest.min()), STEPS)
    found, before = torch.full(size, torch.nan), torch.full(size, torch.nan)
    for nearer, disparity in pairwise(steps):
        gap = look(disparity.expand(size))[1]
        crosses = (before < 0) & (gap >= 0) & found.isnan()
        found, before = torch.lerp(nearer, disparity, before / (before - gap)).where(crosses, found), gap
    grid = look(found.nan_to_num(1))[0]
    image = catmull_rom(view.image, (grid[0] + 1) / 2 * torch.tensor(view.size[::-1]) - 0.5).clamp(0, 1)
    return image, ~found.isnan(), 1 / found


def catmull_rom(image, places):  # (3, H, W), (h, w, 2) as x and y -> (3, h, w)
    def weight(distance):
        near, far = 1.5 * distance**3 - 2.5 * distance**2 + 1, -0.5 * distance**3 + 2.5 * distance**2 - 4 * distance + 2
        return near.where(distance < 1, far)

    total = 0
    for step in torch.cartesian_prod(*[torch.arange(-1, 3)] * 2):
        texel = places.floor().long() + step
        x, y = texel[..., 0].clamp(0, image.shape[2] - 1), texel[..., 1].clamp(0, image.shape[1] - 1)
        total = total + image[:, y, x] * weight((places - texel).abs()).prod(-1)
    return total
