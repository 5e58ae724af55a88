"""The templates of the editor and of camera files, and the manual's headless script, run to their end."""

import json
import re
import subprocess
import sys

import pycolmap
import pytest
import torch

from dollyloop.core.cameras.formats import load_path
from dollyloop.core.files.footage import read_video
from support import camera_samples as samples
from support.comfy import api_twin, nodes_of
from support.comfy_source import CHECKOUT
from support.nodes import edit

pytestmark = pytest.mark.usefixtures("tiny_models")


def small(comfy, name):
    prompt = api_twin(name)
    edit(prompt, "DollyLoopLoadDepthModel", model="tiny")
    edit(prompt, "DollyLoopFramePhoto", width=96)
    edit(prompt, "LoadImage", image=comfy.put_input("coffee.jpg", CHECKOUT / "examples/coffee.jpg"))
    return prompt


def test_keyframes_run_without_a_browser(comfy):
    prompt = small(comfy, "Photo to video - draw the move")
    (example,) = re.findall(r"```json\n(.*?)```", (CHECKOUT / "docs/editor.md").read_text(encoding="utf-8"), re.DOTALL)
    nodes_of(prompt, "DollyLoopCameraKeyframes")[0]["inputs"].update(frames=9, keyframes=example)
    video = comfy.run(prompt).video()
    assert video.shape == (9, 3, 64, 96)
    assert (video[-1] - video[0]).abs().mean() > 0.05


def test_a_camera_file_becomes_a_video_and_a_dataset(comfy):
    prompt = small(comfy, "Camera file to video and 3D dataset")
    file = comfy.put_input("cameras/shot.gltf", samples.gltf().encode())
    nodes_of(prompt, "DollyLoopLoadCameraPath")[0]["inputs"].update(file=file, frames=0, focus=10)
    assert len(comfy.run(prompt).video()) == samples.COUNT
    folder = max(comfy.output.glob("datasets/scene_*"))
    samples.assert_is_the_move(load_path(folder))
    model = pycolmap.Reconstruction(folder / "sparse" / "0")
    model.update_point_3d_errors()
    assert model.num_points3D() >= 64 * 96
    assert max(point.error for point in model.points3D.values()) < 1


def test_a_path_is_exported_with_no_model(comfy):
    result = comfy.run(api_twin("Camera path for other tools"))
    assert result.images().shape == (1, 3, 512, 1024)
    path = load_path(max(comfy.output.glob("cameras/path_*.glb")))
    assert (len(path), path.focus) == (53, 4)
    assert torch.dist(path.positions[-1], path.subject_position).round(decimals=4) == 3


def test_the_manuals_headless_script(comfy, tmp_path):
    (script,) = re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/headless.md").read_text(encoding="utf-8"), re.DOTALL
    )
    twin = tmp_path / "example_workflows" / "api" / "Photo to video - draft.json"
    twin.parent.mkdir(parents=True)
    twin.write_text(json.dumps(small(comfy, twin.stem)))
    arguments = [comfy.url, CHECKOUT / "examples/coffee.jpg", "move.mp4"]
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, check=True, timeout=120)
    assert len(list(read_video(tmp_path / "move.mp4"))) == 25
