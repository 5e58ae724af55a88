"""Finding the photos' cameras from their tracks. Of the models that fit, the simplest is taken."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..cameras.geometry import DEFAULT_FOCAL
from ..filters import Size
from .bundle import BARREL, FOCAL, MOVE, TURN, UNKNOWNS, Bundle, Cameras, adjusted
from .matching import SIDE, Tracks
from .placing import placed

_ROUGH, _NOISE, _MISMATCHED = 4.0, 0.5, 2.0  # pixels
_ROUGH_SIGHTINGS, _FINE_SIGHTINGS = 200, 1200  # for each photo
_FIRST_LENSES = (DEFAULT_FOCAL, 0.5, 2.0)
_MANY = 5  # photos, which leave no doubt about a lens that fits them
_FOCALS = (0.25, 20.0)  # of the longer side: what a lens can be
_UNUSUAL = 0.15  # how much better a lens must fit, for each squared e-fold that it is off the usual one
_MOST_BARREL = 0.12  # how far distortion may move a corner, over its distance from the middle
_MOST_MENDED = np.radians(8)
_BEYOND_THE_SKY = -0.2  # the disparity below which a point would lie behind its cameras
_BETTER = 0.9  # the share of the cost under which a freer model must come
_UNEXPLAINED = 0.04  # the share of sightings that a simpler model may miss, beyond those that the free one does


def find_cameras(tracks: Tracks, sizes: Sequence[Size], focals: Sequence[float | None]) -> Bundle:
    """`focals` are multiples of each photo's longer side, where they are known."""
    count, is_open = len(sizes), np.array([focal is None for focal in focals])
    lens = _lenses(sizes, focals)
    focal = np.where(is_open, lens, -1)

    def first_fits() -> Iterator[Bundle]:
        few = _thinned(tracks, _ROUGH_SIGHTINGS)
        for guess in _FIRST_LENSES if is_open.any() else _FIRST_LENSES[:1]:
            cameras = placed(Cameras.at_origin(np.array([each or guess for each in focals]) * SIDE), tracks)
            bundle = adjusted(Bundle.triangulated(cameras, few), _unknowns(count), _ROUGH, steps=8)
            yield (bundle := adjusted(bundle, _unknowns(count), 2 * _NOISE, steps=4))
            yield (bundle := adjusted(bundle, _unknowns(count, focal=focal), 2 * _NOISE))
            if count >= _MANY and np.median(bundle.errors()) < _NOISE and _is_a_lens(bundle.cameras):
                return

    def doubt(bundle: Bundle) -> float:
        """A small step says little of the lens, and then the usual one is the best guess."""
        oddness = np.square(np.log(bundle.cameras.focal[:, 0] / SIDE / DEFAULT_FOCAL) * is_open).max()
        return bundle.cost(2 * _NOISE) * (1 + _UNUSUAL * oddness) if _is_a_lens(bundle.cameras) else np.inf

    first = min(first_fits(), key=doubt).cameras
    if np.isin(first.focal[is_open], np.multiply(_FIRST_LENSES, SIDE)).all():
        focal = np.full(count, -1)
    bundle = Bundle.triangulated(first, _thinned(tracks, _FINE_SIGHTINGS))
    bundle, barrel = adjusted(bundle, _unknowns(count, focal=focal), _NOISE), np.full(count, -1)
    # Perhaps the lens bends lines, or was zoomed between photos.
    if bent := _if_better(bundle, _unknowns(count, focal=np.where(is_open, lens, -1), barrel=lens)):
        bundle, focal, barrel = bent, np.where(is_open, lens, -1), lens
    if is_open.any():
        own = np.where(is_open, np.arange(count), -1)
        if zoomed := _if_better(bundle, _unknowns(count, focal=own, barrel=barrel)):
            bundle, focal = zoomed, own

    still = Bundle.triangulated(bundle.cameras._replace(position=np.zeros((count, 3))), bundle.tracks)
    turning = _unknowns(count, moves=False, focal=np.where(is_open, np.maximum(focal, lens), -1), barrel=barrel)
    still = adjusted(still, turning, _ROUGH, steps=4)
    if _explains(still, bundle) and _is_a_lens(still.cameras):
        bundle = adjusted(still, turning, _NOISE)
    return _with_all_points(bundle.cameras, tracks)


