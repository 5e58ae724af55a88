"""Easing curves: each maps a share of a move's time, 0..1, to a share of its distance."""

from collections.abc import Callable

from torch import Tensor

from ..errors import DollyLoopError

EASINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda t: t,
    "in": lambda t: t * t,
    "out": lambda t: t * (2 - t),
    "in-out": lambda t: t * t * (3 - 2 * t),
}


def easing_curve(name: str) -> Callable[[Tensor], Tensor]:
    if name not in EASINGS:
        raise DollyLoopError(f"There is no easing {name!r}; choose one of {', '.join(EASINGS)}.")
    return EASINGS[name]
