"""The sections of everything.py. Each takes a `Scale` and a scratch folder, prints its tables and yields `Target`s."""

import sys
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).parents[2] / "tools"))  # the tests' prompt builders use it


class Scale(NamedTuple):
    small: tuple[int, int]
    large: tuple[int, int]
    few: int  # frames
    many: int
    views: int
    poses: int

    @property
    def lengths(self):
        """The last is ten times the one before."""
        return self.few, self.many // 10, self.many

    @property
    def cases(self):
        """Sizes with their frame counts."""
        return [*((self.small, frames) for frames in self.lengths), (self.large, self.few)]


FULL = Scale(small=(288, 512), large=(2160, 3840), few=14, many=1000, views=30, poses=10_000)
QUICK = Scale(small=(48, 64), large=(144, 256), few=4, many=160, views=3, poses=200)


class Target(NamedTuple):
    name: str
    measured: float
    limit: float | None = None  # without one, the figure is only reported

    def row(self):
        if self.limit is None:
            return [self.name, self.measured, "", ""]
        return [self.name, self.measured, self.limit, "met" if self.measured <= self.limit else "MISSED"]


def tenfold(name, shorter, longer):
    return Target(f"{name}: time for ten times the frames, as a multiple", longer / shorter, 11)


def worst(targets):
    """Of targets with one limit: all that are missed, and the closest of the rest."""
    ranked = sorted(targets, key=lambda target: -target.measured)
    return ranked[: 1 + sum(target.measured > target.limit for target in ranked)]


def label(size, frames):
    return f"{frames} of {size[1]}x{size[0]}"
