"""DFoT's U-ViT: the released network's function, in about three quarters of its operations."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from .blocks import Condition, Conv, Modulation, ResidualBlock, TransformerBlock, rotary_table
from .rays import CHANNELS, Cells, Rays

WINDOW = 8  # frames
STRIDE = 16  # pixels across a token of the last level
_FRAMEWISE = 2  # levels of residual blocks; the other two are transformers


@dataclass(frozen=True)
class Sizes:
    """Tuples run from the finest level to the middle. The defaults are the RealEstate10K checkpoint's."""

    channels: tuple[int, ...] = (128, 256, 576, 1152)
    blocks: tuple[int, ...] = (3, 3, 6, 20)
    heads: int = 9
    embedding: int = 1024
    frequencies: int = 256


class NoiseEmbedding(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.timesteps = nn.ParameterDict({name: torch.empty(sizes.frequencies) for name in ("freqs", "phases")})
        widths = {"linear_1": sizes.frequencies, "linear_2": sizes.embedding}
        self.embedding = nn.ModuleDict({name: nn.Linear(width, sizes.embedding) for name, width in widths.items()})

    def forward(self, log_snr: Tensor) -> Tensor:  # (N,) -> (N, E)
        waves = math.sqrt(2) * (0.125 * log_snr[:, None] * self.timesteps["freqs"] + self.timesteps["phases"]).cos()
        return self.embedding["linear_2"](functional.silu(self.embedding["linear_1"](waves)))


class UViT(nn.Module):
    """Its state dict is the checkpoint's. Call `prepare` once that is loaded."""

    origin_weight: Tensor
    origin_bias: Tensor

    def __init__(self, sizes: Sizes, resolution: int) -> None:
        super().__init__()
        self.sizes, self.resolution = sizes, resolution
        channels, width = sizes.channels, sizes.embedding

        def blocks(level: int) -> list[nn.Module]:
            return [
                ResidualBlock(channels[level], width)
                if level < _FRAMEWISE
                else TransformerBlock(channels[level], width, channels[level] // sizes.heads)
                for _ in range(sizes.blocks[level])
            ]

        def bridge(source: int, target: int) -> nn.Module:
            return nn.ModuleDict({"conv": Conv(channels[source], channels[target], 3, 1, 1)})

        self.noise_level_pos_embedding = NoiseEmbedding(sizes)
        patches = nn.ModuleDict({"proj": nn.Conv2d(2 * CHANNELS, width, 2, 2)})
        self.external_cond_embedding = nn.ModuleDict({"patch_embedder": patches})
        self.embed_input = nn.ModuleDict({"proj": nn.Conv2d(3, channels[0], 2, 2)})
        self.project_output = nn.ModuleDict({"proj": nn.ConvTranspose2d(channels[0], 3, 2, 2)})
        self.down_blocks = nn.ModuleList(nn.ModuleList([*blocks(n), bridge(n, n + 1)]) for n in (0, 1, 2))
        self.mid_blocks = nn.ModuleList(blocks(3))
        self.up_blocks = nn.ModuleList(nn.ModuleList([bridge(n + 1, n), *blocks(n)]) for n in (2, 1, 0))

    @torch.no_grad()
    def prepare(self, dtype: torch.dtype) -> None:
        """Fold the camera embedding into the layers that read it, then cast all but the per-frame embedding."""
        patches = self.get_submodule("external_cond_embedding.patch_embedder.proj")
        origins, directions = patches.get_parameter("weight").chunk(2, 1)
        self.register_buffer("origin_weight", origins.sum((2, 3)), persistent=False)
        self.register_buffer("origin_bias", patches.get_parameter("bias").clone(), persistent=False)
        directions = rearrange(directions, "e c y x -> e (y x c)")
        for module in self.modules():
            if isinstance(module, Modulation):
                module.fold(directions)
        for level in (2, 3):
            side = self.resolution >> (level + 1)
            table = rotary_table((WINDOW, side, side), self.sizes.channels[level] // self.sizes.heads)
            self.register_buffer(f"rotary_{level}", table.to(directions.device, dtype), persistent=False)
        for part in (self.embed_input, self.project_output, self.down_blocks, self.mid_blocks, self.up_blocks):
            part.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor, log_snr: Tensor, rays: Rays | None, keep: slice) -> Tensor:
        """(B, WINDOW, 3, H, W) frames and their (B, WINDOW) noise levels give v for the frames in `keep`."""
        windows, dtype = len(x), self.get_buffer("rotary_2").dtype
        embedding = self.noise_level_pos_embedding(log_snr.flatten())
        if rays is not None:
            embedding = embedding + functional.linear(rays.origins(), self.origin_weight, self.origin_bias)
        sides = [self.resolution >> (level + 1) for level in range(4)]
        conditions = [Condition(embedding, rays.cells(side, dtype) if rays else None) for side in sides]

        def kept(frames: Tensor) -> Tensor:
            return frames.unflatten(0, (windows, WINDOW))[:, keep].flatten(0, 1)

        weight, bias = self.embed_input["proj"].parameters()
        x = rearrange(x.to(dtype), "b t c (h y) (w x) -> (b t) h w (c y x)", y=2, x=2)
        x = functional.linear(x, weight.flatten(1), bias)
        skips = []
        for level, stage in enumerate(self.down_blocks):
            *blocks, bridge = stage.children()
            before = self._run(blocks, x, level, conditions[level])
            x = bridge.get_submodule("conv")(functional.avg_pool2d(before.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1))
            skips.append((kept(before), kept(x)) if level < _FRAMEWISE else (before, x))
        x = self._run(self.mid_blocks, x, 3, conditions[3])

        # After the last attention no frame looks at another, so only the kept ones go on.
        for level in range(_FRAMEWISE):
            embedding, cells = conditions[level]
            conditions[level] = Condition(kept(embedding), cells and Cells(*map(kept, cells)))
        for level, stage in zip((2, 1, 0), self.up_blocks):
            bridge, *blocks = stage.children()
            before, after = skips.pop()
            coarse = bridge.get_submodule("conv")(x - after)[:, :, None, :, None]
            x = (rearrange(before, "n (h y) (w x) c -> n h y w x c", y=2, x=2) + coarse).reshape(before.shape)
            x = self._run(blocks, x, level, conditions[level], keep)

        weight, bias = self.project_output["proj"].parameters()
        x = functional.linear(x, weight.flatten(1).T, bias.repeat_interleave(4))
        return rearrange(x.float(), "(b t) h w (c y x) -> b t c (h y) (w x)", b=windows, y=2, x=2)

    def _run(
        self, blocks: Iterable[nn.Module], x: Tensor, level: int, condition: Condition, keep: slice = slice(None)
    ) -> Tensor:  # (N, H, W, C)
        if level < _FRAMEWISE:
            for block in blocks:
                x = block(x, block.get_submodule("emb_layer")(condition))
            return x
        size, (*blocks, last) = x.shape[1:], blocks
        x, rotary = x.reshape(-1, WINDOW, size[0] * size[1], size[2]), self.get_buffer(f"rotary_{level}")
        for block in (*blocks, last):
            modulation = block.get_submodule("norm.emb_layer")(condition).unflatten(0, (-1, WINDOW))
            x = block(x, modulation, rotary, keep if block is last else slice(None))
        return x.reshape(-1, *size)
