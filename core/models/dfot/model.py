"""DFoT as a denoiser: its noise levels, its colours and its cameras."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ...cameras.path import CameraPath
from ...errors import DollyLoopError
from .blocks import ResidualBlock, TransformerBlock
from .rays import Rays
from .uvit import WINDOW, UViT

LEVELS = 1000
_MEAN, _STD = (0.577, 0.517, 0.461), (0.249, 0.249, 0.268)
_WORKING_IMAGES = 10  # the peak of a pass, measured in copies of the first level's activations


def log_snr_table() -> Tensor:  # (LEVELS,), float64
    """The cosine schedule from logSNR 15 to -15, shifted by 0.125 (Hoogeboom et al. 2023)."""
    angles = torch.linspace(math.atan(math.exp(-7.5)), math.atan(math.exp(7.5)), LEVELS, dtype=torch.float64)
    return -2 * angles.tan().log() + 2 * math.log(0.125)


class DFoT(nn.Module):
    """A `Denoiser` of 8 square frames. `load_dfot` makes one."""

    window = WINDOW

    def __init__(self, network: UViT, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        network.prepare(dtype)
        self.network = network.requires_grad_(False).eval()
        self.size = (network.resolution, network.resolution)
        self.shape = (3, *self.size)
        self.alpha_bar = log_snr_table().sigmoid()
        self._log_snr = log_snr_table().float()
        activations = WINDOW * (network.resolution // 2) ** 2 * network.sizes.channels[0] * dtype.itemsize
        self.window_bytes = _WORKING_IMAGES * activations

    @property
    def device(self) -> torch.device:
        return self.network.origin_bias.device

    def compile_blocks(self) -> None:
        """Fuse each block's small operations with `torch.compile`. Blocks of one level share their compiled code."""
        for block in self.modules():
            if isinstance(block, ResidualBlock | TransformerBlock):
                block.forward = _compiled(block.forward)  # type: ignore[method-assign]

    def encode(self, images: Tensor) -> Tensor:  # (..., 3, H, W) in 0..1
        mean, std = images.new_tensor([_MEAN, _STD])[..., None, None]
        return (images - mean) / std

    def decode(self, frames: Tensor) -> Tensor:  # (..., 3, H, W)
        mean, std = frames.new_tensor([_MEAN, _STD])[..., None, None]
        return torch.addcmul(mean, frames, std).clamp_(0, 1)

    def forward(
        self, x: Tensor, levels: Tensor, paths: Sequence[CameraPath | None] | None, keep: slice = slice(None)
    ) -> Tensor:
        """v for (B, 8, 3, H, W) noisy frames at (B, 8) levels, for the run of frames `keep`.

        Give each path its true lens. One that is not square is cropped, and the lens of training is made here.
        """
        paths = [None] * len(x) if paths is None else paths
        posed = [path for path in paths if path is not None]
        shapes = (x.shape[1:], levels.shape, len(paths))
        if shapes != ((WINDOW, *self.shape), (len(x), WINDOW), len(x)) or any(len(path) != WINDOW for path in posed):
            raise DollyLoopError(
                f"Got frames {tuple(x.shape)}, levels {tuple(levels.shape)} and paths of {[len(p) for p in posed]} "
                f"cameras, but DFoT takes B windows of {(WINDOW, *self.shape)}; give each {WINDOW} levels and cameras."
            )
        if 0 < len(posed) < len(paths):
            return torch.cat([self(*each, keep) for each in zip(x[:, None], levels[:, None], zip(paths))])
        rays = Rays(posed, self.size[0], self.device) if posed else None
        log_snr = self._log_snr[levels.cpu().clamp(min=0)].to(self.device)  # a clean frame, -1, is told level 0
        with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
            return self.network(x.to(self.device), log_snr, rays, keep).to(x.device)


def _compiled(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Only the batch size is left open, so a path of another length needs no new code."""
    compiled = torch.compile(forward, dynamic=False)

    def call(x: Tensor, modulation: Tensor, *rest: Any) -> Tensor:
        for each in (x, modulation):
            torch._dynamo.maybe_mark_dynamic(each, 0)
        try:
            return compiled(x, modulation, *rest)
        except torch._dynamo.exc.BackendCompilerFailed as error:
            raise DollyLoopError(
                "torch.compile failed; it needs Triton on a GPU and a C++ compiler, so install those or turn it off."
            ) from error

    return call
