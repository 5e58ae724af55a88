"""How a video's picture moves, measured with none of the product's code. A frozen, blank or mirrored video fails."""

import math
from itertools import pairwise

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from .comfy_source import CHECKOUT

COFFEE = CHECKOUT / "examples" / "coffee.jpg"
DEFAULT_FOCAL = 0.89  # in frame widths
_WIDTH = 192  # at which flow is measured


def likeness(a, b):
    """The correlation of two pictures or videos, seen small. It is 0 if one is blank."""
    a, b = (torch.nn.functional.adaptive_avg_pool2d(each, 16) for each in (a, b))
    a, b = ((each - each.mean((-2, -1), keepdim=True)).flatten() for each in (a, b))
    return float(torch.cosine_similarity(a, b, 0))


def assert_shows(frame, photo=COFFEE):
    """The frame is the middle of the photo, the right way round."""
    fitted = ImageOps.fit(Image.open(photo).convert("RGB"), frame.shape[:0:-1])
    expected = torch.from_numpy(np.array(fitted)).movedim(-1, 0) / 255
    assert likeness(frame, expected) > max(0.8, likeness(frame.flip(-1), expected))


def travel(video, at=(0.5, 0.5)):
    """How far the picture has flowed through the place `at` by the last frame: right and down, in frame widths."""
    size = (_WIDTH, round(_WIDTH * video.shape[2] / video.shape[3]))
    greys = [cv2.resize(frame.mean(0).mul(255).byte().numpy(), size, interpolation=cv2.INTER_CUBIC) for frame in video]
    tracker = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = sum(tracker.calc(before, after, None) for before, after in pairwise(greys))
    columns, rows = (slice(round((share - 0.1) * side), round((share + 0.1) * side)) for share, side in zip(at, size))
    return (np.median(flow[rows, columns], (0, 1)) / _WIDTH).tolist()


def assert_pans_right(video, degrees, focal=DEFAULT_FOCAL):
    """A pan moves the picture by an amount that no depth changes."""
    expected = focal * math.radians(degrees)
    assert travel(video) == pytest.approx([-expected, 0], abs=0.25 * abs(expected))
