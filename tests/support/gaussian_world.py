"""A world whose denoiser is exact, which tests samplers with no weights.

The camera is inside a tall round room. Its wall is painted by a stationary Gaussian process, a sum of waves with
standard normal weights, so the weights' posterior given any frames at any noise levels is one linear solve. Like a
real model, the denoiser knows only the window that it is shown.
"""

import math
from dataclasses import replace

import torch
from torch.nn import functional

from dollyloop.core.cameras.geometry import pixel_centres
from dollyloop.core.depth.sources import Depth
from dollyloop.core.models.dfot.model import log_snr_table
from dollyloop.core.stitching import Pin, pin_photos

RADIUS = 3.0
GRAIN = 0.01  # the variance of what each pixel has of its own
CONTRAST = 0.15


class GaussianWorld:
    window, window_bytes, device = 8, 1, torch.device("cpu")

    def __init__(self, side=16, feature_degrees=14):
        self.size, self.shape = (side, side), (3, side, side)
        # DFoT's levels suit 256 pixels. A smaller picture needs less noise to be decided at the same step.
        self.alpha_bar = (log_snr_table() + 2 * math.log(256 / side)).sigmoid()
        self.alpha_bar = torch.minimum(self.alpha_bar, torch.tensor(1 - 1e-7, dtype=torch.float64))
        scale = math.radians(feature_degrees)
        most = math.ceil(2.5 / scale)
        around, up = torch.cartesian_prod(torch.arange(most + 1.0), torch.arange(-most, most + 1.0, 1.7)).T
        power = torch.exp(-((around**2 + up**2) * scale**2) / 2) * torch.where(around == 0, 0.5, 1)
        kept = (around**2 + up**2).sqrt() <= most
        self._frequencies = torch.stack([around, up])[:, kept].double()
        self._amplitudes = (power[kept] / power[kept].sum()).sqrt().double()
        self._seen = {}

    def encode(self, images):
        return (images - 0.5) / CONTRAST

    def decode(self, frames):
        return (0.5 + CONTRAST * frames).clamp(0, 1)

    def hits(self, path):
        """Each pixel's place on the wall (T, H, W, 2) in radians and radii, and its depth (T, H, W)."""
        poses = path.world_from_camera.double()
        rays = pixel_centres(self.size).double() @ (poses[:, :3, :3] @ path.intrinsics.double().inverse()).mT[:, None]
        origins = poses[:, None, None, :3, 3]
        flat_rays, flat_origins = rays[..., ::2], origins[..., ::2]
        a, b = flat_rays.square().sum(-1), (flat_rays * flat_origins).sum(-1)
        depth = ((b**2 - a * (flat_origins.square().sum(-1) - RADIUS**2)).sqrt() - b) / a
        x, y, z = (origins + depth[..., None] * rays).unbind(-1)
        return torch.stack([torch.atan2(x, z), y / RADIUS], -1), depth.float()

    def waves(self, path):
        """For each camera, the waves at its pixels (H * W, K) and their Gram matrix."""
        keys = [
            row.numpy().tobytes()
            for row in torch.cat([path.world_from_camera.flatten(1), path.intrinsics.flatten(1)], 1)
        ]
        for index, key in enumerate(keys):
            if key not in self._seen:
                phases = self.hits(path[index])[0].view(-1, 2) @ self._frequencies
                waves = torch.cat([phases.cos(), phases.sin()], 1) * self._amplitudes.tile(2)
                self._seen[key] = waves, waves.T @ waves
        return [self._seen[key] for key in keys]

    def film(self, path, seed):
        """A true video of one painted room, (T, 3, H, W) in 0..1."""
        weights = torch.randn(2 * len(self._amplitudes), 3, generator=torch.Generator().manual_seed(seed)).double()
        frames = torch.stack([(waves @ weights).T for waves, _ in self.waves(path)])
        return self.decode(frames.float().unflatten(-1, self.size))

    def __call__(self, x, levels, paths, keep=slice(None)):
        assert paths is not None, "without cameras this world has no exact denoiser; guide by the neighbours alone"
        return torch.stack([self._velocity(*each) for each in zip(x, levels, paths)])[:, keep]

    def _velocity(self, x, levels, path):
        alpha_bar = self.alpha_bar[levels.clamp(min=0)][:, None, None]
        signal, variance = alpha_bar.sqrt(), alpha_bar * GRAIN + 1 - alpha_bar
        pixels, seen = x.double().flatten(2).mT, self.waves(path)
        precision = torch.eye(len(seen[0][1]), dtype=torch.float64)
        for (_, gram), weight in zip(seen, (alpha_bar / variance).flatten().tolist()):
            precision.add_(gram, alpha=weight)
        evidence = sum(waves.T @ each for (waves, _), each in zip(seen, pixels * signal / variance))
        weights = torch.cholesky_solve(evidence, torch.linalg.cholesky(precision))
        wall = torch.stack([waves @ weights for waves, _ in seen])
        clean = wall + signal * GRAIN / variance * (pixels - signal * wall)
        return ((signal * pixels - clean) / (1 - alpha_bar).sqrt()).mT.reshape(x.shape).float()

    def mismatch(self, video, path, a, b):
        """1 - correlation between frames `a` and `b` of `path`, over the wall that both see."""
        depth = self.hits(path[a])[1][0]
        points = pixel_centres(self.size) @ path.intrinsics[a].inverse().T * depth[..., None]
        b_from_a = path.world_from_camera[b].inverse() @ path.world_from_camera[a]
        projected = (points @ b_from_a[:3, :3].T + b_from_a[:3, 3]) @ path.intrinsics[b].T
        grid = 2 * projected[..., :2] / projected[..., 2:] - 1
        shared = (grid.abs() < 1 - 1 / self.size[0]).all(-1) & (projected[..., 2] > 0)
        assert shared.float().mean() > 0.3
        moved = functional.grid_sample(video[b][None], grid[None], padding_mode="border", align_corners=False)[0]
        return 1 - correlation(video[a][:, shared], moved[:, shared])


def centred(path):
    """The path in the middle of the room. From the origin, the circle preset would touch the wall."""
    poses = path.world_from_camera.clone()
    poses[:, :3, 3] -= path.positions.mean(0)
    return replace(path, world_from_camera=poses)


def contrast(video):
    """About the world's known mean, as a share of a true video's."""
    return float((video - 0.5).square().mean().sqrt()) / CONTRAST


def correlation(a, b):
    """About the world's known mean, which a small patch's own would misjudge."""
    return float(functional.cosine_similarity((a - 0.5).flatten(), (b - 0.5).flatten(), 0))


def photographed(world, path, seed, frames=(0,), depth_error=0, **options):
    """A true video, and its `frames` pinned as photos with their depth, wrong by `depth_error` at the sides."""
    truth = world.film(path, seed)
    slant = 1 + depth_error * torch.linspace(-1, 1, world.size[1])
    pins = [Pin(frame, truth[frame], Depth(world.hits(path[frame])[1][0] * slant, measured=True)) for frame in frames]
    return truth, pin_photos(pins, path, world.size, **options)


def seen_correlations(video, truth, sketch):
    """For each frame that sees a photo with a tenth of its pixels or more, their correlation with the truth."""
    masks = {frame: seen for frame, seen in sketch.visible.items() if seen.float().mean() >= 0.1}
    return {frame: correlation(video[frame][:, seen], truth[frame][:, seen]) for frame, seen in masks.items()}
