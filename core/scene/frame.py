"""One frame of a warp: drawn, backfilled, and labelled with what is known of each pixel."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..kernels import kernel
from .backfill import backfill
from .layer import Layer
from .raster import INVENTED, SMEARED
from .render import MOST_LAYERS, Canvas, render
from .solids import Sides, draw_sides


class Frame(NamedTuple):
    """As `Warp`, for one camera."""

    color: np.ndarray  # (H, W, 3)
    visible: np.ndarray
    depth: np.ndarray
    invented: np.ndarray


def draw_frame(
    into: Frame,
    views: Sequence[list[Layer]],
    sides: Sequence[Sides],
    image_from_world: np.ndarray,
    unit: float,
    mix: float,
) -> None:
    """`image_from_world` is the camera's `projection`. A share `mix` of the colour is as if the second view led."""
    height, width = into.depth.shape
    pixel_from_image = np.array([[width, 0, -0.5, 0], [0, height, -0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]])

    def drawn(order: Sequence[list[Layer]], color: np.ndarray) -> Canvas:
        canvas = render(
            [layer for layers in order for layer in layers][:MOST_LAYERS], pixel_from_image @ image_from_world, color
        )
        backfill(canvas)
        return canvas

    canvas = drawn(views, into.color)
    if mix:
        other = drawn([views[1], views[0], *views[2:]], np.empty_like(into.color))
        cv2.addWeighted(into.color, 1 - mix, other.color, mix, 0, into.color)
    _label(into, canvas, draw_sides(sides, image_from_world, (height, width)), unit, (SMEARED, INVENTED))


@kernel
def _label(into: Frame, canvas: Canvas, needed: np.ndarray, unit: float, flags: tuple[int, int]) -> None:
    """`needed` is from `draw_sides`."""
    (height, width), (smeared, invented) = into.depth.shape, flags
    columns = ((np.arange(width) + 0.5) * needed.shape[1] / width).astype(np.uint32)
    for y in range(height):
        least = needed[int((y + 0.5) * needed.shape[0] / height)][columns]
        for x in range(width):
            is_drawn = (canvas.coverage[y, x] >= 0.5) & (canvas.flags[y, x] & smeared == 0)
            into.visible[y, x] = is_drawn & (canvas.disparity[y, x] > least[x])
        for x in range(width):
            into.invented[y, x] = into.visible[y, x] & (canvas.flags[y, x] & invented != 0)
            into.depth[y, x] = np.float32(unit) / abs(canvas.disparity[y, x])
