"""Walks through the command and through a real ComfyUI. The tiny depth network's output is noise."""

import json
from unittest import mock

import pytest
import torch
from PIL import ExifTags, Image

from dollyloop.cli import main, shooting
from dollyloop.core import load_path, read_video, save_path
from dollyloop.core.cameras.geometry import invert, rotation_angle
from support import looks
from support.comfy import ComfyError, api_twin, node, nodes_of
from support.every_node import sample_photo, stitching_model
from support.nodes import edit, ours, path_node
from support.places import FAR_RIGHT, FOCAL, LEFT, MIDDLE, RIGHT, SIZE, cameras, photographed, room
from support.raycast import psnr

THREE = cameras(LEFT, RIGHT, FAR_RIGHT)


@pytest.fixture(scope="module")
def pictures():
    return photographed(room(), THREE)


@pytest.fixture
def files(pictures, tmp_path):
    for name, photo in zip("abc", pictures[0]):
        Image.fromarray(looks.as_bytes(photo)).save(tmp_path / f"{name}.png")
    return [tmp_path / f"{name}.png" for name in "abc"]


@pytest.fixture
def walk(tiny_hub, tmp_path):
    def run(*options):
        fixed = ["-o", tmp_path / "out", "--depth-model", tiny_hub / "depth", "--device", "cpu", "--size", "180x135"]
        return main(["walk", *map(str, [*fixed, *options])])

    return run


def frames(place):
    return torch.stack(list(read_video(place)))


def turns_off(path, truth):
    true = invert(truth.world_from_camera[0]) @ truth.world_from_camera
    return float(rotation_angle(path.world_from_camera[:, :3, :3].mT @ true[:, :3, :3]).max().rad2deg())


def test_the_command_orders_the_photos_and_saves_their_cameras_and_a_dataset(walk, files, pictures, tmp_path, capsys):
    a, b, c = files
    assert (
        walk(b, a, c, "--frames", 5, "--save-viewpoints", tmp_path / "found.json", "--dataset", tmp_path / "set") == 0
    )
    video, said = frames(tmp_path / "out"), capsys.readouterr().err
    assert "The way: a.png, b.png, c.png." in said and "as estimated" in said
    assert len(video) == 5 and min(psnr(video[2 * index], photo) for index, photo in enumerate(pictures[0])) > 40
    assert turns_off(load_path(tmp_path / "found.json"), THREE[[1, 0, 2]]) < 0.3
    assert len(json.loads((tmp_path / "set" / "transforms.json").read_text())["frames"]) == 5


def test_colmaps_cameras_are_matched_by_name(walk, files, tmp_path, capsys):
    save_path(THREE, tmp_path / "model")
    for index, file in enumerate(files):
        file.rename(tmp_path / f"frame_{index:06}.PNG")
    last, first = tmp_path / "frame_000002.PNG", tmp_path / "frame_000000.PNG"
    options = ["--cameras", tmp_path / "model", "--frames", 2, "--save-viewpoints", tmp_path / "used.npz"]
    assert walk(last, first, *options) == 0 and "from the camera file" in capsys.readouterr().err
    used = load_path(tmp_path / "used.npz").world_from_camera
    assert torch.allclose(used, THREE[[2, 0]].relative().world_from_camera, atol=1e-4)
    assert walk(last, first.rename(tmp_path / "new.png"), *options) == 1
    assert "no camera for new.png" in capsys.readouterr().err


def test_a_move_runs_on_the_scene_with_the_exif_lens(walk, files, tmp_path, capsys):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 31
    for file in files[:2]:
        Image.open(file).save(file.with_suffix(".jpg"), exif=exif, quality=98)
    assert walk(*(file.with_suffix(".jpg") for file in files[:2]), "--path", "orbit right 7.6", "--frames", 2) == 0
    said = capsys.readouterr().err
    assert "58.3 degrees across the first photo, from its EXIF" in said and "tighter" in said
    assert len(frames(tmp_path / "out")) == 2


@pytest.mark.usefixtures("few_steps")
def test_the_video_model_is_guided_by_the_walk(walk, files, tiny_hub, tmp_path, monkeypatch):
    monkeypatch.setattr(shooting.SvdRefiner, "__call__", refiner := mock.Mock(side_effect=lambda frames, *_: frames))
    options = [
        "--refine",
        "svd",
        "--svd-model",
        tiny_hub / "svd",
        "--fill",
        "patches",
        "--size",
        "64x64",
        "--fov",
        58.1,
    ]
    assert walk(*files[:2], "--frames", 3, *options) == 0 and refiner.called
    true = photographed(room(), cameras(MIDDLE).fitted((64, 64)), (64, 64))[0][0]
    assert psnr(frames(tmp_path / "out")[1], true) > 24


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Got 1 photo"),
        (["stray.png"], "Cannot join stray.png to"),
        (["missing.png"], "Cannot read the photo missing.png"),
        (["b.png", "--frames", "1"], "at least 2"),
        (["b.png", "--path", "pan left 5", "--loop"], "--loop has no effect with --path"),
        (["b.png", "--trim", "1:"], "--trim has no effect without a camera file"),
        (["b.png", "--save-viewpoints", "cameras.abc"], "Cannot write a path as .abc"),
        (["b.png", "--save-viewpoints", "b.png"], "b.png"),
        (["b.png", "--cameras", "three.npz"], "3 cameras for 2 photos"),
    ],
)
def test_mistakes_are_refused_before_a_model_loads(walk, files, tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shooting, "load_depth_model", loader := mock.Mock())
    Image.fromarray(looks.as_bytes(sample_photo(SIZE))).save("stray.png")
    save_path(THREE, "three.npz")
    assert walk("a.png", *options) == 1 and message in capsys.readouterr().err
    assert not loader.called and not (tmp_path / "out").exists()


