"""From photos with cameras and estimated depth to pictures that agree: in shape, in colour, and in who is there."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from . import stereo
from .bundle import Bundle
from .exposure import tone_curves, toned
from .floor import find_floor, without_bumps
from .guessing import first_guesses
from .outlines import outlined
from .picture import Picture
from .posts import with_posts
from .strangers import settled, without_passers

STEPS = 5 + 2 * len(stereo.STAGES)
"""How many times `on_step` is called for each photo."""

_NEIGHBOURS = 3
_FEWEST_SHARED = 15  # points
_GOOD_STEP = 0.08  # a neighbour that stands closer than this measures less
_SAME_SIDE = 0.7  # and one on the same side as another is worth this much less, since the same is hidden from both

Result = TypeVar("Result")


def each_photo(work: Callable[[int], Result], count: int, on_step: Callable[[], object]) -> list[Result]:
    """`work` for each photo's number, on all cores."""
    results, pool = [], ThreadPoolExecutor(torch.get_num_threads())
    try:
        for result in pool.map(work, range(count)):
            results.append(result)
            on_step()
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def agreed(photos: Sequence[Picture], bundle: Bundle, on_step: Callable[[], object]) -> list[Picture]:
    """The `photos` come with their estimated disparities, in any unit."""
    team = _Team(_neighbours(bundle), on_step)
    small = [photo.within(stereo.SIDE) for photo in photos]
    estimates = [without_bumps(picture.disparity) for picture in small]
    small = [replace(picture, disparity=guess) for picture, guess in zip(small, first_guesses(estimates, bundle))]
    curves = tone_curves(small, team.neighbours)
    photos, small = ([_toned(picture, curve) for picture, curve in zip(some, curves)] for some in (photos, small))
    floors = team.each(find_floor, small, estimates)
    small = [
        replace(picture, disparity=floor.under(picture.disparity)) if floor else picture
        for picture, floor in zip(small, floors)
    ]

    pictures = small
    for side, reach in stereo.STAGES:
        pictures = [each.within(side).with_disparity(guess.disparity) for each, guess in zip(small, pictures)]
        pictures = team.each(partial(stereo.matched, reach=reach), pictures, floors)
        pictures = team.each(stereo.completed, pictures, estimates, [each.disparity for each in small], floors)
    pictures = each_photo(lambda index: outlined(photos[index], pictures[index]), len(photos), on_step)
    pictures = team.each(with_posts, pictures, floors)
    pictures = team.each(settled, pictures)
    return team.each(without_passers, pictures)


class _Team(NamedTuple):
    neighbours: list[list[int]]
    on_step: Callable[[], object]

    def each(self, step: Callable[..., Result], pictures: Sequence[Picture], *more: Sequence[Any]) -> list[Result]:
        """`step` for each picture, with its neighbours, and with its own item from each of the further lists."""

        def work(index: int) -> Result:
            others = [pictures[other] for other in self.neighbours[index]]
            return step(pictures[index], others, *(each[index] for each in more))

        return each_photo(work, len(pictures), self.on_step)


def _toned(picture: Picture, curves: np.ndarray) -> Picture:
    return replace(picture, image=toned(picture.image, curves))


def _neighbours(bundle: Bundle) -> list[list[int]]:
    """For each photo, the others that are best to measure it against, best first."""
    positions = bundle.cameras.position
    overlaps = bundle.tracks.overlaps(len(positions))
    neighbours: list[list[int]] = []
    for position, shared in zip(positions, overlaps):
        apart = np.linalg.norm(positions - position, axis=1)
        ways = (positions - position) / (apart[:, None] + 1e-9)
        worth = shared * (shared >= min(shared.max(), _FEWEST_SHARED)) * (apart / _GOOD_STEP).clip(0.01, 1)
        neighbours.append([])
        while worth.any() and len(neighbours[-1]) < _NEIGHBOURS:
            neighbours[-1].append(best := int(worth.argmax()))
            worth *= 1 - _SAME_SIDE * (ways @ ways[best]).clip(0)
            worth[best] = 0
    return neighbours
