"""What users of 0.1.0 have saved still opens and runs. release_0.1.0.zip holds it as that release wrote it:

example_workflows/, subgraphs/   its templates, in both forms, and its blueprints
docs/                            the pages of its manual that show Python
keyframes/                       keyframes, each with the 9 cameras that it made of them
unfinished/                      commands that were stopped at their first save, with their photos and their state;
                                 for stitching, also the video that it finished from that state
"""

import json
import re
import runpy
import shlex
import shutil
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image, ImageOps

from dollyloop import core
from dollyloop.cli import main
from dollyloop.core.files.resume import Resume
from support import camera_samples as samples
from support.browser import Frontend
from support.comfy import nodes_of
from support.comfy_source import CHECKOUT
from support.motion import COFFEE, DEFAULT_FOCAL, assert_pans_right, assert_shows, likeness, travel
from support.nodes import edit, key_of, with_tiny_models, without_networks
from support.plain_dfot import random_weights, save_checkpoint

ARCHIVE = zipfile.Path(CHECKOUT / "tests" / "release_0.1.0.zip")


def names_in(folder):
    return sorted(Path(each.name).stem for each in (ARCHIVE / folder).iterdir() if each.name.endswith(".json"))


def saved(folder, name):
    return json.loads((ARCHIVE / folder / f"{name}.json").read_bytes())


TEMPLATES, BLUEPRINTS = names_in("example_workflows"), names_in("subgraphs")
STITCHING = ["Compare samplers", "Impossible staircase", "Looping panorama", "Stitch from a photo"]
LOOPS = [f"Photo to video - {name}" for name in ("SVD", "SVD as published", "Wan VACE")]


@pytest.fixture(scope="module")
def page_in_each_renderer(browser, comfy):
    """One will do here, since both read a saved file with the same code."""
    opened = Frontend(browser, comfy, "classic")
    yield opened
    opened.page.close()


def test_the_archive_is_whole():
    assert (len(TEMPLATES), len(BLUEPRINTS)) == (12, 2) and names_in("example_workflows/api") == TEMPLATES


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_opens_and_queues_what_it_did(frontend, comfy, name):
    """An input that a node has gained since is queued at its default."""
    frontend.open(saved("example_workflows", name))
    queued, twin = frontend.prompt(), saved("example_workflows/api", name)
    assert queued.keys() == twin.keys()
    for key, entry in twin.items():
        optional = comfy.object_info[entry["class_type"]]["input"].get("optional", {})
        gained = {each: optional[each][1] for each in queued[key]["inputs"].keys() - entry["inputs"].keys()}
        defaults = {each: spec["default"] if "default" in spec else spec["options"][0] for each, spec in gained.items()}
        assert queued[key]["inputs"] == entry["inputs"] | defaults


def small(comfy, prompt):
    """On the coffee photo, in square frames. A move turns right by 16 degrees, which takes a loop two chunks."""
    with_tiny_models(prompt)
    edit(prompt, "LoadImage", image=comfy.put_input("coffee.jpg", COFFEE))
    edit(prompt, "DollyLoopCameraPath", move="pan right", move__degrees=16, frames=9, easing="linear")
    for sized in ("DollyLoopFramePhoto", "DollyLoopChunkLoopBegin", "DollyLoopWanCamera"):
        edit(prompt, sized, width=64, height=64)
    edit(prompt, "DollyLoopChunkLoopBegin", length=5)
    edit(prompt, "SplitSigmas", step=24)
    return prompt


def template(comfy, name):
    return small(comfy, saved("example_workflows/api", name))


def assert_is_the_pan(video):
    assert video.shape == (9, 3, 64, 64)
    assert_shows(video[0])
    assert_pans_right(video, 16, DEFAULT_FOCAL * 1.5)  # the lens is the whole photo's, which is 3:2


@pytest.mark.parametrize("name", ["Photo to video - draft", "Photo to video - draw the move"])
def test_a_draft_template_runs(comfy, tiny_models, name):
    prompt, keys = template(comfy, name), [{"time": time, "position": [0, 0, 0], "pan": 16 * time} for time in (0, 1)]
    edit(prompt, "DollyLoopCameraKeyframes", frames=9, keyframes=json.dumps({"keys": keys}))
    assert_is_the_pan(comfy.run(prompt).video())


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_template_runs_and_its_networks_refine_the_move(comfy, tiny_models, name):
    assert_is_the_pan(comfy.run(without_networks(template(comfy, name))).video())
    prompt = template(comfy, name)
    edit(prompt, "DollyLoopCameraPath", frames=2, move__degrees=8)
    edit(prompt, "DollyLoopChunkLoopBegin", length=5 if "Wan" in name else 2)
    edit(prompt, "KSampler", steps=1)
    video = comfy.run(prompt).video()
    assert video.shape == (2, 3, 64, 64) and not torch.equal(*video)
    assert_shows(video[0])


def test_the_wan_fun_camera_template_runs(comfy, tiny_models):
    assert comfy.run(template(comfy, "Photo to video - Wan Fun Camera")).video().shape == (9, 3, 64, 64)


