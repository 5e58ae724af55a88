"""The command on users' machines: small cards, slow connections, and a torch without a GPU."""

from types import SimpleNamespace
from unittest import mock

import huggingface_hub
import pytest
import torch

from dollyloop.cli import main, shooting
from dollyloop.core import parse_moves
from dollyloop.core.devices import cpu_warning
from dollyloop.core.models import card, hub
from dollyloop.core.models.inpaint import load_inpainter
from dollyloop.core.models.svd import SvdRefiner, load_svd
from support.card import GIB, peaks
from support.motion import COFFEE
from support.raycast import Room

CPU, FRAME = torch.device("cpu"), (704, 960)


def test_svd_fits_7_gib_offloaded_and_keeps_its_batches_on_a_large_card(tiny_hub):
    small, large = (peaks(tiny_hub / "inpaint", FRAME, refines=True, offload=each) for each in (True, False))
    assert small.gib < 7 and small.unet_batches == [1, 1]
    assert large.unet_batches == [2] and large.moves == 0
    assert 1.1 < card.needed_bytes(FRAME, inpaints=True, refines=True) / (large.gib * GIB) < 1.2


def test_a_small_card_denoises_to_the_same_latents(tiny_hub, few_steps):
    path, decoded = parse_moves("orbit left 10", 3).fitted((32, 48)), []
    frames, pipeline = Room().render(path, (32, 48))[0], load_svd(tiny_hub / "svd", CPU).pipeline
    pipeline.vae.decoder.register_forward_pre_hook(lambda _, arguments: decoded.append(arguments[0]))
    for small_card in (False, True):
        SvdRefiner(pipeline, small_card=small_card)(frames, frames[0], path, 0)
    torch.testing.assert_close(*decoded, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("free", "options", "offloads"),
    [(7.5, [], True), (15, [], True), (23, [], False), (23, ["--offload"], True), (15, ["--size", "512x512"], False)],
)
def test_the_command_offloads_only_where_it_must(monkeypatch, tmp_path, capsys, free, options, offloads):
    monkeypatch.setattr(card, "free_bytes", lambda device: free * GIB)
    monkeypatch.setattr(shooting, "load_svd", loader := mock.Mock(side_effect=KeyboardInterrupt))
    assert (
        main(["move", str(COFFEE), "--path", "hold", "--refine", "svd", "-o", str(tmp_path / "o.mp4"), *options]) == 130
    )
    assert loader.call_args.kwargs["offload"] == offloads == ("take turns" in capsys.readouterr().err)


def test_an_offloaded_run_makes_the_same_inpainted_video(tiny_hub, few_steps, tmp_path, capsys):
    models = [each for name in ("depth", "inpaint") for each in (f"--{name}-model", str(tiny_hub / name))]
    shot = ["move", str(COFFEE), "--path", "pan left 9", "--frames", "2", "--size", "48x32", "--device", "cpu"]
    for name, options in (("whole", []), ("offloaded", ["--offload"])):
        assert main([*shot, *models, "--fill", "inpaint", "-o", str(tmp_path / name), *options]) == 0
        assert capsys.readouterr().err.startswith("This runs on the CPU")
    assert len({max((tmp_path / name).glob("*.png")).read_bytes() for name in ("whole", "offloaded")}) == 1


@pytest.mark.parametrize(
    ("build", "present", "advice"),
    [(None, False, "built for CPUs only"), ("13.0", False, "update its driver"), ("13.0", True, "Leave --device out")],
)
def test_a_run_on_the_cpu_says_how_to_get_a_gpu(monkeypatch, build, present, advice):
    monkeypatch.setattr(torch.version, "cuda", build)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: present)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert advice in cpu_warning(CPU) and ("pip install" in cpu_warning(CPU)) == (build is None)
    assert cpu_warning(torch.device("cuda")) is None


def test_a_folder_of_half_precision_weights_loads(tiny_hub, tmp_path):
    whole = load_inpainter(tiny_hub / "inpaint", CPU).pipeline
    whole.save_pretrained(tmp_path, variant="fp16")
    assert torch.equal(load_inpainter(tmp_path, CPU).pipeline.unet.conv_in.weight, whole.unet.conv_in.weight)


GB = 10**9
OFFERED = {
    "model_index.json": 1,
    "whole.ckpt": 9 * GB,
    "unet/config.json": 1,
    "unet/diffusion_pytorch_model.safetensors": 6 * GB,
    "unet/diffusion_pytorch_model.fp16.bin": 3 * GB,
    "unet/diffusion_pytorch_model.fp16.safetensors": 3 * GB,
    "vae/diffusion_pytorch_model.safetensors": GB // 2,
    "safety_checker/model.fp16.safetensors": GB,
}
WHOLE = ["unet/diffusion_pytorch_model.safetensors", "vae/diffusion_pytorch_model.safetensors"]


@pytest.mark.parametrize(
    ("offered", "cached", "variant", "said"),
    [
        (OFFERED, [], "fp16", "3.5 GB"),
        (OFFERED, WHOLE[1:], "fp16", "3.0 GB"),
        (OFFERED, WHOLE, None, None),
        ({file: size for file, size in OFFERED.items() if "fp16" not in file}, [], None, "6.5 GB"),
        (None, ["unet/diffusion_pytorch_model.fp16.safetensors"], "fp16", None),  # no connection
    ],
)
def test_the_smaller_download_is_chosen_and_announced_first(monkeypatch, put, offered, cached, variant, said):
    import diffusers

    siblings = [SimpleNamespace(rfilename=file, size=size) for file, size in (offered or {}).items()]
    answer = {"return_value": SimpleNamespace(siblings=siblings)} if offered else {"side_effect": ConnectionError}
    index = put("cache", dict.fromkeys(["model_index.json", *cached], "")) / "model_index.json"
    monkeypatch.setattr(huggingface_hub, "model_info", mock.Mock(**answer))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: str(index) if cached else None)
    events = mock.Mock()
    monkeypatch.setattr(diffusers.StableDiffusionInpaintPipeline, "from_pretrained", events.load)
    hub.load_pipeline(
        "StableDiffusionInpaintPipeline", "model", "a/b", CPU, offload=False, say=events.say, safety_checker=None
    )
    assert events.load.call_args.kwargs["variant"] == variant
    assert (
        events.mock_calls[0] == mock.call.say(f"Downloading the model a/b ({said}).") if said else not events.say.called
    )
