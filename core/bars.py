"""Letterbox bars and plain paper borders, which are no part of what a photo shows."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .filters import Size, size_of

Box = tuple[float, float, float, float]  # left, top, right and bottom, in 0..1
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)

_LINES = 200  # looked at across each side
_WIDEST_BAR = 0.36  # of the side, as when an upright video lies in a wide one
_WIDEST_BORDER = 0.12  # wider white is a backdrop
_BLACK, _PAPER = 0.1, 0.8  # the lightest of the one, and the darkest of the other
_PLAIN = 0.05  # how far a bar's pixels may be from its colour
_STRAIGHT = 0.015  # of the side: how ragged a bar's inner edge may be
_MOST_OF_IT = 0.6  # the share of that edge that must show, since the picture may be as dark as the bar
_BLEED = 2  # pixels beside a bar that it has tinted


def content_of(image: Tensor) -> Box:  # (3, H, W)
    """The picture within its bars. Those come in opposite pairs, and so a white sky or a dark floor is not one."""
    (left, right), (top, bottom) = (_pair(each) for each in (image.mT, image))
    return left, top, 1 - right, 1 - bottom


def pixels_in(box: Box, size: Size) -> tuple[slice, slice]:
    """The rows and the columns of a picture that lie in `box`: at least one of each."""
    rows, columns = (
        slice(start := min(round(low * side), side - 1), max(round(high * side), start + 1))
        for low, high, side in zip(box[1::-1], box[:1:-1], size)
    )
    return rows, columns


def size_within(box: Box, size: Size) -> Size:
    rows, columns = pixels_in(box, size)
    return rows.stop - rows.start, columns.stop - columns.start


def cropped(picture: Tensor, box: Box) -> Tensor:  # (..., H, W)
    rows, columns = pixels_in(box, size_of(picture))
    return picture[..., rows, columns]


def uncropped(values: Tensor, box: Box, size: Size) -> Tensor:  # (h, w) -> (H, W)
    """What was `cropped`, with its border carried on to where the bars were."""
    rows, columns = pixels_in(box, size)
    return F.pad(values[None], (columns.start, size[1] - columns.stop, rows.start, size[0] - rows.stop), "replicate")[0]


def _pair(image: Tensor) -> tuple[float, float]:
    """The shares of the height that bars take at the top and at the bottom."""
    height, width = image.shape[1:]
    lines = image[:, :, :: max(width // _LINES, 1)].float().cpu()
    top, bottom = _bar(lines), _bar(lines.flip(1))
    are_alike = (lines[:, 0].median() > _BLACK) == (lines[:, -1].median() > _BLACK)
    return (top / height, bottom / height) if top and bottom and are_alike else (0, 0)


def _bar(lines: Tensor) -> int:  # (3, H, n)
    height, color = lines.shape[1], lines[:, 0].median(1).values
    if color.max() > _BLACK and color.min() < _PAPER:
        return 0
    off = lines - color[:, None, None]  # JPEG smears colour much further than lightness
    widths = ((off.mean(0).abs() < _PLAIN) & (off.abs().amax(0) < 3 * _PLAIN)).cumprod(0).sum(0).float()
    usual = float(widths.quantile(1 - _MOST_OF_IT))
    on_edge = (widths - usual).abs() <= max(_STRAIGHT * height, 1)
    widest = _WIDEST_BAR if color.max() <= _BLACK else _WIDEST_BORDER
    if not 1 < usual < widest * height - _BLEED or on_edge.float().mean() < _MOST_OF_IT:
        return 0
    if widths.quantile(0.05) < usual / 3:  # something stands in it
        return 0
    return int(torch.quantile(widths[on_edge], 0.95)) + _BLEED
