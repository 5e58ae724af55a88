"""The whole photo, its subject and its lens, through the nodes of a real ComfyUI and through the command."""

import json
import math
from pathlib import Path

import pytest
import torch
from PIL import ExifTags, Image

from dollyloop.cli import main
from dollyloop.core import (
    CameraPath,
    frame_photo,
    load_path,
    parse_moves,
    read_photo,
    read_video,
    save_path,
    write_video,
)
from dollyloop.core.files.shot import read_framing
from dollyloop.core.files.video import to_bytes
from support.comfy import node
from support.motion import assert_shows
from support.nodes import ours, path_node
from support.raycast import Room, psnr

PHOTO, FRAME = (96, 192), (96, 54)  # 2:1 and 9:16
FOV, ORBIT = 80, "orbit left 10"
SUBJECT = {"subject_x": 0.275, "subject_y": 0.67}  # on the face of the room's left box
LEFT = 25  # of the window that holds it
ROOM = Room(detail=0.5)
VIEW = ROOM.view(parse_moves("hold", fov=FOV).fitted(PHOTO), PHOTO)


def photo_node(comfy):
    return comfy.constant(VIEW.image.movedim(0, -1)[None].contiguous())


def framed(comfy, text=ORBIT):
    moves = path_node(comfy, text, 3, fov=FOV)
    return moves, ours(comfy, "FramePhoto", photo=photo_node(comfy), path=moves, width=54, height=96, **SUBJECT)


def lifted(comfy, image, path, **more):
    depth = comfy.constant(VIEW.depth[None])
    return ours(comfy, "AddView", image=image, depth=depth, depth_image="linear", path=path, **more)


def subject_in_photo(path):
    """Where the photo shows the subject of a probed path."""
    x, y, z = (VIEW.intrinsics @ path["subject"]).tolist()
    return {"subject_x": x / z, "subject_y": y / z}


def true_pan(degrees):
    """What the window on the photo sees as the camera turns right."""
    window = VIEW.intrinsics.clone()
    window[0] = torch.tensor([VIEW.intrinsics[0, 0] * 192, 0, 96 - LEFT]) / 54
    poses = parse_moves(f"pan right {degrees}", 3).world_from_camera
    return ROOM.render(CameraPath(poses, window.expand(3, 3, 3)), FRAME)[0]


def test_an_upright_frame_pans_across_the_photos_real_pixels(comfy):
    _, shot = framed(comfy, "pan right 20")
    view = lifted(comfy, shot, shot[1])
    warped = ours(comfy, "SplatWarp", scene=ours(comfy, "FillHoles", scene=view, path=view[1]), path=view[1])
    photo, first, frames, invented = comfy.values(shot, shot[2], warped, warped[4])
    assert torch.equal(photo[0], VIEW.image.movedim(0, -1))
    assert torch.equal(first, photo[:, :, LEFT : LEFT + 54]) and torch.equal(frames[0], first[0])
    assert not invented.any() and psnr(frames.movedim(-1, 1), true_pan(20)) > 30


def test_the_invented_mask_marks_what_was_filled(comfy):
    _, shot = framed(comfy, "pan left 20")
    view = lifted(comfy, shot, shot[1])
    scenes = view, ours(comfy, "FillHoles", scene=view, path=view[1])
    plain, filled = (ours(comfy, "SplatWarp", scene=scene, path=view[1]) for scene in scenes)
    holes, nothing, left_open, invented = comfy.values(plain[1], plain[4], filled[1], filled[4])
    assert not nothing.any() and not left_open.any() and not invented[0].any()
    assert invented[-1, :, :20].all() and not invented[-1, 24:72, 45:].any()  # the camera left the photo on that side
    assert (invented != holes).float().mean() < 0.06  # the holes' rim


