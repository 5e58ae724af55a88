"""What the benchmarks on real photos share: ZoeDepth's results kept on disk, and scoring against a true photo."""

from functools import cache

import common  # noqa: F401
import cv2
import numpy as np
import torch

from dollyloop.core import Depth, load_depth_model
from dollyloop.core.arrays import optical_flow
from support import looks

depth_model = cache(load_depth_model)


def depth_of(image, name, out):
    if not (file := out / "depth" / f"{name}.pt").exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.save(vars(depth_model()(image)), file)
    return Depth(**torch.load(file, weights_only=True))


def scores(image, truth, where):
    """dB as it is, and after one affine alignment, which forgives a wrong guess of the distance."""
    image, truth, places = looks.as_bytes(image), looks.as_bytes(truth), looks.pixels(where.shape)
    greys = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (truth, image))
    flow = optical_flow(*greys)
    matches = (np.ascontiguousarray(each[where][::37]) for each in (places, places + flow))
    affine = cv2.estimateAffine2D(*matches, method=cv2.LMEDS)[0]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpAffine(image, affine, where.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return [cv2.PSNR(each[where], truth[where]) for each in (image, aligned)]
