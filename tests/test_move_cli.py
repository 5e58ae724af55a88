import shutil
import subprocess
import sys
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from dollyloop.cli import main
from dollyloop.core import load_depth_model, parse_moves, read_photo, read_video, score_video
from dollyloop.core.devices import cpu_warning
from dollyloop.core.files import dataset
from dollyloop.core.files.shot import read_framing
from dollyloop.core.metrics import sharpness
from dollyloop.core.models import svd
from support.comfy_source import CHECKOUT
from support.motion import COFFEE, assert_pans_right, assert_shows
from support.raycast import psnr
from support.tiny_hub import save_depth_model


@pytest.fixture(scope="module")
def models(tiny_hub):
    return {folder.name: [f"--{folder.name}-model", str(folder)] for folder in tiny_hub.iterdir()}


@pytest.fixture
def move(models, tmp_path):
    def run(*options, photo=COFFEE, path="orbit left 10", out="out"):
        refining = [*models["svd"], *models["inpaint"], "--size", "64x64"] if "--refine" in options else []
        fixed = [str(photo), "--path", path, "-o", str(tmp_path / out), "--frames", "3", "--device", "cpu"]
        return main(["move", *fixed, *models["depth"], *refining, *map(str, options)])

    return run


def frames(file):
    return torch.stack(list(read_video(file)))


def test_the_readmes_command_with_the_real_zoedepth(tmp_path):
    command = [sys.executable, "-m", "dollyloop", "move", COFFEE, "--path", "orbit left 12", "-o", "out.mp4"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "no diffusion model" in done.stderr and "53/53" in done.stderr
    video = frames(tmp_path / "out.mp4")
    x, y, share = read_framing(tmp_path / "out.mp4").inset
    assert video.shape == (53, 3, 400, 600) and f"Framed {1 / share:.2f}x tighter" in done.stderr and share < 0.95
    places = F.affine_grid(torch.tensor([[[share, 0, 2 * x - 1], [0, share, 2 * y - 1]]]), (1, 3, 400, 600), False)
    assert psnr(video[:1], F.grid_sample(read_photo(COFFEE).image[None], places, "bicubic", "border", False)) > 31
    cup = video[..., 20:330, 190:400]  # which the orbit keeps in view
    assert sharpness(cup[-1]) > 0.8 * sharpness(cup[0])
    assert sharpness(video[-1, ..., -60:]) > 0.6 * sharpness(video[0, ..., -60:])
    score = score_video(video, parse_moves("orbit left 12"))
    assert score["eae"] < 0.001 and score["fpa"] > 0.8 and score["rotation_error"] < 2
    assert [file.name for file in tmp_path.iterdir()] == ["out.mp4"]


@pytest.mark.parametrize("kind", ["relative", "metric"])
def test_a_depth_model_says_what_it_predicts(tmp_path, kind):
    depth = load_depth_model(str(save_depth_model(tmp_path, kind)))(torch.rand(3, 21, 34))
    assert depth.values.shape == (21, 34) and depth.relative == (kind == "relative")


def test_a_models_own_code_never_runs(tmp_path, move, capsys):
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert move("--depth-model", tmp_path) == 1
    assert "Cannot load the depth model" in capsys.readouterr().err and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("photo", "options", "size"),
    [((101, 151), [], (150, 100)), ((90, 60), ["--size", "65x33"], (33, 65)), ((90, 60), ["--size", "0x40"], (40, 60))],
)
def test_sizes(move, tmp_path, photo, options, size):
    Image.open(COFFEE).resize(photo).save(tmp_path / "in.png")
    assert move(*options, "--borders", "fill", photo=tmp_path / "in.png", out="out.mp4") == 0
    assert frames(tmp_path / "out.mp4").shape == (3, 3, *size)
    assert_shows(frames(tmp_path / "out.mp4")[0], tmp_path / "in.png")


def test_the_frame_rate_lens_subject_and_seed_all_count(move, tmp_path):
    import av

    videos = []
    for options in ([], [], ["--fov", 30], ["--subject", "0.2,0.8"], ["--seed", 1]):
        assert move("--size", "120x80", "--borders", "fill", *options) == 0  # so that the seed has holes to fill
        videos.append(frames(tmp_path / "out"))
    assert [torch.equal(video, videos[0]) for video in videos[1:]] == [True, False, False, False]
    assert_shows(videos[0][0])
    assert move("--size", "60x40", "--fps", 12.5, out="out.mp4") == 0
    with av.open(tmp_path / "out.mp4") as container:
        assert container.streams.video[0].average_rate == 12.5


def test_check_only_reports(move, tmp_path, capsys):
    assert move("--check", "--frames", 27, "--size", "120x80", path="dolly in 2") == 0
    assert "The camera enters a surface" in capsys.readouterr().out and not (tmp_path / "out").exists()


@pytest.mark.parametrize(("options", "frames"), [([], "0 to 17"), (["--refine", "svd"], "0 to 9")])
def test_check_reports_the_chunks_that_will_run(move, capsys, options, frames):
    assert move("--check", "--frames", 28, "--size", "64x64", *options, path="orbit left 31") == 0
    assert capsys.readouterr().out.startswith(f"Chunk 1 of {3 if options else 2}, frames {frames}:")


