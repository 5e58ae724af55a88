"""Reading camera files: the right answer, the same one however the file was saved, or an error that says where."""

import base64
import contextlib
import io
import json
import math
import re
import tracemalloc

import numpy as np
import pycolmap
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dollyloop.core.cameras.formats import load_path, read_path, save_path, source_files
from dollyloop.core.cameras.geometry import rotation_angle
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.errors import DollyLoopError
from support import camera_samples as samples
from support.camera_samples import COUNT, FOCAL, HEIGHT, POSES, TEXTS, WIDTH, assert_is_the_move

LENS = torch.tensor([[FOCAL / WIDTH, 0, 0.5], [0, FOCAL / HEIGHT, 0.5], [0, 0, 1]])


def test_third_party_samples_give_their_known_answers(shared):
    answers = json.loads((shared / "cameras" / "expected.json").read_text())
    assert answers
    for name, answer in answers.items():
        path = load_path(shared / "cameras" / name, **({"rotation_order": "zxy"} if "zxy" in name else {}))
        assert len(path) == answer["frames"], name
        pose = path.world_from_camera[answer["frame"], :3]
        torch.testing.assert_close(pose, torch.tensor(answer["first_from_frame"]), atol=2e-5, rtol=0)
        assert answer["fx"] is None or path.intrinsics[0, 0, 0] == pytest.approx(answer["fx"], abs=1e-5), name


@pytest.mark.parametrize("name", TEXTS)
def test_a_format_is_recognised_whatever_the_name(put, name):
    path = load_path(put("Caméra 1.DAT", TEXTS[name]()))
    assert_is_the_move(path)
    assert path.lens_given == (name not in ("tum.txt", "recammaster.json", "open3d.log"))
    if name == "camera.chan":
        assert path.intrinsics[0, 0, 0] == pytest.approx(35 / 36)
    elif path.lens_given:
        torch.testing.assert_close(path.intrinsics[-1], LENS)
    assert path.fps == {"realestate.txt": 25, "tum.txt": 30, "camera_path.json": 30, "scene.gltf": 30}.get(name, 24)


HABITS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: re.sub(r" (?=[-\d])(?!\d+\.jpg)", "\t", text),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no last newline": str.rstrip,
    "comments": lambda text: text if text[0] == "{" else "# prise 2, été\n" + text.replace("\n", "\n# checked\n", 3),
}


@pytest.mark.parametrize("habit", HABITS)
def test_files_as_people_save_them_give_the_same_path(put, habit):
    for name, text in TEXTS.items():
        assert_is_the_move(load_path(put(f"à {name.upper()}", HABITS[habit](text()))))
    assert_is_the_move(load_path(put("model", {k.upper(): HABITS[habit](v) for k, v in samples.colmap_text().items()})))


def test_a_table_may_have_a_header_and_commas(put):
    assert_is_the_move(load_path(put("a.csv", samples.tum().lstrip("# ").replace(" ", ","))))


def test_two_exports_that_were_uploaded_into_one_folder_are_not_mixed(put):
    model = put("model", samples.colmap_text() | {"images (1).txt": samples.colmap_text()["images.txt"]})
    with pytest.raises(DollyLoopError, match=r"both images\.txt and images \(1\)\.txt"):
        load_path(model / "cameras.txt")
    document = json.loads(samples.gltf())
    document["buffers"][0]["uri"] = "scene.bin"
    shot = put("shot", {"scene (1).gltf": json.dumps(document), "scene.bin": bytes(999), "scene (1).bin": bytes(999)})
    assert source_files(shot / "scene (1).gltf") == [shot / "scene (1).gltf", shot / "scene.bin"]
    with pytest.raises(DollyLoopError, match=r"both scene\.bin and scene \(1\)\.bin"):
        load_path(shot / "scene (1).gltf")


