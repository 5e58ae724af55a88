"""Outputs lose no file of a user's, and leave nothing of ours behind."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from dollyloop.core import DollyLoopError, parse_moves, read_video, save_dataset, save_path, write_video
from dollyloop.core.disk.folders import RECORD


def shades(count):
    return (torch.arange(count) + count).div(255).view(-1, 1, 1, 1).expand(-1, 3, 16, 16)


def frames(folder, count=2):
    write_video(shades(count), folder, 24)


def colmap(folder, count=2):
    save_path(parse_moves("truck left", count), folder)


def dataset(folder, count=2):
    save_dataset(shades(count), parse_moves("truck left", count), folder)


def files(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def refused(write, folder, message):
    before = files(folder)
    with pytest.raises(DollyLoopError, match=message):
        write(folder, 3)
    assert files(folder) == before


each_kind = pytest.mark.parametrize("write", [frames, colmap, dataset])
a_file_of_each_kind = pytest.mark.parametrize(
    ("write", "name"), [(frames, "frame_000003.png"), (colmap, "images.txt"), (dataset, "sparse/0/images.bin")]
)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        *((frames, name) for name in ("frame_000001.png", "frame_000900.png")),
        *((colmap, name) for name in ("images.txt", "cameras.bin", "sparse/0/images.bin")),
        *((dataset, name) for name in ("transforms.json", "sparse/0/cameras.txt", "images/frame_000000.png")),
    ],
)
def test_a_users_file_with_a_name_like_ours_is_refused(tmp_path, write, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    refused(write, tmp_path, "no record of writing")


@a_file_of_each_kind
def test_an_edited_file_is_refused_though_its_size_and_time_are_the_same(tmp_path, write, name):
    write(tmp_path, 4)
    before = (tmp_path / name).stat()
    (tmp_path / name).write_bytes(bytes(before.st_size))
    os.utime(tmp_path / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    refused(write, tmp_path, f"{name}, which has changed")


@a_file_of_each_kind
def test_a_write_protected_file_is_refused(tmp_path, write, name):
    write(tmp_path, 4)
    (tmp_path / name).chmod(0o444)
    refused(write, tmp_path, "write-protected")


def test_a_named_file_is_replaced_and_keeps_its_mode_unless_it_is_write_protected(tmp_path):
    video = tmp_path / "out.mp4"
    video.write_text("old")
    video.chmod(0o444)
    refused(lambda *_: frames(video), tmp_path, "write-protected")
    video.chmod(0o640)
    mode = video.stat().st_mode
    frames(video)
    assert len(list(read_video(video))) == 2 and video.stat().st_mode == mode


@each_kind
def test_a_second_run_leaves_what_a_first_would_and_every_other_file(tmp_path, write):
    write(tmp_path / "fresh", 2)
    write(tmp_path / "first", 5)
    folder = shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copy)
    others = {".DS_Store": b"a", "._frame_000000.png": b"b", "notes.txt": b"c", "lost+found/1": b"d"}
    (folder / "lost+found").mkdir()
    for name, content in others.items():
        (folder / name).write_bytes(content)
    write(folder, 2)
    assert files(folder) == files(tmp_path / "fresh") | others


def test_outputs_of_two_kinds_share_a_folder(tmp_path):
    for write in (frames, colmap, frames, colmap):
        write(tmp_path)
    assert set(files(tmp_path)) == {
        RECORD,
        "frame_000000.png",
        "frame_000001.png",
        "cameras.txt",
        "images.txt",
        "points3D.txt",
    }


@each_kind
def test_a_folder_is_filled_in_place_and_its_parent_is_not_touched(tmp_path, monkeypatch, write):
    (folder := tmp_path / "mount").mkdir(0o750)
    monkeypatch.chdir(folder)
    os.utime(tmp_path, (1, 1))
    before = folder.stat()
    write(".")
    assert (folder.stat().st_ino, folder.stat().st_mode) == (before.st_ino, before.st_mode)
    assert files(Path()) and tmp_path.stat().st_mtime == 1


@each_kind
@pytest.mark.parametrize("name", ["take.2", "shot.v02", "shot.final", "shot.old/", "made.new"])
def test_a_folders_name_may_hold_a_dot(tmp_path, write, name):
    (tmp_path / "made.new").mkdir()
    write(f"{tmp_path}/{name}")
    assert (tmp_path / name / RECORD).is_file()


def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_work(tmp_path):
    def interleaved():
        yield from shades(2)
        (tmp_path / "frame_000001.png").write_text("mine")

    with pytest.raises(DollyLoopError, match="is kept in"):
        write_video(interleaved(), tmp_path, 24)
    assert (tmp_path / "frame_000001.png").read_text() == "mine" and len(list(tmp_path.glob("*/*/*.png"))) == 2


def test_a_folder_that_was_left_half_filled_is_still_ours(tmp_path, monkeypatch):
    def stopping(file, target, replace=Path.replace):
        if target.name == "frame_000002.png":
            raise KeyboardInterrupt
        return replace(file, target)

    frames(tmp_path, 5)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stopping)
        frames(tmp_path, 4)
    frames(tmp_path, 3)
    assert torch.equal(torch.stack(list(read_video(tmp_path))), shades(3))


def test_a_killed_runs_leftovers_go_but_a_live_runs_stay(tmp_path):
    script = """if True:
        import pathlib, sys
        from dollyloop.core.disk.atomic import replacing
        with replacing(pathlib.Path(sys.argv[1])) as staged:
            staged.write_text("half")
            print(staged, flush=True)
            input()
    """
    (tmp_path / ".dollyloop-notes").mkdir()
    command = [sys.executable, "-c", script, tmp_path / "other.mp4"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        staged = Path(other.stdout.readline().strip())
        frames(tmp_path / "out")
        assert staged.read_text() == "half"
        # Windows passes a folder's rights on to its files, so the scratch folder must be an ordinary one.
        assert stat.S_IMODE(staged.parents[1].stat().st_mode) == stat.S_IMODE((tmp_path / "out").stat().st_mode)
        other.kill()
    frames(tmp_path / "out")
    assert sorted(file.name for file in tmp_path.iterdir()) == [".dollyloop-notes", "out"]
