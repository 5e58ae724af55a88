"""Splat Warp beside a plain soft splat: quality on the Middlebury motorcycle pair, and speed at 960x704."""

from dataclasses import replace
from functools import partial

import common

from dollyloop.core import fill_scene, parse_moves, warp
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
        both = results[0][1][0] & results[1][1][0]
        cells = [f"{psnr(image[0], truth, both):.2f} dB; sees {seen.float().mean():.1%}" for image, seen in results]
        yield ["mirrored" if mirrored else "as it is", f"{both.float().mean():.1%}", *cells]


def speed():
    """The best of 8 whole calls, so the views' preparation and the room for the result count too.

    The filled scene is what a draft renders. Filling it is not timed, and the soft splat draws the photo alone.
    """
    for scene, text, frames, filled in (
        ("motorcycle", "orbit left 15", 14, False),
        ("room", "dolly in 0.25", 14, False),
        ("motorcycle", "orbit right 12", 53, False),
        ("motorcycle", "orbit right 12", 53, True),
    ):
        path = parse_moves(text, frames).fitted(SIZE)
        view = Room().view(path, SIZE)
        if scene == "motorcycle":
            left = motorcycle()[0]
            view = replace(view, image=resize(left.image, SIZE), depth=resize(left.depth, SIZE, "nearest-exact"))
        view = replace(view, image=view.image.to(DEVICE), depth=view.depth.to(DEVICE))
        # A list, since a Scene would keep its views prepared from one call to the next.
        views = list(fill_scene([view], path)) if filled else [view]
        works = partial(warp, views, path), partial(soft_splat, view, path)
        rounds = [[common.best_time(work, 2) for work in works] for _ in range(4)]
        times = [1e3 * min(each) / frames for each in zip(*rounds)]
        yield [f"{scene}{', filled' * filled}, {text}, {frames} frames", len(views), *times, times[1] / times[0]]


if __name__ == "__main__":
    common.table(["Motorcycle pair, on the pixels that both see", "those", "ours", "soft splat"], quality())
    common.table(["ms a frame", "our views", "ours, on the CPU", f"soft splat, on {DEVICE}", "ratio"], speed())