def test_colmap_text_and_binary_in_any_usual_place(put, tmp_path):
    text = put("text", samples.colmap_text() | {"points3D.txt": ""})
    binary = tmp_path / "project" / "sparse" / "0"
    binary.mkdir(parents=True)
    put("spaceless", {k: v.replace("my shot ", "s") for k, v in samples.colmap_text().items()} | {"points3D.txt": ""})
    pycolmap.Reconstruction(tmp_path / "spaceless").write_binary(binary)
    for place in (text, text / "cameras.txt", text / "images.txt", binary, binary / "images.bin", tmp_path / "project"):
        path = load_path(place)
        assert_is_the_move(path)
        torch.testing.assert_close(path.intrinsics[0], LENS)
    (binary / "images.bin").write_bytes((binary / "images.bin").read_bytes()[:-5])
    with pytest.raises(DollyLoopError, match=r"image 12 of images\.bin is cut short"):
        load_path(binary)


@pytest.mark.parametrize("model", [name for name in pycolmap.CameraModelId.__members__ if name != "INVALID"])
def test_every_colmap_lens_is_read_or_refused_by_name(put, tmp_path, model):
    camera = pycolmap.Camera.create_from_model_id(7, pycolmap.CameraModelId.__members__[model], FOCAL, WIDTH, HEIGHT)
    files = samples.colmap_text(f"{model} {WIDTH} {HEIGHT} {samples.line(camera.params)}") | {"points3D.txt": ""}
    (tmp_path / "binary").mkdir()
    pycolmap.Reconstruction(put("text", files)).write_binary(tmp_path / "binary")
    for folder in ("text", "binary"):
        if "FISHEYE" in model or model in ("FOV", "EUCM", "EQUIRECTANGULAR"):
            with pytest.raises(DollyLoopError, match=rf"1 of cameras\.(txt|bin) has the lens {model}"):
                load_path(tmp_path / folder)
        else:
            torch.testing.assert_close(load_path(tmp_path / folder).intrinsics[0], LENS)


def test_options_settle_what_a_file_cannot_tell_and_the_notes_say_so(put):
    nuke = put("nuke.chan", samples.chan("zxy"))
    assert "rotation order xyz" in " ".join(read_path(nuke).notes)
    assert_is_the_move(load_path(nuke, rotation_order="ZXY"))
    assert_is_the_move(load_path(nuke, chan="nuke"))
    assert_is_the_move(load_path(put("shot.nuke.chan", samples.chan("zxy"))))
    assert load_path(nuke, sensor_aspect=1.25).intrinsics[0, 0, 0] == pytest.approx(35 / 30)
    several = put("several.json", samples.recammaster())
    assert "Took the camera cam01, out of cam01, cam02." in read_path(several).notes
    for camera in ("cam02", "2"):
        assert_is_the_move(load_path(several, camera=camera), slice(None, None, -1), origin=-1)
    with pytest.raises(DollyLoopError, match="no camera 'cam03'; choose one of cam01, cam02"):
        load_path(several, camera="cam03")


def test_numpy_files(tmp_path):
    pixels = np.tile([[FOCAL, 0, WIDTH / 2], [0, FOCAL, HEIGHT / 2], [0, 0, 1]], (COUNT, 1, 1))
    np.savez(tmp_path / "a.npz", w2c=np.linalg.inv(POSES), intrinsics=pixels, image_width=WIDTH, image_height=HEIGHT)
    assert_is_the_move(load_path(tmp_path / "a.npz"))
    torch.testing.assert_close(load_path(tmp_path / "a.npz").intrinsics[3], LENS)
    np.save(tmp_path / "a.npy", POSES[:, :3])
    assert_is_the_move(load_path(tmp_path / "a.npy"))
    np.save(tmp_path / "b.npy", np.linalg.inv(POSES @ samples.GL))
    assert_is_the_move(load_path(tmp_path / "b.npy", convention="w2c opengl"))
    np.savez(tmp_path / "pickled.npz", w2c=np.array(list(POSES), dtype=object))
    with pytest.raises(DollyLoopError, match="allow_pickle=False"):
        load_path(tmp_path / "pickled.npz")


