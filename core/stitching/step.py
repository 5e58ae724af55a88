"""One guided DDIM step. Equation numbers are the paper's."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..cameras.path import CameraPath
from ..errors import check_range
from .denoiser import CLEAN, Denoiser

MAX_STEPS = 1000
MAX_GUIDANCE = 100


class Guidance(NamedTuple):
    """How far to move away from predictions that lack something. Each weight above 0 costs a pass of the model."""

    both: float = 0.0  # neither camera nor neighbours: gamma in equation 8
    camera: float = 0.0  # gamma_1 in equation 7
    neighbours: float = 0.0  # gamma_2


def as_guidance(guidance: float | Guidance) -> Guidance:
    return guidance if isinstance(guidance, Guidance) else Guidance(both=guidance)


def check_step(steps: int, eta: float, guidance: float | Guidance) -> None:
    check_range("number of steps", steps, 1, MAX_STEPS)
    check_range("stochasticity eta", eta, 0, 1)
    for weight in as_guidance(guidance):
        check_range("guidance", weight, 0, MAX_GUIDANCE)


def noisiest(model: Denoiser) -> int:
    return len(model.alpha_bar) - 1


def spaced_levels(first: int, steps: int) -> list[int]:
    """The `steps` + 1 levels from `first` down to clean. Truncated float32 is how the authors round them."""
    return torch.linspace(CLEAN, first, steps + 1, dtype=torch.float32).long().flip(0).tolist()


def strengths(model: Denoiser, levels: Tensor, like: Tensor) -> tuple[Tensor, ...]:
    """The signal's and the noise's factor at each level, shaped to multiply frames."""
    alpha_bar = torch.where(levels == CLEAN, 1, model.alpha_bar[levels])
    return torch.stack([alpha_bar, 1 - alpha_bar]).sqrt().to(like.dtype).to(like.device)[..., None, None, None].unbind()


def predict_clean(
    model: Denoiser,
    x: Tensor,  # (B, window, C, h, w)
    levels: Tensor,  # (B, window), on the CPU
    paths: Sequence[CameraPath],
    *,
    guidance: Guidance,
    neighbours: Tensor | None = None,  # (B, window), bool on the CPU
    masks: Callable[[], Tensor] | None = None,  # draws one frame of noise for each of those
    keep: slice = slice(None),
) -> Tensor:
    """The clean frames that Omni Guidance predicts for `keep`."""
    signal, noise = strengths(model, levels[:, keep], x)
    v = (1 + sum(guidance)) * model(x, levels, paths, keep)
    alone, alone_levels = x, levels
    if (guidance.both or guidance.neighbours) and neighbours is not None and masks and neighbours.any():
        # Drawn only now, while a GPU is busy with the first pass.
        alone = x.index_put(tuple(neighbours.nonzero().T), masks())
        alone_levels = levels.masked_fill(neighbours, noisiest(model))
    lacking = ((alone, alone_levels, None), (x, levels, None), (alone, alone_levels, paths))
    for weight, inputs in zip(guidance, lacking):
        if weight:
            v -= weight * model(*inputs, keep)
    return signal * x[:, keep] - noise * v


def ddim_update(
    model: Denoiser, x: Tensor, clean: Tensor, levels: Tensor, next_levels: Tensor, eta: float, fresh: Tensor | float
) -> Tensor:
    """Equation 1, with sigma = eta sqrt(1 - alpha_bar). A clean frame comes back as it is."""
    signal, noise = strengths(model, levels, x)
    next_signal, next_noise = strengths(model, next_levels, x)
    eps = (x - signal * clean) / noise.clamp(min=1e-12)
    return next_signal * clean + next_noise * (math.sqrt(1 - eta**2) * eps + eta * fresh)
