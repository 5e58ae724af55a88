"""Epipolar attention beside ordinary attention, at SVD's last decoder block for 960x704: 120x88, 5 heads of 64."""

from functools import partial

import common
import torch
import torch.nn.functional as F

from dollyloop.core import epipolar_attention, parse_moves
from dollyloop.core.devices import pick_device
from dollyloop.core.smallstep.epipolar import EpipolarAttention
from support.planted import MOVES, planted

SIZE, HEADS, FRAMES = (88, 120), 5, 14
DEVICE = pick_device()
DTYPE = torch.float32 if DEVICE.type == "cpu" else torch.float16


def ordinary(q, k, v):
    return F.scaled_dot_product_attention(*(each.unflatten(2, (HEADS, -1)).transpose(1, 2) for each in (q, k, v)))


def extra_megabytes(work):
    """The most that torch allocates at once during `work`, less its result."""
    with torch.profiler.profile(profile_memory=True) as profile:
        result = work()
    events = [each for each in profile.profiler.kineto_results.events() if each.name() == "[memory]"]
    changes = [each.nbytes() for each in sorted(events, key=lambda each: each.start_ns())]
    return float(torch.tensor(changes).cumsum(0).max() - result.nbytes) / 1e6


def rows():
    q, k, v = torch.randn(3, FRAMES, SIZE[0] * SIZE[1], 64 * HEADS).to(DEVICE, DTYPE)
    plain = common.best_time(lambda: ordinary(q, k, v), 1 if DEVICE.type == "cpu" else 5)
    yield ["ordinary attention", 1e3 * plain / FRAMES, "", "", "", ""]
    for name, text in MOVES.items():
        path = parse_moves(text, FRAMES).fitted(SIZE)
        reused = EpipolarAttention(path)

        def afresh(path=path):
            return epipolar_attention(q, k, v, path, size=SIZE, heads=HEADS)

        first, later = (common.best_time(work, 3) for work in (afresh, partial(reused, q, k, v, SIZE, HEADS)))
        pair, *features, expected, inside = planted(text, SIZE, 64 * HEADS)
        found = epipolar_attention(*(each.to(q) for each in features), pair, size=SIZE, heads=HEADS)[1].float().cpu()
        cosine = float(F.cosine_similarity(found, expected)[inside].mean())
        yield [name, 1e3 * first / FRAMES, first / plain, later / plain, extra_megabytes(afresh), cosine]


if __name__ == "__main__":
    header = [f"On {DEVICE}", "ms a frame", "of ordinary", "in later steps", "extra MB", "cosine to planted matches"]
    common.table(header, rows())
