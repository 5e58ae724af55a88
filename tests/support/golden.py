"""The runs of our own DFoT and sampler whose outputs tools/make_golden.py records, on tiny random weights."""

import zlib
from pathlib import Path

import numpy as np
import torch

from dollyloop.core import parse_moves, plan_windows, stitch
from dollyloop.core.models.dfot.model import log_snr_table

from .plain_dfot import twins

FILE = Path(__file__).resolve().parents[1] / "golden.safetensors"
FRAME = (3, 16, 16)
WALK = "orbit left 40 + dolly in 0.2 + roll right 20 + zoom in 1.3"


def noise(*key, shape=FRAME):
    """From NumPy's legacy generator, whose numbers never change."""
    generator = np.random.RandomState(zlib.crc32(repr(key).encode()))
    return torch.from_numpy(generator.standard_normal(shape)).float()


def network(model, posed):
    levels = torch.tensor([[999, -1, 419, 419, 419, 419, 759, 19]])
    x = noise("x", shape=(1, 8, *FRAME)).to(model.device)
    return model(x, levels, [parse_moves(WALK, 8)] if posed else None)


def sampled(model, text, frames, spatial=None, **options):
    def frame_noise(purpose, step, index):
        return noise(purpose, step, shape=(4 * frames, *FRAME))[index]

    path = parse_moves(text, frames)
    return model.encode(stitch(model, path, windows=plan_windows(path, spatial=spatial), noise=frame_noise, **options))


# The windows are named, so that a better planner leaves these outputs as they are.
ACROSS_THE_SEAM = [[10, 11, 0, 1, 2, 3, 4, 5], [6, 7, 8, 9, 10, 11, 0, 1]]
RUNS = {
    "noise levels": lambda model: log_snr_table(),
    "network, posed": lambda model: network(model, posed=True),
    "network, unposed": lambda model: network(model, posed=False),
    "open path": lambda model: sampled(model, WALK, 12, [], steps=6, eta=0.9, guidance=1),
    "loop": lambda model: sampled(model, "circle", 12, ACROSS_THE_SEAM, steps=5, eta=0.8, guidance=0.5),
    "first frame given": lambda model: sampled(
        model, WALK, 8, [], steps=4, eta=0.9, guidance=1, given={0: noise("photo").sigmoid()}
    ),
}


def output(name):
    return RUNS[name](twins()[0]).float()
