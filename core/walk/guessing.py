"""A first disparity for each photo: the network's estimate, bent to the points that were triangulated."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..arrays import distance_from
from .bending import bent, fitted
from .bundle import Bundle
from .placing import tree_order

_LEAST_STEP, _GOOD_STEP = 0.004, 0.015  # between the cameras that see a point: for it to count at all, and half
_BORROWED = 0.1  # the weight of a point whose disparity is only another photo's estimate
_NOT_SKY, _WITNESSES = 0.3, 25  # a piece of sky is none if so many points in it have this disparity
_CLEAR_OF_THINGS = 0.08  # of the longer side. Nearer to the edge of a rough mask, a point may be a spire's


def first_guesses(estimates: Sequence[np.ndarray], bundle: Bundle) -> list[np.ndarray]:
    """Photos from one spot measure nothing. There, each takes the disparities of the one before, so that they agree."""
    tracks = bundle.tracks
    own, weight = bundle.points.values[:, 2].copy(), _point_weights(bundle)
    nearer = 1 / bundle.points.rays(bundle.cameras, tracks)[:, 2].clip(1e-3)
    root = int(np.bincount(tracks.photo, weight[tracks.point]).argmax())
    guesses = list(estimates)
    for photo in (root, *(new for _, new in tree_order(tracks.overlaps(len(estimates)), root))):
        rows, estimate = tracks.photo == photo, estimates[photo]
        pixels = tracks.pixels(photo, estimate.shape)
        points, measured, trust = tracks.point[rows], np.zeros_like(estimate), np.zeros_like(estimate)
        measured.flat[pixels], trust.flat[pixels] = own[points] * nearer[rows], weight[points]
        guesses[photo] = bent(fitted(estimate, measured, trust), estimate, measured, trust, rounds=2)
        here = guesses[photo].flat[pixels] / nearer[rows]
        is_new = (weight[points] == 0) & (here > 0)
        own[points[is_new]], weight[points[is_new]] = here[is_new], _BORROWED
    return guesses


def _point_weights(bundle: Bundle) -> np.ndarray:  # (P,)
    """From 0 to 1: how well each point's disparity was measured."""
    tracks = bundle.tracks
    apart = np.linalg.norm(bundle.cameras.position[tracks.photo] - bundle.points.origin[tracks.point], axis=1)
    step = np.maximum.reduceat(apart, tracks.firsts)
    return np.where(step > _LEAST_STEP, step**2 / (step**2 + _GOOD_STEP**2), 0)


def false_sky(sky: np.ndarray, bundle: Bundle, photo: int) -> np.ndarray:
    """The pieces of a photo's `sky` in which measured points stand near by: a painted one, or a pale wall."""
    points = bundle.tracks.point[bundle.tracks.photo == photo]
    is_measured = _point_weights(bundle)[points] > 0.5
    pixels, disparity = (
        bundle.tracks.pixels(photo, sky.shape)[is_measured],
        bundle.points.values[points[is_measured], 2],
    )
    count, pieces = cv2.connectedComponents(sky.view(np.uint8))
    is_within = distance_from(~sky).flat[pixels] > _CLEAR_OF_THINGS * max(sky.shape)
    near, far = (
        np.bincount(pieces.flat[pixels[is_within & (side == (disparity > _NOT_SKY))]], minlength=count)
        for side in (True, False)
    )
    return sky & (near > far + _WITNESSES).take(np.asarray(pieces, np.int32))
