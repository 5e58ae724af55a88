"""Matching exposure and white balance: a tone curve for each channel of each photo."""

from collections.abc import Sequence

import numpy as np

from .picture import Picture

_SIDE = 160
_KNOTS = np.linspace(0, 1, 9)
_QUANTILES = np.linspace(0.02, 0.98, 25)
_STIFFNESS = 100.0  # against bending a curve, where each quantile counts 1
_PINNED = 30.0  # and against moving black
_ROUNDS = 40  # of meeting the neighbours. Light that changes over some ten photos is left to change
_CLIPPED = 0.97
_FEWEST = 100  # shared pixels
_STRAY = 4.0  # a pixel this many times further off than the usual one shows something else in the other photo
_UNSEEN = 0.006  # a curve that changes nothing by more than this is left out


def tone_curves(pictures: Sequence[Picture], neighbours: Sequence[Sequence[int]]) -> np.ndarray:  # (N, 3, knots)
    """Each curve brings its photo's colours towards those that its neighbours have for the same things."""
    small = [picture.within(_SIDE) for picture in pictures]
    pairs = sorted({(min(a, b), max(a, b)) for a, others in enumerate(neighbours) for b in others})
    quantiles = {pair: found for pair in pairs if (found := _quantiles(*(small[each] for each in pair))) is not None}
    if not quantiles:
        return np.tile(_KNOTS, (len(pictures), 3, 1))
    owner, values = np.array(list(quantiles)), np.array(list(quantiles.values()))  # (P, 2), (P, 2, 3, Q)
    hats = (1 - np.abs(values[..., None] - _KNOTS) / _KNOTS[1]).clip(0)  # a curve's value there is `hats @ curve`
    bends = np.diff(np.eye(len(_KNOTS)), 2, axis=0)
    prior = _STIFFNESS * bends.T @ bends + np.diag(np.r_[_PINNED, np.zeros(len(_KNOTS) - 2), 1e9])  # white stays white
    normal = np.tile(prior, (len(pictures), 3, 1, 1))
    np.add.at(normal, owner, hats.swapaxes(-1, -2) @ hats)

    changes = np.zeros((len(pictures), 3, len(_KNOTS), 1))
    for _ in range(_ROUNDS):
        now = values[..., None] + hats @ changes[owner]
        pull = np.zeros_like(changes)
        np.add.at(pull, owner, hats.swapaxes(-1, -2) @ (now.mean(1, keepdims=True) - now))
        changes += np.linalg.solve(normal, pull)
    changes[np.abs(changes).max((1, 2, 3)) < _UNSEEN] = 0
    return np.maximum.accumulate(_KNOTS + changes[..., 0], -1).clip(0, 1)


def toned(image: np.ndarray, curves: np.ndarray) -> np.ndarray:  # (H, W, 3), (3, knots)
    return np.dstack([np.interp(image[..., each], _KNOTS, curves[each]) for each in range(3)]).astype(np.float32)


def _quantiles(a: Picture, b: Picture) -> np.ndarray | None:  # (2, 3, Q)
    """Of the colours of what both show. Unlike single pixels, these don't mind that the two are roughly aligned."""
    sighting = a.seen_by(b)
    colours = np.stack([a.image, sighting.read(b.image)])
    colours = colours[:, sighting.is_inside & (colours.max((0, -1)) < _CLIPPED)]
    if colours.shape[1] < _FEWEST:
        return None
    ours, theirs = np.quantile(colours, _QUANTILES, axis=1).transpose(1, 2, 0)
    off = np.max([abs(np.interp(colours[0, :, c], ours[c], theirs[c]) - colours[1, :, c]) for c in range(3)], 0)
    return np.quantile(colours[:, off <= _STRAY * np.median(off)], _QUANTILES, axis=1).transpose(1, 2, 0)
