"""Posts, legs and other narrow things that stand on a floor. They are too small for a network or a sweep, and as part
of the floor they would be sheared. But their feet tell how far away they are."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..arrays import connected_to, grown, shrunk
from .floor import Floor
from .picture import Picture

# Lengths are shares of the longer side.
_WIDEST, _LOWEST, _UPRIGHT, _MARGIN = 0.03, 0.01, 0.005, 0.003
_TALLEST_UNSEEN = 0.08
_LIES_FLAT = 0.05  # the mismatch up to which a mark is on the floor
_STANDS_OUT = 0.16  # the difference of colour from the floor beside it
_FOOT_ROWS = np.arange(-12, 8.01, 0.2) / 960  # where the foot may be, from the lowest pixel that stands out
_BETTER = 0.8  # the share of its mismatch as floor under which a thing must come, to be stood up


def with_posts(picture: Picture, neighbours: Sequence[Picture], floor: Floor | None) -> Picture:
    """With an upright card for each narrow thing, unless the `neighbours` show that it lies flat."""
    if floor is None or picture.is_sure is None:
        return picture
    (height, _), side = picture.size, max(picture.size)
    on_floor, plane = floor.at(picture.size)
    disparity, is_sure, top = picture.disparity.copy(), picture.is_sure.copy(), int(on_floor.any(1).argmax())
    oddness = np.zeros_like(disparity)
    oddness[top:] = _unlike_its_row(picture.image[top:], int(2 * _WIDEST * side) | 1) * shrunk(on_floor, 2)[top:]
    # The floor's own lines are narrow too, but few of them run straight down the picture.
    oddness = cv2.morphologyEx(oddness, cv2.MORPH_OPEN, np.ones((round(_UPRIGHT * side) | 1, 1), np.uint8))
    is_odd = connected_to(oddness > _STANDS_OUT / 2, oddness > _STANDS_OUT)
    count, pieces, boxes, _ = cv2.connectedComponentsWithStats(grown(is_odd, _MARGIN * side).view(np.uint8))
    for piece, (left, upper, wide, high, _) in zip(range(1, count), boxes[1:]):
        if high < (_LOWEST + 2 * _MARGIN) * side:
            continue
        window = slice(upper, upper + high), slice(left, left + wide)
        patch, thing = picture.cropped(*window), _between_its_sides(pieces[window] == piece)
        foot = plane[upper + high - 1 - round(_MARGIN * side), left + wide // 2]
        cards = foot + floor.plane[1] * _FOOT_ROWS * side / height
        (flat,), _ = patch.tried([plane[window]], thing, neighbours)
        misses, in_sight = patch.tried(cards, thing, neighbours)
        if misses.min() < _BETTER * min(flat, np.median(misses)):
            disparity[window][thing], is_sure[window][thing] = cards[misses.argmin()], True
        elif (flat > _LIES_FLAT or in_sight.max() < 0.5) and high < _TALLEST_UNSEEN * side:
            disparity[window][thing] = foot
    return replace(picture, disparity=disparity, is_sure=is_sure)


def _between_its_sides(thing: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(thing, 1) & np.maximum.accumulate(thing[:, ::-1], 1)[:, ::-1]


def _unlike_its_row(image: np.ndarray, span: int) -> np.ndarray:
    """Foreshortening draws a floor's own marks out sideways, so what is narrow is likely to be upright."""
    row = np.ones((1, span), np.uint8)
    plain = cv2.morphologyEx(cv2.morphologyEx(image, cv2.MORPH_CLOSE, row), cv2.MORPH_OPEN, row)
    dull = cv2.morphologyEx(cv2.morphologyEx(image, cv2.MORPH_OPEN, row), cv2.MORPH_CLOSE, row)
    return np.minimum(np.abs(image - plain), np.abs(image - dull)).max(-1)
