import argparse
import collections
import os
import pathlib
from functools import partial

import numpy as np
import pytest
import safetensors.torch
import torch

from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.errors import DollyLoopError
from dollyloop.core.models.dfot import fetch_dfot, load_dfot
from dollyloop.core.models.dfot.uvit import Sizes
from support.plain_dfot import PREFIX, TINY, guided_step_flops, random_weights, save_checkpoint, twins

PATHS = [parse_moves("orbit left 40 + roll right 20 + zoom in 1.3", 8), parse_moves("stairs")[5:13]]
LEVELS = torch.tensor([[999, -1, 419, 419, 419, 419, 759, 19], [500] * 8])


def frames(side, device="cpu"):
    return torch.randn(2, 8, 3, side, side, generator=torch.Generator().manual_seed(0)).to(device)


def error(ours, reference):
    return float((ours - reference).norm() / reference.norm())


def output(file):
    return load_dfot(file, resolution=16, device="cpu")(frames(16), LEVELS, PATHS)


@pytest.mark.parametrize("side", [16, 48])
@pytest.mark.parametrize("paths", [PATHS, None], ids=["posed", "unposed"])
def test_the_fast_network_equals_the_plain_one(device, side, paths):
    ours, plain = twins(resolution=side, device=device)
    x = frames(side, device)
    expected = plain(x, LEVELS, paths)
    assert error(ours(x, LEVELS, paths), expected) < 2e-3
    assert error(ours(x, LEVELS, paths, slice(2, 6)), expected[:, 2:6]) < 2e-3


def test_half_precision_stays_close(device):
    full, half = (twins(device=device, dtype=dtype)[0] for dtype in (torch.float32, torch.float16))
    assert 0 < error(half(frames(16), LEVELS, PATHS), full(frames(16), LEVELS, PATHS)) < 3e-3


def test_a_callers_autocast_changes_nothing():
    model, _ = twins()
    with torch.autocast("cpu", torch.bfloat16):
        inside = model(frames(16), LEVELS, PATHS)
    assert torch.equal(inside, model(frames(16), LEVELS, PATHS))


def test_compiled_blocks_give_the_same_result_and_serve_any_batch(monkeypatch):
    graphs = []
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=lambda graph, _: graphs.append(1) or graph))
    model, x = twins()[0], frames(16)
    expected = model(x, LEVELS, PATHS)
    model.compile_blocks()
    assert error(model(x, LEVELS, PATHS), expected) < 1e-5
    compiled = len(graphs)
    assert error(model(x[[0, 1, 0]], LEVELS[[0, 1, 0]], [*PATHS, PATHS[0]])[:2], expected) < 1e-5
    assert len(graphs) == compiled > 0


def test_a_missing_compiler_is_explained(monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=lambda graph, _: 1 / 0))
    model = twins()[0]
    model.compile_blocks()
    with pytest.raises(DollyLoopError, match="turn it off"):
        model(frames(16), LEVELS, None)


def test_each_window_may_have_cameras_or_none():
    model, x = twins()[0], frames(16)
    mixed, posed, unposed = (model(x, LEVELS, paths) for paths in ([PATHS[0], None], PATHS, [None, None]))
    assert error(mixed, torch.stack([posed[0], unposed[1]])) < 1e-5
    assert error(posed, unposed) > 0.05


def test_a_wide_lens_counts_as_its_central_square():
    model, x = twins()[0], frames(16)
    wide = [path.fitted((9, 16)) for path in PATHS]
    assert error(model(x, LEVELS, wide), model(x, LEVELS, [path.fitted((1, 1)) for path in wide])) < 2e-3


def test_a_wrong_window_is_refused():
    with pytest.raises(DollyLoopError, match="give each 8 levels"):
        twins()[0](frames(16)[:, :7], LEVELS[:, :7], None)


def test_a_guided_window_step_takes_at_most_10_2_tflop():
    ours, plain = guided_step_flops()
    assert plain == pytest.approx(13.25e12, rel=2e-3)
    assert ours <= 10.2e12


def test_the_default_sizes_are_the_released_checkpoints(shared):
    rows = (line.split("\t") for line in (shared / "parity" / "keys_re10k.tsv").read_text().splitlines())
    ours = {key: "x".join(map(str, value.shape)) for key, value in random_weights(Sizes(), device="meta").items()}
    assert ours == dict(rows)


