"""Which side of an outline each pixel lies on, and how much of it, by the picture's own colours."""

from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import blurred, connected_to, distance_from, extended, grown, nearest_in
from ..kernels import kernel
from ..transport import transport
from .membrane import fit_membrane, steps

_GAP = 8  # edge widths, over which lines are carried on behind an outline
_LATTICE = 5  # samples to each side of a pixel
_NOISE = 0.02  # the difference of colour that says nothing
_STRANGE = 0.12  # a colour this far from any behind the outline belongs to the thing, even if the thing lacks it
_STRANGE_WISP = 0.03
_WEAK_CONTRAST = 0.12
_EDGE = 0.04  # the change of colour between two pixels at which they begin to part
_MISFIT = 4.0  # how much it counts against a mix that a colour lies off the line between the two
_PLAIN = 0.06  # the difference of colour below which an outline does not show
_MIXED = 1.5  # widths of an edge: how far to each side of an outline its pixels are a mix
_SNAP = 0.05  # alpha this near to 0 or 1 is just that
_SHARPEST = 0.998  # the share of a picture's slopes that are gentler than its sharp edges
_CRISP = 0.65  # the blur of such an edge in a sharp photo
_BUSY = 0.07  # the deviation of a background's brightness, from which on no wisp can be told from it
_SOFTEST = 4.0  # pixels
_BINS, _RARE = 24, 2e-4  # of each channel; and the share of an area below which a colour says little
_EVIDENCE = 0.03  # the weight of a pixel's own colour and depth, where a link between like neighbours has 1


def near_side(
    image: np.ndarray, near: np.ndarray, far: np.ndarray, unsure: np.ndarray, belief: np.ndarray, reach: float
) -> np.ndarray:
    """The pixels that are `near`, and those of the `unsure` ones that go with them rather than with the `far` ones.

    `belief` is what the depth says of that, from -1 to 1. Colours are compared within `reach` pixels.
    """
    if not unsure.any():
        return near
    to_near, to_far = (nearest_color(image, side, unsure, reach) for side in (near, far))
    to_near = np.minimum(to_near, _STRANGE)
    evidence = (to_far - to_near) / (to_far + to_near + _NOISE) + belief
    links = 1 / (1 + (np.square(steps(blurred(image, 0.6))).sum(-1) / _EDGE**2) ** 2)
    sides = np.where(unsure, np.sign(evidence), np.where(near, 1, -1))
    # Where a band ends on open surface, it is tied to neither side.
    links *= steps((unsure | near | far).astype(np.float32)) == 0
    return fit_membrane(sides, _EVIDENCE * np.abs(evidence), links, unsure) > 0


@kernel
def nearest_color(image: np.ndarray, samples: np.ndarray, wanted: np.ndarray, reach: float) -> np.ndarray:
    """For each `wanted` pixel, the least difference from the colours of the `samples` around it, at most 1."""
    height, width = wanted.shape
    least = np.ones(wanted.shape, np.float32)
    for y, x in zip(*np.nonzero(wanted)):
        for down in range(-_LATTICE, _LATTICE + 1):
            for right in range(-_LATTICE, _LATTICE + 1):
                row, column = y + round(down * reach / _LATTICE), x + round(right * reach / _LATTICE)
                if 0 <= row < height and 0 <= column < width and samples[row, column]:
                    squared = 0.0
                    for channel in range(3):
                        squared += (image[y, x, channel] - image[row, column, channel]) ** 2
                    least[y, x] = min(least[y, x], squared)
    return np.sqrt(least)


