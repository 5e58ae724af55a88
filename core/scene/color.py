"""LAB anchoring: holding generated frames to the colours of the photo."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import DollyLoopError, check_range
from ..filters import resize
from ..lab import changed_in_lab, to_lab

_CHROMA = 128  # a* and b* lie within this of 0
_LEVELS = 1024  # of each, in a histogram
_LEVEL = 2 * _CHROMA / _LEVELS
_HISTOGRAM_PIXELS = 20_000  # enough for ranks to within about 1%
_THUMBNAIL = (64, 64)  # small, so that a loss of sharpness is not taken for a loss of contrast
_WHOLLY_SHARED = 0.99  # of a thumbnail's pixel; one that holds any of a hole has no say
_WHOLE_CHUNK = 1e-3  # the weight of all frames together, which decides only where a frame shares next to nothing
_FLAT = 1.0  # a deviation this small is noise, and is added to both so that flat pictures keep their contrast
_GAINS = (0.7, 1.4)  # a greater change of contrast is other content, and not drift
_TINY = 1e-12


def anchor_color(frames: Tensor, reference: Tensor, *, strength: float = 1.0) -> Tensor:  # (T, 3, H, W), (3, H, W)
    """The paper's anchor: match each frame's a* and b* histograms to the reference's, and keep its lightness."""
    check_range("anchor's strength", strength, 0, 1)
    if not strength:
        return frames
    target, anchored = _sorted_chroma(reference), torch.empty_like(frames)
    levels = torch.linspace(-_CHROMA, _CHROMA, _LEVELS + 1).repeat(2, 1)
    for frame, result in zip(frames, anchored):
        source = _sorted_chroma(frame)
        # Between a level's first and last rank, so that one which many pixels share goes to its middle.
        first, last = (torch.searchsorted(source, levels + side * _LEVEL / 2) for side in (-1, 1))
        ranks = (first + last) / 2
        goals = target.gather(1, (ranks * (target.shape[1] / source.shape[1])).long().clamp(max=target.shape[1] - 1))
        shifts = F.pad((goals - levels) * strength, (0, 0, 1, 0))  # none for the lightness
        result.copy_(changed_in_lab(frame, partial(_shifted, shifts=shifts)))
    return anchored


def _shifted(lab: Tensor, shifts: Tensor) -> Tensor:  # (3, H, W), (3, levels)
    level = ((lab + _CHROMA) / _LEVEL).round().clamp(0, _LEVELS).long()
    return lab + shifts.gather(1, level.flatten(1)).view(lab.shape)


def _sorted_chroma(image: Tensor) -> Tensor:  # (3, H, W) -> (2, N)
    step = max(round(math.sqrt(image[0].numel() / _HISTOGRAM_PIXELS)), 1)
    return to_lab(image[:, ::step, ::step])[1:].flatten(1).contiguous().sort().values


def anchor_to_draft(frames: Tensor, draft: Tensor, shared: Tensor | None = None, *, strength: float = 1.0) -> Tensor:
    """Correct lightness and colour by what each frame shares with the scene's warp to the same camera, in `draft`.

    `frames` and `draft` are (T, 3, H, W), and `shared` (T, H, W) marks the pixels that the scene really shows. What
    is new in a frame is corrected like the rest, but has no say, so it keeps its own colour.
    """
    check_range("anchor's strength", strength, 0, 1)
    if len(draft) != len(frames) or (shared is not None and len(shared) != len(frames)):
        raise DollyLoopError(
            f"Got {len(frames)} frames, {len(draft)} references and {len(draft if shared is None else shared)} masks, "
            "but shared pixels need one of each per frame; use the warp that the frames were made from, or match "
            "histograms to one photo."
        )
    if not strength:
        return frames
    shares = torch.ones(len(frames), *_THUMBNAIL) if shared is None else _thumbnails(shared)
    (mean, deviation), (true_mean, true_deviation) = (
        _statistics(pictures, shares > _WHOLLY_SHARED) for pictures in (frames, draft)
    )
    gains = ((true_deviation + _FLAT) / (deviation + _FLAT)).clamp(*_GAINS)
    gains, offsets = 1 + strength * (gains - 1), strength * (true_mean - gains * mean)
    anchored = torch.empty_like(frames)
    for frame, result, gain, offset in zip(frames, anchored, gains[..., None, None], offsets[..., None, None]):
        result.copy_(changed_in_lab(frame, partial(torch.addcmul, offset, gain)))
    return anchored


def _statistics(pictures: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:  # (T, 3, H, W), (T, h, w) bool
    """The (T, 3) mean and deviation of L*, a* and b*. Each frame leans on its neighbours, so that nothing flickers."""
    lab = torch.stack([to_lab(each) for each in _thumbnails(pictures)])
    moments = torch.stack([(lab**power * counted[:, None]).mean((2, 3)) for power in range(3)], 1)  # (T, power, 3)
    padded = torch.cat([moments[:1], moments, moments[-1:]])
    weight, total, squares = ((padded[:-2] + 2 * moments + padded[2:]) / 4 + _WHOLE_CHUNK * moments.mean(0)).unbind(1)
    mean = total / weight.clamp(min=_TINY)
    return mean, (squares / weight.clamp(min=_TINY) - mean.square()).clamp(min=0).sqrt()


def _thumbnails(pictures: Tensor) -> Tensor:
    return torch.stack([resize(picture.float(), _THUMBNAIL).cpu() for picture in pictures])
