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
from dollyloop.core.preview.data import Preview
from dollyloop.core.preview.picture import draw_preview
from dollyloop.core.scene.scene import Scene
from support import camera_samples as samples
from support.comfy import api_twin, nodes_of
from support.comfy_source import CHECKOUT
from support.motion import COFFEE, assert_pans_right, assert_shows, likeness, travel
from support.nodes import edit

pytestmark = pytest.mark.usefixtures("tiny_models")


def small(comfy, name):
    prompt = api_twin(name)
    edit(prompt, "DollyLoopLoadDepthModel", model="tiny")
    edit(prompt, "DollyLoopFramePhoto", width=96)
    edit(prompt, "LoadImage", image=comfy.put_input("coffee.jpg", COFFEE))
    return prompt


def test_keyframes_run_without_a_browser(comfy):
    prompt = small(comfy, "Photo to video - draw the move")
    (example,) = re.findall(r"```json\n(.*?)```", (CHECKOUT / "docs/editor.md").read_text(encoding="utf-8"), re.DOTALL)
    nodes_of(prompt, "DollyLoopCameraKeyframes")[0]["inputs"].update(frames=9, keyframes=example)
    video = comfy.run(prompt).video()
    assert video.shape == (9, 3, 64, 96)
    assert_shows(video[0])
    assert (video[-1] - video[0]).abs().mean() > 0.05

    keys = [{"time": time, "position": [0, 0, 0], "pan": 10 * time} for time in (0, 1)]
    edit(prompt, "DollyLoopCameraKeyframes", keyframes=json.dumps({"keys": keys}))
    assert_pans_right(comfy.run(prompt).video(), 10)


def test_a_drawn_move_in_a_frame_of_another_shape_has_each_things_own_depth(comfy):
    def video(**size):
        prompt = small(comfy, "Photo to video - draw the move")
        edit(prompt, "DollyLoopCameraKeyframes", frames=3)
        edit(prompt, "DollyLoopFramePhoto", **size)
        return comfy.run(prompt).video()

    whole, upright = video(width=192, height=128), video(width=72, height=128)
    window = whole[..., 60:132]
    assert_shows(upright[0])
    assert likeness(upright[-1], window[-1]) > 0.98 > likeness(upright[-1], window[0])


def test_a_camera_file_becomes_a_video_and_a_dataset(comfy):
    prompt = small(comfy, "Camera file to video and 3D dataset")
    file = comfy.put_input("cameras/shot.gltf", samples.gltf().encode())
    nodes_of(prompt, "DollyLoopLoadCameraPath")[0]["inputs"].update(file=file, frames=0, focus=10)
    video = comfy.run(prompt).video()
    assert len(video) == samples.COUNT
    assert_shows(video[0])
    assert travel(video[:5])[0] > 0.03  # the camera turns left by more than it steps right
    folder = max(comfy.output.glob("datasets/scene_*"))
    samples.assert_is_the_move(load_path(folder))
    model = pycolmap.Reconstruction(folder / "sparse" / "0")
    model.update_point_3d_errors()
    assert model.num_points3D() >= 64 * 96
    assert max(point.error for point in model.points3D.values()) < 1


def test_the_video_and_the_datasets_images_follow_a_trimmed_file(comfy):
    prompt = small(comfy, "Camera file to video and 3D dataset")
    rows = "".join(f"{frame},0,0,0,0,{frame * frame / 10},0\n" for frame in range(21))  # from 10 to 22.5 in the trim
    file = comfy.put_input("cameras/pan.csv", f"frame,x,y,z,rx_deg,ry_deg,rz_deg\n{rows}".encode())
    edit(prompt, "DollyLoopLoadCameraPath", file=file, frames=0, first_frame=10, last_frame=15)
    video = comfy.run(prompt).video()
    images = torch.stack(list(read_video(max(comfy.output.glob("datasets/scene_*")) / "images")))
    for frames in (video, images):
        assert_shows(frames[0])
        assert_pans_right(frames, 12.5)


def test_a_path_is_exported_with_no_model(comfy):
    result = comfy.run(api_twin("Camera path for other tools"))
    path = load_path(max(comfy.output.glob("cameras/path_*.glb")))
    assert (len(path), path.focus) == (53, 4)
    assert torch.dist(path.positions[-1], path.subject_position).round(decimals=4) == 3
    assert result.images().shape == (1, 3, 512, 1024)
    assert likeness(result.images()[0], draw_preview(Preview(path, Scene()))) > 0.9


def test_the_manuals_headless_script(comfy, tmp_path):
    (script,) = re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/headless.md").read_text(encoding="utf-8"), re.DOTALL
    )
    twin = tmp_path / "example_workflows" / "api" / "Photo to video - draft.json"
    twin.parent.mkdir(parents=True)
    twin.write_text(json.dumps(small(comfy, twin.stem)))
    arguments = [comfy.url, COFFEE, "move.mp4"]
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, check=True, timeout=120)
    video = torch.stack(list(read_video(tmp_path / "move.mp4")))
    assert len(video) == 25
    assert_shows(video[0])
    left, right = (travel(video, (x, 0.5))[0] for x in (0.25, 0.75))
    assert (left, right) == pytest.approx((-0.056, 0.056), abs=0.035)  # a dolly in by 0.2 enlarges by 1.25