def test_a_dataset_is_written_beside_the_video(move, tmp_path):
    import pycolmap

    assert move("--size", "120x80", "--dataset", tmp_path / "set", path="pan right 8") == 0
    for folder in ("out", "set/images"):
        assert_pans_right(frames(tmp_path / folder), 8)
    model = pycolmap.Reconstruction(tmp_path / "set" / "sparse" / "0")
    assert model.num_images() == 3 and model.num_points3D() > 1000


def test_the_current_folder_takes_frames_beside_the_photo(move, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert move("--size", "60x40", "-o", ".", photo=shutil.copy(COFFEE, "photo.jpg")) == 0
    assert frames(".").shape == (3, 3, 40, 60) and (tmp_path / "photo.jpg").read_bytes() == COFFEE.read_bytes()
    assert_shows(frames(".")[0])


@pytest.mark.parametrize("count", [2, 12])  # the disk's refusal is noticed after the last frame, or before it
def test_a_full_dataset_disk_neither_loses_the_video_nor_blames_it(move, tmp_path, monkeypatch, capsys, count):
    monkeypatch.setattr(dataset, "_write_png", mock.Mock(side_effect=OSError(28, "No space left on device")))
    assert move("--size", "60x40", "--frames", count, "--dataset", tmp_path / "set", out="out.mp4") == 1
    wrote, error = capsys.readouterr().err.splitlines()[-2:]
    assert wrote.startswith(f"Wrote {count} frames") and f"Could not write {tmp_path / 'set'} (No space" in error
    assert len(frames(tmp_path / "out.mp4")) == count and [file.name for file in tmp_path.iterdir()] == ["out.mp4"]
    assert_shows(frames(tmp_path / "out.mp4")[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--path", "orbit sideways"], "needs a direction"),
        (["--frames", 0], "frame count is 0"),
        (["--fps", "nan"], "frame rate is nan"),
        (["--fov", 200], "field of view in degrees is 200"),
        (["--size", "99999x10"], "width is 99999"),
        (["--subject", "300,200"], "subject's x is 300"),
        (["--prompt", "a wall"], "add --fill inpaint"),
        (["--fill", "inpaint", "--epipolar-alpha", 0], "add --refine svd"),
        (["--refine", "svd", "--recipe", "paper", "--fill", "patches"], "--fill patches has no effect"),
        (["--plate", CHECKOUT / "docs" / "media" / "editor.jpg"], "do not crop it"),
        (["--fill", "inpaint", "--inpaint-model", CHECKOUT / "examples"], "Cannot load the inpainting model"),
        (["--negative-prompt", "people"], "--negative-prompt has no effect"),
        (["--refine", "svd", "--size", "900x700"], "try 896x704"),
        (["--refine", "svd", "--epipolar-alpha", 2], "alpha is 2"),
        (["--nearest", 1], "nearest distance is 1"),
        (["--device", "abacus"], "'abacus' is not available"),
        (["-o", "out.gif"], "Cannot write a video as .gif"),
        (["-o", "x" * 300], "too long"),
        (["-o", COFFEE / "frames"], "is no writable folder"),
        (["--refine", "svd", "--svd-model", CHECKOUT / "examples"], "Cannot load the video model"),
    ],
)
def test_bad_input_gets_one_sentence_and_damages_nothing(move, tmp_path, capsys, options, message):
    (tmp_path / "out.mp4").write_text("precious")
    assert move("--depth-model", "never/loaded", *options, out="out.mp4") == 1
    error = capsys.readouterr().err.replace(f"{cpu_warning(torch.device('cpu'))}\n", "")
    assert message in error and error.count("\n") == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_both_recipes_run_on_the_real_architectures(move, tmp_path, few_steps):
    videos = []
    for options in ([], ["--prompt", "a wall"], ["--negative-prompt", ""], ["--recipe", "paper"]):
        assert move("--refine", "svd", *options) == 0
        videos.append(frames(tmp_path / "out"))
    assert videos[0].shape == (3, 3, 64, 64)
    assert_shows(videos[0][0])
    for other in videos[1:]:
        assert torch.equal(other[0], videos[0][0]) and not torch.equal(other, videos[0])


def test_a_stopped_run_carries_on_to_the_same_video(move, tmp_path, few_steps, monkeypatch, capsys):
    run, refine, chunks = {"path": "orbit left 30"}, svd.SvdRefiner.__call__, []
    assert move("--refine", "svd", **run, out="unbroken") == 0

    def stopping(*arguments):
        chunks.append(arguments)
        if len(chunks) == 2:
            raise KeyboardInterrupt
        return refine(*arguments)

    monkeypatch.setattr(svd.SvdRefiner, "__call__", stopping)
    assert move("--refine", "svd", **run) == 130 and not (tmp_path / "out").exists()
    assert move("--refine", "svd", "--seed", 1, **run) == 1 and "other settings (seed)" in capsys.readouterr().err
    assert move("--refine", "svd", **run) == 0 and len(chunks) == 3
    assert torch.equal(frames(tmp_path / "out"), frames(tmp_path / "unbroken"))
    assert_shows(frames(tmp_path / "out")[0])
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out", "unbroken"]
