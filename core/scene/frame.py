"""One frame of a warp: drawn, backfilled, and labelled with what is known of each pixel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..cameras.geometry import pixel_from_image
from ..kernels import kernel
from .backfill import backfill
from .blend import Source, blend
from .raster import INVENTED, SMEARED
from .render import Canvas
from .solids import Sides, draw_sides


class Frame(NamedTuple):
    """As `Warp`, for one camera."""

    color: np.ndarray  # (H, W, 3)
    visible: np.ndarray
    depth: np.ndarray
    invented: np.ndarray


def draw_frame(
    into: Frame, sources: Sequence[Source], sides: Sequence[Sides], image_from_world: np.ndarray, unit: float
) -> None:
    """`image_from_world` is the camera's `projection`."""
    size = into.depth.shape
    canvas = blend(sources, pixel_from_image(size) @ image_from_world, into.color)
    backfill(canvas)
    _label(into, canvas, draw_sides(sides, image_from_world, (size[0], size[1])), unit, (SMEARED, INVENTED))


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
