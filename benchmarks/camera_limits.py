"""Time and peak memory of reading camera files at and past their limits, each in a process of its own. Linux only."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from dollyloop.core import DollyLoopError, load_path, parse_moves, save_path
from dollyloop.core.errors import MAX_FRAMES

MEGABYTE = 2**20


def matrix_text(pose):
    return "".join(" ".join(f"{value:.8f}" for value in row) + "\n" for row in pose)


def files(folder):
    """Each case's name and its file, which is written only when its turn comes."""
    path = parse_moves("orbit left 90 + zoom in 2", MAX_FRAMES)
    poses = path.world_from_camera.double().numpy()

    def text(name, content):
        (folder / name).write_text(content)
        return folder / name

    for name in ("a.txt", "a.chan", "a.json", "a.glb", "a.npz", "colmap"):
        save_path(path, folder / name)
        yield f"100,000 cameras, {name.removeprefix('a')}", folder / name
    rows = "".join(f"{i / 24},{x},{y},{z},0,{i / 1e5},0\n" for i, (x, y, z) in enumerate(poses[:, :3, 3]))
    yield "100,000 cameras, .csv", text("a.csv", "t,x,y,z,rx_rad,ry_rad,rz_rad\n" + rows)
    log = "".join(f"{i} {i} 0\n{matrix_text(pose)}" for i, pose in enumerate(poses))
    yield "100,000 cameras, .log", text("a.log", log)
    (folder / "pose").mkdir()
    for index, pose in enumerate(poses):
        text(f"pose/{index}.txt", matrix_text(pose))
    yield "100,000 cameras, a file for each", folder / "pose"
    text(f"pose/{MAX_FRAMES}.txt", matrix_text(np.eye(4)))
    yield "100,001 files", folder / "pose"
    document = json.loads((folder / "a.json").read_text())
    yield "100,000 cameras, indented .json", text("a.json", json.dumps(document, indent=4))
    yield "4,900,000 values, .json", text("a.json", json.dumps({"frames": ["x" * 22] * 4_900_000}))
    line = "0.0 0.1 0.2 0.3 0.0 0.0 0.0 1.0\n"
    for megabytes in (127, 199):
        yield f"{megabytes} MB of short lines", text("a.txt", line * (megabytes * MEGABYTE // len(line)))
    with (folder / "a.glb").open("r+b") as stream:
        stream.truncate(2047 * MEGABYTE)
    yield "100,000 cameras in a 2 GB .glb", folder / "a.glb"
    sightings = "1234.56789012345 1234.56789012345 123456 " * 10_000
    with (folder / "colmap" / "images.txt").open("w") as stream:
        stream.writelines(f"{i} 1 0 0 0 {i} 0 0 1 {i}.jpg\n{sightings}\n" for i in range(5200))
    yield "5,200 images in a 2 GB images.txt", folder / "colmap"


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(file):
    import scipy.spatial.transform  # noqa: F401 (not the file's cost)

    before, start, outcome = peak_megabytes(), time.perf_counter(), "read"
    try:
        load_path(file)
    except DollyLoopError:
        outcome = "refused"
    print(f"{outcome} | {time.perf_counter() - start:.1f} | {peak_megabytes() - before:.0f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1])
    else:
        print("| File | Result | Seconds | More memory, MB |\n|---|---|---|---|")
        with tempfile.TemporaryDirectory() as scratch:
            for name, file in files(Path(scratch)):
                print(f"| {name} | ", end="", flush=True)
                subprocess.run([sys.executable, __file__, file], check=True)