def test_a_move_that_skips_add_view_keeps_the_subject_in_every_node(comfy):
    moves, shot = framed(comfy)
    view = lifted(comfy, shot, shot[1])

    def results(path):
        filled = ours(comfy, "FillHoles", scene=view, path=path)
        return comfy.values(
            ours(comfy, "SplatWarp", scene=view, path=path),
            ours(comfy, "SplatWarp", scene=filled, path=view[1]),
            ours(comfy, "PreviewCameraPath", scene=view, path=path),
            ours(comfy, "FarthestView", scene=view, path=path),
            ours(comfy, "CheckPath", scene=view, path=path),
        )

    (*pictures, camera, report), (*expected, bound_camera, bound_report) = results(moves), results(view[1])
    assert all(psnr(*(each.movedim(-1, 1) for each in pair)) > 45 for pair in zip(pictures, expected))
    assert subject_in_photo(camera) == pytest.approx(SUBJECT, abs=1e-4) and report == bound_report
    torch.testing.assert_close(camera["world_from_camera"], bound_camera["world_from_camera"])
    assert psnr(pictures[0][0].movedim(-1, 0), VIEW.image[..., LEFT : LEFT + 54]) > 45
    first, last = pictures[0][[0, -1], 60:69, 24:32].movedim(-1, 1)  # round the subject, which an orbit holds still
    assert psnr(first, last) > 30 > psnr(*pictures[0][[0, -1]].movedim(-1, 1))

    video = ours(comfy, "SplatWarp", scene=view, path=view[1])
    comfy.run(ours(comfy, "SaveDataset", frames=video, path=moves, scene=view, filename_prefix="subject/set"))
    saved, bound = load_path(max(comfy.output.glob("subject/set_*"))), comfy.value(view[1])
    for part in ("world_from_camera", "intrinsics"):
        torch.testing.assert_close(getattr(saved, part), bound[part], atol=1e-4, rtol=0)


def test_the_loop_keeps_frame_photos_subject_and_lifts_the_whole_photo(comfy, tiny_models):
    _, shot = framed(comfy, "pan right 20")
    begin = ours(comfy, "ChunkLoopBegin", photo=shot, path=shot[1], width=54, height=96, multiple=2, length=2)
    depth = ours(comfy, "EstimateDepth", depth_model=ours(comfy, "LoadDepthModel", model="tiny"), image=begin[9])
    view = ours(comfy, "AddView", image=begin[9], depth=depth, path=begin[2], scene=begin[3])
    end = ours(comfy, "ChunkLoopEnd", loop=begin, frames=ours(comfy, "SplatWarp", scene=view, path=view[1]), scene=view)
    shown = comfy.run(node("PreviewImage", images=begin[9]), node("TestProbe", value=end)).files()
    assert sorted(Image.open(file).size for file in shown) == [(54, 96), (192, 96)]  # one for each chunk
    frames, path, scene = comfy.values(end, end[2], end[3])
    assert subject_in_photo(path) == pytest.approx(SUBJECT, abs=1e-4)
    assert torch.equal(scene["views"][0]["image"], VIEW.image) and psnr(frames.movedim(-1, 1), true_pan(20)) > 30


def test_the_first_frame_may_stand_for_the_photo(comfy):
    _, shot = framed(comfy)
    depth = comfy.constant(VIEW.depth[None, :, LEFT : LEFT + 54].clone())
    view = ours(comfy, "AddView", image=shot[2], depth=depth, depth_image="linear", path=shot[1])
    begin = ours(comfy, "ChunkLoopBegin", photo=shot[2], path=shot[1], width=54, height=96, multiple=2, length=3)
    whole, alone, looped = comfy.values(shot[1], view[1], begin[2])
    torch.testing.assert_close(alone["world_from_camera"], whole["world_from_camera"])
    assert looped["framing"]["subject"] == pytest.approx([(0.275 * 192 - LEFT) / 54, 0.67], abs=1e-4)
    torch.testing.assert_close(looped["intrinsics"][:, :2, :2], whole["intrinsics"][:, :2, :2])


