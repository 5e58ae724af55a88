"""Synthetic photos of flat cards, whose true colours are known, with depth as blurry as a network gives it."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dollyloop.core import Depth, fill_scene, frame_photo, parse_moves, start_scene, warp

SUBJECT, WALL = (0.9, 0.2, 0.1), (0.1, 0.5, 0.7)
_FINE = 4  # samples along each side of a pixel
_GRAIN = 4  # pixels; those that far apart in a `paint` have nothing in common
_RAMP = 1 / 200  # of the longer side: the sigma of a network's blur, whose ramp is some four times as wide


class Shot(NamedTuple):
    scene: object
    path: object  # bound
    video: object


def shoot(photo, depth, move, *, frames=2, size=None, fill=True, borders="fill", focal=None, subject=None):
    """A draft as `dollyloop move` makes it, by default at the photo's size. `move` is text or a path."""
    path = parse_moves(move, frames) if isinstance(move, str) else move
    size = size or tuple(photo.shape[1:])
    image, path = frame_photo(photo, path, size, focal=focal, subject=subject, borders=borders)
    scene, path = start_scene(image, depth, path)
    scene = fill_scene(scene, path) if fill else scene
    return Shot(scene, path, warp(scene, path))


def checked_shot(*arguments, **settings):
    """`shoot`, for a test whose own measure a frozen, blank or mirrored video could pass.

    The first and the last frame must show the photo's grain where their depth and cameras put it.
    """
    shot = shoot(*arguments, **settings)
    photo, (height, width) = shot.scene[0], shot.video.depth.shape[1:]
    y, x = torch.from_numpy(np.indices((height, width), np.float32)) + 0.5
    pixels = torch.stack([x / width, y / height, torch.ones_like(x)], -1)
    for frame in (0, -1):
        pose = photo.world_from_camera.inverse() @ shot.path.world_from_camera[frame]
        rays = pixels @ shot.path.intrinsics[frame].inverse().T @ pose[:3, :3].T
        places = (rays + pose[:3, 3] / shot.video.depth[frame, ..., None]) @ photo.intrinsics.T
        grid = 2 * places[None, ..., :2] / places[None, ..., 2:] - 1
        expected = F.grid_sample(photo.image[None], grid, "bicubic", "border", align_corners=False)[0]
        photographed = shot.video.visible[frame] & ~shot.video.invented[frame]
        error, grain = (
            (each - expected).abs().mean(0)[photographed].quantile(0.75)
            for each in (shot.video.image[frame], expected.roll(_GRAIN, -1))
        )
        assert error < grain / 4
    return shot


def coverage(size, is_inside) -> Tensor:  # (H, W)
    """The share of each pixel where `is_inside(x, y)`, both in pixels from the top left corner."""
    y, x = (np.indices((size[0] * _FINE, size[1] * _FINE), np.float32) + 0.5) / _FINE
    return torch.from_numpy(cv2.resize(is_inside(x, y).astype(np.float32), size[::-1], interpolation=cv2.INTER_AREA))


def disc(size, radius=0.3, centre=(0.5, 0.5)) -> Tensor:
    """Its `radius` is a share of the height."""
    height, width = size
    return coverage(size, lambda x, y: np.hypot(x - centre[0] * width, y - centre[1] * height) < radius * height)


def blur(values: Tensor, sigma: float) -> Tensor:  # (H, W) or (3, H, W)
    if values.ndim == 3:
        return torch.stack([blur(each, sigma) for each in values])
    return torch.from_numpy(cv2.GaussianBlur(values.float().numpy(), (0, 0), sigma, borderType=cv2.BORDER_REPLICATE))


def paint(color, size, grain=0.0, seed=0) -> Tensor:  # (3, H, W)
    """A colour with a grey `grain`, which leaves the differences between its channels as they are."""
    noise = blur(torch.randn(size, generator=torch.Generator().manual_seed(seed)), 1.2)
    return torch.tensor(color)[:, None, None] + grain * noise / noise.std().nan_to_num(1)


