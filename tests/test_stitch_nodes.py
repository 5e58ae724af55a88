"""The stitching nodes and templates in a real ComfyUI, on tiny networks with random weights."""

import asyncio
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from PIL import Image

from dollyloop.core.cameras.path import CameraPath
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.files.footage import read_video
from dollyloop.core.models.dfot import load_dfot
from dollyloop.core.stitching import Guidance, Pin, autoregress, pin_photos, plan_windows, stitch, stochsync
from support.comfy import ComfyError, Interrupted, api_twin, node, nodes_of
from support.motion import COFFEE, assert_shows, likeness
from support.nodes import path_node
from support.plain_dfot import save_checkpoint
from support.raycast import Room

NAME = "DFoT_RE10K.ckpt"
MODEL = node("DollyLoopLoadDFoT", model_name=NAME, resolution=16)
PATH = node(
    "DollyLoopCameraPath", move="panorama", **{"move.laps": 1}, frames=10, easing="linear", loop=False, fps=0, fov=0
)
PHOTO = node("DollyLoopPinPhoto", image=node("EmptyImage", width=40, height=30, batch_size=1, color=0xFF0000), frame=2)
RED = Pin(2, torch.tensor([1.0, 0, 0])[:, None, None].expand(3, 30, 40))


@pytest.fixture(scope="module", autouse=True)
def model(comfy, tmp_path_factory):
    file = save_checkpoint(tmp_path_factory.mktemp("dfot") / NAME)
    comfy.put_model("diffusion_models", NAME, file)
    return load_dfot(file, resolution=16, device="cpu")


def scheduler(**inputs):
    return node("DollyLoopWindowScheduler", **{"path": PATH, "close_loops": True, **inputs})


def sampler(windows=None, steps=2, seed=7, **inputs):
    step = node("DollyLoopOmniGuidedStep", steps=steps, eta=0.8, guidance=0.5, neighbour_guidance=0.25)
    return node("DollyLoopStitchSampler", model=MODEL, windows=windows or scheduler(), step=step, seed=seed, **inputs)


def baseline(method, **inputs):
    return node(
        "DollyLoopBaselineSampler", model=MODEL, path=PATH, method=method, steps=1, guidance=2, seed=7, **inputs
    )


def assert_same(images, video):
    assert torch.allclose(images.movedim(-1, 1), video, atol=1e-4)


def test_a_pinned_photo_is_shown_the_right_way_round(comfy):
    photo = node("DollyLoopPinPhoto", image=node("LoadImage", image=comfy.put_input("coffee.jpg", COFFEE)), frame=2)
    for video in comfy.values(sampler(photos=photo), baseline("autoregressive", photos=photo)):
        assert_shows(video[2].movedim(-1, 0))


def test_the_nodes_make_the_engines_video(comfy, model):
    windows = scheduler(chunk=2, overlap=3, spatial_windows="7 8 9 0-1 2-4")
    frames, fps = comfy.values(*(sampler(windows, photos=PHOTO, hold=0.5)[slot] for slot in (0, 1)))
    path, given, sketch = pin_photos([RED], parse_moves("panorama", 10), (16, 16), hold=0.5)
    plan = plan_windows(path, chunk=2, overlap=3, spatial=[[7, 8, 9, 0, 1, 2, 3, 4]])
    options = {"steps": 2, "eta": 0.8, "guidance": Guidance(0.5, neighbours=0.25), "seed": 7}
    assert_same(frames, stitch(model, path, windows=plan, given=given, sketch=sketch, **options))
    assert fps == 6


@pytest.mark.parametrize("source", ["moge", "da3"])
def test_a_pinned_photo_takes_a_geometry_models_depth_and_lens(comfy, model, source):
    size = (32, 48)
    view = Room(detail=0.5).view(parse_moves("hold", fov=45).fitted(size), size)
    lens = (
        view.intrinsics[None] if source == "moge" else (view.intrinsics * torch.tensor([[48], [32], [1]]))[None, None]
    )
    geometry = comfy.constant({"depth": view.depth[None], "intrinsics": lens})
    photo = node("DollyLoopPinPhoto", image=comfy.constant(view.image.movedim(0, -1)[None]), frame=0, depth=geometry)
    sampled = sampler(scheduler(path=path_node(comfy, "truck right 0.2", 4)), photos=photo, hold=1)
    frames, path = comfy.values(sampled, sampled[2])
    assert float(path["intrinsics"][0, 0, 0]) == pytest.approx(float(view.intrinsics[1, 1]), rel=1e-4)
    truth = Room(detail=0.5).render(CameraPath(path["world_from_camera"], path["intrinsics"]), (64, 64))[0]
    assert likeness(frames[-1].movedim(-1, 0), truth[-1]) > 0.8 > likeness(frames[0].movedim(-1, 0), truth[-1])


def test_the_baseline_node_runs_both_methods(comfy, model):
    path, given, _ = pin_photos([RED], parse_moves("panorama", 10), (16, 16))
    options = {"steps": 1, "guidance": 2, "seed": 7}
    assert_same(comfy.value(baseline("autoregressive", photos=PHOTO)), autoregress(model, path, given=given, **options))
    assert_same(comfy.value(baseline("stochsync")), stochsync(model, path, **options))


