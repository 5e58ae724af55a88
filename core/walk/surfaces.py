"""From photos with cameras and estimated depth to pictures that agree: in shape, in colour, and in who is there."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch

from . import stereo
from .bundle import Bundle
from .exposure import tone_curves, toned
from .floor import find_floor
from .guessing import first_guesses
from .outlines import enlarged
from .picture import Picture, picked
from .posts import with_posts
from .strangers import settled, without_passers

ROUNDS = 2 + 2 * len(stereo.STAGES)
"""How many times `on_photo` is called for each photo."""

_NEIGHBOURS = 3
_FEWEST_SHARED = 15  # points
_GOOD_STEP = 0.08  # a neighbour that stands closer than this measures less

Result = TypeVar("Result")
DEBUG = {}


def each_photo(work: Callable[[int], Result], count: int, on_photo: Callable[[], object]) -> list[Result]:
    """`work` for each photo's number, on all cores."""
    results, pool = [], ThreadPoolExecutor(torch.get_num_threads())
    try:
        for result in pool.map(work, range(count)):
            results.append(result)
            on_photo()
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def agreed(photos: Sequence[Picture], pixels: np.ndarray, bundle: Bundle, on_photo: Callable[[], object]) -> list[Picture]:
    """The `photos` come with their estimates. `pixels` is each sighting's flat index at `stereo.SIDE`."""
    neighbours = _neighbours(bundle)

    def each(work: Callable[[int], Result]) -> list[Result]:
        return each_photo(work, len(photos), on_photo)

    def around(pictures: Sequence[Picture], index: int) -> list[Picture]:
        return [pictures[other] for other in neighbours[index]]

    small = [photo.within(stereo.SIDE) for photo in photos]
    estimates = [picture.disparity for picture in small]
    small = [replace(p, disparity=guess) for p, guess in zip(small, first_guesses(estimates, pixels, bundle))]
    curves = tone_curves(small, neighbours)
    DEBUG['curves']=curves
    photos, small = ([replace(p, image=toned(p.image, c)) for p, c in zip(some, curves)] for some in (photos, small))
    floors = each(lambda i: find_floor(small[i], estimates[i], around(small, i)[:2]))
    guesses = [floor.under(p.disparity) if floor else p.disparity for p, floor in zip(small, floors)]
    DEBUG['floors']=floors

    for side, reach in stereo.STAGES:
        now = [picture.within(side) for picture in small]
        now = [replace(picture, disparity=picked(guess, picture.size)) for picture, guess in zip(now, guesses)]
        matches = each(lambda i: stereo.matched(now[i], around(now, i), floors[i], reach))
        found = [match.picture for match in matches]
        sure = [stereo.confirmed(match, around(found, i)) for i, match in enumerate(matches)]
        guesses = each(lambda i: stereo.completed(found[i].disparity, sure[i], estimates[i], floors[i]) if sure[i].any() else guesses[i])
    DEBUG['sure']=sure; DEBUG['found']=found

    def finished(index: int) -> Picture:
        photo = photos[index]
        photo = replace(photo, disparity=enlarged(guesses[index], photo.image, photo.disparity == 0))
        if floor := floors[index]:
            photo = replace(photo, disparity=with_posts(photo, floor, around(photos, index)))
        return photo

    whole = each(finished)
    def trusted(i):
        floor = floors[i]
        return picked(sure[i], whole[i].size)
    calm = each(lambda i: settled(whole[i], trusted(i), around(whole, i)))
    DEBUG['gone']=[p.gone for p in calm]; DEBUG['before']=whole
    return each(lambda i: without_passers(calm[i], around(calm, i)))


def _neighbours(bundle: Bundle) -> list[list[int]]:
    """For each photo, the others that are best to measure it against, best first."""
    positions = bundle.cameras.position
    overlaps = bundle.tracks.overlaps(len(positions))
    apart = np.linalg.norm(positions[:, None] - positions, axis=2)
    worth = overlaps * (apart / _GOOD_STEP).clip(0.01, 1)
    fewest = np.minimum(overlaps.max(1), _FEWEST_SHARED)
    return [[int(j) for j in np.argsort(-row)[:_NEIGHBOURS] if overlaps[i, j] >= fewest[i]] for i, row in enumerate(worth)]
