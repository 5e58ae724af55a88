"""Running out of memory gets a sentence. The allocations really fail: each asks for more than any machine has."""

import cv2
import numpy as np
import pytest
import torch
import transformers

from dollyloop.cli import main
from support.comfy import ComfyError
from support.comfy_source import CHECKOUT
from support.nodes import ours

PETABYTE = 2**50
MOVE = ["move", str(CHECKOUT / "examples" / "coffee.jpg"), "--path", "hold", "--check"]


def full_gpu():
    if torch.cuda.is_available():
        torch.empty(PETABYTE, device="cuda")
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB. GPU 0 has a total capacity of 8 GiB")


@pytest.mark.parametrize(
    ("allocate", "subject"),
    [
        (lambda: torch.empty(PETABYTE), "This machine"),
        (lambda: np.empty(PETABYTE), "This machine"),
        (lambda: cv2.resize(np.zeros((2, 2), np.uint8), (2**25, 2**25)), "This machine"),
        (full_gpu, "The GPU"),
    ],
)
def test_the_command_says_so_even_while_it_loads_a_model(monkeypatch, capsys, allocate, subject):
    monkeypatch.setattr(transformers.AutoModelForDepthEstimation, "from_pretrained", lambda *_, **__: allocate())
    assert main(MOVE) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"dollyloop: {subject} ran out of memory; ")


def test_a_mistake_of_ours_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr("dollyloop.cli.move._run", lambda options: torch.ones(2) + torch.ones(3))
    with pytest.raises(RuntimeError, match="size of tensor"):
        main(MOVE)


def test_a_node_says_so(comfy):
    frames, holes = comfy.constant(torch.zeros(1, 8, 8, 3)), comfy.constant(torch.zeros(1).expand(1, 2**25, 2**25))
    with pytest.raises(ComfyError, match="This machine ran out of memory; "):
        comfy.value(ours(comfy, "LabAnchor", frames=frames, reference=frames, holes=holes))
