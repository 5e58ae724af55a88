"""Bringing a new estimate to what is known already. Depth, disparity and masks are all (H, W)."""

import torch
from torch import Tensor

from ..filters import blur, dilate, erode, resize, size_of, spread, within
from .disparity import SKY, typical
from .sources import Depth

_FIT_SIDE, _BEND_SIDE = 128, 256
_LEAST_SHARED = 0.01  # of the picture
_FLAT = 0.02  # the spread of disparity, over its median, below which a view says nothing about an offset
_CALM = 0.15  # the change of the log ratio nearby, above which two estimates disagree about an edge
_EDGE = 0.05  # the change of disparity nearby, over its value, that counts as an edge
_EDGE_REACH = 1 / 128  # of the shorter side


def matched(depth: Depth, image: Tensor, known: Tensor, shared: Tensor, *, rescale: bool = True) -> Tensor:
    """The disparity of `image`, at the scale of the depth `known` unless `rescale` is off."""
    disparity = depth.disparity(image)
    return aligned(disparity, 1 / known, shared, offset=depth.relative or not depth.measured) if rescale else disparity


def continued(depth: Depth, image: Tensor, known: Tensor, shared: Tensor, *, rescale: bool = True) -> Tensor:
    """The depth `known` on the `shared` pixels, carried on into the others by that of `image`."""
    return 1 / joined(matched(depth, image, known, shared, rescale=rescale), 1 / known, shared)


def aligned(estimate: Tensor, known: Tensor, shared: Tensor, *, offset: bool) -> Tensor:
    """`estimate` at the scale of `known`, judged on the `shared` pixels. With `offset`, that is fitted too."""
    small = within(size_of(estimate), _FIT_SIDE)
    ours, theirs, both = (resize(each, small, "nearest-exact") for each in (estimate, known, shared.float()))
    usable = (both > 0) & (ours > 0) & (theirs > 0)
    if usable.float().mean() < _LEAST_SHARED:  # so assume that the new place is as deep as the old
        return estimate * (typical(known) / typical(estimate))
    ours, theirs = ours[usable], theirs[usable]
    spreads = [(each - each.median()).abs().mean() / each.median() for each in (ours, theirs)]
    if not offset or min(spreads) < _FLAT:
        return estimate * (theirs / ours).median()
    scale = spreads[1] * theirs.median() / (spreads[0] * ours.median())
    return (estimate * scale + (theirs - ours * scale).median()).clamp(min=0).where(estimate > 0, 0)


def joined(estimate: Tensor, known: Tensor, shared: Tensor) -> Tensor:
    """`known` on the `shared` pixels, and elsewhere `estimate`, bent so that it meets `known` without a seam."""
    floor, reach = SKY * typical(known), max(int(min(known.shape) * _EDGE_REACH), 1)
    ratio = ((known + floor) / (estimate + floor)).log().clamp(-1, 1)
    # Two estimates never put an edge on quite the same pixels, so the ratio says nothing there.
    trusted = shared & (dilate(ratio, reach) - erode(ratio, reach) < _CALM)
    sums = resize(torch.stack([ratio * trusted, trusted.float()]), within(size_of(known), _BEND_SIDE))
    bend = spread(sums[:1] / sums[1].clamp(min=1e-6), sums[1].clamp(0, 1))[0]
    bent = (
        ((estimate + floor) * resize(blur(bend, 1), size_of(known)).exp() - floor).clamp(min=0).where(estimate > 0, 0)
    )
    # Near an edge, `estimate` says which side a pixel is on, since only it was made from this very picture.
    low, high = (extreme(known.where(shared, bent), reach + 1) for extreme in (erode, dilate))
    return torch.where(shared, known.where(high - low < _EDGE * high, bent.clamp(low, high)), bent)