def test_transforms_with_only_an_angle_or_no_lens(put):
    assert load_path(put("a.json", samples.transforms(camera_angle_x=math.pi / 2))).fov_degrees == pytest.approx(90)
    assert not load_path(put("b.json", samples.transforms(aabb_scale=1))).lens_given


def test_gltf_composes_scaled_parents_and_plays_every_kind_of_key(put):
    nodes = [{"camera": 0, "translation": [0, 0, 200]}, {"children": [0], "scale": [0.01] * 3}]
    quarter = (1, "rotation", "LINEAR", [0, 1], [[0, 0, 0, 1], [0, -math.sqrt(0.5), 0, -math.sqrt(0.5)]])
    orbit = load_path(put("orbit.gltf", samples.gltf(nodes, [quarter])))
    assert len(orbit) == 25
    assert orbit.focus == pytest.approx(2)
    assert rotation_angle(orbit.world_from_camera[6, :3, :3]) == pytest.approx(math.pi / 8)
    torch.testing.assert_close(orbit.positions[-1], torch.tensor([2.0, 0, 2]))

    def x(interpolation, times, values):
        track = (0, "translation", interpolation, times, [[value, 0, 0] for value in values])
        return load_path(put("a.gltf", samples.gltf([{"camera": 0}], [track]))).positions[:, 0]

    assert x("STEP", [0, 1 / 3, 1], [0, 1, 2]).tolist() == [0] * 8 + [1] * 16 + [2]
    torch.testing.assert_close(x("CUBICSPLINE", [0, 2], [9, 0, 0, 12, 8, 9]), torch.linspace(0, 2, 49) ** 3)


def test_gltf_reads_its_buffer_only_from_its_own_folder(put):
    document = json.loads(samples.gltf())
    data = base64.b64decode(document["buffers"][0]["uri"].split(",")[1])
    put("shot/my data.bin", data), put("outside.bin", data)
    document["buffers"][0]["uri"] = "my%20data.bin"
    assert_is_the_move(load_path(put("shot/a.gltf", json.dumps(document))))
    document["buffers"][0]["uri"] = "../outside.bin"
    with pytest.raises(DollyLoopError, match="not in its folder"):
        load_path(put("shot/a.gltf", json.dumps(document)))


def edited(text, number, column, value):
    lines = text.splitlines()
    cells = lines[number - 1].split()
    cells[column] = value
    return "\n".join([*lines[: number - 1], " ".join(cells), *lines[number:]])


