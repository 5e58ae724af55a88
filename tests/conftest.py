"""Fixtures for every test. Heavy libraries are imported only by the fixtures that need them."""

import os
import sys
from pathlib import Path

# PyTorch's and NumPy's idle threads spin, which slows any run that shares their cores many times over.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
import torch

from support.needs import need

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.append(str(CHECKOUT / "tools"))


@pytest.fixture(scope="session")
def comfy():
    """The one real ComfyUI server that all tests share."""
    from support.comfy import running_comfy

    with running_comfy() as server:
        yield server


@pytest.fixture(scope="session")
def browser():
    from support.browser import chromium

    with chromium() as running:
        yield running


@pytest.fixture(scope="module", params=["classic", "nodes2"])
def page_in_each_renderer(request, browser, comfy):
    from support.browser import Frontend

    opened = Frontend(browser, comfy, request.param)
    yield opened
    opened.page.close()


@pytest.fixture
def frontend(page_in_each_renderer):
    """ComfyUI's real frontend, in each of its renderers. An error in its console fails the test."""
    page_in_each_renderer.errors.clear()
    yield page_in_each_renderer
    assert page_in_each_renderer.errors == []


@pytest.fixture(scope="session")
def shared():
    """The folder of reference material that lies beside the checkout and is no part of it."""
    folder = CHECKOUT.parent / "shared"
    need(folder.is_dir(), "../shared, with the third-party samples and reference outputs, is absent")
    return folder


@pytest.fixture
def put(tmp_path):
    """Writes text or bytes under a name, or a dictionary of them as a folder, and returns the place."""

    def put(name, content):
        if isinstance(content, dict):
            return next(iter([put(f"{name}/{part}", text) for part, text in content.items()])).parent
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return put


@pytest.fixture(params=["cpu", *(["cuda"] if torch.cuda.is_available() else [])])
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="session")
def tiny_models(comfy, tmp_path_factory):
    """Put tiny depth, inpainting, SVD and Wan models in the server's folders."""
    from support.comfy import node
    from support.tiny_hub import save_depth_model

    comfy.put_model("depth", "tiny", save_depth_model(tmp_path_factory.mktemp("depth")))
    comfy.run(node("TestWriteModels"))


@pytest.fixture(scope="session")
def finishers(comfy):
    """An interpolator, and an upscaler that only enlarges four times."""
    import safetensors.torch

    from support.comfy import node

    comfy.run(node("SaveTinyInterpolator", name="film_net_fp16.safetensors"))
    shapes = {"0.weight": (4, 3, 3, 3), "0.bias": (4,), "1.weight": (4,), "2.weight": (48, 4, 3, 3), "2.bias": (48,)}
    upscaler = safetensors.torch.save({f"body.{key}": torch.zeros(shape) for key, shape in shapes.items()})
    comfy.put_model("upscale_models", "RealESRGAN_x4plus.safetensors", upscaler)


@pytest.fixture(scope="session")
def tiny_hub(tmp_path_factory):
    """A folder with the tiny models `depth`, `svd` and `inpaint`, for the command."""
    from support.tiny_hub import save_depth_model, save_inpainter, save_svd

    folder = tmp_path_factory.mktemp("hub")
    for name, save in {"depth": save_depth_model, "svd": save_svd, "inpaint": save_inpainter}.items():
        save(folder / name)
    return folder


@pytest.fixture
def few_steps(monkeypatch):
    """The full schedules are tested in test_diffusers.py."""
    from dollyloop.core.models import inpaint, svd

    monkeypatch.setattr(inpaint, "STEPS", 1)
    monkeypatch.setattr(svd, "FIRST_STEP", 23)
