"""What one photo shows and its neighbours deny. Left alone, it would fade in and out as a ghost.

It may be a thing whose depth was missed, or a branch so near that no other photo has it. Or someone walked past.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ..arrays import (
    as_array,
    as_image,
    blurred,
    blurred_within,
    connected_to,
    distance_from,
    grown,
    shrunk,
    without_specks,
)
from ..depth.disparity import FAR, completed
from ..depth.matting import more_usual_in, near_side
from ..fill.draft import patch_filler
from .picture import Picture, lighting, picked

# Lengths are shares of the longer side, and areas shares of the picture.
_LEEWAY = 1 / 640  # how far off its place a neighbour may have a colour
_SAME, _OTHER = 0.035, 0.09  # differences of colour
_CRACK, _THIN, _HALO = 0.006, 0.003, 0.008
_SHADOW = 3  # halos: how far a faint part of a stranger may reach
_WHOLE_SIDE = 240  # pixels of the window in which its unseen part is found
_LAYER_SAYS = 0.6  # how much the estimated depth counts for that, where a colour counts at most 1
_SMALLEST, _LARGE = 4e-4, 3e-3  # what lies between may be a mere reflection, unless it stands in front
_CLEARLY = 0.06  # of disparity
_OUTLINED = 1.4  # how much clearer its outline must be in this photo than in the others, for it to be this one's
_CARDS = np.geomspace(0.7, 12, 150)  # disparities to try for it, over that of what is behind
_MUCH_NEARER = 1.3
_EDGE = 0.06  # the least change of colour across the outline of someone
_SURROUNDED = 0.5  # the share of what is round them that the neighbours must agree with
_EXPOSED = 0.25  # and the share of them that one must have had a clear view of
_WIDEST, _MOST_UNSEEN = 2.5, 7  # a figure's width over its height; and all of it over the part that is denied
_BETTER = 0.6  # the share of its mismatch under which it must come, to have been found
_LEFT_IN_SIGHT, _SPARE = 0.005, 1.2  # of a branch; and how much nearer still it is put, for what the border cut off


class Expected(NamedTuple):
    """What the neighbours have at each pixel of a photo, in its light."""

    image: np.ndarray
    disparity: np.ndarray
    off: np.ndarray  # how much the photo differs; infinity where they have nothing


def expected(picture: Picture, neighbours: Sequence[Picture], *, closest: bool) -> Expected:
    """From the neighbour whose colour is `closest`, or else from the first that has the pixel."""
    best = Expected(picture.image, picture.disparity, np.full(picture.size, np.inf, np.float32))
    for neighbour in neighbours:
        image, disparity, is_drawn = neighbour.drawn_for(picture)
        image = image + lighting(picture.image, image, is_drawn)
        low, high = (each(image, _LEEWAY * max(picture.size)) for each in (shrunk, grown))
        off = np.where(is_drawn, np.maximum(low - picture.image, picture.image - high).max(-1).clip(0), np.inf)
        takes = off < best.off if closest else is_drawn & np.isinf(best.off)
        best = Expected(
            np.where(takes[..., None], image, best.image),
            np.where(takes, disparity, best.disparity),
            np.where(takes, off, best.off),
        )
    return best


def settled(picture: Picture, neighbours: Sequence[Picture]) -> Picture:
    """The picture with disparities that its neighbours don't deny, and with a mask of who walked past."""
    assert picture.is_sure is not None
    side, smallest = max(picture.size), _SMALLEST * picture.is_sure.size
    theirs, is_open = expected(picture, neighbours, closest=True), ~picture.is_sure & (picture.disparity > 0)
    lead = (picture.disparity - theirs.disparity) / np.maximum(np.maximum(picture.disparity, theirs.disparity), FAR)
    # A network's outlines are too wide. Where the neighbours show the very same behind them, that is what it is.
    is_alike = blurred(theirs.off.clip(max=2 * _OTHER), _LEEWAY * side) < _SAME
    is_behind = without_specks(is_open & is_alike & (lead > _CLEARLY), smallest / 4)
    # And nothing floats where they see through to a surface that they are sure of.
    is_behind |= is_open & (lead > _CLEARLY) & np.isfinite(theirs.off) & _floats(picture, neighbours)
    disparity, gone = np.where(is_behind, theirs.disparity, picture.disparity), np.zeros_like(is_open)

    is_denied = is_open & (lead > -2 * _CLEARLY) & (theirs.off > _OTHER) & np.isfinite(theirs.off)
    is_denied = shrunk(grown(is_denied, _CRACK * side), _CRACK * side)
    is_denied = without_specks(grown(shrunk(is_denied, _THIN * side), _THIN * side), smallest)
    for stranger in _strangers(picture, theirs, is_denied):
        if card := stranger.card(neighbours):
            disparity[stranger.window][stranger.as_card()] = card
        elif stranger.walked_past(neighbours):
            gone[stranger.window] |= grown(stranger.whole() | stranger.shadow(), stranger.halo)
    return replace(picture, disparity=disparity, gone=gone)


