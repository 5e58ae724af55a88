"""Walks on real captures: held-out photos, cameras beside COLMAP's, time, and whole walks to look at.

A capture is a folder of photos with a cameras.json from COLMAP. ZoeDepth's results are kept in the output folder.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import common
import cv2
import numpy as np
import torch
from PIL import Image
from real_photos import depth_of, scores

from dollyloop.core import CameraPath, fill_scene, read_photo, viewpoints, walk_through, warp
from dollyloop.core.arrays import as_array, as_image, optical_flow
from dollyloop.core.cameras.binding import lens_for
from dollyloop.core.cameras.geometry import blend_poses, invert, rotation_angle
from dollyloop.core.walk.build import join
from dollyloop.core.walk.locating import locate
from support import looks
from support.cards import shoot

HEADLINE = (("fox", 5, 7, 6), ("fox", 10, 12, 11), ("bricks", 0, 4, 2), ("castle", 4, 6, 5))
MARGIN = 0.05  # of each side, that is not scored
PIECE = 30  # frames that are drawn at once


class Capture(NamedTuple):
    name: str
    files: list
    poses: torch.Tensor  # world from camera
    distances: list
    focal: float
    out: Path

    @classmethod
    def read(cls, file, out):
        found = json.loads(file.read_text())
        views, focal = found["views"], found["focal_px"] / max(found["size"])
        files, poses = [file.parent / each["file"] for each in views], [each["world_from_camera"] for each in views]
        return cls(file.parent.name, files, torch.tensor(poses), [each["median_depth"] for each in views], focal, out)

    def photos(self, numbers):
        return [read_photo(self.files[number]).image for number in numbers]

    def depths(self, numbers):
        names = (f"{self.name}_{self.files[number].stem}" for number in numbers)
        return [depth_of(photo, name, self.out) for photo, name in zip(self.photos(numbers), names)]

    def scene(self, numbers, focal=None):
        """With the seconds that finding the cameras took, and the rest."""
        photos, depths, start = self.photos(numbers), self.depths(numbers), time.perf_counter()
        located, middle = locate(photos, focal=focal), time.perf_counter()
        return join(photos, depths, located, lambda: None), middle - start, time.perf_counter() - middle


def held_out(captures):
    """From two photos, whose cameras we find with the true lens, to the photo between them."""
    others = [(name, i, i + 2, i + 1) for name, each in captures.items() for i in range(len(each.files) - 2)]
    header = ["walk", "one photo", "flow morph", "cross-fade"]
    for cases in ([case for case in HEADLINE if case[0] in captures], [c for c in others if c not in HEADLINE]):
        found = {f"{name} {a}, {b}; {c}": _triple(captures[name], a, b, c) for name, a, b, c in cases}
        rows = [*found.items(), ("mean", np.mean(list(found.values()), 0))]
        common.table(["dB after one affine alignment", *header], ([n, *(f"{x:.2f}" for x in row)] for n, row in rows))


def _triple(capture, a, b, between):
    scene, *_ = capture.scene((a, b), capture.focal)
    (first, second, truth), true = capture.photos((a, b, between)), capture.poses[[a, b, between]]
    # COLMAP's camera is carried into our world from each of the two photos, and the two results are averaged.
    found, steps = viewpoints(scene).world_from_camera, invert(true[:2]) @ true[2]
    steps[:, :3, 3] *= (found[0] - found[1])[:3, 3].norm() / (true[0] - true[1])[:3, 3].norm()
    pose = blend_poses(*(found @ steps)[:, None], torch.tensor([0.5]))
    camera = CameraPath(pose, scene[0].intrinsics[None], focus=scene.unit, framing=scene.framing)
    walk = warp(fill_scene(scene, camera), camera).image[0]

    apart = (true[:2] - true[2])[:, :3, 3].norm(dim=1)
    share, where = float(apart[0] / apart.sum()), np.zeros(truth.shape[1:], bool)
    where[tuple(slice(round(MARGIN * side), -round(MARGIN * side)) for side in where.shape)] = True
    pictures = walk, _morph(first, second, share), first.lerp(second, share)
    walk, morph, fade = (scores(each, truth, where)[1] for each in pictures)
    alone = max(scores(_alone(capture, source, between), truth, where)[1] for source in (a, b))
    return walk, alone, morph, fade


def _alone(capture, source, target):
    """The draft of one photo, with the true cameras and distance."""
    (photo,), (depth,), (height, width) = (
        capture.photos([source]),
        capture.depths([source]),
        Image.open(capture.files[source]).size[::-1],
    )
    middle = depth.values[height // 2 - 8 : height // 2 + 8, width // 2 - 8 : width // 2 + 8].median()
    poses, lens = (
        invert(capture.poses[source]) @ capture.poses[[source, target]],
        lens_for(capture.focal, (height, width)),
    )
    focus = capture.distances[source] * float(middle / depth.values.median())
    return shoot(photo, depth, CameraPath(poses, lens.expand(2, 3, 3), focus=focus)).video.image[1]


def _morph(first, second, share):
    """Both pictures, carried part of the way along their DIS flow (Jiang et al. 2018, eq. 4), and mixed."""
    greys = [cv2.cvtColor(looks.as_bytes(each), cv2.COLOR_RGB2GRAY) for each in (first, second)]
    there, back, places = optical_flow(*greys), optical_flow(*greys[::-1]), looks.pixels(greys[0].shape)
    rest = 1 - share
    ways = share**2 * back - share * rest * there, rest**2 * there - share * rest * back
    first, second = (
        cv2.remap(as_array(each), (places + way).astype(np.float32), None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        for each, way in zip((first, second), ways)
    )
    return as_image(rest * first + share * second).clamp(0, 1)


def cameras(captures):
    """With no lens given. The error is the worst of the turns from any photo to any other."""

    def rows():
        next(iter(captures.values())).scene((0, 1))  # compiles the kernels
        for capture in captures.values():
            for count in sorted({3, len(capture.files) // 2, len(capture.files)} - {1, 2}):
                scene, locating, joining = capture.scene(range(count))
                off = capture.poses[:count, :3, :3] @ viewpoints(scene).world_from_camera[:, :3, :3].mT
                worst = float(rotation_angle(off[:, None].mT @ off).max().rad2deg())
                lens = f"{scene[0].camera.focal / capture.focal - 1:+.1%}"
                each, theirs = (locating + joining) / count, _pycolmap_seconds(capture.files[:count])
                yield [f"{capture.name}, {count} photos", worst, lens, each, locating, theirs]

    common.table(["", "degrees off", "focal length", "s a photo, depth aside", "s for cameras", "pycolmap's"], rows())


def _pycolmap_seconds(files):
    import pycolmap

    pycolmap.logging.minloglevel = 2
    with tempfile.TemporaryDirectory() as folder:
        start, database, names = time.perf_counter(), Path(folder, "db"), [file.name for file in files]
        pycolmap.extract_features(database, files[0].parent, names, camera_mode=pycolmap.CameraMode.SINGLE)
        pycolmap.match_exhaustive(database)
        models = pycolmap.incremental_mapping(database, files[0].parent, folder)
        placed = max((each.num_reg_images() for each in models.values()), default=0)
        return f"{time.perf_counter() - start:.1f}" + f" ({placed} placed)" * (placed < len(files))


def walks(captures):
    """Every frame as a PNG. `looks.pops` has the measure of a pop."""

    def rows():
        for capture in captures.values():
            scene, *_ = capture.scene(range(len(capture.files)))
            path = walk_through(scene, size=tuple(side // 2 * 2 for side in scene[0].size))
            scene, steps, folder, seconds = fill_scene(scene, path), [], capture.out / capture.name, 0
            folder.mkdir(parents=True, exist_ok=True)
            for first in range(0, len(path) - 1, PIECE):
                part, start = path[first : first + PIECE + 1], time.perf_counter()
                video = warp(scene, part)
                seconds += (time.perf_counter() - start) * (len(part) - 1) / len(part)
                steps += list(looks.pops(video.image, video.depth, part))
                for number, image in enumerate(video.image, first):
                    Image.fromarray(looks.as_bytes(image)).save(folder / f"{number:04}.png", compress_level=1)
            over = [number for number, step in enumerate(steps) if step > looks.POP]
            yield [capture.name, len(path), 1000 * seconds / len(path), float(max(steps)), " ".join(map(str, over))]

    common.table(["", "frames", "ms a frame", "worst pop", f"over {looks.POP:g} levels, after frames"], rows())


SECTIONS = {section.__name__: section for section in (held_out, cameras, walks)}


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("captures", type=Path, nargs="+", help="folders, each with photos and their cameras.json")
    parser.add_argument("--out", type=Path, default=Path("walk-benchmark"), help="for depth and frames")
    parser.add_argument("--only", choices=SECTIONS, action="append", help="run this section; may be repeated")
    options = parser.parse_args(arguments)
    captures = {folder.name: Capture.read(folder / "cameras.json", options.out) for folder in options.captures}
    for name in options.only or SECTIONS:
        SECTIONS[name](captures)


if __name__ == "__main__":
    main(sys.argv[1:])
