"""The nodes that bring cameras in and take them out, in a real ComfyUI."""

import math
import os
import shutil

import numpy as np
import pycolmap
import pytest
import torch
from scipy.spatial.transform import Rotation

from dollyloop.core.cameras.conditioning import wan_embedding
from dollyloop.core.cameras.formats import load_path, save_path
from dollyloop.core.cameras.geometry import lens, pose
from dollyloop.core.cameras.path import CameraPath
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.cameras.viewports import path_through_viewports
from support import camera_samples as samples
from support.comfy import ComfyError, node
from support.nodes import ours
from support.raycast import Room, psnr


def cameras_of(probed):
    return CameraPath(probed["world_from_camera"], probed["intrinsics"])


def load(comfy, path, name="cameras/path.npz", **options):
    save_path(path, comfy.input / name)
    return node("DollyLoopLoadCameraPath", file=name, **options)


def test_a_labelled_widget_needs_no_unit(comfy):
    dolly, zoom, circle, whole = comfy.values(
        ours(comfy, "CameraPath", move="dolly in", move__distance=20),
        ours(comfy, "CameraPath", move="zoom in", move__factor=20),
        ours(comfy, "CameraPath", move="circle", move__laps=12),
        ours(comfy, "CameraPath", move="circle", move__laps=0),
    )
    assert dolly["world_from_camera"][-1, 2, 3] == 20 * dolly["focus"]
    assert float(zoom["intrinsics"][-1, 0, 0] / zoom["intrinsics"][0, 0, 0]) == pytest.approx(20)
    assert len(circle["intrinsics"]) == 12 * len(whole["intrinsics"])


def test_load_says_what_it_assumed_and_notices_a_changed_file(comfy):
    name = comfy.put_input("cameras/prise é.CHAN", samples.chan("zxy").encode())
    loader = node("DollyLoopLoadCameraPath", file=name, rotation_order="zxy", first_frame=2, last_frame=5)
    path, notes = comfy.values(loader, loader[1])
    samples.assert_is_the_move(cameras_of(path), slice(2, 6))
    assert "rotation order zxy" in notes
    assert loader.id in comfy.run(node("TestProbe", value=loader)).cached
    comfy.put_input(name, b"1 0 0 0 0 0 0\n")
    with pytest.raises(ComfyError, match="frames 0 to 0, not 2 to 5"):
        comfy.value(loader)


def test_every_saved_format_is_listed_and_loads_again(comfy):
    path = parse_moves("orbit left 30 + roll right 20", 5)
    formats = comfy.object_info["DollyLoopSaveCameraPath"]["input"]["required"]["format"][1]["options"]
    source = load(comfy, path)
    savers = [
        node("DollyLoopSaveCameraPath", path=source, format=each, filename_prefix="cameras/v1.2") for each in formats
    ]
    result = comfy.run(*savers)
    names = [result.ui(saver)["text"][0] for saver in savers]
    for loaded in comfy.values(*(node("DollyLoopLoadCameraPath", file=name) for name in names)):
        torch.testing.assert_close(loaded["world_from_camera"], path.world_from_camera)
    info = comfy.request("/object_info/DollyLoopLoadCameraPath")["DollyLoopLoadCameraPath"]
    listed = [name for name in info["input"]["required"]["file"][1]["options"] if "v1.2" in name]
    assert sorted(name.replace("/images.txt", "") for name in listed) == sorted(names)


@pytest.mark.parametrize("model", ["sparse", "sparse/0", "colmap/sparse/0"])
def test_load_notices_a_model_that_was_overwritten_in_a_project(comfy, tmp_path, model):
    project = f"project {model.count('/')}"
    loader = node("DollyLoopLoadCameraPath", file=project)
    for travel in (0.1, 0.2):
        save_path(parse_moves(f"truck right {travel}", 2), tmp_path / "model")
        for file in (tmp_path / "model").glob("*.txt"):
            comfy.put_input(f"{project}/{model}/{file.name}", file)
            os.utime(comfy.input / project / model / file.name, (0, 0))  # as unpacking an archive may leave it
        assert float(comfy.value(loader)["world_from_camera"][1, 0, 3]) == pytest.approx(3 * travel)
    assert loader.id in comfy.run(node("TestProbe", value=loader)).cached


def test_a_folder_of_matrices_is_listed_once_and_watched(comfy):
    for name, text in samples.matrix_files().items():
        comfy.put_input(f"cameras/scan/pose/{name}", text.encode())
    info = comfy.request("/object_info/DollyLoopLoadCameraPath")["DollyLoopLoadCameraPath"]
    assert [name for name in info["input"]["required"]["file"][1]["options"] if "scan" in name] == ["cameras/scan/pose"]
    loader = node("DollyLoopLoadCameraPath", file="cameras/scan")
    samples.assert_is_the_move(cameras_of(comfy.value(loader)))
    comfy.put_input("cameras/scan/pose/11.txt", samples.matrix(samples.POSES[0]).encode())
    samples.assert_is_the_move(cameras_of(comfy.value(loader)), [*range(11), 0])


