"""The photos' disparities: measured where neighbours agree on them, and estimated everywhere else."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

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
_SPECK = 2e-4  # of the picture
_LEAST_PARALLAX = 0.006  # of the longer side, for each unit of disparity: with less, a neighbour tells nothing
_WIDEST_LEVEL = 0.04
_ON_FLOOR = 0.03  # of the floor's disparity
_HOLD = 0.2  # the weight of a measured pixel against the smoothness of the bend


class Match(NamedTuple):
    picture: Picture  # with the disparity that matches best
    mismatch: np.ndarray | None  # (H, W), unless no neighbour stands far enough away to measure anything


def matched(picture: Picture, neighbours: Sequence[Picture], floor: Floor | None, reach: int) -> Match:
    parallaxes = {other: float(np.median(picture.parallax(other))) for other in neighbours}
    useful = [other for other in neighbours if parallaxes[other] > _LEAST_PARALLAX * max(other.size)]
    if not useful or not picture.disparity.any():
        return Match(picture, None)
    level = min(1 / max(parallaxes[other] for other in useful[:2]), _WIDEST_LEVEL)
    disparity, mismatch = swept(picture, useful, floor, level, reach)
    return Match(replace(picture, disparity=disparity), mismatch)


def confirmed(match: Match, neighbours: Sequence[Picture]) -> np.ndarray:  # (H, W) bool
    """The pixels that match well, and that one of the `neighbours` has put in the same place."""
    picture, is_agreed = match.picture, np.zeros(match.picture.size, bool)
    if match.mismatch is None:
        return is_agreed
    for other in neighbours:
        sighting, parallax = picture.seen_by(other), picture.parallax(other)
        off = np.abs(sighting.pick(other.disparity) - sighting.disparity) * parallax
        is_agreed |= sighting.is_inside & (off < _AGREED) & (parallax > _LEAST_PARALLAX * max(other.size) / 2)
    is_sure = is_agreed & (blurred(match.mismatch, 1) < _MATCHED) & (picture.disparity > 0)
    return without_specks(is_sure, _SPECK * is_sure.size)


def completed(measured: np.ndarray, is_sure: np.ndarray, estimate: np.ndarray, floor: Floor | None) -> np.ndarray:
    """The `measured` disparity where it is sure. Elsewhere the `floor`, or the `estimate`, bent to meet those two."""
    estimate = picked(estimate, is_sure.shape)
    on_floor, plane = floor.at(is_sure.shape) if floor else (np.zeros_like(is_sure), np.float32(0))
    is_sure = is_sure & (~on_floor | (np.abs(measured - plane) < _ON_FLOOR * plane))
    weight = _HOLD * (shrunk(is_sure, 1) & ~on_floor)
    known = np.where(on_floor & ~is_sure, plane, measured)
    rest = bent(fitted(estimate, known, weight), estimate, known, weight + _HOLD * on_floor)
    whole = np.where(is_sure | on_floor, known, np.maximum(rest, plane) * (estimate > 0))
    return cv2.medianBlur(whole.astype(np.float32), 5)