def without_passers(picture: Picture, neighbours: Sequence[Picture]) -> Picture:
    """With what is `gone` painted over from the neighbours. What none saw behind is invented, and stays gone."""
    if picture.gone is None or not picture.gone.any():
        return replace(picture, gone=None)
    theirs, share = expected(picture, neighbours, closest=False), blurred(picture.gone, _halo(picture) / 4)
    is_known = np.isfinite(theirs.off)
    image = picture.image + (share * is_known)[..., None] * (theirs.image.clip(0, 1) - picture.image)
    disparity = np.where((share > 0) & is_known, theirs.disparity, picture.disparity)
    if not (unseen := picture.gone & ~is_known).any():
        return replace(picture, image=image, disparity=disparity, gone=None)
    behind = completed(torch.from_numpy(np.where(unseen, np.nan, disparity)))
    filled, _ = patch_filler(as_image(image), torch.from_numpy(unseen), 1 / behind, 0)
    return replace(picture, image=as_array(filled), disparity=behind.numpy(), gone=unseen)


def _halo(picture: Picture) -> float:
    return max(_HALO * max(picture.size), 3.0)


def _floats(picture: Picture, neighbours: Sequence[Picture]) -> np.ndarray:
    floats = np.zeros(picture.size, bool)
    for other in neighbours:
        assert other.is_sure is not None
        sighting = picture.seen_by(other)
        is_clear = sighting.disparity > (1 + _CLEARLY) * sighting.pick(grown(other.disparity, 2))
        floats |= sighting.is_inside & is_clear & sighting.pick(other.is_sure)
    return floats


def _strangers(picture: Picture, theirs: Expected, is_denied: np.ndarray) -> Iterator["_Stranger"]:
    halo = _halo(picture)
    count, pieces, boxes, _ = cv2.connectedComponentsWithStats(is_denied.view(np.uint8))
    for piece, (left, top, wide, high, area) in zip(range(1, count), boxes[1:]):
        rim = max(round(_SHADOW * halo) + 2, wide, high)
        window = slice(max(top - rim, 0), top + high + rim), slice(max(left - rim, 0), left + wide + rim)
        at_border = min(left, top, picture.size[1] - left - wide, picture.size[0] - top - high) == 0
        here = picture.cropped(*window), Expected(*(part[window] for part in theirs)), pieces[window] == piece
        yield _Stranger(window, *here, halo, at_border, area > _LARGE * is_denied.size)


