"""The Middlebury motorcycle pair (Scharstein et al. 2014), as scikit-image ships it."""

import skimage.data
import torch

from dollyloop.core import CameraPath, View
from dollyloop.core.cameras.geometry import lens

FOCAL, BASELINE, CENTRE, OFFSET = 994.978, 0.193001, (311.193, 254.877), 31.086


def motorcycle(mirrored=False):
    """The left view, the right camera, and the right picture."""
    left, right, disparity = map(torch.from_numpy, skimage.data.stereo_motorcycle())
    height, width = disparity.shape
    parts = left.movedim(-1, 0) / 255, right.movedim(-1, 0) / 255, FOCAL * BASELINE / (disparity + OFFSET)
    left, right, depth = (part.flip(-1) if mirrored else part for part in parts)
    centres = ((CENTRE[0] + 0.5 + offset) / width for offset in (0, OFFSET))
    lenses = [
        lens(FOCAL / width, FOCAL / height, 1 - x if mirrored else x, (CENTRE[1] + 0.5) / height) for x in centres
    ]
    pose = torch.eye(4)
    pose[0, 3] = -BASELINE if mirrored else BASELINE
    return View(left, depth, torch.eye(4), lenses[0]), CameraPath(pose[None], lenses[1][None]), right