def more_usual_in(image: np.ndarray, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """From 0 to 1: how much more often each pixel's colour occurs anywhere among `these` than among `those`."""
    from scipy.ndimage import gaussian_filter

    bins = (image.clip(0) / (image.max() + 1e-6) * (_BINS - 1)).round().astype(int) @ (_BINS**2, _BINS, 1)
    in_these, in_those = (
        gaussian_filter(np.bincount(bins[each], minlength=_BINS**3).reshape((_BINS,) * 3) / (each.sum() + 1), 0.7)
        for each in (these, those)
    )
    return ((in_these - in_those) / (in_these + in_those + _RARE)).clip(0).flat[bins]


def edge_blur(image: np.ndarray) -> float:
    """How many pixels wide the picture's sharpest edges are: 1, or more for a soft or an enlarged one."""
    sharp, soft = (
        np.quantile(np.abs(steps(each))[:, ::3, ::3].max(-1), _SHARPEST) for each in (image, blurred(image, 1))
    )
    # Blurring by 1 flattens an edge that was blurred by s already in the ratio of hypot(s, 1) to s.
    sigma = soft / np.sqrt(max(sharp**2 - soft**2, 1e-12))
    return float(np.clip(sigma / _CRISP, 1, _SOFTEST))


class Cutout(NamedTuple):
    alpha: np.ndarray  # (H, W)
    color: np.ndarray  # (H, W, 3): the things' own, without what shows through them
    behind: np.ndarray  # (H, W, 3)


def cut_out(image: np.ndarray, solid: np.ndarray, zone: np.ndarray, blur: float, reach: float) -> Cutout:
    """The things that `solid` roughly marks, and the picture behind them, both for the `zone` alone.

    `blur` is the width of the picture's sharpest edges, and `reach` that of the longest wisps, in pixels.
    """
    inside, outside = distance_from(~solid), distance_from(solid)
    wisps = _wisps(image, solid, zone & (outside <= reach), outside > reach / 2, reach)
    behind = _mirrored(image, (outside > _MIXED * blur) & ~(grown(wisps > 0, blur) & zone), blur)
    is_core = (inside > _MIXED * blur) | solid & (inside >= grown(inside, 1))

    # The rest concerns only the pixels near an outline, as lists.
    near = zone & (inside < reach) & (outside < reach)
    shown, back, front = image[near], behind[near], blurred(extended(image, is_core), blur)[near]
    alpha = _mixture(shown, back, front, blurred(solid, 0.7 * blur)[near])
    least = (inside[near] / blur - 0.5) / _MIXED
    alpha = np.clip(alpha, least, np.maximum(1 - (outside[near] / blur - 1) / _MIXED, wisps[near]))
    # Where the picture shows no edge, the true one is unknown, and a long fade is the quietest guess.
    differs = blurred(np.abs(image - behind).max(-1), blur)[near] / _PLAIN
    alpha = np.minimum(alpha, np.maximum(differs, inside[near] / reach))
    cutout = Cutout(solid.astype(np.float32), image.copy(), behind)
    cutout.alpha[near] = alpha
    alpha = blurred(cutout.alpha, _CRISP * blur / 2)[near]
    alpha = ((alpha - _SNAP) / (1 - 2 * _SNAP)).clip(0, 1)

    own = back + (shown - back) / np.maximum(alpha, _SNAP)[:, None]
    cutout.alpha[near] = alpha
    cutout.color[near] = own.clip(np.minimum(shown, front), np.maximum(shown, front))  # or noise would be magnified
    return cutout


def _wisps(image: np.ndarray, solid: np.ndarray, beside: np.ndarray, clear: np.ndarray, reach: float) -> np.ndarray:
    """The most alpha that pixels `beside` a thing may have. What is unlike all the `clear` ones is hair or a halo."""
    grey, window = image.mean(-1), (2 * round(reach) + 1,) * 2
    count, sums, squares = (cv2.blur(clear * grey**power, window) for power in range(3))
    is_calm = squares * count - sums**2 < (_BUSY * count) ** 2
    strangeness = nearest_color(image, clear, beside & is_calm & ~solid, 1.5 * reach)
    is_wisp = (strangeness > _STRANGE_WISP) & (strangeness < 1)
    return (is_wisp & connected_to(solid | is_wisp, solid)) * strangeness / _STRANGE


def _mixture(shown: np.ndarray, back: np.ndarray, front: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """How much of `front` there is in each colour `shown`, if it is plainly a mix with `back`, or else the `guess`."""
    contrast, change = front - back, shown - back
    power = np.square(contrast).sum(-1)
    share = ((change * contrast).sum(-1) / np.maximum(power, 1e-6)).clip(0, 1)
    misfit = np.square(change - share[:, None] * contrast).sum(-1)
    return guess + (share - guess) * power / (power + _WEAK_CONTRAST**2 + _MISFIT * misfit)


def _mirrored(image: np.ndarray, known: np.ndarray, blur: float) -> np.ndarray:
    """The `known` pixels, with a narrow gap between them closed by their reflection, which keeps their grain."""
    if not known.any():
        return image
    nearest = nearest_in(known)
    reflected = (2 * nearest - np.arange(known.size).reshape(known.shape)).clip(0, known.size - 1)
    is_alike = np.abs(blurred(image, 1).reshape(-1, 3)[reflected] - image.reshape(-1, 3)[nearest]).max(-1) < _STRANGE
    closed = image.reshape(-1, 3)[np.where(known.flat[reflected] & is_alike, reflected, nearest)]
    # A reflection would kink or pinch a line that runs into the gap, and the fill would then lose it.
    gap = grown(known, _GAP * blur) & ~known
    carried, on_line = transport(image, np.zeros(known.shape), known, gap)
    closed = blurred(closed, _CRISP * blur)
    return np.where(known[..., None], image, closed + (on_line * gap)[..., None] * (carried - closed))
