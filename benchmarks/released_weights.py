"""Run every diffusion tier on its released weights, score the videos, and write contact sheets. It needs a GPU.

    python benchmarks/released_weights.py results --comfyui http://127.0.0.1:8188

The command's tiers download their models. The templates run only with `--comfyui`, in a ComfyUI that has this pack and
the files that each template lists. A tier that fails is reported, and the rest still run. Open `report.md` afterwards.
"""

import argparse
import gc
import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

import common  # noqa: F401
import requests
import torch
from torchvision.utils import save_image

from dollyloop.cli import main as dollyloop
from dollyloop.core import frame_photo, parse_moves, read_photo, read_video, score_video
from dollyloop.core.cameras.path import spaced_frames
from dollyloop.core.filters import resize, size_of, within
from dollyloop.core.scene.framing import first_frame
from support.comfy import Comfy, api_twin
from support.comfy_source import CHECKOUT
from support.nodes import edit

SVD_SIZE, WAN_SIZE, DFOT_SIZE = (704, 960), (480, 832), (256, 256)
FOV = 59  # given to both hosts, since only the command would read a photo's own
SHEET_FRAMES, SHEET_COLUMNS, SHEET_SIDE = 12, 4, 480
SHOWN = ("rotation_error", "eae", "frame_mismatch", "loop_mismatch", "color_drift", "sharpness_loss")
LONGEST_SECONDS = 6 * 3600


class Tier(NamedTuple):
    how: tuple[str, ...] | str  # the command's arguments, or a template's name
    size: tuple[int, int]
    path: str = "orbit left 40"
    frames: int = 53


TIERS = {
    "inpainted": Tier(("move", "--fill", "inpaint"), SVD_SIZE),
    "svd": Tier(("move", "--refine", "svd"), SVD_SIZE),
    "svd-offloaded": Tier(("move", "--refine", "svd", "--offload"), SVD_SIZE),
    "svd-paper": Tier(("move", "--refine", "svd", "--recipe", "paper"), SVD_SIZE),
    "stitch": Tier(("stitch",), DFOT_SIZE, "panorama", 24),
    "stitch-photo": Tier(("stitch", "--photo"), DFOT_SIZE, "circle", 24),
    "template-inpainted": Tier("Photo to video - inpainted", SVD_SIZE),
    "template-svd": Tier("Photo to video - SVD", SVD_SIZE),
    "template-svd-paper": Tier("Photo to video - SVD as published", SVD_SIZE),
    "wan-vace": Tier("Photo to video - Wan VACE", WAN_SIZE, frames=81),
    "wan-whole-shot": Tier("Photo to video - Wan whole shot", WAN_SIZE, "orbit left 40, loop", 128),
    "wan-uni3c": Tier("Photo to video - Wan Uni3C", WAN_SIZE, frames=81),
    "wan-fun-camera": Tier("Photo to video - Wan Fun Camera", WAN_SIZE, frames=81),
}


def run_command(tier, photo, video, options):
    (command, *flags), (height, width) = tier.how, tier.size
    models = {"--depth-model": options.depth_model}
    if command == "move":
        flags += [photo, "--size", f"{width}x{height}"]
        models |= {"--inpaint-model": options.inpaint_model, "--svd-model": "svd" in flags and options.svd_model}
    else:
        flags += [*([photo] if flags else []), "--resolution", height]
        models["--model"] = options.dfot_model
    flags += [part for pair in models.items() if pair[1] for part in pair]
    shot = ["--path", tier.path, "--frames", tier.frames, "--fov", FOV, "-o", video]
    if code := dollyloop([command, *map(str, [*flags, *shot])]):
        raise KeyboardInterrupt if code == 130 else RuntimeError("the command failed; its message is in the log")