def with_matrix(value):
    document = json.loads(samples.transforms())
    document["frames"][4]["transform_matrix"] = value
    return json.dumps(document)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (samples.realestate()[:-60], "line 13 does not have the 19 values"),
        (edited(samples.realestate(), 5, 9, "nan"), "line 5 holds NaN"),
        (edited(samples.realestate(), 2, 9, "oops"), "line 2 holds something that is not a number"),
        (edited(samples.realestate(), 5, 7, "3"), "line 5 is scaled, sheared or mirrored"),
        (edited(samples.realestate(), 5, 1, "0"), "line 5 has no usable focal length"),
        (edited(samples.tum(), 4, 7, "5"), "line 4 has a quaternion"),
        (edited(samples.chan(), 3, 0, "1001"), "line 3 does not start with a frame number above"),
        (samples.tum().replace(".", ","), "line 2 .* decimals with a point"),
        (samples.tum().encode("utf-16"), "UTF-16"),
        (samples.transforms()[:900], "cut short at line"),
        (with_matrix([[math.nan] * 4] * 3), "frame 4 holds NaN"),
        (with_matrix([[1, 0, 0, 0]]), "frame 4 has no 4x4"),
        (with_matrix(np.diag([1, 1, -1, 1]).tolist()), "frame 4 is scaled, sheared or mirrored"),
        (with_matrix(POSES[0].T.tolist()), "frame 4 .* transposed"),
        (samples.transforms(camera_model="OPENCV_FISHEYE"), "OPENCV_FISHEYE"),
        (samples.transforms(dollyloop={"version": 2}), "later DollyLoop"),
        (samples.gltf([{"name": "Cube"}], []), "holds no camera"),
        (samples.gltf([{"camera": 0}], [(0, "scale", "STEP", [0, 1e9], [[1] * 3] * 2)]), "frame count"),
        (samples.colmap_text()["images.txt"], "line 2"),
        (samples.colmap_text() | {"images.txt": samples.colmap_text()["images.txt"][:500]}, r"line \d"),
        (samples.colmap_text() | {"cameras.txt": ""}, r"line 24 of images\.txt has no camera"),
        ({"notes.txt": ""}, "no COLMAP model"),
        ('{"nodes": []}', "not from nerfstudio"),
        ("", "holds no camera"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_a_broken_file_is_refused_with_its_place(put, content, message):
    with pytest.raises(DollyLoopError, match=f"Cannot read the camera file broken.*{message}"):
        load_path(put("broken", content))


@settings(max_examples=400, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(st.sampled_from([*TEXTS, ".glb", ".npz"]), st.floats(0, 1), st.integers(0, 40), st.data())
def test_damage_raises_only_our_error(put, tmp_path, name, place, lost, data):
    if name not in TEXTS:
        save_path(parse_moves("orbit left 9 + zoom in 2", 3), tmp_path / f"whole{name}")
    whole = TEXTS[name]().encode() if name in TEXTS else (tmp_path / f"whole{name}").read_bytes()
    junk = data.draw(st.binary(max_size=4) | st.sampled_from([b"-", b"e99", b"null", b"[]", b"\n", b"9" * 30]))
    at = int(place * len(whole))
    end = at + len(junk) if name not in TEXTS else at + lost
    with contextlib.suppress(DollyLoopError):
        assert load_path(put("damaged", whole[:at] + junk + whole[end:])).world_from_camera.isfinite().all()


def test_trimming_and_resampling(put):
    file = put("a.txt", samples.realestate())
    assert_is_the_move(load_path(file, first=3, last=8), slice(3, 9))
    doubled = load_path(file, fps=50)
    assert (len(doubled), doubled.fps) == (23, 50)
    assert_is_the_move(doubled[::2])
    assert_is_the_move(load_path(file, frames=2, fps=12), slice(None, None, COUNT - 1))
    with pytest.raises(DollyLoopError, match="frames 0 to 11, not 3 to 12"):
        load_path(file, first=3, last=12)


@pytest.mark.parametrize("moves", ["orbit left 90", "truck right 3"])
def test_a_trimmed_path_finds_its_focus_from_its_own_first_camera(tmp_path, moves):
    path = parse_moves(moves, 10)
    np.save(tmp_path / "whole.npy", path.world_from_camera)
    np.save(tmp_path / "end.npy", path.world_from_camera[7:])
    assert load_path(tmp_path / "whole.npy", first=7).focus == pytest.approx(
        load_path(tmp_path / "end.npy").focus, 1e-4
    )


def test_a_file_with_no_rate_just_plays_at_the_given_one(put):
    path = load_path(put("a.chan", samples.chan()), fps=30)
    assert (len(path), path.fps) == (COUNT, 30)


def test_uneven_times_and_missing_frames_are_evened_out(put):
    uneven = put("a.txt", "".join(f"{t} {t} 0 0 0 0 0 1\n" for t in (0, 0.1, 0.2, 1)))
    torch.testing.assert_close(load_path(uneven, fps=4).positions[:, 0], torch.linspace(0, 1, 5))
    assert load_path(put("a.chan", "1 0 0 0 0 0 0\n5 4 0 0 0 0 0\n")).positions[:, 0].tolist() == [0, 1, 2, 3, 4]


def test_map_coordinates_keep_their_millimetres(put):
    path = load_path(put("a.txt", "0 5400000.000 0 0 0 0 0 1\n1 5400000.001 0 0 0 0 0 1\n"))
    assert path.positions[1, 0] == pytest.approx(0.001, rel=1e-4)


@pytest.mark.parametrize(
    ("moves", "focus"),
    [("orbit left 5", 300), ("orbit right 360 + dolly in 0.3", 300), ("dolly in 2", 900), ("pan left 40", 3)],
)
def test_the_focus_is_where_the_cameras_look_or_else_beyond_their_reach(tmp_path, moves, focus):
    poses = parse_moves(moves, 30).world_from_camera.numpy()
    poses[:, :3, 3] *= 100
    np.save(tmp_path / "a.npy", poses)
    assert load_path(tmp_path / "a.npy").focus == pytest.approx(focus, rel=1e-3)
    metres = load_path(tmp_path / "a.npy", focus=50, scale=0.01)
    assert metres.focus == pytest.approx(0.5)
    torch.testing.assert_close(metres.positions * 100, torch.tensor(poses[:, :3, 3]), atol=1e-3, rtol=0)


@pytest.mark.parametrize("model", [None, ""])
def test_a_blank_camera_model_is_a_pinhole(tmp_path, model):
    frame = {"file_path": "a.png", "transform_matrix": np.eye(4).tolist()}
    document = {"camera_model": model, "w": 200, "h": 100, "fl_x": 150, "frames": [frame]}
    (tmp_path / "transforms.json").write_text(json.dumps(document))
    assert load_path(tmp_path / "transforms.json").intrinsics[0].diagonal().tolist() == [0.75, 1.5, 1]


def sized(file, megabytes):
    """The file, padded with zeros that take no room on the disk."""
    with file.open("r+b") as stream:
        stream.truncate(megabytes * 2**20)
    return file


def npz_of(count):
    stream = io.BytesIO()
    np.savez_compressed(stream, w2c=np.zeros((count, 4, 4), np.uint8))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda put: sized(put("a.txt", samples.tum() * 9), 199), "199.0 MB, but the limit is 128 MB"),
        (lambda put: sized(put("a.json", samples.transforms()), 199), "199.0 MB, but the limit is 128 MB"),
        (lambda put: sized(put("a.npy", b"\x93NUMPY"), 17), "the limit is 16 MB"),
        (lambda put: sized(put("a.glb", b"glTF"), 2049), "the limit is 2048 MB"),
        (lambda put: put("a.npz", npz_of(2_000_000)), "array w2c has 30.5 MB"),
        (lambda put: put("a.npz", npz_of(1_000_000)), "frame count"),
        (lambda put: put("a.json", '{"frames": [' + "[]," * 3_000_000 + "[]]}"), "over 5,000,000 values"),
        (lambda put: put("a.txt", "10 " * 5_000_000), "line 1 has over 10,000 characters"),
        (lambda put: put("a.txt", "\n" * 1_000_001), "over 1,000,000 lines"),
        (lambda put: put("a.txt", "0 0 0 0 0 0 0 1\n" * 100_001), "frame count is 100001"),
    ],
)
def test_a_file_past_a_limit_is_refused_in_little_memory(put, make, message):
    file = make(put)
    tracemalloc.start()
    try:
        with pytest.raises(DollyLoopError, match=message):
            load_path(file)
        assert tracemalloc.get_traced_memory()[1] < 40 * 2**20
    finally:
        tracemalloc.stop()


def test_a_glb_may_be_far_larger_than_its_camera(tmp_path):
    path = parse_moves("orbit left 9", 3)
    save_path(path, tmp_path / "a.glb")
    torch.testing.assert_close(load_path(sized(tmp_path / "a.glb", 2000)).world_from_camera, path.world_from_camera)