def test_a_second_photo_stands_at_the_first_camera_of_a_trimmed_file(comfy):
    size = (64, 96)
    path = parse_moves("truck right 0.25 + pan left 8", 5, fov=60).fitted(size)
    frames, depths = Room(detail=0.5).render(path, size)
    whole, scene = load(comfy, path, "cameras/two photos.npz"), {}
    for index in (0, 4):
        view = ours(
            comfy,
            "AddView",
            image=comfy.constant(frames[index, None].movedim(1, -1).contiguous()),
            depth=comfy.constant(depths[index, None]),
            depth_image="linear, in the path's unit",
            path=node("DollyLoopLoadCameraPath", file="cameras/two photos.npz", first_frame=index),
            role="photo",
            **scene,
        )
        scene = {"scene": view}
    video = comfy.value(ours(comfy, "SplatWarp", path=whole, **scene)).movedim(-1, 1)
    assert min(psnr(video[index], frames[index]) for index in range(5)) > 22


@pytest.mark.parametrize(
    ("format", "widgets", "order", "aspect"),
    [
        ("Nuke (.chan)", {}, "zxy", 1.316),
        ("Blender (.chan)", {}, "xyz", 1.5),
        ("Nuke (.chan)", {"sensor_aspect": 1.5}, "zxy", 1.5),
        # As saved workflows have them: left alone, set as the help said, and set for a camera of the user's own.
        ("Nuke (.chan)", {"rotation_order": "xyz", "sensor_aspect": 1.5}, "zxy", 1.316),
        ("Nuke (.chan)", {"rotation_order": "zxy", "sensor_aspect": 1.316}, "zxy", 1.316),
        ("Nuke (.chan)", {"rotation_order": "yxz", "sensor_aspect": 1.5}, "yxz", 1.5),
    ],
)
def test_a_chan_is_saved_for_the_program_that_is_named(comfy, format, widgets, order, aspect):
    path = parse_moves("orbit left 40 + tilt up 15 + roll right 30", 4)
    saver = ours(comfy, "SaveCameraPath", path=load(comfy, path), format=format, **widgets)
    file = comfy.output / comfy.run(saver).ui(saver)["text"][0].removesuffix(" [output]")
    saved = load_path(file, rotation_order=order, sensor_aspect=aspect)
    torch.testing.assert_close(saved.world_from_camera, path.world_from_camera)
    assert saved.focal == pytest.approx(path.focal, rel=1e-3)


def test_load_takes_a_chan_as_nukes_when_told(comfy):
    name = comfy.put_input("cameras/tracked.chan", samples.chan("zxy").encode())
    samples.assert_is_the_move(cameras_of(comfy.value(ours(comfy, "LoadCameraPath", file=name, chan="nuke"))))


def test_a_saver_that_runs_again_writes_what_it_names(comfy):
    path = load(comfy, parse_moves("truck left", 2))
    for saver in (
        ours(comfy, "SaveCameraPath", path=path, filename_prefix="again/a"),
        ours(comfy, "SaveDataset", path=path, frames=comfy.constant(torch.rand(2, 8, 8, 3)), filename_prefix="again/a"),
    ):
        comfy.run(saver)
        shutil.rmtree(comfy.output / "again")
        assert (comfy.output / comfy.run(saver).ui(saver)["text"][0].removesuffix(" [output]")).exists()


def test_no_widget_reaches_outside_the_folders(comfy):
    outside = comfy.base / "outside.txt"
    outside.write_text(samples.tum())
    (comfy.input / "link.txt").symlink_to(outside)
    for name in ("../outside.txt", "..\\outside.txt", "../outside.txt [output]", str(outside), "link.txt", "a\0"):
        for file in (name, comfy.constant(name)):
            with pytest.raises(ComfyError, match="lies outside"):
                comfy.value(node("DollyLoopLoadCameraPath", file=file))
    path, frames = load(comfy, parse_moves("hold", 1)), comfy.constant(torch.zeros(1, 8, 8, 3))
    for prefix in ("../escaped", str(comfy.base / "escaped"), "a/../../escaped"):
        for saver in (
            node("DollyLoopSaveCameraPath", path=path, format="COLMAP", filename_prefix=prefix),
            node("DollyLoopSaveDataset", path=path, frames=frames, filename_prefix=prefix),
        ):
            with pytest.raises(ComfyError, match="lies outside"):
                comfy.run(saver)
    assert not list(comfy.base.glob("escaped*"))


def test_save_dataset_never_overwrites_and_checks_the_frame_count(comfy):
    path = load(comfy, parse_moves("truck left", 3))

    def save(count):
        saver = node(
            "DollyLoopSaveDataset",
            frames=comfy.constant(torch.rand(count, 32, 48, 3)),
            path=path,
            filename_prefix="sets/a",
        )
        return comfy.run(saver).ui(saver)["text"][0]

    assert [save(3), save(3)] == ["sets/a_00001 [output]", "sets/a_00002 [output]"]
    assert pycolmap.Reconstruction(comfy.output / "sets/a_00002/sparse/0").cameras[1].width == 48
    with pytest.raises(ComfyError, match="4 frames for 3 cameras"):
        save(4)


