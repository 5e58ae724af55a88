"""The baseline warp: a plain bilinear soft splat with `index_put_`, as GEN3C does it. It fills no holes."""

import torch

from dollyloop.core.cameras.geometry import invert, unproject


def soft_splat(view, path):
    """Returns (T, 3, H, W) frames and their (T, H, W) visibility."""
    (height, width), device = view.size, view.image.device
    known = ((view.depth > 0) & view.depth.isfinite()).flatten()
    points = unproject(view.depth, view.intrinsics).flatten(0, 1)[known]
    colors = torch.cat([view.image.flatten(1).T, torch.ones(height * width, 1, device=device)], 1)[known]
    projections = (path.intrinsics @ (invert(path.world_from_camera) @ view.world_from_camera)[:, :3]).to(device)
    frames, visible = [], []
    for projection in projections:
        x, y, z = projection[:, :3] @ points.T + projection[:, 3:]
        x, y = x / z * width + 0.5, y / z * height + 0.5  # on a canvas with a rim of one pixel
        distance = z.clamp(min=0).log1p()
        nearness = (z > 0) * (distance * (-50 / distance.max())).exp()
        canvas = torch.zeros(height + 2, width + 2, 4, device=device)
        for row in (y.floor(), y.floor() + 1):
            for column in (x.floor(), x.floor() + 1):
                weight = (1 - (x - column).abs()) * (1 - (y - row).abs()) * nearness
                index = (row.long().clamp(0, height + 1), column.long().clamp(0, width + 1))
                canvas.index_put_(index, colors * weight[:, None], accumulate=True)
        canvas = canvas[1:-1, 1:-1]
        frames.append((canvas[..., :3] / canvas[..., 3:].clamp(min=1e-30)).movedim(-1, 0))
        visible.append(canvas[..., 3] > 0)
    return torch.stack(frames), torch.stack(visible)
