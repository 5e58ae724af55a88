"""Writing camera files, checked by the programs that they are for, and `dollyloop path`."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dollyloop.cli import main
from dollyloop.core.cameras.formats import load_path, save_path
from dollyloop.core.cameras.geometry import lens, pose
from dollyloop.core.cameras.path import CameraPath
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.errors import DollyLoopError
from support import camera_samples as samples
from support.needs import need

SUFFIXES = [".txt", ".json", ".glb", ".GLTF", ".chan", ".nuke.chan", ".NPZ", ""]
PATH = parse_moves("orbit left 200 + pedestal up 0.3 + roll right 20", 20, fov=50).fitted((360, 640))


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=10, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(st.integers(0, 1000), st.integers(1, 30))
def test_round_trip(tmp_path, suffix, seed, frames):
    random = np.random.default_rng(seed)
    rotations = torch.tensor(Rotation.from_quat(random.normal(size=(frames, 4))).as_matrix())
    lenses = torch.stack([lens(focal, 1.5 * focal) for focal in random.uniform(0.4, 3, frames).tolist()])
    path = CameraPath(pose(rotations, torch.tensor(random.normal(size=(frames, 3)))), lenses, fps=30000 / 1001)
    save_path(path, tmp_path / f"a{suffix}")
    loaded = load_path(tmp_path / f"a{suffix}")
    torch.testing.assert_close(loaded.world_from_camera, path.relative().world_from_camera, atol=2e-5, rtol=0)
    torch.testing.assert_close(loaded.fitted((2, 3)).intrinsics, lenses)
    assert suffix in (".chan", ".nuke.chan", "") or frames == 1 or loaded.fps == pytest.approx(path.fps, abs=1e-3)


@pytest.mark.parametrize("suffix", [".json", ".glb", ".npz"])
def test_formats_with_room_keep_the_loop_the_focus_and_a_default_lens(tmp_path, suffix):
    save_path(replace(parse_moves("truck left 0.2, loop", 10, fps=5), focus=7), tmp_path / f"a{suffix}")
    loaded = load_path(tmp_path / f"a{suffix}")
    assert (len(loaded), loaded.fps, loaded.focus, loaded.lens_given) == (10, 5, 7, False)
    assert torch.equal(loaded.closure, torch.eye(4))
    assert len(load_path(tmp_path / f"a{suffix}", fps=10)) == 20
    assert load_path(tmp_path / f"a{suffix}", last=5).closure is None


def test_a_long_baked_gltf_keeps_its_frame_count_without_our_extras(tmp_path):
    save_path(parse_moves("orbit left 90", 10_000, fps=30), tmp_path / "a.gltf")
    document = json.loads((tmp_path / "a.gltf").read_text())
    del document["extras"]
    (tmp_path / "a.gltf").write_text(json.dumps(document))
    loaded = load_path(tmp_path / "a.gltf")
    assert (len(loaded), loaded.fps) == (10_000, 30)


def test_a_chan_has_smooth_curves_through_a_whole_orbit(tmp_path):
    save_path(parse_moves("orbit left 720", 145), tmp_path / "a.chan")
    assert np.abs(np.diff(np.loadtxt(tmp_path / "a.chan")[:, 4:7], axis=0)).max() == pytest.approx(5, abs=0.01)


def as_nuke_reads(file):
    """The poses and the horizontal focal lengths that Nuke's default camera has after importing a .chan."""
    rows = np.loadtxt(file)
    x, y, z = (Rotation.from_rotvec(np.outer(rows[:, 4 + i], np.eye(3)[i]), degrees=True) for i in range(3))
    poses = np.stack([samples.rigid(*each) for each in zip(y * x * z, rows[:, 1:4])])
    return samples.GL @ poses @ samples.GL, 18.672 / 2 / np.tan(np.radians(rows[:, 7]) / 2) / 24.576


@pytest.mark.parametrize("size", ["640x360", "360x640"])
@pytest.mark.parametrize("output", [["a.Nuke.chan"], ["a.chan", "--chan", "nuke"]])
def test_a_chan_for_nuke_gives_nukes_camera_our_poses_and_lens(tmp_path, monkeypatch, output, size):
    monkeypatch.chdir(tmp_path)
    text = "orbit left 40 + tilt up 15 + roll right 30"
    assert main(["path", text, "--size", size, "-o", *output]) == 0
    path = parse_moves(text).fitted(tuple(map(int, size.split("x")))[::-1])
    poses, focals = as_nuke_reads(output[0])
    np.testing.assert_allclose(poses, path.world_from_camera, atol=1e-5)
    np.testing.assert_allclose(focals, path.intrinsics[:, 0, 0], rtol=1e-5)


