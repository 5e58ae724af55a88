"""Times every feature through Python, the command line and ComfyUI, and prints each speed target beside its figure.

The networks are tiny and random, so the time is our own code's. With no name, every section but `4k-stream` runs.
"""

import argparse
import platform
import tempfile
import time
from pathlib import Path

import common
import torch
from sections import FULL, QUICK, command_line, host, library

SECTIONS = {
    "python": library.features,
    "files": library.camera_files,
    "cli": command_line.commands,
    "comfyui": host.everything,
    "4k-stream": command_line.long_4k,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--quick", action="store_true", help="small inputs, to see that it runs; its figures mean little"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")

    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(f"{platform.machine()}, {torch.get_num_threads()} threads, {gpu}, torch {torch.__version__}")
    print("Of many like targets, the last table shows those that are missed and the closest of the rest.")
    targets = []
    for name in options.sections or [name for name in SECTIONS if name != "4k-stream"]:
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as scratch:
            targets += SECTIONS[name](QUICK if options.quick else FULL, Path(scratch))
        print(f"\nThe section {name} took {time.perf_counter() - start:.0f} s.", flush=True)
    common.table(["Target", "measured", "limit", ""], [target.row() for target in targets])
