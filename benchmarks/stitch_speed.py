"""Our DFoT beside a plain form that computes as the authors' does, at full size with random weights.

On a CPU this times one guided window step, which takes a few minutes. On a GPU it times whole runs.
"""

import argparse

import common
import torch

from dollyloop.core.cameras.presets import preset_path
from dollyloop.core.models.dfot.uvit import Sizes
from dollyloop.core.stitching import stitch
from support.plain_dfot import guided_step_flops, twins


def timed(model, path, **options):
    videos = []
    seconds = common.best_time(lambda: videos.append(stitch(model, path, **options)), repeats=1)
    return seconds, videos[0]


def difference(video, reference):
    return f"{float((video - reference).norm() / (reference - reference.mean()).norm()):.1e}"


def on_cpu():
    path = preset_path("stairs")[:4]
    (ours, video), (plain, reference) = (timed(model, path, steps=1) for model in twins(Sizes(), 256))
    rows = [["plain", plain, 1.0, ""], ["ours", ours, plain / ours, difference(video, reference)]]
    common.table(["guided window step, float32", "seconds", "speed-up", "relative difference"], rows)


def on_gpu(steps, plain_steps, long_steps):
    ours, plain = twins(Sizes(), 256, "cuda", torch.float16)
    path, rows = preset_path("impossible staircase"), []

    def measure(name, model, path, steps, **options):
        warming, _ = timed(model, path[:120], steps=1, **options)
        torch.cuda.reset_peak_memory_stats()
        seconds, _ = timed(model, path, steps=steps, **options)
        memory = torch.cuda.max_memory_reserved() / 1e9
        rows.append([name, len(path), steps, f"{seconds:.1f}", f"{seconds * 50 / steps:.1f}", warming, memory])

    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    measure("plain, a window at a time", plain, path, plain_steps, batch=1)
    measure("plain, 5 windows at a time", plain, path, plain_steps, batch=5)
    reference = stitch(plain, path[:16], steps=6, batch=1)
    del plain
    torch.cuda.empty_cache()
    print("ours against plain, 16 frames, 6 steps:", difference(stitch(ours, path[:16], steps=6), reference))
    measure("ours", ours, path, steps)
    measure("ours", ours, preset_path("indefinite staircase"), long_steps)
    torch.cuda.empty_cache()
    ours.compile_blocks()
    measure("ours, compiled", ours, path, steps)
    print("compiled against plain:", difference(stitch(ours, path[:16], steps=6), reference))
    common.table(["float16", "frames", "steps", "seconds", "for 50 steps", "warm-up step", "peak GB"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50, help="for 120 frames on a GPU")
    parser.add_argument("--plain-steps", type=int, default=5, help="the same for the plain form")
    parser.add_argument("--long-steps", type=int, default=2, help="for 1080 frames on a GPU")
    options = parser.parse_args()
    common.table(
        ["guided window step", "TFLOP"], zip(["ours", "plain"], (f"{n / 1e12:.2f}" for n in guided_step_flops()))
    )
    if torch.cuda.is_available():
        on_gpu(options.steps, options.plain_steps, options.long_steps)
    else:
        on_cpu()
