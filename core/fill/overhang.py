"""Continuing a near thing beyond the border of the one photo that shows it, in a scene of several."""

import cv2
import numpy as np
import torch

from ..arrays import as_array, as_image, connected_to, without_specks
from ..scene.view import View
from .plate import wider_from, without_soft_outlines

_OVERHANGING = 1.8  # how many times nearer than the subject, and than what is below it, an overhanging thing is
_OVERHANG, _LEAST_OVERHANG = 0.6, 0.003  # of a side, that it is continued by; and of the picture, that it covers
_STRIP = 0.07  # of the longer side


def overhang(photo: View, unit: float) -> View | None:
    """A patch that continues the near things that the photo's border cuts, such as branches, if it has any.

    Other photos show what lies behind their continuation, so without one they would end in mid-air, in a straight line.
    """
    photo, (height, width) = without_soft_outlines(photo), photo.size
    disparity = (photo.disparity * unit).numpy()
    # A floor is as near, but nothing shows behind it.
    is_near = disparity > _OVERHANGING * np.minimum.accumulate(disparity[::-1])[::-1].clip(np.median(disparity))
    is_near = without_specks(is_near & (disparity > _OVERHANGING), _LEAST_OVERHANG * is_near.size)
    across, down = (round(side * _OVERHANG) for side in (width, height))
    x, y = _folded((height, width), across, down)
    is_margin = np.ones(x.shape, bool)
    is_margin[down + 2 : -down - 2, across + 2 : -across - 2] = False
    image, disparity, is_near = (
        cv2.remap(each, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
        for each in (as_array(photo.image), disparity, is_near.view(np.uint8))
    )
    if not (holes := connected_to(is_near > 0, ~is_margin) & is_margin).any():
        return None
    depth = unit / torch.from_numpy(disparity)
    wider = wider_from(photo.size, holes.shape, across, down) @ photo.intrinsics
    return View(as_image(image), depth, photo.world_from_camera, wider, generation=1, mask=torch.from_numpy(holes))


def _folded(size: tuple[int, int], across: int, down: int) -> tuple[np.ndarray, np.ndarray]:
    """For a picture with these margins: the x and y in the picture from which each pixel comes.

    A margin repeats the strip along its border, crumpled so that no mirror image shows.
    """
    places = np.indices((size[0] + 2 * down, size[1] + 2 * across)) - np.array([down, across])[:, None, None]
    inside = places.clip(0, np.array(size)[:, None, None] - 1)
    beyond, strip = places - inside, _STRIP * max(size)
    cells = [round(side / strip) + 2 for side in beyond.shape[1:]]
    noise = np.random.default_rng(0).uniform(-1, 1, (2, *cells))
    crumple = np.stack([cv2.resize(each, beyond.shape[:0:-1], interpolation=cv2.INTER_CUBIC) for each in noise])
    folded = inside - np.sign(beyond) * (strip - np.abs(np.abs(beyond) % (2 * strip) - strip))
    y, x = (folded + crumple * np.minimum(np.abs(beyond).max(0), strip) / 2).astype(np.float32)
    return x, y