def loaded(comfy, photos):
    return [node("LoadImage", image=comfy.put_image(f"walk {index}.png", each)) for index, each in enumerate(photos)]


@pytest.mark.usefixtures("tiny_models")
def test_the_template_takes_photos_of_different_sizes_and_a_new_pace_reruns_no_join(comfy, pictures):
    larger = photographed(room(), THREE[1], (180, 240))[0][0]
    prompt = api_twin("Photos to video - walk")
    for index, (entry, photo) in enumerate(
        zip(nodes_of(prompt, "LoadImage"), (pictures[0][0], larger, pictures[0][2]))
    ):
        entry["inputs"]["image"] = comfy.put_image(f"template {index}.png", photo)
    edit(prompt, "DollyLoopLoadDepthModel", model="tiny")
    edit(prompt, "DollyLoopWalkThrough", frames=5, ease="linear")
    video = comfy.run(prompt).video()
    assert video.shape == (5, 3, 134, 180)
    truths = photographed(room(), THREE.fitted((134, 180)), (134, 180))[0]
    assert min(psnr(video[2 * index], true) for index, true in enumerate(truths)) > 25  # through the stock encoder
    edit(prompt, "DollyLoopWalkThrough", frames=6, loop=True)
    cached = comfy.run(prompt).cached
    assert "DollyLoopJoinPhotos" in {prompt[key]["class_type"] for key in cached}


@pytest.mark.usefixtures("tiny_models")
def test_the_other_nodes_work_on_a_joined_scene(comfy, pictures):
    (a, b), depths = loaded(comfy, pictures[0][:2]), torch.stack(pictures[1][:2])
    lens = THREE.intrinsics[:2] * torch.tensor([[SIZE[1]], [SIZE[0]], [1]])
    geometry = {"depth": depths**0.8, "extrinsics": invert(THREE.world_from_camera[:2])[None], "intrinsics": lens[None]}
    sides = {"height": SIZE[0] + 1, "width": SIZE[1]}
    scene = ours(comfy, "JoinPhotos", photos__photo0=a, photos__photo1=b, geometry=comfy.constant(geometry), **sides)
    path = ours(comfy, "WalkThrough", scene=scene, frames=9)

    begin = ours(comfy, "ChunkLoopBegin", photo=path[1], path=path, scene=scene, length=4, multiple=2, **sides)
    guide = ours(comfy, "SplatWarp", scene=begin[3], path=begin[2])
    looped = ours(comfy, "ChunkLoopEnd", loop=begin, frames=guide, scene=begin[3], mend_seams=False)
    windows, step = ours(comfy, "WindowScheduler", path=path), ours(comfy, "OmniGuidedStep", steps=2)
    stitched = ours(comfy, "StitchSampler", model=stitching_model(comfy), windows=windows, step=step, photos=path[2])
    moved = ours(comfy, "SplatWarp", scene=scene, path=path_node(comfy, "orbit right 7.6", 2))
    looped, stitched, moved = (each.movedim(-1, 1) for each in comfy.values(looped, stitched, moved))

    size = (SIZE[0] + 1, SIZE[1])
    assert psnr(looped[4], photographed(room(), cameras(MIDDLE).fitted(size), size)[0][0]) > 28
    assert psnr(stitched[-1], photographed(room(), THREE[1].fitted((16, 16)), (16, 16))[0][0]) > 22
    assert psnr(moved[0], looped[0]) > 30  # the two windows on the photo differ by half a pixel

    editor, saver = ours(comfy, "CameraKeyframes", scene=scene), ours(comfy, "SaveCameraPath", path=scene[1])
    run = comfy.run(editor, saver, node("PreviewImage", images=ours(comfy, "SplatWarp", scene=scene, path=path)))
    assert len(run.ui(editor)["dollyloop_preview"][0]["views"]) == 2
    assert load_path(comfy.base / "output" / run.ui(saver)["text"][0].removesuffix(" [output]")).focal == pytest.approx(
        FOCAL, rel=1e-3
    )


@pytest.mark.usefixtures("tiny_models")
def test_the_node_names_the_socket_of_a_photo_that_does_not_overlap(comfy, pictures):
    a, b, stray = loaded(comfy, [*pictures[0][:2], sample_photo(SIZE)])
    photos = {
        "photos__photo0": node("BatchImagesNode", **{"images.image0": a, "images.image1": b}),
        "photos__photo1": stray,
    }
    with pytest.raises(ComfyError, match="Cannot join photo1 to the other 2 photos"):
        comfy.value(ours(comfy, "JoinPhotos", **photos, depth_model=ours(comfy, "LoadDepthModel", model="tiny")))
    with pytest.raises(ComfyError, match="either depth_model or geometry"):
        comfy.value(ours(comfy, "JoinPhotos", **photos))
