"""Our wiring of the chunk loop beside the paper's, with stand-ins for the inpainter and SVD.

The stand-ins do known harm (random fill; blur, another texture, a displacement and a colour shift on
every pass), so these figures show that the mechanisms work, and say nothing about pictures from the real models.
`--photos` adds real photos with ZoeDepth.
"""

import argparse
from unittest import mock

import common
import skimage.data
import torch

from dollyloop.core import Depth, fill_scene, frame_photo, load_depth_model, parse_moves, score_video, start_scene, warp
from dollyloop.core.fill.grow import unknown_shares
from dollyloop.core.metrics import color_difference, sharpness
from dollyloop.core.smallstep.loop import Loop
from support.raycast import Room, psnr
from support.stand_ins import flicker, inpainted_room, run_in_room, run_recipe, seams, steps

SIZE = (192, 256)
RECIPES = ("dollyloop", "paper")


def in_room(text, frames, seed, **options):
    """The true frames and depth, the path, and each recipe's run."""
    room, path = Room(seed, detail=1.5), parse_moves(text, frames).fitted(SIZE)
    truth, depths = room.render(path, SIZE)
    return truth, depths, path, [run_in_room(name, room, path, SIZE, **options) for name in RECIPES]


def room_rows(seed):
    truth, depths, path, runs = in_room("orbit left 45", 40, seed)
    filled = ~warp([Room(seed, detail=1.5).view(path, SIZE)], path).visible
    yield "Flicker in filled regions, levels of 255", [255 * flicker(run.frames, path, depths, filled) for run in runs]
    yield "Inpaintings a chunk", [run.inpaintings / len(run.loop.chunks) for run in runs]
    clean = [psnr(run.frames[1:], truth[1:], ~filled[1:]) for run in runs]
    corrupt = in_room("orbit left 45", 40, seed, noise=0.5, gaps=0.1)[3]
    yield "Orbit 45, where the photo sees, dB", clean
    yield (
        "The same with noise 0.5 and 10% holes in the depth",
        [psnr(r.frames[1:], truth[1:], ~filled[1:]) for r in corrupt],
    )

    truth, _, _, runs = in_room("orbit left 30, orbit right 30", 53, seed)
    yield "Out 30 degrees and back: last five frames, dB", [psnr(run.frames[-5:], truth[-5:]) for run in runs]
    yield "The same: largest step over the median", [_jump(run.frames) for run in runs]

    truth, _, _, runs = in_room("orbit left 120", 105, seed, knows_the_room=True)
    yield "After 105 frames: colour drift, delta E", [color_difference(run.frames[-1], truth[-1]) for run in runs]
    yield "The same: sharpness over the truth's", [float(sharpness(r.frames[-1]) / sharpness(truth[-1])) for r in runs]

    runs = in_room("pan right 360, loop", 312, seed)[3]
    seams = [steps(torch.cat([run.frames, run.frames[:1]])) for run in runs]
    yield "Full pan: step at the seam over the median", [float(each[-1] / each.median()) for each in seams]


def seam_rows(seed):
    room = Room(seed, detail=1.5)
    for text, frames in (("orbit left 45", 40), ("dolly in 0.5", 27), ("orbit left 14, loop", 26)):
        path = parse_moves(text, frames).fitted(SIZE)
        with mock.patch.object(Loop, "mended", lambda self, frames, scene: frames):
            raw = run_in_room("dollyloop", room, path, SIZE, knows_the_room=True)
        runs, depths = (
            (raw, run_in_room("dollyloop", room, path, SIZE, knows_the_room=True)),
            room.render(path, SIZE)[1],
        )
        found = [seams(run, path, depths) for run in runs]
        yield f"{text}: the worst seam", [255 * float(at.max()) for at, _ in found]
        yield "The same: the median step elsewhere", [255 * float(between.median()) for _, between in found]


def inpainted_rows():
    room = Room(detail=1.5)
    for text in ("orbit left 12", "dolly in 0.4", "orbit left 30", "orbit left 60", "pan right 360, loop"):
        path = parse_moves(text).fitted(SIZE)
        photo = room.view(path, SIZE)
        scene, path = start_scene(photo.image, Depth(photo.depth, measured=True), path)
        grown, views = inpainted_room(room, scene, path)
        unknown = [f"{unknown_shares(each, path).max():.1%}" for each in (scene, grown, fill_scene(grown, path))]
        yield text, views, *unknown


def photo_rows(picture, model):
    """No true frames exist, so the photo stands in at the end of a return, and its warp gives the motion."""

    def runs_along(text, frames):
        photo, path = frame_photo(torch.from_numpy(picture).movedim(-1, 0) / 255, parse_moves(text, frames), SIZE)
        return photo, path, [run_recipe(name, photo, path, model) for name in RECIPES]

    photo, path, runs = runs_along("orbit left 30, orbit right 30", 53)
    scene, path = start_scene(photo, model(photo), path)
    plain = warp(scene, path)
    depths = [warp(runs[0].loop.scene, path[:14]).depth, plain.depth]
    filled = ~plain.visible
    yield (
        "Flicker in filled regions, first chunk",
        [255 * flicker(r.frames[:14], path, d, filled) for r, d in zip(runs, depths)],
    )
    yield (
        "Out and back: last five frames, dB",
        [psnr(r.frames[-5:], plain.image[-5:], plain.visible[-5:]) for r in runs],
    )
    yield "The same: largest step over the median", [_jump(run.frames) for run in runs]
    _, path, runs = runs_along("orbit left 60, orbit right 60", 105)
    first = runs[0].frames[0]
    yield "After 105 frames: colour drift, delta E", [color_difference(run.frames[-1], first) for run in runs]
    yield "The same: sharpness over the photo's", [float(sharpness(r.frames[-1]) / sharpness(first)) for r in runs]
    scores = [score_video(run.frames, path) for run in runs]
    for name in ("fpa", "zmr", "eae", "sampson", "frame_mismatch", "loop_mismatch"):
        yield f"The same: {name}", [score[name] for score in scores]


def _jump(frames):
    return float(steps(frames).max() / steps(frames).median())


def show(title, cases, columns=("ours", "paper's wiring")):
    cases = [list(rows) for rows in cases]
    rows = [[row[0][0], *torch.tensor([values for _, values in row]).mean(0).tolist()] for row in zip(*cases)]
    common.table([title, *columns], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=3)
    parser.add_argument("--photos", action="store_true", help="about 10 minutes on a CPU")
    options = parser.parse_args()
    if options.rooms:
        show(f"Mean of {options.rooms} ray-cast rooms", map(room_rows, range(options.rooms)))
        show("Change from frame to frame, levels of 255", map(seam_rows, range(options.rooms)), ("raw", "mended"))
        common.table(["Inpainted", "views", "unknown before", "after", "after the draft's fill"], inpainted_rows())
    if options.photos:
        model = load_depth_model()
        pictures = (skimage.data.coffee(), skimage.data.stereo_motorcycle()[0])
        show("Mean of 2 photos, with ZoeDepth", (photo_rows(picture, model) for picture in pictures))