@pytest.fixture
def good(tmp_path):
    return save_checkpoint(tmp_path / "good.ckpt")


def test_sizes_come_from_the_shapes(good):
    assert load_dfot(good, device="cpu").network.sizes == TINY


@pytest.mark.parametrize("prefix", [PREFIX, "diffusion_model._orig_mod.model.", ""])
def test_a_safetensors_copy_loads_under_any_name(good, tmp_path, prefix):
    weights = {key.replace(PREFIX, prefix): value for key, value in random_weights().items()}
    safetensors.torch.save_file(weights, tmp_path / "copy.bin")
    assert torch.equal(output(tmp_path / "copy.bin"), output(good))


class AttributeDict(dict):
    pass


class Settings(dict):
    pass


@pytest.mark.parametrize(
    "extra",
    [
        [argparse.Namespace(lr=1e-4, out=pathlib.PurePosixPath("a")), np.float64(2), np.arange(3), {int: 1}],
        [AttributeDict(a=1, b=2), collections.defaultdict(dict, a={}), np.arange(3)],
        [Settings(a=argparse.Namespace(b=1))],
    ],
)
def test_configuration_objects_beside_the_weights_are_passed_over(good, tmp_path, extra):
    assert torch.equal(output(save_checkpoint(tmp_path / "a.ckpt", hyper_parameters=extra)), output(good))
    assert not any(isinstance(each, tuple) and "argparse" in each[1] for each in torch.serialization.get_safe_globals())


def test_code_in_a_checkpoint_never_runs(good, tmp_path):
    marker = tmp_path / "ran"

    def calling(function, *arguments):
        return type("Payload", (), {"__reduce__": lambda _: (function, arguments)})()

    assert torch.equal(output(save_checkpoint(tmp_path / "a.ckpt", x=calling(open, str(marker), "w"))), output(good))
    with pytest.raises(DollyLoopError, match="without running code"):
        output(save_checkpoint(tmp_path / "b.ckpt", x=calling(os.mkdir, str(marker))))
    assert not marker.exists()


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_cut_file_is_named_as_such(good, tmp_path, share):
    for data in (good.read_bytes(), safetensors.torch.save(random_weights())):
        (tmp_path / "cut").write_bytes(data[: int(share * len(data))])
        with pytest.raises(DollyLoopError, match="cut short"):
            output(tmp_path / "cut")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mid_blocks.0.attn_out.bias": None}, "has nothing for mid_blocks.0.attn_out.bias"),
        ({"extra.weight": torch.ones(2)}, "extra.weight, where DFoT has nothing"),
        ({"embed_input.proj.weight": torch.ones(32, 4, 2, 2)}, r"has \(32, 4, 2, 2\) for embed_input"),
        ({"external_cond_embedding.patch_embedder.proj.weight": None}, "not a camera-guided DFoT"),
    ],
)
def test_other_weights_are_refused(tmp_path, change, message):
    weights = random_weights() | {PREFIX + key: value for key, value in change.items()}
    file = save_checkpoint(tmp_path / "a.ckpt", {key: value for key, value in weights.items() if value is not None})
    with pytest.raises(DollyLoopError, match=message):
        output(file)


def test_foreign_and_missing_files_are_refused(tmp_path):
    torch.save(torch.nn.Linear(2, 2).state_dict(), tmp_path / "foreign.pt")
    torch.save([1, 2], tmp_path / "list.pt")
    (tmp_path / "page.ckpt").write_text("<!DOCTYPE html><html>Sign in</html>")
    for name in ("foreign.pt", "list.pt", "page.ckpt", "absent.ckpt", ""):
        with pytest.raises(DollyLoopError, match=r"DFoT_RE10K\.ckpt"):
            output(tmp_path / name)


@pytest.mark.parametrize("resolution", [0, 100, 4096])
def test_a_bad_resolution_is_refused_before_the_file_is_read(resolution):
    with pytest.raises(DollyLoopError, match="resolution"):
        load_dfot("absent.ckpt", resolution=resolution)


def test_fetching_asks_the_hub_for_the_released_file(monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names: "/".join(names))
    assert fetch_dfot() == pathlib.Path("kiwhansong/DFoT/pretrained_models/DFoT_RE10K.ckpt")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names: pathlib.Path("absent").read_text())
    with pytest.raises(DollyLoopError, match="--model"):
        fetch_dfot()
