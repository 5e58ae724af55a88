"""Posts, legs and other narrow things that stand on a floor. They are too small for a network or a sweep, and as part
of the floor they would be sheared. But their feet tell how far away they are."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..arrays import grown, shrunk
from .floor import Floor
from .picture import Picture

# Lengths are shares of the longer side.
_WIDEST, _LOWEST, _UPRIGHT, _MARGIN = 0.03, 0.008, 0.005, 0.002
_STANDS_OUT = 0.1  # the difference of colour from the floor beside it
_FOOT_ROWS = np.arange(-12, 8.01, 0.2) / 960  # where the foot may be, from the lowest pixel that stands out
_BETTER = 0.7  # the share of its mismatch as floor under which a thing must come, to be stood up


def with_posts(picture: Picture, floor: Floor, neighbours: Sequence[Picture]) -> np.ndarray:
    """The picture's disparity, with upright cards for the narrow things that the `neighbours` confirm."""
    (height, _), side = picture.size, max(picture.size)
    on_floor, plane = floor.at(picture.size)
    disparity, top = picture.disparity.copy(), int(on_floor.any(1).argmax())
    is_odd = np.zeros_like(on_floor)
    is_odd[top:] = _unlike_its_row(picture.image[top:], int(2 * _WIDEST * side) | 1) & shrunk(on_floor, 2)[top:]
    # The floor's own lines are narrow too, but few of them run straight down the picture.
    is_odd = cv2.morphologyEx(is_odd.view(np.uint8), cv2.MORPH_OPEN, np.ones((round(_UPRIGHT * side) | 1, 1))).view(bool)
    count, pieces, boxes, _ = cv2.connectedComponentsWithStats(grown(is_odd, _MARGIN * side).view(np.uint8))
    for piece, (left, upper, wide, high, _) in zip(range(1, count), boxes[1:]):
        if high < (_LOWEST + 2 * _MARGIN) * side:
            continue
        window = slice(upper, upper + high), slice(left, left + wide)
        patch, thing = picture.cropped(*window), pieces[window] == piece
        cards = plane[upper + high - 1, left + wide // 2] + floor.plane[1] * _FOOT_ROWS * side / height
        misses = [patch.tried(each, thing, neighbours)[0] for each in (plane[window], *cards)]
        if (best := int(np.argmin(misses))) and misses[best] < _BETTER * misses[0]:
            disparity[window][thing] = cards[best - 1]
    return disparity


def _unlike_its_row(image: np.ndarray, span: int) -> np.ndarray:
    """Foreshortening draws a floor's own marks out sideways, so what is narrow is likely to be upright."""
    row = np.ones((1, span), np.uint8)
    plain = cv2.morphologyEx(cv2.morphologyEx(image, cv2.MORPH_CLOSE, row), cv2.MORPH_OPEN, row)
    dull = cv2.morphologyEx(cv2.morphologyEx(image, cv2.MORPH_OPEN, row), cv2.MORPH_CLOSE, row)
    return np.minimum(np.abs(image - plain), np.abs(image - dull)).max(-1) > _STANDS_OUT
