"""A video at the size at which it is scored."""

import tempfile
import weakref
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..cameras.geometry import Size
from ..errors import DollyLoopError
from .appearance import sharpness

SIDES = (192, 256)  # as in CamTrol++; upright videos get them the other way round
MAX_FRAMES = 20_000  # 3 GB on disk


class Pictures:
    """(h, w, 3) uint8 pictures of one shape, in a temporary file, so that memory does not grow with the video."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._file.close)
        self._count, self._shape = 0, (0, 0, 0)

    def __len__(self) -> int:
        return self._count

    def append(self, picture: np.ndarray) -> None:
        self._file.seek(self._count * picture.nbytes)
        self._file.write(picture.tobytes())
        self._count, self._shape = self._count + 1, picture.shape

    def __getitem__(self, index: int) -> np.ndarray:
        picture = np.empty(self._shape, np.uint8)
        self._file.seek(range(self._count)[index] * picture.nbytes)
        self._file.readinto(picture.data)
        return picture


class Clip(NamedTuple):
    pictures: Pictures
    sharpness: list[float]  # measured at the video's own size
    size: Size  # the video's own


def reduce_video(frames: Iterable[Tensor]) -> Clip:
    """Take in (3, H, W) frames in 0..1 one by one, so that a large video never has to fit in memory."""
    import cv2

    pictures, sharpnesses, first = Pictures(), [], None
    for index, frame in enumerate(frames):
        first = first or frame.shape
        if frame.ndim != 3 or frame.shape != (3, *first[1:]) or not frame.sum().isfinite():
            raise DollyLoopError(
                f"Frame {index} has the shape {tuple(frame.shape)} or holds NaN, but every frame must be finite and "
                f"{(3, *first[-2:])} like the first; score one video at a time."
            )
        if index == MAX_FRAMES:
            raise DollyLoopError(f"The video has over {MAX_FRAMES} frames, which is the most to score; split it.")
        frame = frame.detach().cpu().float()
        height, width = SIDES if first[1] <= first[2] else SIDES[::-1]
        method = cv2.INTER_AREA if first[2] >= width else cv2.INTER_CUBIC
        small = cv2.resize(frame.movedim(0, -1).contiguous().numpy(), (width, height), interpolation=method)
        pictures.append((small.clip(0, 1) * 255).round().astype(np.uint8))
        sharpnesses.append(float(sharpness(frame)))
    if first is None:
        raise DollyLoopError("The video has no frames, but a score needs at least one; give another video.")
    return Clip(pictures, sharpnesses, (first[1], first[2]))
