"""A photo with its camera and its disparity, as arrays, and carrying pixels from one such to another."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch

from ..arrays import as_image, blurred, scaled
from ..cameras.geometry import pixel_from_image
from ..filters import Size, within
from ..scene.layer import Layer, layer_of
from ..scene.raster import SMEARED
from ..scene.render import render

_OTHER_COLOUR = 0.2  # a greater difference says no more
_ELSEWHERE = 0.1  # of disparity
_LEAST_PARALLAX = 0.006  # of the longer side, for each unit of disparity
_SAMPLES = 600  # of a thing that is tried
_LIGHT_SIDE, _LIGHT_BLURS = 80, (16, 8, 5, 5)  # pixels
_OTHER_LIGHT = 0.08


def centres(size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:  # (1, W), (H, 1)
    """Each pixel's x and y in 0..1."""
    y, x = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in size)
    return x[None], y[:, None]


@dataclass(frozen=True, eq=False)
class Picture:
    """The world's unit is about the distance of the place, so disparity is about 1."""

    image: np.ndarray  # (H, W, 3)
    disparity: np.ndarray  # (H, W); 0 is sky
    image_from_world: np.ndarray  # (4, 4), a `projection`
    is_sure: np.ndarray | None = None  # (H, W): the disparity was measured, and not only estimated
    gone: np.ndarray | None = None  # (H, W): who walked past, and is not there for other pictures

    @property
    def size(self) -> Size:
        return self.image.shape[0], self.image.shape[1]

    @property
    def pixel_from_world(self) -> np.ndarray:
        return pixel_from_image(self.size) @ self.image_from_world

    def within(self, side: int) -> "Picture":
        size = within(self.size, side)
        if size == self.size:
            return self
        return Picture(scaled(self.image, size), picked(self.disparity, size), self.image_from_world)

    def with_disparity(self, disparity: np.ndarray) -> "Picture":
        """From one of any size."""
        return replace(self, disparity=picked(disparity, self.size))

    def cropped(self, rows: slice, columns: slice = slice(None)) -> "Picture":
        image, crop = self.image[rows, columns], np.eye(4)
        for axis, span, whole, part in zip((1, 0), (rows, columns), self.size, image.shape):
            crop[axis, axis], crop[axis, 2] = whole / part, -(span.start or 0) / part
        return Picture(image, self.disparity[rows, columns], crop @ self.image_from_world)

    def seen_by(self, other: "Picture", disparity: np.ndarray | None = None) -> "Sighting":
        """Where the other picture has each pixel of this one, if that lies at its own or the given `disparity`."""
        matrix = (other.pixel_from_world @ np.linalg.inv(self.image_from_world)).astype(np.float32)
        (x, y), disparity = centres(self.size), self.disparity if disparity is None else disparity
        column, row, depth = (a * x + c + b * y + d * disparity for a, b, c, d in matrix[:3])
        nearer = 1 / np.maximum(depth, 1e-6)
        return Sighting(column * nearer, row * nearer, disparity * nearer, other.size)

    def parallax(self, other: "Picture") -> np.ndarray:  # (H, W)
        """By how many of the other's pixels each of ours slides there, for each unit of disparity."""
        here, nearer = self.seen_by(other), self.seen_by(other, self.disparity + 0.01)
        return np.hypot(nearer.x - here.x, nearer.y - here.y) / 0.01

    def apart_from(self, others: Sequence["Picture"]) -> list["Picture"]:
        """Those that stand far enough from this one to measure anything."""
        return [other for other in others if np.median(self.parallax(other)) > _LEAST_PARALLAX * max(other.size)]

    def tried(self, disparities: Iterable[Any], thing: np.ndarray, others: Sequence["Picture"]) -> np.ndarray:  # (2, N)
        """For the pixels of a `thing` at each of the `disparities`, which are numbers or pictures: how much they differ
        from the other picture that suits them best, and the greatest share of them that lies within any."""
        rows, columns = (slice(places.min(), places.max() + 1) for places in np.nonzero(thing))
        step = math.isqrt(int(thing.sum()) // _SAMPLES) + 1
        few, thing = self.cropped(rows, columns)._thinned(step), thing[rows, columns][::step, ::step]
        planes = (np.broadcast_to(each, self.size)[rows, columns][::step, ::step] for each in disparities)
        return np.array([few._tried(plane.astype(np.float32), thing, others) for plane in planes]).T

    def _tried(self, disparity: np.ndarray, thing: np.ndarray, others: Sequence["Picture"]) -> tuple[float, float]:
        mismatches, shares = [_OTHER_COLOUR], []
        for other in others:
            sighting = self.seen_by(other, disparity)
            shares.append(float((seen := sighting.is_inside[thing]).mean()))
            if shares[-1] > 0.5:
                off = np.abs(sighting.read(other.image) - self.image).mean(-1).clip(max=_OTHER_COLOUR)
                if other.is_sure is not None:  # there, a likeness is chance if the disparities differ
                    is_elsewhere = np.abs(sighting.pick(other.disparity) / sighting.disparity - 1) > _ELSEWHERE
                    off[sighting.pick(other.is_sure) & is_elsewhere] = _OTHER_COLOUR
                mismatches.append(float(off[thing][seen].mean()))
        return min(mismatches), max(shares, default=0)

    def _thinned(self, step: int) -> "Picture":
        """Every so many pixels each way, from the first."""
        image, thin = self.image[::step, ::step], np.diag([1 / step, 1 / step, 1, 1])
        image_from_world = np.linalg.inv(pixel_from_image(image.shape[:2])) @ thin @ self.pixel_from_world
        return Picture(image, self.disparity[::step, ::step], image_from_world)

    def drawn_for(self, other: "Picture") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """This picture as the other's camera sees it: colour, disparity, and where there is any."""
        canvas = render([self._layer], other.pixel_from_world, np.empty_like(other.image))
        is_drawn = (canvas.coverage > 0.99) & (canvas.flags & SMEARED == 0)
        return (
            np.where(is_drawn[..., None], canvas.color, other.image),
            np.where(is_drawn, canvas.disparity, 0),
            is_drawn,
        )

    @cached_property
    def _layer(self) -> Layer:
        alpha = torch.ones(self.size) if self.gone is None else torch.from_numpy(~self.gone).float()
        return layer_of(as_image(self.image), torch.from_numpy(self.disparity), alpha, self.image_from_world)


@dataclass(frozen=True, eq=False)
class Sighting:
    """For each pixel of one picture: its place in another, with centres at whole numbers, and its disparity there."""

    x: np.ndarray
    y: np.ndarray
    disparity: np.ndarray
    size: Size  # of the other

    @property
    def is_inside(self) -> np.ndarray:
        height, width = self.size
        return (self.x > -0.5) & (self.x < width - 0.5) & (self.y > -0.5) & (self.y < height - 0.5)

    def read(self, values: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        """The other picture's `values` at these places."""
        return cv2.remap(values, self.x, self.y, interpolation, borderMode=cv2.BORDER_REPLICATE)

    def pick(self, values: np.ndarray) -> np.ndarray:
        """Likewise, without blending neighbours. A mask stays boolean."""
        plain = values.view(np.uint8) if values.dtype == bool else values
        return self.read(plain, cv2.INTER_NEAREST).view(values.dtype)


def lighting(ours: np.ndarray, theirs: np.ndarray, shared: np.ndarray) -> np.ndarray:  # (H, W, 3)
    """What flare, vignetting and the like add to `ours`: their difference over wide areas, where both show the same."""
    size = within(shared.shape, _LIGHT_SIDE)
    off, weight = scaled(ours - theirs, size), scaled(shared, size) ** 4
    light = np.zeros_like(off)
    for sigma in _LIGHT_BLURS:
        trust = weight / (1 + np.square((off - light) / _OTHER_LIGHT).sum(-1)) ** 2
        light = blurred(off * trust[..., None], sigma) / (blurred(trust, sigma)[..., None] + 1e-3)
    return scaled(light, shared.shape)


def picked(values: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """At `size`, by the nearest pixel."""
    return cv2.resize(values.astype(np.float32), size[::-1], interpolation=cv2.INTER_NEAREST_EXACT).astype(values.dtype)
