"""Times camera files, the dataset and Wan's rays, each beside the usual tool for the job where there is one."""

import sys
import tempfile
from pathlib import Path

import common
import numpy as np
import pycolmap
import torch

from dollyloop.core.cameras.conditioning import wan_embedding
from dollyloop.core.cameras.formats import load_path, save_path
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.files.dataset import save_dataset
from support.comfy_source import comfyui_folder

FORMATS = {
    "RealEstate10K": ".txt",
    "COLMAP": "",
    "transforms.json": ".json",
    "glTF": ".glb",
    ".chan": ".chan",
    ".npz": ".npz",
}


def colmap_poses(folder):
    images = sorted(pycolmap.Reconstruction(folder).images.values(), key=lambda image: image.name)
    return np.stack([image.cam_from_world().inverse().matrix() for image in images])


def files(folder):
    paths = [parse_moves("orbit left 90 + dolly in 0.3", frames) for frames in (100, 10_000)]
    rows = []
    for name, suffix in FORMATS.items():
        file, times = folder / f"path{suffix}", []
        for path in paths:
            times += [common.best_time(lambda: save_path(path, file)), common.best_time(lambda: load_path(file))]  # noqa: B023
        rows.append([name, *(1000 * each for each in times)])
    rows.append(["COLMAP, by pycolmap", "", "", "", 1000 * common.best_time(lambda: colmap_poses(folder / "path"))])
    common.table(["ms", "write 100 poses", "read 100", "write 10,000", "read 10,000"], rows)


def dataset(folder):
    rows = []
    for frames, (height, width) in ((14, (512, 512)), (140, (512, 512)), (14, (2160, 3840))):
        photo = torch.nn.functional.interpolate(torch.rand(1, 3, 60, 90), (height, width + frames), mode="bicubic")[0]
        video = [photo[..., shift : shift + width] for shift in range(frames)]
        path = parse_moves("truck right 0.1", frames)
        seconds = common.best_time(lambda: save_dataset(video, path, folder / "dataset"), 2)  # noqa: B023
        rows.append([f"{frames} frames of {width}x{height}", seconds])
    common.table(["Dataset, with triangulation", "s"], rows)


def wan():
    sys.path.insert(0, str(comfyui_folder()))
    from comfy.cli_args import args

    args.cpu = True
    from comfy_extras.nodes_camera_trajectory import WanCameraEmbedding

    path = parse_moves("truck left 0.5", 81).fitted((480, 832))
    ours = common.best_time(lambda: wan_embedding(path, (480, 832)), 3)
    stock = common.best_time(lambda: WanCameraEmbedding.execute("Pan Left", 832, 480, 81), 3)
    common.table(["Wan's rays, 81 frames of 832x480", "s"], [["DollyLoop", ours], ["WanCameraEmbedding", stock]])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        files(Path(scratch))
        dataset(Path(scratch))
    wan()
