"""LAB anchoring: holding generated frames to the colours of the photo."""

import torch
from torch import Tensor

from ..errors import DollyLoopError, check_range
from .filters import blur, resize

_QUANTILES = 256
_THUMBNAIL = (64, 64)  # small, so that a loss of sharpness is not taken for a loss of contrast


def anchor_color(frames: Tensor, reference: Tensor, *, strength: float = 1.0) -> Tensor:  # (T, 3, H, W), (3, H, W)
    """The paper's anchor: match each frame's a* and b* histograms to the reference's, and keep its lightness."""
    from kornia.color import lab_to_rgb, rgb_to_lab

    check_range("anchor's strength", strength, 0, 1)
    if not strength:
        return frames
    result, target = torch.empty_like(frames), _quantiles(rgb_to_lab(reference.to(frames))[1:])
    for frame, anchored in zip(frames, result):
        lab = rgb_to_lab(frame)
        for channel, source, goal in zip(lab[1:], _quantiles(lab[1:]), target):
            # Between the first and last rank of a value, so that one which many pixels share goes to its middle.
            ranks = sum(_rank(channel, source, right) for right in (False, True)) / 2
            below = ranks.long().clamp(max=_QUANTILES - 2)
            channel.lerp_(goal[below].lerp(goal[below + 1], ranks - below), strength)
        anchored.copy_(lab_to_rgb(lab))
    return result


def anchor_to_draft(frames: Tensor, draft: Tensor, shared: Tensor | None = None, *, strength: float = 1.0) -> Tensor:
    """Correct lightness and colour by what each frame shares with its draft, the scene's warp to the same camera.

    `frames` and `draft` are (T, 3, H, W), and `shared` (T, H, W) marks the pixels that the scene really shows. What
    is new in a frame is corrected like the rest, but has no say, so it keeps its own colour.
    """
    from kornia.color import lab_to_rgb, rgb_to_lab

    check_range("anchor's strength", strength, 0, 1)
    if len(draft) != len(frames) or (shared is not None and len(shared) != len(frames)):
        raise DollyLoopError(
            f"Got {len(frames)} frames, {len(draft)} references and {len(draft if shared is None else shared)} masks, "
            "but shared pixels need one of each per frame; use the warp that the frames were made from, or match "
            "histograms to one photo."
        )
    if not strength:
        return frames
    weight = frames.new_ones(len(frames), *_THUMBNAIL) if shared is None else resize(shared.to(frames), _THUMBNAIL)
    weight = (weight[:, None] > 0.99).to(frames)
    moments = []
    for pictures in (frames, draft):
        lab = rgb_to_lab(resize(pictures.to(frames), _THUMBNAIL))
        moments.append(torch.stack([(lab**power * weight).mean((2, 3)) for power in range(3)]))
    # Each frame leans on its neighbours, and where it shares nothing, on the whole chunk.
    sums = torch.stack(moments).mT[..., None, :]  # (2, moment, channel, 1, T)
    sums = (blur(sums) + 1e-3 * sums.mean(-1, keepdim=True))[..., 0, :].mT
    mean = sums[:, 1] / sums[:, 0].clamp(min=1e-12)
    deviation = (sums[:, 2] / sums[:, 0].clamp(min=1e-12) - mean.square()).clamp(min=0).sqrt()
    gain = ((deviation[1] + 1) / (deviation[0] + 1)).clamp(0.7, 1.4)
    gain, offset = 1 + strength * (gain - 1), strength * (mean[1] - gain * mean[0])
    result = torch.empty_like(frames)
    for index, frame in enumerate(frames):
        result[index] = lab_to_rgb(rgb_to_lab(frame) * gain[index, :, None, None] + offset[index, :, None, None])
    return result


def _quantiles(channels: Tensor) -> Tensor:  # (C, H, W) -> (C, Q)
    few = channels.flatten(1)[:, :: max(channels[0].numel() // 50_000, 1) | 1].sort().values
    return few[:, torch.linspace(0, few.shape[1] - 1, _QUANTILES).round().long()].contiguous()


def _rank(values: Tensor, quantiles: Tensor, right: bool) -> Tensor:
    above = torch.bucketize(values.contiguous(), quantiles, right=right).clamp(1, _QUANTILES - 1)
    low, high = quantiles[above - 1], quantiles[above]
    return above - 1 + ((values - low) / (high - low)).nan_to_num(float(right)).clamp(0, 1)
