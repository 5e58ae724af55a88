"""How the draft looks, on a folder of photos: bent lines, soft edges, lenses, pops, true photos and shots to grade.

ZoeDepth runs once for each photo, and its result is kept in the output folder.

Bent lines are counted three ways, because the first can flatter. The draft straightens the segments that LSD finds, so
a count over LSD's segments is blind to any line that LSD misses or cuts short. The depth at a line is also not quite
what is drawn. So the second count takes the points where the renderer puts them, and the third does that for the lines
of another detector. A flat card would bend nothing, which is why the parallax stands beside them.
"""

import argparse
import json
import math
import sys
from pathlib import Path

import common
import cv2
import numpy as np
import torch
from PIL import Image, ImageDraw
from real_photos import depth_of, scores

from dollyloop.core import CameraPath, Depth, frame_size, parse_moves, read_photo
from dollyloop.core.cameras.geometry import invert, lens
from dollyloop.core.scene.framing import content_size
from support import looks
from support.cards import shoot, soft_edge

HD = (1080, 1920)
SHOTS = {
    "orbit left 10": None,
    "orbit right 10": None,
    "pedestal up 0.08": None,
    "dolly in 0.25": HD,
    "dolly zoom in 0.2": HD,
}
LENSES = (13, 200, 600)  # full-frame millimetres
CROP, THUMBNAIL = 400, 640  # pixels
APART = (2, 15)  # degrees between two true photos, as seen from what they show


def gallery(options):
    """Each photo's name, and a function that shoots it: with its own lens and the default size, unless told others."""
    for file in sorted(options.photos.iterdir()):
        if file.suffix.lower() not in (".jpg", ".jpeg", ".png", ".webp", ".heic", ".tif", ".tiff"):
            continue
        photo = read_photo(file, shorter_side=HD[1])
        depth = depth_of(photo.image, file.stem, options.out)

        def take(move, photo=photo, depth=depth, size=None, **settings):
            size = size or frame_size(content_size(photo.image, parse_moves(move)))
            return shoot(photo.image, depth, move, size=size, **{"focal": photo.focal, **settings})

        yield file.stem, take


def lines(options):
    def row(name, bends, slide):
        counted = [each[~np.isnan(each)] for each in bends]
        cells = [f"{(each > looks.BENT).sum() / max(len(each), 1):.1%} of {len(each)}" for each in counted]
        return [name, *cells, f"{slide:.1%}"]

    found = {}
    for name, take in gallery(options):
        scene, path, _ = take("orbit left 12", fill=False, borders="auto")
        view = scene[0]
        lsd, hough = looks.lsd_segments(view.image), looks.hough_segments(view.image)
        drawn = np.split(looks.bends_as_drawn(view, path, np.concatenate([lsd, hough])), [len(lsd)])
        found[name] = (looks.bends_by_depth(view, path, lsd), *drawn), looks.parallax(view, path)
    bends, slides = zip(*found.values())
    found["all"] = [np.concatenate(each) for each in zip(*bends)], np.mean(slides)
    header = ["Bent at orbit left 12", "LSD, by depth", "LSD, as drawn", "Hough, as drawn", "parallax"]
    common.table(header, (row(name, *each) for name, each in found.items()))


def edges(_):
    cases = {
        "600x400": {},
        "600x400, depth 2 px too large": {"bloat": 2},
        "600x400, out of focus": {"softness": 1.5},
        "1200x800": {"size": (800, 1200)},
        "1200x800, depth 4 px too large": {"size": (800, 1200), "bloat": 4},
    }
    header = ["Disc on a wall", "rim, px", "outline lost, px", "subject in the fill", "at worst", "ragged, px"]
    rows = ([name, *(f"{value:.3f}" for value in soft_edge(**case))] for name, case in cases.items())
    common.table(header, rows)


