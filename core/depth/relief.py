"""A scene's relief: how its photo's disparity is scaled to the subject, eased, and suited to the lens."""

import math
from typing import NamedTuple

from torch import Tensor

from ..cameras.geometry import DEFAULT_FOCAL
from ..errors import check_range
from ..filters import resize, size_of, within
from .disparity import SKY, typical

DEFAULT_NEAREST = 0.55
_SUBJECT_RADIUS = 1 / 64  # of the shorter side
_FOREGROUND = 0.97  # the share of the picture that `nearest` holds for; the rest may be a little nearer
_SIDE = 128
_NEAREST_WHEN_WIDE = 3.0  # the disparity that a wide lens may bring the foreground to


class Relief(NamedTuple):
    """Calling it gives disparity in units of the subject's. Its two halves have the shape for a normal lens between."""

    scale: float
    easing: float = 0.0
    to_normal: float = 1.0  # what the relief about the subject is multiplied by, to suit a normal lens
    from_normal: float = 1.0  # and then to suit the photo's own
    length: float = 1.0  # of the photo's lens, in normal ones

    def __call__(self, disparity: Tensor) -> Tensor:
        return self.for_lens(self.eased(disparity))

    def eased(self, disparity: Tensor) -> Tensor:
        """The subject and all behind it stay where they are. What is in front is drawn back, by a power under 1."""
        scaled = _deepened(disparity * self.scale, self.to_normal)
        return scaled.minimum(scaled ** (1 - self.easing))

    def for_lens(self, disparity: Tensor) -> Tensor:
        return _deepened(disparity, self.from_normal)

    def suited_to(self, eased: Tensor) -> "Relief":
        """A wide lens deepens the relief only until the distance reaches infinity, or the foreground the camera."""
        few = _few(eased)
        things = few[few > 0] if (few > 0).any() else few + 1
        lag, lead = 1 - float(things.quantile(1 - _FOREGROUND)), float(things.quantile(_FOREGROUND)) - 1
        deepest = max(min(1 / max(lag, 1e-6), (_NEAREST_WHEN_WIDE - 1) / max(lead, 1e-6)), 1)
        return self._replace(from_normal=min(1 / self.length, deepest))


def _few(disparity: Tensor) -> Tensor:
    return resize(disparity, within(size_of(disparity), _SIDE), "nearest-exact")


def _deepened(disparity: Tensor, factor: float) -> Tensor:
    """Scaled about the subject's, which keeps planes flat and lines straight."""
    return disparity if math.isclose(factor, 1, rel_tol=1e-4) else (1 + (disparity - 1) * factor).clamp(min=0)


def disparity_at(disparity: Tensor, place: tuple[float, float]) -> float | None:
    """The median around a `place` in 0..1, unless that is in the sky or outside the picture."""
    if not 0 <= min(place) <= max(place) <= 1:
        return None
    radius = int(min(disparity.shape) * _SUBJECT_RADIUS)
    row, column = (min(int(share * side), side - 1) for share, side in zip(place[::-1], disparity.shape))
    patch = disparity[max(row - radius, 0) : row + radius + 1, max(column - radius, 0) : column + radius + 1]
    return there if (there := float(patch.median())) > SKY * typical(disparity) else None


def fit_relief(
    disparity: Tensor,
    subject: tuple[float, float],
    nearest: float,
    focal: float = DEFAULT_FOCAL,
    knows_lens: bool = False,
) -> Relief:
    """The relief that puts the place `subject` at 1, and little closer than `nearest` times its distance.

    An orbit about something far away would otherwise fling the foreground across the frame. A subject in the sky, or
    outside the picture, counts as typical.

    A network that does not know the lens gives things the depth that a normal one would. Through a lens twice as
    long they fill the same frame from twice as far, so they have half the relief, and a move has the same parallax.
    """
    check_range("nearest distance", nearest, 0, 0.99)
    length = max(focal / DEFAULT_FOCAL, 1) if knows_lens else focal / DEFAULT_FOCAL
    scale, few = 1 / (disparity_at(disparity, subject) or typical(disparity)), _few(disparity)
    relief = Relief(scale, to_normal=length if knows_lens else 1, length=length)
    if nearest and (foreground := float(relief.eased(few).quantile(_FOREGROUND))) > 1 / nearest:
        relief = relief._replace(easing=1 + math.log(nearest) / math.log(foreground))
    return relief.suited_to(relief.eased(few).where(few > 0, 0))