@dataclass(frozen=True, eq=False)
class _Stranger:
    """One piece of a photo that its neighbours deny. The pictures are cropped to a `window` round it."""

    window: tuple[slice, slice]
    patch: Picture
    theirs: Expected
    mask: np.ndarray
    halo: float  # pixels
    is_at_border: bool
    is_large: bool

    def card(self, neighbours: Sequence[Picture]) -> float | None:
        """The disparity at which a neighbour has it too. Or for a branch, the least at which none could."""
        is_branch = self._is_branch
        if not is_branch and not (self._is_ours and (self.is_large or self._is_in_front)):
            return None
        cards = max(self._behind, is_branch * self._own / 2) * _CARDS
        mismatch, in_sight = self.patch.tried(cards, self.mask, neighbours)
        if (seen := in_sight > 0.5).any() and mismatch[seen].min() < _BETTER * np.quantile(mismatch[seen], 0.7):
            return float(cards[seen][mismatch[seen].argmin()])
        if is_branch and not seen.all():
            return max(_SPARE * float(cards[np.argmax(in_sight <= in_sight.min() + _LEFT_IN_SIGHT)]), self._own)
        return None

    def walked_past(self, neighbours: Sequence[Picture]) -> bool:
        """Painting out changes a photo, so every sign must point that way."""
        around = grown(self.mask, self.halo) & ~grown(self.mask, self.halo / 2)
        off = self.theirs.off[around]
        is_surrounded = np.sum(off < _SAME) > _SURROUNDED * np.isfinite(off).sum()
        # What is small and lies on an outline is more likely a part of it, seen from another side.
        behind = self.theirs.disparity[grown(self.mask, 2) & np.isfinite(self.theirs.off)]
        is_apart = self.is_large or (
            self._is_in_front and np.quantile(behind, 0.02) > np.quantile(behind, 0.98) / 2 > 0
        )
        is_exposed = self._exposed(neighbours)[self.mask].mean() > _EXPOSED
        return bool(self._is_ours and is_surrounded and is_apart and is_exposed and self._is_a_figure())

    def _is_a_figure(self) -> bool:
        """Or else it is the edge of something large, such as a lawn, whose depth is a little off."""
        rows, columns = np.nonzero(self.whole())
        is_upright = self._is_in_front or np.ptp(columns) < _WIDEST * np.ptp(rows)
        return bool(is_upright and len(rows) < _MOST_UNSEEN * self.mask.sum())

    def whole(self) -> np.ndarray:
        """With the rest of it, of which the neighbours can say nothing since they don't see behind it."""
        from scipy.ndimage import binary_fill_holes

        small = self.patch.within(_WHOLE_SIDE)
        mask, is_alike = (picked(each, small.size) for each in (self.mask, self.theirs.off < _SAME))
        is_other = (is_alike | (small.disparity == 0)) & ~grown(mask, 2)
        is_level = np.abs(small.disparity - self._own) < np.abs(small.disparity - self._behind)
        belief = np.where(is_level, _LAYER_SAYS, -_LAYER_SAYS) * self._is_in_front
        belief = belief + 2 * more_usual_in(small.image, mask, is_other) - 1
        rest = near_side(small.image, mask, is_other, ~is_other & ~mask, belief, max(small.size) / 4)
        rest = picked(connected_to(grown(rest, 1), mask) & rest, self.mask.shape)
        return binary_fill_holes(shrunk(grown(self.mask | rest, self.halo / 2), self.halo / 2))

    def as_card(self) -> np.ndarray:
        """The pixels that go to its card. A branch takes all that is as near, and none of the wall beside it."""
        mask, disparity = self.whole(), self.patch.disparity
        if self._is_branch:
            is_near = disparity > (self._own + self._behind) / 2
            is_alike = blurred(more_usual_in(self.patch.image, mask & is_near, ~mask & ~is_near), 1) > 0
            is_fringe = is_alike & (distance_from(mask) < _SHADOW * self.halo) & ~(self.theirs.off < _SAME)
            mask = connected_to(is_fringe | is_near & (mask | np.isinf(self.theirs.off)), mask & is_near)
            mask = shrunk(grown(mask, self.halo / 2), self.halo / 2)
        return grown(mask, 1) & (disparity > 0)

    def shadow(self) -> np.ndarray:
        """What differs a little, near it."""
        differs = (self.theirs.off > _SAME) & np.isfinite(self.theirs.off)
        return connected_to(self.mask | differs & (distance_from(self.mask) < _SHADOW * self.halo), self.mask)

    @cached_property
    def _own(self) -> float:
        return float(np.median(self.patch.disparity[self.mask]))

    @cached_property
    def _behind(self) -> float:
        return max(float(np.median(self.theirs.disparity[self.mask])), FAR / 2)

    @cached_property
    def _is_branch(self) -> bool:
        return self.is_at_border and self._own > _MUCH_NEARER * self._behind

    @cached_property
    def _is_in_front(self) -> bool:
        return self._own > (1 + _CLEARLY) * self._behind

    @cached_property
    def _is_ours(self) -> bool:
        """Two photos differ alike from each other, but only the one that has the thing shows its outline."""
        is_seen, reach = np.isfinite(self.theirs.off), self.halo / 2
        inside, outside = self.mask & is_seen, ~grown(self.mask, reach / 2) & (self.theirs.off < _SAME)
        if not (outline := inside & grown(outside, 1.5 * reach)).any():
            return False
        beside = blurred_within(self.patch.image, outside, reach)[outline]
        own, other = (
            np.abs(blurred_within(each, inside, reach)[outline] - beside).max(-1).mean()
            for each in (self.patch.image, self.theirs.image)
        )
        return bool(own > max(_EDGE, other * (1 / _OUTLINED if self._is_in_front else _OUTLINED)))

    def _exposed(self, neighbours: Sequence[Picture]) -> np.ndarray:
        """The pixels that a neighbour would have to see, if they are where this photo has them."""
        is_exposed = np.zeros_like(self.mask)
        for other in neighbours:
            sighting = self.patch.seen_by(other)
            surface = sighting.pick(other.disparity)
            is_exposed |= sighting.is_inside & (surface - sighting.disparity < _CLEARLY * np.maximum(surface, FAR))
        return is_exposed
