"""The layers of DFoT's U-ViT. Images are channels last, and attributes have the checkpoint's names."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .rays import CONSTANT, Cells

EPS = 1e-6
GROUPS = 32
_HAS_MKL_AND_ONEDNN = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


class Condition(NamedTuple):
    """What modulates N frames at one level."""

    embedding: Tensor  # (N, E), float32: the noise level and the camera's position
    cells: Cells | None  # the ray directions; None without a camera


class Modulation(nn.Linear):
    """A block's `emb_layer`, which maps the embedding to a scale and a shift."""

    rays: Tensor

    def fold(self, directions: Tensor) -> None:  # (E, 4 * CHANNELS)
        """Absorb the linear map from ray directions to the embedding."""
        self.register_buffer("rays", self.weight @ directions, persistent=False)

    def forward(self, condition: Condition) -> Tensor:  # type: ignore[override]
        """(N, H * W or 1, 2 * C): the factor, which is 1 + scale, then the shift."""
        frame = super().forward(condition.embedding.to(self.weight.dtype))
        frame[:, : self.out_features // 2] += 1
        if condition.cells is None:
            return frame[:, None]
        weights = condition.cells.mix.mT.flatten(0, 1) @ self.rays.T
        weights = weights.unflatten(0, (len(frame), -1))
        weights[:, CONSTANT] = frame
        return condition.cells.waves @ weights


def _linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:  # (B, T, H * W, C)
    tokens = x.shape[1] * x.shape[2]
    if not (_HAS_MKL_AND_ONEDNN and x.device.type == "cpu" and tokens % 16 == 0):
        return functional.linear(x, weight, bias)
    # As a convolution of 16 images or more, the product goes to oneDNN, which on AMD is twice as fast as MKL.
    images = x.reshape(-1, tokens // 16, 1, x.shape[-1]).permute(0, 3, 1, 2)
    return functional.conv2d(images, weight[..., None, None], bias).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return _linear(x, self.weight, self.bias)


class Conv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:  # (N, H, W, C)
        return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class GroupNorm(nn.GroupNorm):
    def __init__(self, channels: int) -> None:
        super().__init__(GROUPS, channels, EPS)

    def forward(self, x: Tensor) -> Tensor:  # (N, H, W, C)
        if x.device.type == "cpu":
            return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        # On a GPU torch's own would reorder the channels, and the next convolution would order them back.
        pixels = x.flatten(1, 2)
        mean = pixels.mean(1, dtype=torch.float32)
        square = torch.linalg.vector_norm(pixels, dim=1, dtype=torch.float32).square() / pixels.shape[1]
        mean, square = torch.stack([mean, square]).unflatten(-1, (GROUPS, -1)).mean(-1, keepdim=True)
        factor = self.weight.view(GROUPS, -1) * ((square - mean.square()).clamp(min=0) + EPS).rsqrt()
        shift = self.bias.view(GROUPS, -1) - mean * factor
        shift, factor = torch.stack([shift, factor]).to(x.dtype).view(2, len(x), 1, 1, -1)
        return torch.addcmul(shift, x, factor)


class ResidualBlock(nn.Module):
    """Works on each frame alone."""

    def __init__(self, channels: int, embedding: int) -> None:
        super().__init__()
        self.emb_layer = Modulation(embedding, 2 * channels)
        self.in_layers = nn.Sequential(GroupNorm(channels), nn.SiLU(inplace=True), Conv(channels, channels, 3, 1, 1))
        self.out_norm = GroupNorm(channels)
        self.out_rest = nn.Sequential(nn.SiLU(inplace=True), Conv(channels, channels, 3, 1, 1))

    def forward(self, x: Tensor, modulation: Tensor) -> Tensor:  # (N, H, W, C)
        factor, shift = modulation.chunk(2, -1)
        hidden = torch.addcmul(shift, self.out_norm(self.in_layers(x)).flatten(1, 2), factor)
        return self.out_rest(hidden.view_as(x)).add_(x)


class AdaptiveNorm(nn.Module):
    def __init__(self, channels: int, embedding: int) -> None:
        super().__init__()
        self.emb_layer = Modulation(embedding, 2 * channels)
        self.norm = nn.RMSNorm(channels, EPS)


class TransformerBlock(nn.Module):
    """Attention over all frames of a window, beside an MLP."""

    def __init__(self, channels: int, embedding: int, head_size: int) -> None:
        super().__init__()
        self.norm = AdaptiveNorm(channels, embedding)
        self.fused_attn_mlp_proj = nn.Linear(channels, 7 * channels)
        self.q_norm, self.k_norm = nn.RMSNorm(head_size, EPS), nn.RMSNorm(head_size, EPS)
        self.attn_out = Linear(channels, channels)
        self.mlp_out = nn.Sequential(nn.SiLU(inplace=True), nn.Identity(), Linear(4 * channels, channels))

    def forward(self, x: Tensor, modulation: Tensor, rotary: Tensor, keep: slice) -> Tensor:  # (B, T, H * W, C)
        """Only the frames in `keep` are worked out."""
        channels = x.shape[-1]
        factor, shift = modulation.chunk(2, -1)
        hidden = torch.addcmul(shift, self.norm.norm(x), factor)
        asking = hidden[:, keep].contiguous()

        # Four products in place of the fused one: each result is contiguous, and two need only the kept frames.
        sizes = [channels, channels, channels, 4 * channels]
        weights, biases = self.fused_attn_mlp_proj.weight.split(sizes), self.fused_attn_mlp_proj.bias.split(sizes)
        q, k, v, mlp = map(_linear, (asking, hidden, hidden, asking), weights, biases)
        q, k, v = (each.unflatten(-1, (-1, rotary.shape[-1])) for each in (q, k, v))
        q, k = _turned(q, self.q_norm.weight, rotary[:, keep]), _turned(k, self.k_norm.weight, rotary)
        q, k, v = (each.flatten(1, 2).transpose(1, 2) for each in (q, k, v))
        attended = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(asking.shape)
        return self.attn_out(attended).add_(self.mlp_out(mlp)).add_(x[:, keep])


def rotary_table(shape: tuple[int, int, int], head_size: int) -> Tensor:  # (2, T, H * W, 1, head_size)
    """The cosines and signed sines that turn each pair of channels by a token's frame, row and column."""
    third, left = divmod(head_size // 2, 3)
    pairs = (third + (left == 1), third + (left == 2), third + (left == 2))
    places = torch.meshgrid(*(torch.arange(size, device="cpu") for size in shape), indexing="ij")
    angles = torch.cat(
        [place.reshape(-1, 1) * 10_000 ** (-torch.arange(n, device="cpu") / n) for place, n in zip(places, pairs)], -1
    )
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([torch.stack([cos, cos], -1), torch.stack([-sin, sin], -1)]).view(2, shape[0], -1, 1, head_size)


def _turned(x: Tensor, weight: Tensor, rotary: Tensor) -> Tensor:  # (B, T, H * W, heads, head_size)
    """Each head after its RMSNorm and the rotary embedding."""
    x = functional.rms_norm(x, weight.shape, weight, EPS)
    return (x * rotary[0]).addcmul_(x.unflatten(-1, (-1, 2)).flip(-1).flatten(-2), rotary[1])