def estimated(disparity: Tensor, *, bloat=0, **fields) -> Depth:
    """As a network would give it: with ramps for steps, and near things `bloat` pixels too large."""
    swollen = cv2.dilate(disparity.numpy(), np.ones((2 * bloat + 1,) * 2, np.uint8))
    return Depth(1 / blur(torch.from_numpy(swollen), _RAMP * max(disparity.shape)), **fields)


def subject_on_wall(size, *, wall=None, softness=0.7, bloat=0, far=0.5):
    """A photo of a disc at disparity 1 before a wall at `far`, its depth and alpha. The lens blurs by `softness`."""
    alpha = disc(size)
    depth, alpha = estimated(far + (1 - far) * alpha, bloat=bloat), blur(alpha, softness)
    wall = paint(WALL, size, 0.02) if wall is None else wall
    return wall.lerp(paint(SUBJECT, size, 0.02, seed=1), alpha).clamp(0, 1), depth, alpha


def subject_share(image: Tensor) -> Tensor:  # (..., 3, H, W) -> (..., H, W)
    """How much of each pixel is the `SUBJECT`'s colour, and not the `WALL`'s."""
    ours, theirs = (red - blue for red, _, blue in (SUBJECT, WALL))
    return (image[..., 0, :, :] - image[..., 2, :, :] - theirs) / (ours - theirs)


class Edge(NamedTuple):
    rim: float  # pixels of wall that ride on the subject
    lost: float  # pixels of its outline that the subject leaves behind
    in_fill: float  # the subject's share of the colour of what is uncovered
    trace: float  # and of the worst pixel away from the subject
    ragged: float  # pixels, the deviation of the outline from a smooth curve


def soft_edge(size=(400, 600), **options) -> Edge:
    """Slide the disc of `subject_on_wall` over its wall, and see what goes with it and what stays.

    A rim of wall cannot be seen against that same wall. So the wall changes colour just beyond the depth's ramp, and
    the rim is what is found of its old colour in front of the new.
    """
    height, width = size
    radius, slide = 0.3 * height, 0.1 * width
    is_green = coverage(size, lambda x, y: x > width / 2 + radius + slide / 2)
    wall = paint(WALL, size, 0.02) + torch.tensor([0, 0.3, 0])[:, None, None] * is_green
    photo, depth, _ = subject_on_wall(size, wall=wall, **options)
    _, path, video = shoot(photo, depth, "truck left 0.225")
    image, share = video.image[-1], subject_share(video.image[-1])
    moved = float(path.positions[-1, 0] / path.focus * path.intrinsics[0, 0, 0] * -width)
    y, x = torch.from_numpy(np.indices(size, np.float32)) + 0.5
    x, y = x - width / 2 - moved, y - height / 2
    outside = torch.hypot(x, y) - radius

    # On the leading side, each pixel is the subject, the old wall and the new in some shares.
    green = (image[1] - image[0] - (WALL[1] - WALL[0])) - share * (SUBJECT[1] - SUBJECT[0] - WALL[1] + WALL[0])
    leading = (outside.abs() < 8) & (x > radius * np.cos(0.4))
    rim = (1 - share - green / 0.3)[leading].sum() / (leading.sum() / 16)
    ring = outside.abs() < 6
    lost = 6 - share[ring].sum() / (ring.sum() / 12)
    uncovered = (torch.hypot(x + moved / 2, y) < radius + 2) & (outside > 4)

    angles, radii = np.linspace(0, 2 * np.pi, 720, endpoint=False)[:, None], radius + np.arange(-6, 6, 0.25)
    across, down = radii * np.cos(angles) + width / 2 + moved - 0.5, radii * np.sin(angles) + height / 2 - 0.5
    outline = cv2.remap(share.numpy(), across.astype(np.float32), down.astype(np.float32), cv2.INTER_LINEAR).sum(1) / 4
    ragged = np.std(outline - cv2.blur(outline[None], (15, 1))[0])
    return Edge(*map(float, (rim, lost, share[uncovered].mean(), share[outside > 4].max(), ragged)))
