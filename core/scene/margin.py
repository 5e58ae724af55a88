"""A mirrored margin round a view, so that things which its frame cuts off do not end in mid-air."""

from torch import Tensor

from .filters import dilate, empty, resize

MARGIN = 0.1  # of each side


def with_margin(image: Tensor, inverse: Tensor, back: Tensor, back_inverse: Tensor) -> tuple[Tensor, Tensor]:
    """From a view and its backdrop, the `atlas` and the `inverse` of `Layers`."""
    (height, width), device = inverse.shape, inverse.device
    pad_y, pad_x = int(height * MARGIN), int(width * MARGIN)
    atlas = empty((3, 2 * (height + pad_y), width + 2 * pad_x), device)
    wide = empty((1, height + 2 * pad_y, width + 2 * pad_x), device)
    front, behind = atlas[:, :-height], atlas[:, -height:]
    wide_back = wide.new_empty(1, height, width + 2 * pad_x)
    for whole, middle in ((behind, back), (wide_back, resize(back_inverse, (height, width))[None])):
        _mirror_sides(whole, middle)
    rows = slice(pad_y, pad_y + height)
    _mirror_sides(front[:, rows], image)
    _mirror_sides(wide[:, rows], inverse[None])
    _remove_twins(front[:, rows], wide[:, rows], behind, wide_back, pad_x)
    for whole in (front, wide):
        _mirror_sides(whole.mT, whole[:, rows].mT)
    _remove_twins(front.mT, wide.mT, behind.mT, wide_back.mT, pad_y)
    return atlas, wide


def _mirror_sides(whole: Tensor, middle: Tensor) -> None:
    width = middle.shape[-1]
    pad = (whole.shape[-1] - width) // 2
    whole[..., pad : pad + width] = middle
    whole[..., :pad], whole[..., pad + width :] = middle[..., :pad].flip(-1), middle[..., width - pad :].flip(-1)


def _remove_twins(image: Tensor, inverse: Tensor, back: Tensor, back_inverse: Tensor, pad: int) -> None:
    """Within the mirrored sides, keep only the foreground that touches the border."""
    mirrored = back.shape[-1] == image.shape[-1]  # the backdrop has a margin at its sides, but none above or below
    for side, border in ((slice(0, pad), pad), (slice(-pad, None), -pad - 1)) if pad else ():
        under, under_inverse = (
            each[..., side] if mirrored else each[..., side].flip(-1) for each in (back, back_inverse)
        )
        limit = inverse[..., border, None].maximum(under_inverse) * 1.05 + 0.01
        apart = dilate((inverse[..., side] > limit).float(), 1)
        image[..., side].lerp_(under, apart)
        inverse[..., side].lerp_(under_inverse, apart)
