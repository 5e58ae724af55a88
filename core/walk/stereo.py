"""The photos' disparities: measured where neighbours agree on them, and estimated everywhere else."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..arrays import blurred, shrunk, without_specks
from .bending import bent, fitted
from .floor import Floor
from .picture import Picture, picked
from .sweep import swept

SIDE = 480
STAGES = ((SIDE // 2, 32), (SIDE, 10))  # the longer side, and the pixels of parallax that are tried beyond the guess

_AGREED = 1.0  # pixels of parallax
_MATCHED = 0.35  # the worst mismatch of a pixel that is believed
_SPECK, _NEXT_TO_NOTHING = 2e-4, 0.02  # of the picture
_WIDEST_LEVEL = 0.04
_ON_FLOOR = 0.03  # of the floor's disparity
_FLOOR_BLUR = 5.0  # pixels
_HOLD = 0.2  # the weight of a measured pixel against the smoothness of the bend


def matched(picture: Picture, neighbours: Sequence[Picture], floor: Floor | None, *, reach: int) -> Picture:
    """With the disparity that matches best, and sure where that is a good match. It stays as it is, and unsure, if the
    neighbours stand in the same spot."""
    if not (neighbours := picture.apart_from(neighbours)) or not picture.disparity.any():
        return picture
    level = min(1 / max(float(np.median(picture.parallax(other))) for other in neighbours[:2]), _WIDEST_LEVEL)
    disparity, mismatch = swept(picture, neighbours, floor, level, reach)
    return replace(picture, disparity=disparity, is_sure=(blurred(mismatch, 1) < _MATCHED) & (disparity > 0))


def completed(
    picture: Picture, neighbours: Sequence[Picture], estimate: np.ndarray, guess: np.ndarray, floor: Floor | None
) -> Picture:
    """A `matched` picture, sure only where a neighbour has put the pixel in the same place too. Elsewhere it gets the
    `floor`, or the `estimate`, bent to meet what is known. If that is next to nothing, it gets the first `guess`."""
    if picture.is_sure is None:
        return picture
    measured, estimate = picture.disparity, picked(estimate, picture.size)
    is_sure = without_specks(picture.is_sure & _is_agreed(picture, neighbours), _SPECK * measured.size)
    if is_sure.mean() < _NEXT_TO_NOTHING:
        return replace(picture.with_disparity(guess), is_sure=None)
    on_floor, plane = floor.at(picture.size) if floor else (np.zeros_like(is_sure), np.float32(0))

    rise = measured - plane
    is_level = is_sure & on_floor & (np.abs(rise) < _ON_FLOOR * plane)
    is_standing = without_specks(is_sure & (~on_floor | (rise > _ON_FLOOR * plane)), _SPECK * is_sure.size)
    uneven = blurred(rise * is_level, _FLOOR_BLUR) / (blurred(is_level, _FLOOR_BLUR) + _HOLD)
    known = np.where(on_floor & ~is_standing, plane + uneven, measured)

    weight = _HOLD * (shrunk(is_standing, 1) & ~on_floor)
    rest = bent(fitted(estimate, known, weight), estimate, known, weight + _HOLD * on_floor)
    whole = np.where(is_standing | on_floor, known, np.maximum(rest, plane) * (estimate > 0))
    return replace(picture, disparity=cv2.medianBlur(whole.astype(np.float32), 5), is_sure=is_standing | is_level)


def _is_agreed(picture: Picture, neighbours: Sequence[Picture]) -> np.ndarray:
    is_agreed = np.zeros(picture.size, bool)
    for other in picture.apart_from(neighbours):
        sighting = picture.seen_by(other)
        off = np.abs(sighting.pick(other.disparity) - sighting.disparity) * picture.parallax(other)
        is_agreed |= sighting.is_inside & (off < _AGREED)
    return is_agreed
