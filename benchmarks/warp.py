"""Splat Warp beside a plain soft splat: quality on the Middlebury motorcycle pair, and speed at 960x704."""

from dataclasses import replace
from functools import partial

import common

from dollyloop.core import parse_moves, warp
from dollyloop.core.devices import pick_device
from dollyloop.core.filters import resize
from support.motorcycle import motorcycle
from support.raycast import Room, psnr
from support.soft_splat import soft_splat

SIZE = (704, 960)
DEVICE = pick_device()


def quality():
    for mirrored in (False, True):
        view, camera, truth = motorcycle(mirrored)
        results = warp([view], camera)[:2], soft_splat(view, camera)
        cells = [
            f"{psnr(image[0], truth, seen[0]):.2f} dB, {seen.float().mean():.1%} visible" for image, seen in results
        ]
        yield ["mirrored" if mirrored else "as it is", *cells]


def speed():
    """The best of 8 whole calls, so the view's preparation and the room for the result count too."""
    for scene, text, frames in (
        ("motorcycle", "orbit left 15", 14),
        ("room", "dolly in 0.25", 14),
        ("motorcycle", "orbit right 12", 53),
    ):
        path = parse_moves(text, frames).fitted(SIZE)
        view = Room().view(path, SIZE)
        if scene == "motorcycle":
            left = motorcycle()[0]
            view = replace(view, image=resize(left.image, SIZE), depth=resize(left.depth, SIZE, "nearest-exact"))
        view = replace(view, image=view.image.to(DEVICE), depth=view.depth.to(DEVICE))
        works = partial(warp, [view], path), partial(soft_splat, view, path)
        rounds = [[common.best_time(work, 2) for work in works] for _ in range(4)]
        times = [1e3 * min(each) / frames for each in zip(*rounds)]
        yield [f"{scene}, {text}, {frames} frames", *times, times[1] / times[0]]


if __name__ == "__main__":
    common.table(["Motorcycle pair", "ours", "soft splat"], quality())
    common.table([f"ms a frame on {DEVICE}", "ours, holes filled", "soft splat, no fill", "ratio"], speed())