@pytest.fixture
def command(tiny_hub, tmp_path, monkeypatch):
    """Runs `dollyloop` in a folder that holds the room's photo."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(to_bytes(VIEW.image).numpy()).save("room.png")

    def run(name, *options):
        fixed = ["--frames", "3", "--device", "cpu", "--depth-model", tiny_hub / "depth"] if name == "move" else []
        return main([name, *map(str, (*fixed, *options))])

    return run


SHOT = ("--size", "54x96", "--subject", "0.275,0.67")


def frames_of(file):
    return torch.stack(list(read_video(file)))


def test_the_command_takes_a_sky_mask_of_the_photos_shape(command, capsys):
    with Image.open("room.png") as photo:
        mask = Image.new("L", photo.size)
    mask.paste(255, (0, 0, mask.width, mask.height // 4))
    mask.save("sky.png")
    mask.resize((50, 50)).save("square.png")
    move = ("move", "room.png", "--path", "truck left 0.1", "--size", "96x0", "--borders", "fill")
    assert command(*move, "-o", "plain") == command(*move, "--sky", "sky.png", "-o", "masked") == 0
    assert (frames_of("plain")[-1] - frames_of("masked")[-1])[:, :8].abs().mean() > 0.005
    assert command(*move, "--sky", "square.png", "-o", "refused") != 0
    assert "The sky mask is 50x50" in capsys.readouterr().err


def test_the_command_pans_an_upright_frame_across_the_photo(command, capsys):
    assert (
        command("move", "room.png", "--path", "pan right 20", *SHOT, "--fov", FOV, "--borders", "fill", "-o", "out")
        == 0
    )
    assert psnr(frames_of("out"), true_pan(20)) > 30
    said = capsys.readouterr().err
    assert "Lens: 80.0 degrees across the photo, as given." in said and "Estimating depth on cpu." in said


def test_a_given_lens_and_exif_give_the_same_video_and_the_command_says_which_it_took(command, capsys):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 50
    Image.open("room.png").save("tagged.png", exif=exif.tobytes())
    fov = math.degrees(2 * math.atan(0.5 / read_photo("tagged.png").focal))
    save_path(parse_moves(ORBIT, 3, fov=30), "shot.glb", size=PHOTO)
    runs = {
        "from its EXIF": (fov, "tagged.png", "--path", ORBIT),
        "as given": (fov, "room.png", "--path", ORBIT, "--fov", fov),
        "a guess that --fov replaces": (58.7, "room.png", "--path", ORBIT),
        "from the camera file": (30, "tagged.png", "--path", "shot.glb", "--size", "192x96"),
    }
    for source, (degrees, *options) in runs.items():
        assert command("move", *SHOT, *options, "-o", source) == 0
        assert f"Lens: {degrees:.1f} degrees across the photo, {source}." in capsys.readouterr().err
    tagged, given, guessed, _ = map(frames_of, runs)
    assert psnr(tagged, given) > 45 and psnr(tagged, guessed) < 35
    assert_shows(frames_of("from the camera file")[0], "room.png")


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.webm", "out.mov", "out"])
def test_score_and_path_know_the_subject_and_the_lens_that_move_used(command, capsys, name):
    size, text = (256, 144), "orbit left 10 + dolly in 0.1"
    options = ("--size", "144x256", "--subject", "0.275,0.67", "--fov", FOV, "--dataset", "set", "-o", name)
    assert command("move", "room.png", "--path", text, *options) == 0
    assert command("path", text, "--frames", 3, "--video", name, "-o", "cameras.npz") == 0
    used, rebuilt = load_path("set"), load_path("cameras.npz")
    for part in ("world_from_camera", "intrinsics"):
        torch.testing.assert_close(getattr(rebuilt, part), getattr(used, part), atol=1e-4, rtol=0)

    def errors(framing):
        write_video(Room(detail=2).render(used, size)[0], name, 24, framing)  # a perfect video, with the same note
        assert command("score", name, "--path", text) == 0
        score = json.loads(capsys.readouterr().out)
        return score["rotation_error"], score["eae"]

    (rotation, epipolar), unaware = errors(read_framing(Path(name))), errors(None)
    assert rotation < 0.2 and epipolar < 4e-4 and unaware[0] > 1


def test_score_and_path_take_the_subject_of_another_programs_video(command, capsys):
    size, text, told = (192, 256), "orbit left 10 + dolly in 0.2", ("--subject", "0.2,0.3", "--fov", 50)
    path = frame_photo(torch.zeros(3, *size), parse_moves(text, 5, fov=50), size, subject=(0.2, 0.3))[1]
    write_video(Room().render(path, size)[0], "frames", 24)
    scores = []
    for options in (told, told[2:]):
        assert command("score", "frames", "--path", text, *options) == 0
        scores.append(json.loads(capsys.readouterr().out)["eae"])
    assert scores[0] < 3e-4 and scores[1] > 3 * scores[0]

    assert command("path", text, "--frames", 5, *told, "--size", "256x192", "-o", "cameras.npz") == 0
    torch.testing.assert_close(load_path("cameras.npz").positions, path.positions, atol=1e-4, rtol=0)
    for options, message in ((told, "add --size"), (("--video", "frames"), "is no video from `dollyloop move`")):
        assert command("path", text, *options, "-o", "refused.npz") == 1 and message in capsys.readouterr().err


def test_a_camera_file_converts_into_its_own_folder_and_keeps_its_shape_with_another_lens(command):
    path = parse_moves(ORBIT, 3, fov=30)
    save_path(path, "shot.glb", size=(90, 160))
    before = Path("shot.glb").read_bytes()
    assert command("path", "shot.glb", "--fov", 70, "-o", ".") == 0
    model = load_path("images.txt")
    torch.testing.assert_close(model.positions, path.positions, atol=1e-4, rtol=0)
    assert Path("shot.glb").read_bytes() == before and model.fov_degrees == pytest.approx(70, abs=0.01)
    assert model.intrinsics[0, 1, 1] / model.intrinsics[0, 0, 0] == pytest.approx(16 / 9, rel=1e-3)
