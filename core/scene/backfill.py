"""The plain, quiet fill for what the renderer leaves uncovered: each hole's far side, carried smoothly across it."""

import cv2
import numpy as np

from ..filters import pull_push
from ..kernels import kernel, unsigned
from .raster import OCCLUDES
from .render import Canvas

_COVERED = 0.999
_SAMPLES = 160  # across the frame's longer side
_LAST_RESORT = 1e-4  # the weight of what is not a hole's far side
_NOTHING = (0.5, 0.5, 0.5, 1.0)  # grey at the subject's distance, for a camera that sees none of the scene


def backfill(canvas: Canvas) -> None:
    """Complete the canvas's colour and disparity. Its coverage stays as it is."""
    is_open = (canvas.coverage < _COVERED).view(np.uint8)
    if not is_open.any():
        return
    height, width = is_open.shape
    step = max(max(height, width) // _SAMPLES, 1)
    samples = slice(min(step, height) // 2, None, step), slice(min(step, width) // 2, None, step)

    def near(mask: np.ndarray, radius: int) -> np.ndarray:
        return cv2.dilate(mask, np.ones((2 * radius + 1,) * 2, np.uint8))[samples] > 0

    # The pixels right beside an outline are tinted by it.
    is_far_side = near(is_open, step + 1) & ~near(canvas.flags & OCCLUDES & ~is_open, 1)
    weight = np.where(near(is_open, 1), 0, np.where(is_far_side, 1, _LAST_RESORT)).astype(np.float32)
    fill = np.array([[_NOTHING]], np.float32)
    if weight.any():
        fill = pull_push(np.dstack([canvas.color[samples], np.where(weight > 0, canvas.disparity[samples], 0)]), weight)
    rows = cv2.resize(np.ascontiguousarray(fill), (fill.shape[1], height))
    _paint(canvas.color, canvas.disparity, canvas.coverage, rows)


@kernel
def _paint(color: np.ndarray, disparity: np.ndarray, coverage: np.ndarray, rows: np.ndarray) -> None:
    """`rows` holds the fill's colour and disparity, at full height but in fewer columns."""
    (height, width), last = coverage.shape, rows.shape[1] - 1
    for y in range(height):
        for x in range(width):
            if coverage[y, x] < _COVERED:
                place = min(max((x + 0.5) * ((last + 1) / width) - 0.5, 0), last)
                left, right = unsigned(place), unsigned(min(place + 1, last))
                across, rest = np.float32(place - left), np.float32(1) - coverage[y, x]
                for channel in range(3):
                    value = rows[y, left, channel] + across * (rows[y, right, channel] - rows[y, left, channel])
                    color[y, x, channel] = min(color[y, x, channel] + rest * value, np.float32(1))
                if rest > 0.5:
                    disparity[y, x] = rows[y, left, 3] + across * (rows[y, right, 3] - rows[y, left, 3])