def run_template(tier, photo, video, options):
    server, prompt, (height, width) = options.comfyui.rstrip("/"), api_twin(tier.how), tier.size
    upload = requests.post(f"{server}/upload/image", files={"image": (photo.name, photo.read_bytes())})
    upload.raise_for_status()
    edit(prompt, "LoadImage", image=upload.json()["name"])
    move = {"move": "several moves (text)", "move__text": tier.path}
    edit(prompt, "DollyLoopCameraPath", **move, frames=tier.frames, fov=FOV, easing="linear")
    for sized in ("DollyLoopFramePhoto", "DollyLoopChunkLoopBegin", "DollyLoopWanCamera"):
        edit(prompt, sized, width=width, height=height)
    shown = Comfy(server, Path(), None).run(prompt, timeout=LONGEST_SECONDS).outputs.values()
    (saved,) = (file for each in shown for file in each.get("images", []) if file["filename"].endswith(".mp4"))
    download = requests.get(f"{server}/view", params=saved)
    download.raise_for_status()
    video.write_bytes(download.content)


def measured(name, tier, options):
    """Run one tier, and write its video and its contact sheet."""
    photo, video = options.folder / f"{name}-photo.png", options.folder / f"{name}.mp4"
    # A photo of the frames' own shape gives every tier the same cameras.
    whole, still = frame_photo(read_photo(options.photo).image, parse_moves("hold"), tier.size)
    save_image(first_frame(whole, still.framing), photo)
    is_command = not isinstance(tier.how, str)
    if on_cuda := is_command and torch.cuda.is_available():
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    (run_command if is_command else run_template)(tier, photo, video, options)
    cost = {
        "seconds": time.perf_counter() - start,
        "gib": torch.cuda.max_memory_reserved() / 2**30 if on_cuda else None,
    }

    frames = list(read_video(video))
    sheet = torch.stack([frames[index] for index in spaced_frames(len(frames), SHEET_FRAMES)])
    save_image(resize(sheet, within(size_of(sheet), SHEET_SIDE)), options.folder / f"{name}.jpg", nrow=SHEET_COLUMNS)
    return cost | score_video(frames, parse_moves(tier.path, tier.frames, fov=FOV)).to_json()


def report(results):
    columns, ran = ("seconds", "gib", *SHOWN), {name: each for name, each in results.items() if "not_run" not in each}
    rows = [[name, *("" if each[key] is None else f"{each[key]:.3g}" for key in columns)] for name, each in ran.items()]
    table = ["| " + " | ".join(row) + " |" for row in (["tier", *columns], ["---"] * (len(columns) + 1), *rows)]
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "no CUDA device"
    parts = [
        "# Diffusion tiers",
        f"The command ran on torch {torch.__version__}, with {device}. Seconds include loading and any download.",
        "\n".join(table),
        *(f"**{name} has no result:** {each['not_run']}" for name, each in results.items() if name not in ran),
        *(f"## {name}\n\n[![{name}]({name}.jpg)]({name}.mp4)" for name in ran),
    ]
    return "\n\n".join(parts) + "\n"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("folder", type=Path, help="for the videos, the sheets, report.md and scores.json")
    add("--photo", type=Path, default=CHECKOUT / "examples" / "coffee.jpg")
    add("--tiers", nargs="+", choices=TIERS, default=list(TIERS), metavar="TIER", help=", ".join(TIERS))
    add("--comfyui", metavar="URL", help="a running ComfyUI, for the templates")
    for model in ("depth", "inpaint", "svd", "dfot"):
        add(f"--{model}-model", metavar="ID", help="for the command, in place of its download")
    options = parser.parse_args(arguments)

    options.folder.mkdir(parents=True, exist_ok=True)
    scores = options.folder / "scores.json"
    results, failed = json.loads(scores.read_text(encoding="utf-8")) if scores.exists() else {}, False
    for name in options.tiers:
        print(f"== {name}", file=sys.stderr)
        if isinstance(TIERS[name].how, str) and not options.comfyui:
            results.setdefault(name, {"not_run": "it is a template, and no --comfyui was given."})
        else:
            try:
                results[name] = measured(name, TIERS[name], options)
            except Exception as error:  # whatever stops one tier, the others are still worth their hours
                results[name], failed = {"not_run": f"{type(error).__name__}: {error}"}, True
                print(results[name]["not_run"], file=sys.stderr)
        scores.write_text(json.dumps(results, indent=1), encoding="utf-8")
        (options.folder / "report.md").write_text(report(results), encoding="utf-8")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
