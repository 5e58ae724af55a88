"""A scene's relief: how its photo's disparity is scaled to the subject, and how its foreground is eased."""

from typing import NamedTuple

from torch import Tensor

from ..errors import check_range
from ..filters import resize, size_of, within
from .disparity import SKY, typical

DEFAULT_NEAREST = 0.55
_SUBJECT_RADIUS = 1 / 64  # of the shorter side
_FOREGROUND = 0.97  # the share of the picture that `nearest` holds for; the rest may be a little nearer
_SIDE = 128


class Relief(NamedTuple):
    """Calling it gives disparity in units of the subject's."""

    scale: float
    easing: float = 0.0

    def __call__(self, disparity: Tensor) -> Tensor:
        """The subject and all behind it stay where they are. What is in front is drawn back, gently at first."""
        scaled = disparity * self.scale
        lead = (scaled - 1).clamp(min=0)
        return scaled - lead + lead / (1 + self.easing * lead)


def fit_relief(disparity: Tensor, subject: tuple[float, float], nearest: float) -> Relief:
    """The relief that puts the place `subject` at 1, and little closer than `nearest` times its distance.

    An orbit about something far away would otherwise fling the foreground across the frame. A subject in the sky, or
    outside the picture, counts as typical.
    """
    check_range("nearest distance", nearest, 0, 0.99)
    radius, usual = int(min(disparity.shape) * _SUBJECT_RADIUS), typical(disparity)
    row, column = (min(int(share * side), side - 1) for share, side in zip(subject[::-1], disparity.shape))
    patch = disparity[max(row - radius, 0) : row + radius + 1, max(column - radius, 0) : column + radius + 1]
    there = float(patch.median()) if 0 <= min(subject) <= max(subject) <= 1 else 0
    scale = 1 / (there if there > SKY * usual else usual)
    few = resize(disparity, within(size_of(disparity), _SIDE), "nearest-exact")
    lead = float(few.quantile(_FOREGROUND)) * scale - 1
    return Relief(scale, max(nearest / (1 - nearest) - 1 / lead, 0) if lead > 0 else 0)