def check_cameras(cameras: Cameras, tracks: Tracks) -> Bundle:
    """Cameras that are known already, with the first at the origin and the place about 1 away. They stay as they are,
    unless the photos plainly fit others near by, as a network's guesses leave room for."""
    from scipy.spatial.transform import Rotation

    count, few = len(cameras.position), _thinned(tracks, _FINE_SIGHTINGS)
    given = adjusted(Bundle.triangulated(cameras, few), np.full((count, UNKNOWNS), -1), _NOISE, steps=3)
    lens = np.unique(cameras.focal, axis=0, return_inverse=True)[1].ravel()
    mended = adjusted(adjusted(given, _unknowns(count), _ROUGH), _unknowns(count), _NOISE)
    mended = _if_better(mended, _unknowns(count, focal=lens, barrel=lens)) or mended
    turned = Rotation.from_matrix(cameras.rotation.swapaxes(1, 2) @ mended.cameras.rotation).magnitude().max()
    return _with_all_points(cameras if _explains(given, mended) or turned > _MOST_MENDED else mended.cameras, tracks)


def _lenses(sizes: Sequence[Size], focals: Sequence[float | None]) -> np.ndarray:
    """A number for each photo. Those of one shape and one focal length were taken through one lens."""
    kinds = [(round(min(size) / max(size), 1), focal or 0) for size, focal in zip(sizes, focals)]
    return np.unique(kinds, axis=0, return_inverse=True)[1].ravel()


def _unknowns(
    count: int, *, moves: bool = True, focal: np.ndarray | int = -1, barrel: np.ndarray | int = -1
) -> np.ndarray:
    """For `adjusted`. The first camera stays where it is, and a lens's values are shared by those with its number."""
    owners = np.full((count, UNKNOWNS), -1)
    owners[1:, TURN] = np.arange(1, count)[:, None]
    owners[1:, MOVE] = owners[1:, TURN] if moves else -1
    owners[:, FOCAL], owners[:, BARREL] = focal, barrel
    keys = np.where(owners < 0, -1, owners * UNKNOWNS + np.arange(UNKNOWNS))
    return np.searchsorted(np.unique(keys[keys >= 0]), keys) - (keys < 0)


def _if_better(bundle: Bundle, unknowns: np.ndarray) -> Bundle | None:
    freer = adjusted(bundle, unknowns, _NOISE)
    return freer if freer.cost(_NOISE) < _BETTER * bundle.cost(_NOISE) and _is_a_lens(freer.cameras) else None


def _explains(simple: Bundle, free: Bundle) -> bool:
    missed = [np.mean(each.errors() > _MISMATCHED / 2) for each in (simple, free)]
    return bool(missed[0] < missed[1] + _UNEXPLAINED)


def _is_a_lens(cameras: Cameras) -> bool:
    focal = cameras.focal[:, 0] / SIDE
    corner = 0.4 / focal**2  # the squared tangent of its angle
    return bool(np.all((focal > _FOCALS[0]) & (focal < _FOCALS[1]) & (abs(cameras.barrel) * corner < _MOST_BARREL)))


def _with_all_points(cameras: Cameras, tracks: Tracks) -> Bundle:
    """Without the sightings that were mismatched, or whose point has moved."""
    bundle = adjusted(Bundle.triangulated(cameras, tracks), np.full((len(cameras.focal), UNKNOWNS), -1), _NOISE, 3)
    return bundle.only((bundle.errors() < _MISMATCHED) & (bundle.points.values[tracks.point, 2] > _BEYOND_THE_SKY))


def _thinned(tracks: Tracks, most: int) -> Tracks:
    """About `most` sightings for each photo. Points that many photos see come first, since they tie them together."""
    lots = np.random.default_rng(0).random(tracks.point[-1] + 1) / np.bincount(tracks.point)
    is_wanted = np.zeros(len(lots), bool)
    for photo in np.unique(tracks.photo):
        own = tracks.point[tracks.photo == photo]
        spare = own[~is_wanted[own]]
        is_wanted[spare[lots[spare].argsort()[: max(most - is_wanted[own].sum(), most // 4)]]] = True
    return tracks.only(is_wanted[tracks.point])[0]