def test_the_camera_file_templates_run(comfy, tiny_models):
    prompt = template(comfy, "Camera file to video and 3D dataset")
    file = comfy.put_input("cameras/shot.gltf", samples.gltf().encode())
    edit(prompt, "DollyLoopLoadCameraPath", file=file, frames=0, focus=10)
    edit(prompt, "DollyLoopSaveDataset", filename_prefix="released/scene")
    video = comfy.run(prompt).video()
    assert_shows(video[0])
    assert travel(video[:5])[0] > 0.03  # the camera turns left by more than it steps right
    samples.assert_is_the_move(core.load_path(max(comfy.output.glob("released/scene_*"))))

    prompt = saved("example_workflows/api", "Camera path for other tools")
    edit(prompt, "DollyLoopSaveCameraPath", filename_prefix="released/path")
    comfy.run(prompt)
    path = core.load_path(max(comfy.output.glob("released/path_*.glb")))
    assert (len(path), path.focus) == (53, 4)
    assert torch.dist(path.positions[-1], path.subject_position).round(decimals=4) == 3


@pytest.mark.parametrize("name", STITCHING)
def test_a_stitching_template_runs(comfy, tiny_models, finishers, tmp_path, name):
    prompt, file = saved("example_workflows/api", name), save_checkpoint(tmp_path / "released.ckpt")
    edit(prompt, "DollyLoopLoadDFoT", model_name=comfy.put_model("diffusion_models", file.name, file), resolution=48)
    edit(prompt, "DollyLoopLoadDepthModel", model="tiny")
    edit(prompt, "LoadImage", image=comfy.put_input("coffee.jpg", COFFEE))
    edit(prompt, "DollyLoopCameraPath", frames=4)
    for sampler in ("DollyLoopOmniGuidedStep", "DollyLoopBaselineSampler"):
        edit(prompt, sampler, steps=1)
    videos = [frames(each) for each in comfy.run(prompt).files() if each.suffix == ".mp4"]
    assert len(videos) == len(nodes_of(prompt, "SaveVideo"))
    if name == "Stitch from a photo":
        assert_shows(videos[0][0])
        return
    (moves,), (sampling,) = (nodes_of(prompt, f"DollyLoop{each}") for each in ("CameraPath", "StitchSampler"))
    model, path = core.load_dfot(file, resolution=48, device="cpu"), core.parse_moves(moves["inputs"]["move"], 4)
    made = core.stitch(model, path, steps=1, seed=sampling["inputs"]["seed"])
    assert max(likeness(video[:: len(video) // 4].mean(1), made.mean(1)) for video in videos) > 0.8


@pytest.mark.parametrize("name", BLUEPRINTS)
def test_a_blueprint_opens_and_runs(frontend, comfy, tiny_models, name):
    frontend.open(saved("subgraphs", name))
    frontend.page.evaluate("""() => {
        const [loop] = app.graph.nodes;
        for (const [type, input] of [["LoadImage", "photo"], ["DollyLoopCameraPath", "path"]]) {
            const node = LiteGraph.createNode(type);
            app.graph.add(node);
            node.connect(0, loop, input);
        }
    }""")
    prompt = without_networks(small(comfy, frontend.prompt()))
    (video,) = comfy.values([key_of(prompt, "DollyLoopChunkLoopEnd"), 0], within=prompt)
    assert_is_the_pan(video.movedim(-1, 1))


@pytest.mark.parametrize("name", names_in("keyframes"))
def test_keyframes_give_the_same_cameras(name):
    path = core.parse_keyframes((ARCHIVE / "keyframes" / f"{name}.json").read_text(), 9)
    with (ARCHIVE / "keyframes" / f"{name}.npz").open("rb") as file:
        cameras = dict(np.load(file))
    assert (path.focus, path.closure is not None) == (cameras["focus"], cameras["loop"])
    photo = torch.zeros(3, 32, 32)
    for each in (path, core.start_scene(photo, core.Depth(photo[0] + 1), path)[1]):
        for part in ("world_from_camera", "intrinsics"):
            np.testing.assert_allclose(getattr(each, part), cameras[part], atol=1e-5)


def frames(file):
    return torch.stack(list(core.read_video(file)))


def python_in(page):
    (code,) = re.findall(r"```python\n(.*?)```", (ARCHIVE / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    return code


def test_the_manuals_python_runs(tiny_hub, tmp_path, monkeypatch, capsys):
    """As one script, with tiny networks in place of the downloads."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(CHECKOUT / "examples", "examples")
    core.save_path(core.parse_moves("pan left 9", 25), "shot.glb")
    save_checkpoint("DFoT_RE10K.ckpt")
    monkeypatch.setattr(core, "load_depth_model", partial(core.load_depth_model, str(tiny_hub / "depth")))
    monkeypatch.setattr(core, "load_dfot", partial(core.load_dfot, resolution=16, device="cpu"))
    monkeypatch.setattr(core, "stitch", partial(core.stitch, steps=1))
    pages = [python_in(f"{page}.md") for page in ("architecture", "scoring", "camera-files", "stitching")]
    Path("manual.py").write_text("\n".join([pages[0], "frames = video", *pages[1:]]))
    names = runpy.run_path("manual.py")

    video = frames("out.mp4")
    assert video.shape == (25, 3, 400, 600)
    assert_shows(video[0])
    assert names["score"].per_frame["rotation_error"][24] < 3  # of the orbit's 12 degrees
    assert "Rotation off the path" in capsys.readouterr().out
    assert len(core.load_path("model")) == 17 and names["video"].shape == (120, 3, 16, 16)


def test_every_name_in_the_manual_is_there():
    from dollyloop.core.cameras.formats import _WRITERS, Record, _record  # noqa: F401
    from dollyloop.core.cameras.moves import MOVES  # noqa: F401
    from dollyloop.core.smallstep.refine import Networks  # noqa: F401
    from dollyloop.core.stitching.denoiser import Denoiser  # noqa: F401

    page = (ARCHIVE / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = re.findall(r"`(\w+)`", page[page.index("| For | Names |") : page.index("## Conventions")])
    assert len(names) == 32 and set(names) <= set(core.__all__) <= set(dir(core))
    assert issubclass(core.DollyLoopError, ValueError)
    path = core.parse_moves("panorama")
    assert path.focus == 3 and path.fitted((9, 16)).intrinsics[0, 1, 1] == pytest.approx(DEFAULT_FOCAL * 16 / 9)
    assert core.pin_photos([], path, (16, 16))._fields == ("path", "given", "sketch")
    assert len(core.plan_windows(path, spatial=[[22, 23, 0, 1, 2, 3, 4, 5]]).spatial) == 1


@pytest.fixture
def unfinished(tiny_hub, few_steps, tmp_path, monkeypatch):
    """Goes into the folder of a stopped run, and gives its command."""

    def enter(name):
        zipfile.ZipFile(CHECKOUT / "tests" / "release_0.1.0.zip").extractall(tmp_path)
        monkeypatch.chdir(tmp_path / "unfinished" / name)
        for model in tiny_hub.iterdir():
            Path(model.name).symlink_to(model, target_is_directory=True)
        return shlex.split(Path("command.txt").read_text())

    return enter


@pytest.mark.parametrize("name", ["move", "move off centre", "move towards"])
def test_an_unfinished_move_carries_on_with_its_own_cameras(unfinished, name):
    command = unfinished(name)
    state, chunk = (safetensors.torch.load_file(f"out.resume/{part}.safetensors") for part in ("state", "chunk-000000"))
    assert main([*command, "--dataset", "set"]) == 0
    video, cameras = frames("out"), core.load_path("set")
    assert len(video) == 3 and torch.equal(video[:2], chunk["frames"].movedim(-1, 1) / 255)
    assert not Path("out.resume").exists()
    for part in ("world_from_camera", "intrinsics"):
        torch.testing.assert_close(getattr(cameras, part), state[part], atol=1e-4, rtol=0)


def test_an_unfinished_move_that_is_stopped_again_keeps_its_chunks(unfinished, monkeypatch):
    """A dolly now heads for the subject, which is further, and would take three chunks."""
    command, clear = unfinished("move towards"), Resume.clear
    monkeypatch.setattr(Resume, "clear", lambda self: None)
    assert main(command) == 0
    video = frames("out")
    monkeypatch.setattr(Resume, "clear", clear)
    assert main(command) == 0
    assert torch.equal(frames("out"), video)


def test_an_unfinished_move_refuses_another_photo_path_or_prompt(unfinished, capsys):
    command = unfinished("move off centre")
    ImageOps.mirror(Image.open("wide.png")).save("other.png")
    for changed, setting in (
        (["move", "other.png", *command[2:]], "photo"),
        ([*command, "--path", "orbit right 24"], "path"),
        ([*command, "--path", "pan right 24"], "path"),
        ([*command, "--frames", "4"], "path"),
        ([*command, "--negative-prompt", "people"], "negative_prompt"),
    ):
        assert main(changed) == 1
        assert f"other settings ({setting})" in capsys.readouterr().err
    assert not Path("out").exists() and len(list(Path("out.resume").iterdir())) == 2


@pytest.mark.parametrize("name", ["preset", "text", "preset with a photo", "text with a photo"])
def test_an_unfinished_stitch_carries_on(unfinished, capsys, name):
    command = unfinished(f"stitch {name}")
    random = np.random.RandomState(0)  # the state holds a digest of these weights, so they must be exact on any machine
    weights = {key: torch.tensor(random.randint(-8, 9, each.shape) / 128) for key, each in random_weights().items()}
    safetensors.torch.save_file({key: each.float() for key, each in weights.items()}, "dfot.safetensors")
    assert main([*command, "--path", "pan left 9"]) == 1 and "other settings" in capsys.readouterr().err
    assert main(command) == 0 and "Carrying on" in capsys.readouterr().err
    video, finished = frames("out"), torch.from_numpy(np.load("finished.npy")) / 255
    # The frames round a photo follow today's warp of it.
    unchanged = {"preset with a photo": 0, "text with a photo": 2}.get(name, slice(None))
    assert video.shape == finished.shape and (video - finished)[unchanged].abs().max() < 1.5 / 255
