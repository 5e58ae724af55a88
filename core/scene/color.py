"""LAB anchoring: holding generated frames to the colours of the photo."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import DollyLoopError, check_range
from ..filters import resize

_LEVELS = 1024  # of a* and b*, from -128 to 128
_THUMBNAIL = (64, 64)  # small, so that a loss of sharpness is not taken for a loss of contrast


def anchor_color(frames: Tensor, reference: Tensor, *, strength: float = 1.0) -> Tensor:  # (T, 3, H, W), (3, H, W)
    """The paper's anchor: match each frame's a* and b* histograms to the reference's, and keep its lightness."""
    check_range("anchor's strength", strength, 0, 1)
    if not strength:
        return frames
    target, levels = (
        _sorted_chroma(reference.to(frames)),
        torch.linspace(-128, 128, _LEVELS + 1).to(frames).repeat(2, 1),
    )

    def correction(index: int) -> Callable[[Tensor], Tensor]:
        source = _sorted_chroma(frames[index])
        # Between a level's first and last rank, so that one which many pixels share goes to its middle.
        first, last = (torch.searchsorted(source, levels + side * 128 / _LEVELS) for side in (-1, 1))
        ranks = (first + last) / 2
        goals = target.gather(1, (ranks * (target.shape[1] / source.shape[1])).long().clamp(max=target.shape[1] - 1))
        shifts = F.pad((goals - levels) * strength, (0, 0, 1, 0))  # none for the lightness

        def shifted(lab: Tensor) -> Tensor:
            level = ((lab + 128) * (_LEVELS / 256)).round_().clamp_(0, _LEVELS).long()
            return lab + shifts.gather(1, level.flatten(1)).view_as(lab)

        return shifted

    return _in_lab(frames, correction)


def anchor_to_draft(frames: Tensor, draft: Tensor, shared: Tensor | None = None, *, strength: float = 1.0) -> Tensor:
    """Correct lightness and colour by what each frame shares with its draft, the scene's warp to the same camera.

    `frames` and `draft` are (T, 3, H, W), and `shared` (T, H, W) marks the pixels that the scene really shows. What
    is new in a frame is corrected like the rest, but has no say, so it keeps its own colour.
    """
    from kornia.color import rgb_to_lab

    check_range("anchor's strength", strength, 0, 1)
    if len(draft) != len(frames) or (shared is not None and len(shared) != len(frames)):
        raise DollyLoopError(
            f"Got {len(frames)} frames, {len(draft)} references and {len(draft if shared is None else shared)} masks, "
            "but shared pixels need one of each per frame; use the warp that the frames were made from, or match "
            "histograms to one photo."
        )
    if not strength:
        return frames
    weight = frames.new_ones(len(frames), *_THUMBNAIL) if shared is None else _thumbnails(shared, frames)
    weight = (weight[:, None] > 0.99).to(frames)
    moments = []
    for pictures in (frames, draft):
        lab = rgb_to_lab(_thumbnails(pictures, frames))
        moments.append(torch.stack([(lab**power * weight).mean((2, 3)) for power in range(3)]))
    # Each frame leans on its neighbours, and where it shares nothing, on the whole chunk.
    sums = torch.stack(moments).mT[..., None, :]  # (2, moment, channel, 1, T)
    sums = (_with_neighbours(sums) + 1e-3 * sums.mean(-1, keepdim=True))[..., 0, :].mT
    mean = sums[:, 1] / sums[:, 0].clamp(min=1e-12)
    deviation = (sums[:, 2] / sums[:, 0].clamp(min=1e-12) - mean.square()).clamp(min=0).sqrt()
    gain = ((deviation[1] + 1) / (deviation[0] + 1)).clamp(0.7, 1.4)
    gain, offset = 1 + strength * (gain - 1), strength * (mean[1] - gain * mean[0])
    return _in_lab(frames, lambda index: lambda lab: lab * gain[index, :, None, None] + offset[index, :, None, None])


def _with_neighbours(series: Tensor) -> Tensor:  # (..., T)
    padded = torch.cat([series[..., :1], series, series[..., -1:]], -1)
    return (padded[..., :-2] + 2 * series + padded[..., 2:]) / 4


def _thumbnails(pictures: Tensor, like: Tensor) -> Tensor:
    return torch.stack([resize(picture.to(like), _THUMBNAIL) for picture in pictures])


def _in_lab(frames: Tensor, correction: Callable[[int], Callable[[Tensor], Tensor]]) -> Tensor:
    """Apply each frame's correction, in strips that fit a CPU's cache."""
    from kornia.color import lab_to_rgb, rgb_to_lab

    result = torch.empty_like(frames)
    rows = max(2**17 // frames.shape[3], 1) if frames.is_cpu else frames.shape[2]
    for index, (frame, target) in enumerate(zip(frames, result)):
        correct = correction(index)
        for strip, part in zip(frame.split(rows, 1), target.split(rows, 1)):
            part.copy_(lab_to_rgb(correct(rgb_to_lab(strip.contiguous()))))
    return result


def _sorted_chroma(image: Tensor) -> Tensor:  # (3, H, W) -> (2, N)
    from kornia.color import rgb_to_lab

    step = max(round((image[0].numel() / 20_000) ** 0.5), 1)
    return rgb_to_lab(image[:, ::step, ::step])[1:].flatten(1).sort().values
