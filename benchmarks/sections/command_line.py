"""The commands, each in a process of its own. Their times include Python's start and the imports."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import common
import psutil
from PIL import Image

from dollyloop.core import parse_moves, save_path
from dollyloop.core.files.video import to_bytes
from support.every_node import MOVE, sample_photo
from support.plain_dfot import save_checkpoint
from support.tiny_hub import save_depth_model, save_inpainter, save_svd

from . import Target, label, tenfold

_FLAT = 1.1  # the most that peak memory may grow, as a multiple, and still count as flat


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def run(*arguments):
    with tempfile.TemporaryFile() as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, "-m", "dollyloop", *map(str, arguments)], stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        usage = Usage(time.perf_counter() - start, peak / 1e6)
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read().decode(errors="replace")[-3000:])
    return usage


def _mover(folder):
    depth = save_depth_model(folder / "depth")

    def move(size, frames, *more):
        Image.fromarray(to_bytes(sample_photo(size)).numpy()).save(folder / "photo.jpg", quality=95)
        video = ("--frames", frames, "--size", f"{size[1]}x{size[0]}", "-o", folder / f"{label(size, frames)}.mp4")
        return run("move", folder / "photo.jpg", "--path", MOVE, "--depth-model", depth, *video, *more)

    return move


def _show(usages):
    rows = [[*key, usage.seconds, round(usage.megabytes)] for key, usage in usages.items()]
    common.table(["Command", "frames", "s", "peak MB"], rows)


def _streamed(name, shorter, longer):
    yield tenfold(name, shorter.seconds, longer.seconds)
    growth = longer.megabytes / shorter.megabytes
    yield Target(f"{name}: peak memory for ten times the frames, as a multiple", growth, _FLAT)


def commands(scale, folder):
    yield Target("`dollyloop --help`, s", min(run("--help").seconds for _ in range(3)), 0.5)
    move, usages, tiny = _mover(folder), {}, (64, 64)
    for case in scale.cases:
        usages["move", label(*case)] = move(*case)
    for case in scale.cases[1:]:
        usages["score", label(*case)] = run("score", folder / f"{label(*case)}.mp4", "--path", MOVE)

    # Even tiny diffusion models take most of this one's time, so it gets a fifth of the frames.
    refining = (scale.many // 50 + 1, (scale.many // 50 + 1) * 10)
    models = ("--svd-model", save_svd(folder / "svd"), "--inpaint-model", save_inpainter(folder / "inpainter"))
    for frames in refining:
        usages["move --refine svd", label(tiny, frames)] = move(tiny, frames, "--refine", "svd", *models)
    model = ("--model", save_checkpoint(folder / "dfot.ckpt"), "--resolution", 16, "--steps", 2)
    for frames in scale.lengths[1:]:
        video = ("--path", "panorama 1", "--frames", frames, "-o", folder / "stitched.mp4")
        usages["stitch", label((16, 16), frames)] = run("stitch", *model, *video)
    save_path(parse_moves(MOVE, scale.poses), folder / "colmap")
    usages["path, COLMAP to glTF", scale.poses] = run("path", folder / "colmap", "-o", folder / "path.glb")
    _show(usages)

    def pair(name, size, lengths=scale.lengths[1:]):
        return f"`{name}`", *(usages[name, label(size, frames)] for frames in lengths)

    yield from _streamed(*pair("move", scale.small))
    yield from _streamed(*pair("move --refine svd", tiny, refining))
    yield from _streamed(*pair("score", scale.small))
    name, shorter, longer = pair("stitch", (16, 16))  # which samples all frames at once
    yield tenfold(name, shorter.seconds, longer.seconds)


def long_4k(scale, folder):
    move = _mover(folder)
    usages = {("move", label(scale.large, frames)): move(scale.large, frames) for frames in scale.lengths[1:]}
    _show(usages)
    yield from _streamed(f"`move` at {scale.large[1]}x{scale.large[0]}", *usages.values())
