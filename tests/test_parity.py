"""Our network and sampler against outputs of the authors' own code, on reproducible stand-in weights."""

import functools
import json
import os
import runpy
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from dollyloop.core.cameras.geometry import invert, lens, pose
from dollyloop.core.cameras.path import CameraPath
from dollyloop.core.models.dfot import load_dfot
from dollyloop.core.models.dfot.model import log_snr_table
from dollyloop.core.stitching import plan_windows, stitch
from support.plain_dfot import PlainDFoT, encode_rays, save_checkpoint

TOLERANCE = 3e-3


@pytest.fixture(scope="module")
def parity(shared, tmp_path_factory):
    folder = shared / "parity"
    recipe = runpy.run_path(str(folder / "recipe.py"))

    @functools.cache
    def checkpoint(name):
        return save_checkpoint(tmp_path_factory.mktemp(name) / "dfot.ckpt", recipe["state_dict"](f"keys_{name}.tsv"))

    return SimpleNamespace(
        noise=functools.cache(recipe["noise"]),
        checkpoint=checkpoint,
        vectors=lambda name: load_file(folder / f"{name}.safetensors"),
        cases=json.loads((folder / "gvs_cases.json").read_text()),
    )


def path_of(cameras):
    """Rows hold the lens that the network is given, whose fy is the true focal length."""
    rows = cameras[:, 4:].view(-1, 3, 4).double()
    lenses = torch.stack([lens(fy, fy, cx, cy) for _, fy, cx, cy in cameras[:, :4].tolist()])
    return CameraPath(invert(pose(rows[..., :3], rows[..., 3])), lenses)


def assert_matches(ours, theirs, name, tolerance=TOLERANCE):
    error = float((ours.cpu() - theirs).norm() / theirs.norm())
    print(f"\n{name}: relative error {error:.1e}", end=" ")
    assert error < tolerance


def assert_network_matches(model, parity, name, device, every=slice(None)):
    vectors = parity.vectors(f"dfot_{name}")
    x = parity.noise("x", (8, 3, *model.size))[None].to(device)
    for key, paths in (("v_posed", [path_of(vectors["cameras"])]), ("v_unposed", None)):
        assert_matches(model(x, vectors["levels"][None], paths)[0, :, :, every, every], vectors[key], key)


def test_the_noise_levels(parity):
    vectors = parity.vectors("dfot_tiny")
    assert_matches(log_snr_table(), vectors["logsnr_table"], "logSNR", 1e-5)
    assert_matches(log_snr_table().sigmoid(), vectors["alpha_bar"], "alpha_bar", 1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_the_tiny_network(parity, device, dtype):
    model = load_dfot(parity.checkpoint("tiny"), resolution=32, device=device, dtype=dtype)
    assert_network_matches(model, parity, "tiny", device)


def test_the_plain_twin(parity):
    file, vectors = parity.checkpoint("tiny"), parity.vectors("dfot_tiny")
    assert_matches(
        encode_rays(path_of(vectors["cameras"]), 32, "cpu")[..., 3::8, 3::8], vectors["ray_encoding"], "rays"
    )
    plain = PlainDFoT(torch.load(file, weights_only=True)["state_dict"], load_dfot(file, resolution=32, device="cpu"))
    assert_network_matches(plain, parity, "tiny", "cpu")


@pytest.mark.skipif(not os.environ.get("DOLLYLOOP_SLOW"), reason="takes minutes on a CPU; set DOLLYLOOP_SLOW=1")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16] if torch.cuda.is_available() else [torch.float32])
def test_the_full_network(parity, dtype):
    model = load_dfot(parity.checkpoint("re10k"), dtype=dtype)
    assert_network_matches(model, parity, "re10k", model.device, slice(3, None, 8))


@pytest.mark.parametrize("name", ["open", "loop", "two_laps", "first_frame_given"])
def test_whole_runs(parity, device, name):
    case, vectors = parity.cases[name], parity.vectors("gvs_tiny")
    model = load_dfot(parity.checkpoint("tiny"), resolution=32, device=device, dtype=torch.float32)
    path, count, frame = path_of(vectors[f"{name}.cameras"]), case["frames"], (3, 32, 32)
    image = model.decode(torch.zeros(frame))
    std = 1 / (model.encode(image + 1) - model.encode(image))
    given = {0: image + std * parity.noise("context", (1, *frame))[0]} if case.get("context") else None

    def noise(purpose, step, index):
        if purpose == "mask":
            return parity.noise(f"mask{step}", (count // 4, 8, *frame)).flatten(0, 1)[index]
        return parity.noise("start" if purpose == "start" else f"step{step}", (count + 4, *frame))[index + 2]

    windows = plan_windows(path, spatial=case["windows"] * case["repeat"]) if "windows" in case else None
    options = {"steps": case["steps"], "eta": case["eta"], "guidance": case["gamma"]}
    video = stitch(model, path, windows=windows, given=given, noise=noise, **options)
    assert_matches(model.encode(video), model.encode(model.decode(vectors[f"{name}.frames"])), name)