def lenses(options):
    """Holes before any fill. With "auto" the borders are framed away, so those are nearly all between things."""
    for borders in ("fill", "auto"):
        found = {}
        for name, take in gallery(options):
            shots = [take("orbit left 12", fill=False, borders=borders, focal=None)]
            size = shots[0].scene[0].size
            per_millimetre = math.hypot(*size) / max(size) / math.hypot(36, 24)
            shots += [take("orbit left 12", fill=False, borders=borders, focal=mm * per_millimetre) for mm in LENSES]
            found[name] = np.array(
                [[(~video.visible[-1]).float().mean(), looks.parallax(scene[0], path)] for scene, path, video in shots]
            ).T
        found["all"] = np.mean(list(found.values()), 0)
        header = [f"orbit left 12, borders {borders}"]
        header += [text for kind in ("holes", "parallax") for text in (kind, *(f"at {each} mm" for each in LENSES))]
        common.table(header, ([name, *_ratios(holes), *_ratios(slides)] for name, (holes, slides) in found.items()))


def _ratios(values):
    return [f"{values[0]:.1%}", *(f"{each / values[0]:.2f}x" if values[0] else f"{each:.1%}" for each in values[1:])]


def pops(options):
    """`looks.pops` has the measure. Borders "fill" is there because its first frame is the photo itself, not drawn."""

    def rows():
        for name, take in gallery(options):
            cells = []
            for move, borders in (("dolly in 0.25", "auto"), ("orbit left 10", "fill")):
                _, path, video = take(move, frames=options.frames, borders=borders)
                steps = looks.pops(video.image, video.depth, path)
                cells += [f"{steps[0]:.1f}", f"{steps.max():.1f} after frame {steps.argmax()}"]
            few = slice(7)
            planted = (looks.with_pop(video.image[few], kind, 3) for kind in ("tint", "jump"))
            yield [name, *cells, *(f"{looks.pops(each, video.depth[few], path)[2]:.1f}" for each in planted)]

    header = [
        "dolly in: first step",
        "worst",
        "orbit, borders fill: first step",
        "worst",
        "planted tint",
        "planted jump",
    ]
    common.table([f"Pop, in levels; over {looks.POP:g} counts", *header], rows())


def captures(options):
    """The filled draft against true photos, on the pixels that a flat card would show, which no draft has a say in."""
    if options.captures is None:
        print("\nTrue photos are skipped; give --captures.")
        return
    found = dict(row for file in sorted(options.captures.glob("*/cameras.json")) for row in _capture(file, options.out))
    found["mean"] = np.mean(list(found.values()), 0)
    header = ["dB, as it is / after one affine alignment", "flat card", "as a camera file", "as a designed move"]
    common.table(header, ([name, *(f"{a:.2f} / {b:.2f}" for a, b in both)] for name, both in found.items()))