def test_the_scheduler_sends_its_windows_to_the_browser(comfy):
    closed, left_open = scheduler(overlap=2), scheduler(close_loops=False)
    result = comfy.run(*(node("PreviewAny", source=each) for each in (closed, left_open)))
    [chart], [open_chart] = (result.ui(each)["dollyloop_windows"] for each in (closed, left_open))
    assert (chart["frames"], chart["temporal"][0], chart["spatial"][0]) == (10, [*range(-2, 6)], [8, 9, *range(6)])
    assert open_chart["spatial"] == []


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (sampler(scheduler(chunk=6)), "use a chunk of 4"),
        (sampler(scheduler(spatial_windows="one two")), "Cannot read 'one'"),
        (baseline("stochsync", photos=PHOTO), "choose autoregressive"),
        (node("DollyLoopLoadDFoT", model_name=node("StringTrim", string="../x.ckpt", mode="Both")), "x.ckpt|mismatch"),
    ],
)
def test_mistakes_are_explained(comfy, output, message):
    with pytest.raises(ComfyError, match=message):
        comfy.value(output)


def test_a_run_shows_previews_and_can_be_cancelled(comfy):
    import aiohttp

    async def watch():
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{comfy.url}/ws?clientId=tests") as socket:
            prompt, bars = comfy.queue(node("PreviewImage", images=sampler(steps=1000))), []
            while isinstance(data := (await socket.receive(60)).data, str):
                bars += [message["data"]["max"] for message in [json.loads(data)] if message["type"] == "progress"]
            return prompt, bars, Image.open(io.BytesIO(data[8:]))

    with ThreadPoolExecutor(1) as other_thread:  # Playwright may have an event loop running on this one
        prompt, bars, preview = other_thread.submit(asyncio.run, watch()).result()
    comfy.interrupt()
    with pytest.raises(Interrupted):
        comfy.wait(prompt)
    assert bars == [3000]
    assert preview.width * 3 == preview.height * 4
    assert comfy.value(sampler(seed=99)).shape == (10, 16, 16, 3)


def small(name):
    prompt = api_twin(name)
    nodes_of(prompt, "DollyLoopLoadDFoT")[0]["inputs"]["resolution"] = 48  # the least that RIFE can pad
    for kind in ("DollyLoopOmniGuidedStep", "DollyLoopBaselineSampler"):
        for each in nodes_of(prompt, kind):
            each["inputs"]["steps"] = 1
    return prompt


def engines_video(comfy, prompt, text):
    """What the Python API stitches with a small template's model and seed."""
    model = load_dfot(comfy.models / "diffusion_models" / NAME, resolution=48, device="cpu")
    (sampling,) = nodes_of(prompt, "DollyLoopStitchSampler")
    return stitch(model, parse_moves(text), steps=1, seed=sampling["inputs"]["seed"])


@pytest.mark.parametrize(("preset", "frames", "factor"), [("panorama", 24, 4), ("impossible staircase", 120, 2)])
def test_a_loop_template_interpolates_across_its_seam(comfy, finishers, preset, frames, factor):
    prompt = small("Stitch a loop")
    nodes_of(prompt, "DollyLoopCameraPath")[0]["inputs"]["move"] = preset
    nodes_of(prompt, "PrimitiveInt")[0]["inputs"]["value"] = factor
    video = comfy.run(prompt).video()
    assert video.shape == (frames * factor, 3, 192, 192)
    made = engines_video(comfy, prompt, preset)
    assert likeness(video[::factor], made) > 0.9
    assert likeness(video[-factor // 2], (made[-1] + made[0]) / 2) > 0.8


def test_the_frames_are_saved_before_interpolation_can_fail(comfy, finishers):
    prompt = small("Stitch a loop")
    nodes_of(prompt, "SaveImage")[0]["inputs"]["filename_prefix"] = "kept/frame"
    nodes_of(prompt, "FrameInterpolate")[0]["inputs"]["interp_model"] = comfy.constant("no model")
    with pytest.raises(ComfyError) as failure:
        comfy.run(prompt)
    assert failure.value.node_type == "FrameInterpolate"
    kept = torch.stack(list(read_video(comfy.output / "kept")))
    assert (kept - engines_video(comfy, prompt, "panorama")).abs().max() < 2 / 255


def test_the_photo_template_starts_in_the_photo(comfy, finishers, tiny_models):
    prompt = small("Stitch from a photo")
    nodes_of(prompt, "LoadImage")[0]["inputs"]["image"] = comfy.put_input("coffee.jpg", COFFEE)
    nodes_of(prompt, "DollyLoopLoadDepthModel")[0]["inputs"]["model"] = "tiny"
    video = comfy.run(prompt).video()
    assert video.shape == (96, 3, 192, 192)
    assert_shows(video[0])
    assert likeness(video[48], video[0]) < 0.5  # half way round, it looks the other way


def test_the_comparing_template_scores_both_videos(comfy):
    prompt = small("Compare samplers")
    result = comfy.run(prompt)
    reports = [output["text"][0] for output in result.outputs.values() if "text" in output and "images" in output]
    assert len(reports) == 2
    assert all("Mismatch on coming back (loop_mismatch): " in report for report in reports)
    assert sorted(file.suffix for file in result.files()) == [".mp4", ".mp4", ".png", ".png"]
    (text,) = (each["inputs"]["move"] for each in nodes_of(prompt, "DollyLoopCameraPath"))
    made = engines_video(comfy, prompt, text)
    videos = [torch.stack(list(read_video(file))) for file in result.files() if file.suffix == ".mp4"]
    baseline, stitched = sorted(likeness(video.mean(1), made.mean(1)) for video in videos)
    assert baseline < 0.8 < stitched