WAN_PRESETS = {  # each one's whole travel, and its roll in degrees
    "Static": ((0, 0, 0), 0),
    "Pan Up": ((0, -1.5, 0), 0),
    "Pan Down": ((0, 1.5, 0), 0),
    "Pan Left": ((-1.5, 0, 0), 0),
    "Pan Right": ((1.5, 0, 0), 0),
    "Zoom In": ((0, 0, 3), 0),
    "Zoom Out": ((0, 0, -3), 0),
    "Anti Clockwise (ACW)": ((0, 0, 0), -60),
    "ClockWise (CW)": ((0, 0, 0), 60),
}


def preset(name, intrinsics, frames=9):
    (travel, roll), share = WAN_PRESETS[name], np.arange(frames)[:, None] / frames
    rotations = torch.tensor(Rotation.from_euler("z", share * roll, degrees=True).as_matrix())
    return CameraPath(pose(rotations, torch.tensor(share * travel)), intrinsics.expand(frames, 3, 3))


@pytest.mark.parametrize("name", WAN_PRESETS)
def test_the_wan_embedding_equals_the_stock_nodes(comfy, name):
    size = {"width": 48, "height": 32, "length": 9}
    source = load(comfy, preset(name, lens(0.54, 0.96)))
    ours, stock, stock_default_lens = comfy.values(
        node("DollyLoopWanCamera", path=source, translation_scale=1, **size),
        node("WanCameraEmbedding", camera_pose=name, fx=0.54, fy=0.96, **size),
        node("WanCameraEmbedding", camera_pose=name, width=256, height=144, length=9),
    )
    torch.testing.assert_close(ours, stock)
    # The stock default has pixels that are not square, which our node would correct; the function takes it as it is.
    torch.testing.assert_close(wan_embedding(preset(name, lens(0.5, 0.5)), (144, 256)), stock_default_lens)


def test_wan_gets_its_own_length_a_zoom_and_a_scaled_travel(comfy):
    source = load(comfy, parse_moves("truck right 0.5 + zoom in 2", 12, fov=90), scale=100)
    camera = node("DollyLoopWanCamera", path=source, width=16, height=16, length=0, translation_scale=2)
    rays, length = comfy.values(camera, camera[3])
    assert (rays.shape, length) == ((1, 24, 4, 16, 16), 13)
    direction = torch.nn.functional.normalize(torch.tensor([7.5 / 16, 7.5 / 16, 1]), dim=0)
    moment = torch.linalg.cross(torch.tensor([3.0, 0, 0]), direction)
    torch.testing.assert_close(rays[0, 3::4, -1, -1, -1], torch.cat([moment, direction]))


@pytest.mark.parametrize(("width", "height"), [(832, 480), (480, 832), (1024, 256)])
def test_cameractrl_poses_give_the_lens_back_after_their_readers_crop(comfy, width, height):
    source = load(comfy, parse_moves("truck right 0.5", 4, fov=90))
    rows = comfy.value(
        node("DollyLoopCameraCtrlPoses", path=source, width=width, height=height, length=0, translation_scale=1)
    )
    assert np.shape(rows) == (4, 19)
    assert rows[-1][7:] == pytest.approx([1, 0, 0, -1.5, 0, 1, 0, 0, 0, 0, 1, 0])
    cover = max(width / 1280, height / 720)
    assert [rows[0][1] * 1280 * cover, rows[0][2] * 720 * cover] == pytest.approx([max(width, height) / 2] * 2)


def test_a_path_through_comfyuis_3d_cameras_is_the_orbit_between_them(comfy):
    def camera(yaw, roll=0):
        orbit = {"mode": "orbit", "mode.yaw": yaw, "mode.pitch": 0, "mode.distance": 3}
        lens = {"fov": 40, "zoom": 1, "camera_type": "perspective"}
        return node("CreateCameraInfo", **orbit, **lens, target_x=5, target_y=1, target_z=-2, roll=roll)

    cameras = {"cameras.camera0": camera(170), "cameras.camera1": camera(230)}
    path = comfy.value(
        node("DollyLoopPathFrom3DCameras", **cameras, frames=7, fps=24, ease=False, loop=False, aspect=2)
    )
    torch.testing.assert_close(path["world_from_camera"], parse_moves("orbit right 60", 7).world_from_camera)
    focal = 0.5 / math.tan(math.radians(20))
    torch.testing.assert_close(path["intrinsics"][0], lens(focal / 2, focal))
    assert path["focus"] == pytest.approx(3)


def test_a_list_of_viewer_cameras_is_followed_exactly():
    cameras = [
        {"position": dict(zip("xyz", each[:3, 3])), "quaternion": dict(zip("xyzw", samples.xyzw(each)))}
        | {"target": {"x": 0, "y": 0, "z": 0}}
        for each in samples.POSES @ samples.GL
    ]
    samples.assert_is_the_move(path_through_viewports(cameras, len(cameras)))
