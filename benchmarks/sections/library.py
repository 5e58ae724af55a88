"""The features as Python functions."""

from collections import deque
from dataclasses import replace
from functools import partial

import common
import torch

from dollyloop import core
from dollyloop.core.devices import pick_device
from dollyloop.core.preview.data import Preview
from dollyloop.core.preview.picture import draw_preview
from dollyloop.core.smallstep.survey import survey
from support.every_node import MOVE, sample_photo
from support.plain_dfot import save_checkpoint
from support.tiny_hub import save_depth_model

from . import label, tenfold, worst


def seconds(work):
    """The best of a few runs, or of one if that is long enough to be steady."""
    first = common.best_time(work, 1)
    return first if first > 1 else min(first, common.best_time(work, 4 if first < 0.2 else 1))


def drain(frames):
    deque(frames, maxlen=0)


def _photo_work(size, frames, depth_model, folder):
    """Each feature's name and a function that runs it. Later ones use the results of earlier ones."""
    photo, path = core.frame_photo(sample_photo(size).to(pick_device()), core.parse_moves(MOVE, frames), size)
    made = {}
    yield "Depth and the first view", lambda: made.update(start=core.start_scene(photo, depth_model(photo), path))
    scene, path = made["start"]
    yield "Check the path", lambda: survey(scene, path, core.plan_chunks(path))
    yield "Preview the path", lambda: draw_preview(Preview(path, scene))
    yield "Fill holes", lambda: core.fill_scene(scene, path)
    yield "Warp", lambda: made.update(warp=core.warp(scene, path))
    video, visible = made["warp"].image, made["warp"].visible
    yield "Anchor by shared pixels", lambda: core.anchor_to_draft(video, video, visible)
    yield "Anchor by histogram", lambda: core.anchor_color(video, photo)
    yield "Write an MP4", lambda: core.write_video(video, folder / "video.mp4", 24)
    yield "Read it", lambda: drain(core.read_video(folder / "video.mp4"))
    yield "Score", lambda: core.score_video(video, path)
    yield "Save a dataset", lambda: core.save_dataset(video, path, folder / "dataset", scene)


def _stitching_work(frames, model):
    path = core.parse_moves("pan left 360, loop", frames)
    yield "Plan windows", partial(core.plan_windows, path)
    for sampler in (core.stitch, core.autoregress, core.stochsync):
        yield f"`{sampler.__name__}`, 2 steps", partial(sampler, model, path, steps=2)


def _show(title, columns):
    """Time each column's work, and print the table. The second and third column differ tenfold in frames."""
    times = [{name: seconds(work) for name, work in works} for works in columns.values()]
    common.table([title, *columns], [[name, *(each[name] for each in times)] for name in times[0]])
    return worst(tenfold(f"Python, {name}", times[1][name], times[2][name]) for name in times[0])


def _views(size, count, depth_model):
    """A scene with views spread along an orbit, as a long run leaves it. They share one picture."""
    photo, path = core.frame_photo(sample_photo(size).to(pick_device()), core.parse_moves("orbit left 90", count), size)
    (view,), path = core.start_scene(photo, depth_model(photo), path)
    return [replace(view, world_from_camera=pose) for pose in path.world_from_camera]


def _warp_views(scale, depth_model):
    rows = []
    for size in (scale.small, scale.large):
        views, path = _views(size, scale.views, depth_model), core.parse_moves(MOVE, scale.few).fitted(size)
        times = [seconds(partial(core.warp, scene, path)) for scene in (views[:1], views)]
        rows.append([label(size, scale.few), *times])
    common.table(["Warp, s", "1 view", f"{scale.views} views"], rows)


def _epipolar(scale):
    size, path = (scale.small[0] // 8, scale.small[1] // 8), core.parse_moves(MOVE, scale.few).fitted(scale.small)
    q, k, v = torch.randn(3, scale.few, size[0] * size[1], 320, device=pick_device())
    time = seconds(lambda: core.epipolar_attention(q, k, v, path, size=size, heads=5))
    common.table(["Epipolar attention at SVD's width", "s"], [[label(scale.small, scale.few), time]])


@torch.inference_mode()
def features(scale, folder):
    depth_model = core.load_depth_model(str(save_depth_model(folder / "depth"))).to(pick_device())
    columns = {label(*case): _photo_work(*case, depth_model, folder) for case in scale.cases}
    yield from _show("Python, s", columns)
    _warp_views(scale, depth_model)
    _epipolar(scale)
    model = core.load_dfot(save_checkpoint(folder / "dfot.ckpt"), resolution=16)

    yield from _show("Stitching, s", {f"{frames} frames": _stitching_work(frames, model) for frames in scale.lengths})


def _file_work(poses, folder):
    yield "Build a path", partial(core.parse_moves, "orbit left 90 + dolly in 0.3", poses)
    path = core.parse_moves("orbit left 90 + dolly in 0.3", poses)
    yield "Plan chunks", partial(core.plan_chunks, path)
    for suffix in (".glb", ".chan", ".json", ".txt", ".npz", ""):
        yield f"Write {suffix or 'COLMAP'}", partial(core.save_path, path, folder / f"path{suffix}")
        yield f"Read {suffix or 'COLMAP'}", partial(core.load_path, folder / f"path{suffix}")


def camera_files(scale, folder):
    counts = scale.few, scale.poses // 10, scale.poses
    yield from _show("Paths, s", {f"{poses} poses": _file_work(poses, folder) for poses in counts})