def _capture(file, out):
    """From two of a capture's photos, to the nearest, the middle and the farthest of those that are `APART`."""
    capture = json.loads(file.read_text())
    views, (width, height) = capture["views"], capture["size"]
    poses, size = torch.tensor([view["world_from_camera"] for view in views]), (height, width)
    intrinsics = lens(capture["focal_px"] / width, capture["focal_px"] / height)
    for source in (len(views) // 3, 2 * len(views) // 3):
        name, distance = f"{file.parent.name}_{Path(views[source]['file']).stem}", views[source]["median_depth"]
        photo, first_from_each = read_photo(file.parent / views[source]["file"]).image, invert(poses[source]) @ poses
        angles = (first_from_each[:, :3, 3].norm(dim=1) / distance).rad2deg()
        near = [int(index) for index in angles.argsort() if APART[0] <= angles[index] <= APART[1]]
        if not near:
            continue
        # The subject is in the middle, and as far away as gives the depth the capture's median.
        depth = depth_of(photo, name, out)
        middle = depth.values[height // 2 - 8 : height // 2 + 8, width // 2 - 8 : width // 2 + 8].median()
        focus = distance * float(middle / depth.values.median())
        for target in dict.fromkeys((near[0], near[len(near) // 2], near[-1])):
            cameras = first_from_each[[source, target]], intrinsics.expand(2, 3, 3)
            paths = [CameraPath(*cameras, focus=focus, designed=designed) for designed in (False, True)]
            card = shoot(
                photo, Depth(torch.ones(size), measured=True), CameraPath(*cameras, focus=distance), fill=False
            )
            videos = [card.video, *(shoot(photo, depth, path).video for path in paths)]
            truth = read_photo(file.parent / views[target]["file"]).image
            source_places = looks.carried(
                looks.pixels(size),
                np.full(size, distance),
                size,
                *(looks.camera(paths[0], each) for each in (1, 0)),
            )
            inset = 0.05 * np.array([width, height])
            places = np.stack([source_places, looks.pixels(size)])
            where = ((places > inset) & (places < 19 * inset)).all((0, -1))
            found = [scores(video.image[1], truth, where) for video in videos]
            yield f"{name} to {target}, {angles[target]:.0f} degrees", found


def shots(options):
    """For grading by eye: three frames of each shot, and for each photo a sheet of them and one of 100% crops."""
    folder = options.out / "shots"
    folder.mkdir(parents=True, exist_ok=True)

    def rows():
        for name, take in gallery(options):
            whole, crops, cells = [], [], []
            for move, size in SHOTS.items():
                _, path, video = take(move, size=size, frames=9, borders="auto")
                made_up = video.invented | ~video.visible
                Image.fromarray(looks.as_bytes(video.image[0])).save(folder / f"{name}, {move}, first.png")
                for moment, frame in (("middle", 4), ("last", 8)):
                    picture = Image.fromarray(looks.as_bytes(video.image[frame]))
                    picture.save(folder / f"{name}, {move}, {moment}.png", compress_level=1)
                    crops.append((f"{move}, {moment}", picture.crop(_busiest(made_up[frame]))))
                    picture.thumbnail((THUMBNAIL, THUMBNAIL))
                    whole.append((f"{move}, {moment}", picture))
                cells.append(f"{1 / path.framing.inset.share:.2f}x, {made_up[-1].float().mean():.1%}")
            _sheet(whole).save(folder / f"{name} sheet.jpg", quality=92)
            _sheet(crops).save(folder / f"{name} crops.png")
            yield [name, *cells]

    common.table(["Tighter by, and invented in the last frame", *SHOTS], rows())
    print(f"\nThe frames, sheets and crops are in {folder}.")


def _busiest(made_up):  # (H, W) bool
    """The box of `CROP` pixels with most that is made up near its middle, or without any the central one."""
    height, width = made_up.shape
    counts = cv2.blur(made_up.float().numpy(), (CROP // 2, CROP // 2), borderType=cv2.BORDER_CONSTANT)
    y, x = np.unravel_index(counts.argmax(), counts.shape) if made_up.any() else (height // 2, width // 2)
    left, top = (max(min(place - CROP // 2, side - CROP), 0) for place, side in ((x, width), (y, height)))
    return left, top, min(left + CROP, width), min(top + CROP, height)


def _sheet(pictures, columns=4):
    width, height = (max(picture.size[axis] for _, picture in pictures) + gap for axis, gap in ((0, 4), (1, 18)))
    sheet = Image.new("RGB", (columns * width, math.ceil(len(pictures) / columns) * height), "white")
    for index, (label, picture) in enumerate(pictures):
        left, top = index % columns * width, index // columns * height
        sheet.paste(picture, (left, top + 16))
        ImageDraw.Draw(sheet).text((left + 2, top + 2), label, "black")
    return sheet


SECTIONS = {section.__name__: section for section in (lines, edges, lenses, pops, captures, shots)}


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("photos", type=Path, help="a folder of photos")
    parser.add_argument("--out", type=Path, default=Path("picture-benchmark"), help="for depth, frames and sheets")
    parser.add_argument("--captures", type=Path, help="a folder of folders, each with photos and their cameras.json")
    parser.add_argument("--only", choices=SECTIONS, action="append", help="run this section; may be repeated")
    parser.add_argument("--frames", type=int, default=53, help="of each move that is searched for pops")
    options = parser.parse_args(arguments)
    for name in options.only or SECTIONS:
        SECTIONS[name](options)


if __name__ == "__main__":
    main(sys.argv[1:])