def test_the_command_turns_one_programs_chan_into_the_others(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.chan").write_text(samples.chan("xyz"))
    assert main(["path", "a.chan", "-o", "b.nuke.chan"]) == 0
    np.testing.assert_allclose(as_nuke_reads("b.nuke.chan")[0], samples.MOVE, atol=1e-5)
    assert "a .chan for Blender" not in capsys.readouterr().err
    assert main(["path", "b.nuke.chan", "-o", "c.chan"]) == 0
    samples.assert_is_the_move(load_path("c.chan", rotation_order="xyz"))
    assert "a .chan for Blender" in capsys.readouterr().err


def test_pycolmap_reads_our_colmap(tmp_path):
    save_path(PATH, tmp_path / "model", size=(360, 640))
    model = pycolmap.Reconstruction(tmp_path / "model")
    assert model.num_images() == len(PATH)
    for index, image in enumerate(sorted(model.images.values(), key=lambda image: image.name)):
        np.testing.assert_allclose(
            image.cam_from_world().inverse().matrix(), PATH.world_from_camera[index, :3], atol=1e-5
        )
        focal = 320 / np.tan(np.radians(25))
        np.testing.assert_allclose(image.camera.params, [focal, focal, 320, 180], rtol=1e-6)


BLENDER_SCRIPT = """
import bpy, json, numpy, sys
numpy.bool = bool  # Debian's Blender 3.4 predates its NumPy
from io_anim_nuke_chan.import_nuke_chan import read_chan
folder, scene, answers = sys.argv[-1], bpy.context.scene, {}
chan = bpy.context.view_layer.objects.active = bpy.data.objects["Camera"]
read_chan(bpy.context, folder + "/a.chan", True, "XYZ", 36, 24)
bpy.ops.import_scene.gltf(filepath=folder + "/a.glb")
(gltf,) = (each for each in scene.objects if each.type == "CAMERA" and each != chan)
for name, camera in (("chan", chan), ("gltf", gltf)):
    answers[name] = {"matrices": []}
    for frame in range(1, 21):
        scene.frame_set(frame)
        answers[name]["matrices"].append([list(row) for row in camera.matrix_world])
    projection = camera.calc_matrix_camera(bpy.context.evaluated_depsgraph_get(), x=640, y=360)
    answers[name]["fx"] = projection[0][0] / 2
json.dump(answers, open(folder + "/answers.json", "w"))
"""


def test_blender_imports_our_gltf_and_chan_to_the_same_cameras(tmp_path):
    need(shutil.which("blender"), "Blender is not installed")
    zooming = replace(PATH, intrinsics=parse_moves("zoom in 2", 20, fov=50).fitted((360, 640)).intrinsics)
    for name in ("a.glb", "a.chan"):
        save_path(zooming, tmp_path / name)
    command = [shutil.which("blender"), "-b", "--factory-startup", "--python-exit-code", "1", "--python-expr"]
    environment = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}  # Blender must not find this Python
    subprocess.run([*command, BLENDER_SCRIPT, "--", tmp_path], check=True, env=environment, timeout=120)
    blender_from_opencv = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])  # z is up
    answers = json.loads((tmp_path / "answers.json").read_text())
    for name, lens_frame in (("gltf", 0), ("chan", -1)):  # from glTF, it takes no zoom
        expected = blender_from_opencv @ PATH.world_from_camera.numpy() @ samples.GL
        np.testing.assert_allclose(answers[name]["matrices"], expected, atol=1e-4)
        assert answers[name]["fx"] == pytest.approx(float(zooming.intrinsics[lens_frame, 0, 0]), rel=1e-4)


def test_a_reconstruction_is_never_overwritten(tmp_path):
    save_path(PATH, tmp_path / "model")
    save_path(PATH, tmp_path / "model")
    (tmp_path / "model" / "points3D.txt").write_text("1 0 0 0 0 0 0 0\n")
    with pytest.raises(DollyLoopError, match=r"points3D\.txt, which has changed"):
        save_path(PATH, tmp_path / "model")


def test_the_command_builds_and_converts(tmp_path, capsys):
    assert main(["path", "orbit left 30", "--frames", "9", "--size", "640x360", "-o", str(tmp_path / "a.txt")]) == 0
    expected = parse_moves("orbit left 30", 9).fitted((360, 640))
    torch.testing.assert_close(load_path(tmp_path / "a.txt").world_from_camera, expected.world_from_camera)
    torch.testing.assert_close(load_path(tmp_path / "a.txt").intrinsics, expected.intrinsics)

    (tmp_path / "nuke.chan").write_text(samples.chan("zxy"))
    options = ["--rotation-order", "zxy", "--trim", "2:9", "--fov", "70", "-o", str(tmp_path / "b.glb")]
    assert main(["path", str(tmp_path / "nuke.chan"), *options]) == 0
    samples.assert_is_the_move(load_path(tmp_path / "b.glb"), slice(2, 10), origin=2)
    assert load_path(tmp_path / "b.glb").fov_degrees == pytest.approx(70)
    assert "Read 12 cameras as .chan" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["shot.glb", "-o", "a.txt"], "Cannot read the camera file shot.glb (No such file"),
        (["pan left 5", "-o", "a.fbx"], "Cannot write a path as .fbx"),
        (["pan left 5", "--focus", "2", "-o", "a.txt"], "--focus is for camera files"),
    ],
)
def test_the_command_explains_a_mistake_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(["path", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
