import os
import subprocess
import sys
import time

import pytest
import torch
from PIL import Image

from dollyloop.cli import main
from dollyloop.core.cameras.formats import load_path
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.files.footage import read_video
from dollyloop.core.files.resume import Resume
from dollyloop.core.models.dfot import load_dfot
from dollyloop.core.stitching import stitch
from support.motion import COFFEE, assert_shows, likeness
from support.plain_dfot import save_checkpoint
from support.ranks import LOOPBACK, free_port, ranks

LONG = ("--path", "panorama 2", "--frames", 22, "--steps", 14)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_checkpoint(tmp_path_factory.mktemp("model") / "dfot.ckpt")


@pytest.fixture
def command(checkpoint, tmp_path):
    def arguments(*more, output="out"):
        fixed = ("stitch", "--model", checkpoint, "--resolution", 16, "--device", "cpu", "-o", tmp_path / output)
        return [str(each) for each in (*fixed, *more)]

    return arguments


def frames(file):
    return torch.stack(list(read_video(file)))


@pytest.fixture(scope="module")
def unbroken(checkpoint):
    """What the API makes of `LONG`, in 8 bits. Thread counts round differently, and the ranks have one each."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    video = stitch(load_dfot(checkpoint, resolution=16, device="cpu"), parse_moves("panorama 2", 22), steps=14)
    torch.set_num_threads(threads)
    return (video * 255 + 0.5).floor() / 255


def kill_once_saved(process, folder):
    deadline = time.monotonic() + 120
    while not (folder / "state.safetensors").exists():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.005)
    process.kill()


def finished(*commands):
    with ranks(*(["-m", "dollyloop", *each] for each in commands)) as processes:
        return [(process.communicate(timeout=120)[1], process.returncode) for process in processes]


def test_a_video_and_its_dataset_are_written(command, checkpoint, tmp_path):
    assert main(command("--path", "circle", "--steps", 1, "--dataset", tmp_path / "set", output="out.mp4")) == 0
    assert frames(tmp_path / "out.mp4").shape == (24, 3, 16, 16)
    made = stitch(load_dfot(checkpoint, resolution=16, device="cpu"), parse_moves("circle"), steps=1)
    assert likeness(frames(tmp_path / "out.mp4").mean(1), made.mean(1)) > 0.8  # the codec halves the colour's detail
    assert (frames(tmp_path / "set" / "images") - made).abs().max() < 1 / 255
    assert len(load_path(tmp_path / "set" / "transforms.json")) == 24
    assert {file.name for file in tmp_path.iterdir()} == {"out.mp4", "set"}


def test_the_model_comes_from_the_hub_by_default(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names: checkpoint)
    assert main(["stitch", "--path=hold", "--frames=1", "--steps=1", "--resolution=16", f"-o{tmp_path / 'out'}"]) == 0
    assert len(frames(tmp_path / "out")) == 1


@pytest.mark.parametrize(("options", "count"), [((), 9), (("--frames", 5), 5), (("--path", "stairs"), 24)])
def test_moves_get_the_models_pace_unless_a_count_is_given(command, tmp_path, options, count):
    assert main(command("--path", "pan left 120", "--steps", 1, *options)) == 0
    assert len(frames(tmp_path / "out")) == count


def test_a_run_that_was_started_in_53_frames_keeps_them(command, tmp_path, monkeypatch, capsys):
    shot = ("--path", "pan left 120", "--steps", 1)
    with monkeypatch.context() as patch:
        patch.setattr(Resume, "clear", lambda self: None)
        assert main(command(*shot, "--frames", 53)) == 0
    video = frames(tmp_path / "out")
    assert main(command(*shot)) == 0 and "Carrying on" in capsys.readouterr().err
    assert torch.equal(frames(tmp_path / "out"), video)


def test_photos_appear_at_their_frames(command, tmp_path):
    Image.new("RGB", (40, 30), (200, 0, 0)).save(tmp_path / "red@2", "PNG")
    Image.new("RGB", (30, 50), (0, 0, 200)).save(tmp_path / "blue.png")
    photos = ("--photo", tmp_path / "red@2", "--photo", f"{tmp_path / 'blue.png'}@9", "--photo", f"{COFFEE}@5")
    assert main(command("--path", "pan left 90", "--frames", 10, "--steps", 2, *photos)) == 0
    colours = (frames(tmp_path / "out").mean((2, 3)) * 255).round().tolist()
    assert (colours[0], colours[9]) == ([200, 0, 0], [0, 0, 200])
    assert_shows(frames(tmp_path / "out")[5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--steps", 0), "steps"),
        (("--hold", 2), "--hold"),
        (("--resolution", 20), "multiple of 16"),
        (("--windows", "1 2 3"), "needs 8 frames"),
        (("--photo", "absent.png@3"), "absent.png"),
        (("-o", "out.gif"), ".gif"),
        ((), "absent.ckpt"),
    ],
)
def test_bad_input_is_named_before_the_model_is_read(command, capsys, tmp_path, options, message):
    assert main(command("--path", "panorama", "--model", "absent.ckpt", *options)) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_killed_run_carries_on_and_refuses_other_settings(command, tmp_path, unbroken, capsys):
    with ranks(["-m", "dollyloop", *command(*LONG)]) as [process]:
        kill_once_saved(process, tmp_path / "out.resume")
    assert not (tmp_path / "out").exists()
    assert main(command(*LONG, "--seed", 1, "--eta", 0.5)) == 1
    assert "other settings (eta, seed)" in capsys.readouterr().err
    [(log, code)] = finished(command(*LONG))
    assert code == 0
    assert "Carrying on" in log
    assert torch.equal(frames(tmp_path / "out"), unbroken)
    assert not (tmp_path / "out.resume").exists()


def test_a_dead_rank_ends_the_job_which_then_resumes_to_one_ranks_video(command, tmp_path, unbroken):
    with ranks(*[["-m", "dollyloop", *command(*LONG)]] * 2) as (leader, other):
        kill_once_saved(other, tmp_path / "out.resume")
        assert "lost touch" in leader.communicate(timeout=60)[1]
        assert leader.returncode == 1
    assert not (tmp_path / "out").exists()
    (log, code), (_, other_code) = finished(command(*LONG), command(*LONG))
    assert (code, other_code, "Carrying on" in log) == (0, 0, True)
    assert torch.equal(frames(tmp_path / "out"), unbroken)


def test_torchrun_with_more_ranks_than_windows(command, tmp_path):
    options = ("--path", "stairs", "--frames", 3, "--steps", 3)
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run(
        [sys.executable, *launcher, f"--master-port={free_port()}", "-m", "dollyloop", *command(*options)],
        env=os.environ | LOOPBACK,
        check=True,
        timeout=120,
    )
    assert main(command(*options, output="alone")) == 0
    assert (frames(tmp_path / "out") - frames(tmp_path / "alone")).abs().max() < 1.5 / 255


def test_ranks_with_different_settings_refuse_to_start(command):
    for log, code in finished(command(*LONG), command(*LONG, "--seed", 1)):
        assert (code, "different settings" in log) == (1, True)
