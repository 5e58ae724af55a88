"""Which photos overlap, and the points of the place that several of them show."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from ..arrays import as_array, scaled
from ..errors import DollyLoopError
from ..filters import size_of, within

SIDE = 960
"""Places are in pixels from the picture's middle, as if its longer side had this many."""

_MOST_FEATURES, _COARSE_FEATURES = 4000, 500
_CONTRAST = 0.01  # a quarter of SIFT's usual threshold, so that floors and plain walls get features too
_LOWES_RATIO = 0.85
_OFF_THE_LINE = 2.0  # pixels between a match and its epipolar line, with room for a lens's distortion
_FEWEST_MATCHES = 20  # chance gives unrelated pictures about a dozen
_PARTNERS = 4  # each photo is matched in full with this many, so the work grows in proportion to their number


class Tracks(NamedTuple):
    """One row for each sighting of a point, sorted by point and then by photo."""

    point: np.ndarray  # (M,), numbered from 0 without gaps
    photo: np.ndarray  # (M,)
    place: np.ndarray  # (M, 2)

    @property
    def firsts(self) -> np.ndarray:  # (P,): the row of each point's first sighting
        return np.flatnonzero(np.diff(self.point, prepend=-1))

    def only(self, rows: np.ndarray) -> tuple["Tracks", np.ndarray]:
        """The chosen rows, less the points that are then seen only once; and the old numbers of those that remain."""
        rows = rows & (np.bincount(self.point, rows)[self.point] > 1)
        kept, point = np.unique(self.point[rows], return_inverse=True)
        return Tracks(point, self.photo[rows], self.place[rows]), kept

    def shared(self, a: int, b: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows in which each of two photos sees the points that both do."""
        ours, theirs = (np.flatnonzero(self.photo == each) for each in (a, b))
        _, left, right = np.intersect1d(self.point[ours], self.point[theirs], assume_unique=True, return_indices=True)
        return ours[left], theirs[right]

    def pixels(self, photo: int, size: tuple[int, ...]) -> np.ndarray:
        """The flat index of each of a photo's sightings in a picture of it of this size."""
        places = self.place[self.photo == photo, ::-1] * max(size) / SIDE + np.divide(size, 2)
        return np.ravel_multi_index(tuple(places.astype(int).T), size, mode="clip")

    def overlaps(self, count: int) -> np.ndarray:  # (count, count)
        """How many points each two photos share."""
        sees = np.zeros((count, self.point.max(initial=0) + 1), np.float32)
        sees[self.photo, self.point] = 1
        return sees @ sees.T * (1 - np.eye(count))


class _Features(NamedTuple):
    """The largest come first."""

    places: np.ndarray  # (N, 2)
    descriptors: Tensor  # (N, 128), of length 1
    spots: np.ndarray  # (N,): the first feature at the same place, since SIFT may describe one in several turns


def find_tracks(photos: Sequence[Tensor], names: Sequence[str], on_photo: Callable[[], object]) -> Tracks:
    """Raises if the (3, H, W) `photos` don't all hang together, with the `names` of those that are left out."""
    features = []
    for photo in photos:
        features.append(_features(photo))
        on_photo()
    promise = np.zeros((len(photos),) * 2)
    for a, b in combinations(range(len(photos)), 2):
        coarse = (features[each].descriptors[:_COARSE_FEATURES] for each in (a, b))
        promise[a, b] = promise[b, a] = 1 + len(_alike(*coarse))
    ranks = (-promise).argsort(1, kind="stable").argsort(1)

    matches, group = {}, np.arange(len(photos))
    for a, b in sorted(combinations(range(len(photos)), 2), key=lambda pair: -promise[pair]):
        if min(ranks[a, b], ranks[b, a]) < _PARTNERS or group[a] != group[b]:
            found = _matches(features[a], features[b])
            if len(found) >= _FEWEST_MATCHES:
                matches[a, b], group[group == group[b]] = found, group[a]
    check_joined(group, names)
    return _tracks(features, matches)


def groups(is_linked: np.ndarray) -> np.ndarray:  # (N, N) -> (N,)
    from scipy.sparse.csgraph import connected_components

    return connected_components(is_linked, directed=False)[1]


def check_joined(group: np.ndarray, names: Sequence[str]) -> None:
    """`group` labels each photo. Those with the same label are linked by overlaps."""
    is_main = group == group[np.bincount(group)[group].argmax()]
    if is_main.all():
        return
    strays, rest = ([name for name, each in zip(names, is_main) if each == side] for side in (False, True))
    others = rest[0] if len(rest) == 1 else f"the other {len(rest)} photos"
    raise DollyLoopError(
        f"Cannot join {', '.join(strays)} to {others}: they overlap too little. Add photos in between, or shoot "
        "again: take a step or two between photos, turn less than 20 degrees, and keep two thirds of each picture in "
        "the next, with sharp detail in it."
    )


def _features(photo: Tensor) -> _Features:
    height, width = size = within(size_of(photo), SIDE)
    grey = cv2.cvtColor(scaled(as_array(photo), size), cv2.COLOR_RGB2GRAY)
    grey = cv2.normalize(grey, grey, 0, 255, cv2.NORM_MINMAX).round().astype(np.uint8)
    sift = cv2.SIFT.create(_MOST_FEATURES, contrastThreshold=_CONTRAST, enable_precise_upscale=True)
    points, descriptors = sift.detectAndCompute(grey, None)
    if not points:
        return _Features(np.zeros((0, 2)), torch.zeros(0, 128), np.zeros(0, int))
    order = np.argsort([-point.size for point in points], kind="stable")
    places = (np.array([point.pt for point in points])[order] + 0.5 - (width / 2, height / 2)) * SIDE / max(size)
    _, firsts, spots = np.unique(places, axis=0, return_index=True, return_inverse=True)
    rooted = torch.nn.functional.normalize(torch.from_numpy(descriptors[order]), p=1).sqrt()  # RootSIFT
    return _Features(places, rooted, firsts[spots.ravel()])


def _alike(ours: Tensor, theirs: Tensor) -> np.ndarray:  # (N, 2)
    """The pairs of descriptors that are each other's nearest, and clearly so."""
    if min(len(ours), len(theirs)) < _FEWEST_MATCHES:
        return np.zeros((0, 2), int)
    likeness, rows = (ours @ theirs.T).numpy(), np.arange(len(ours))
    partner = likeness.argmax(1)
    best = likeness[rows, partner]
    is_mutual = best == likeness.max(0)[partner]
    likeness[rows, partner] = 0
    is_clear = 1 - best < _LOWES_RATIO**2 * (1 - likeness.max(1))
    return np.stack([rows, partner], 1)[is_mutual & is_clear]


def _matches(ours: _Features, theirs: _Features) -> np.ndarray:  # (N, 2)
    """The spots that are alike, and that one pair of cameras explains."""
    left, right = _alike(ours.descriptors, theirs.descriptors).T
    pairs = np.unique(np.stack([ours.spots[left], theirs.spots[right]], 1), axis=0)
    if len(pairs) < _FEWEST_MATCHES:
        return pairs
    places = ours.places[pairs[:, 0]], theirs.places[pairs[:, 1]]
    # A wall or a turn on the spot has no one fundamental matrix, but it has a homography.
    _, on_lines = cv2.findFundamentalMat(*places, cv2.FM_RANSAC, _OFF_THE_LINE, 0.999, 2000)
    _, on_plane = cv2.findHomography(*places, cv2.RANSAC, _OFF_THE_LINE, maxIters=200)
    fitting = [each.ravel() > 0 for each in (on_lines, on_plane) if each is not None]
    return pairs[max(fitting, key=np.sum, default=slice(0))]


def _tracks(features: Sequence[_Features], matches: dict[tuple[int, int], np.ndarray]) -> Tracks:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    counts = [len(each.places) for each in features]
    starts, photo = np.cumsum([0, *counts]), np.repeat(np.arange(len(features)), counts)
    links = np.concatenate([found + starts[list(pair)] for pair, found in matches.items()])
    _, point = connected_components(coo_array((np.ones(len(links)), links.T), (len(photo),) * 2), directed=False)
    order = np.argsort(point, kind="stable")
    tracks = Tracks(point[order], photo[order], np.concatenate([each.places for each in features])[order])
    # A point that a photo sees in two places was mismatched somewhere, so that photo's word on it is dropped.
    key = tracks.point * len(features) + tracks.photo
    return tracks.only(np.bincount(key)[key] == 1)[0]
