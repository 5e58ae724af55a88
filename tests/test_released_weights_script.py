"""The script that is to run the released weights, on tiny networks."""

import json

import pytest
from PIL import Image

from dollyloop.core import read_video
from dollyloop.core import stitching as stitching_package
from support.comfy import api_twin
from support.comfy_source import CHECKOUT
from support.nodes import edit, with_tiny_models
from support.plain_dfot import save_checkpoint


def tiny_twin(name):
    prompt = with_tiny_models(api_twin(name))
    edit(prompt, "KSampler", steps=1)
    edit(prompt, "SplitSigmas", step=24)
    edit(prompt, "DollyLoopChunkLoopBegin", length=5)
    return prompt


@pytest.fixture
def script(monkeypatch, few_steps):
    monkeypatch.syspath_prepend(CHECKOUT / "benchmarks")
    import released_weights

    for name, tier in released_weights.TIERS.items():
        small = tier._replace(size=(32, 32)) if "stitch" in name else tier._replace(size=(64, 64), path="orbit left 5")
        monkeypatch.setitem(released_weights.TIERS, name, small._replace(frames=5))
    monkeypatch.setattr(released_weights, "api_twin", tiny_twin)
    stitch = stitching_package.stitch
    monkeypatch.setattr(stitching_package, "stitch", lambda *given, **named: stitch(*given, **named | {"steps": 1}))
    return released_weights


def test_every_tier_gets_a_video_a_sheet_and_scores(script, comfy, tiny_models, tiny_hub, tmp_path):
    models = [part for name in ("depth", "inpaint", "svd") for part in (f"--{name}-model", tiny_hub / name)]
    options = [
        tmp_path / "out",
        *models,
        "--dfot-model",
        save_checkpoint(tmp_path / "dfot.ckpt"),
        "--comfyui",
        comfy.url,
    ]
    code = script.main(list(map(str, options)))
    scores, report = (
        json.loads((tmp_path / "out" / "scores.json").read_text()),
        (tmp_path / "out" / "report.md").read_text(),
    )
    assert (code, [each["not_run"] for each in scores.values() if "not_run" in each]) == (0, [])
    for name, tier in script.TIERS.items():
        assert [frame.shape[1:] for frame in read_video(tmp_path / "out" / f"{name}.mp4")] == [tier.size] * 5
        with Image.open(tmp_path / "out" / f"{name}.jpg") as sheet:
            assert (sheet.width // tier.size[1], sheet.height // tier.size[0]) == (4, 2)
        assert scores[name]["frames"] == 5 and f"| {name} | " in report and f"({name}.jpg)" in report
    assert scores["inpainted"]["rotation_error"] < 2  # of 5 degrees, in a tier that random weights leave legible


def test_every_diffusion_template_for_a_photo_is_a_tier(script):
    twins = (CHECKOUT / "example_workflows" / "api").glob("Photo to*.json")
    sampling = {file.stem for file in twins if '"KSampler"' in file.read_text(encoding="utf-8")}
    assert sampling == {tier.how for tier in script.TIERS.values() if isinstance(tier.how, str)}


def test_a_tier_that_fails_or_lacks_its_host_is_reported_and_the_rest_run(script, tmp_path):
    def run(*options):
        return script.main([str(tmp_path), *map(str, options)])

    models = ["--svd-model", tmp_path, "--dfot-model", save_checkpoint(tmp_path / "dfot.ckpt")]
    assert run("--tiers", "svd", "stitch", *models) == 1 and run("--tiers", "wan-vace") == 0
    report = (tmp_path / "report.md").read_text()
    assert "svd has no result" in report and "wan-vace has no result" in report and "| stitch | " in report
