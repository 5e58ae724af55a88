"""No command writes over what it reads, or over its other output."""

import pytest
import torch

from dollyloop.cli import main
from dollyloop.core import parse_moves, save_path, write_video

STITCH = "stitch --model absent.ckpt --path panorama"


@pytest.mark.parametrize(
    "command",
    [
        "path shot.glb --frames 2 -o ./shot.glb",
        "path colmap/images.txt --trim 0:1 -o colmap",
        f"{STITCH} --photo frames/frame_000001.png@2 -o frames",
        f"{STITCH} -o both --dataset both",
        f"{STITCH} -o both/video.mp4 --dataset both",
        "stitch --model absent.ckpt --path colmap/images.txt -o colmap",
        "score frames --path hold --plots frames/frame_000000.png",
        "score frames/frame_000000.png --path hold --plots frames/frame_000000.png",
    ],
)
def test_an_output_that_would_replace_an_input_is_refused(tmp_path, monkeypatch, capsys, command):
    def files():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    monkeypatch.chdir(tmp_path)
    write_video(torch.rand(3, 3, 32, 32), "frames", 24)
    for name in ("shot.glb", "colmap"):
        save_path(parse_moves("orbit left 10", 3), name)
    before = files()
    assert main(command.split()) == 1
    assert " would " in capsys.readouterr().err
    assert files() == before
