"""The command and the templates are one recipe: they check the same shot, and ask the same of their networks."""

from unittest import mock

import pytest
import torch

from dollyloop.cli import main, shooting
from dollyloop.core import load_depth_model, read_video
from dollyloop.core.models.inpaint import load_inpainter
from support.comfy import node, nodes_of
from support.every_node import sample_photo
from support.nodes import edit, key_of, tiny_template, without_networks

pytestmark = pytest.mark.usefixtures("tiny_models")
SIZE = (64, 128)


@pytest.fixture
def photo(comfy):
    return comfy.input / comfy.put_image("one recipe.png", sample_photo(SIZE))


def template(name, photo, text, frames, **settings):
    prompt = tiny_template(name)
    edit(prompt, "LoadImage", image=photo.name)
    edit(prompt, "DollyLoopCameraPath", move="several moves (text)", move__text=text, frames=frames, easing="linear")
    for sized in ("DollyLoopChunkLoopBegin", "DollyLoopFramePhoto"):
        edit(prompt, sized, width=SIZE[1], height=SIZE[0], **settings)
    return prompt


def command(tiny_hub, photo, text, frames, *options):
    shot = [photo, "--path", text, "--frames", frames, "--size", f"{SIZE[1]}x{SIZE[0]}", "--device", "cpu"]
    assert main(["move", *map(str, [*shot, "--depth-model", tiny_hub / "depth", *options])]) == 0


def asked_by_the_template(comfy, prompt):
    """Each call of a network in turn, and the video."""
    for key, decoder in prompt.items():
        if decoder["class_type"] == "VAEDecode":
            sampler = prompt[decoder["inputs"]["samples"][0]]["inputs"]
            encoder, conditions = (prompt[sampler[each][0]]["inputs"] for each in ("latent_image", "positive"))
            asked = (
                {"network": "inpaint", "given": conditions["mask"], "seed": sampler["seed"]}
                if "mask" in conditions
                else {"network": "refine", "given": conditions["init_image"], "seed": sampler["noise_seed"]}
            )
            prompt[key] = {"class_type": "TestStandIn", "inputs": {"image": encoder["pixels"], **asked}}
    for entry in nodes_of(prompt, "DollyLoopEstimateDepth"):
        entry["inputs"]["image"] = node("TestDepthSpy", image=entry["inputs"]["image"])
    comfy.value(node("TestSpied"))
    (video,) = comfy.values(nodes_of(prompt, "CreateVideo")[0]["inputs"]["images"], within=prompt)
    return comfy.value(node("TestSpied")), video


def asked_by_the_command(tiny_hub, folder, *arguments):
    calls, estimate = [], load_depth_model(str(tiny_hub / "depth"))

    def depth(image):
        calls.append({"network": "depth", "image": image.movedim(0, -1)})
        return estimate(image)

    def inpaint(image, holes, seed):
        calls.append({"network": "inpaint", "image": image.movedim(0, -1)[None], "given": holes.float(), "seed": seed})
        return image**1.1

    def refine(frames, first, cameras, seed):
        calls.append({"network": "refine", "image": frames.movedim(1, -1), "given": first.movedim(0, -1), "seed": seed})
        return frames.roll(3, -1) ** 1.1

    loaders = {"_depth_model": depth, "load_inpainter": inpaint, "load_svd": refine}
    with mock.patch.multiple(shooting, **{name: mock.Mock(return_value=each) for name, each in loaders.items()}):
        command(tiny_hub, *arguments, "-o", folder)
    return calls, torch.stack(list(read_video(folder))).movedim(1, -1)


def assert_alike(hosts):
    (calls, video), (other_calls, other_video) = hosts
    assert [(c["network"], c.get("seed")) for c in calls] == [(c["network"], c.get("seed")) for c in other_calls]
    for call, other in zip(calls, other_calls):
        for part in call.keys() & {"image", "given"}:
            assert call[part].shape == other[part].shape and (call[part] - other[part]).abs().mean() < 1e-3
    assert (video - other_video).abs().mean() < 1 / 255


def test_both_hosts_ask_the_same_of_the_depth_model_the_inpainter_and_svd(comfy, tiny_hub, photo, tmp_path):
    shot = photo, "wave 0.06 + pan right 14, pan left 14", 27
    hosts = (
        asked_by_the_template(comfy, template("SVD", *shot, seed=7, subject_x=0.3)),
        asked_by_the_command(tiny_hub, tmp_path, *shot, "--refine", "svd", "--seed", 7, "--subject", "0.3,0.5"),
    )
    assert_alike(hosts)
    chunks = " ".join(call["network"] for call in hosts[0][0]).split("refine")[:-1]
    assert {0, 2} <= {each.count("inpaint") for each in chunks}  # so neither host inpaints a fixed number of times
    assert sum(each.count("depth") - each.count("inpaint") for each in chunks) < len(chunks)


def test_both_hosts_ask_the_same_in_the_inpainted_tier(comfy, tiny_hub, photo, tmp_path):
    prompt = template("inpainted", photo, "orbit left 30", 5)
    edit(prompt, "DollyLoopInpaintLoopBegin", seed=3)
    edit(prompt, "DollyLoopFillHoles", seed=3)
    options = ["--fill", "inpaint", "--seed", 3]
    assert_alike(
        [
            asked_by_the_template(comfy, prompt),
            asked_by_the_command(tiny_hub, tmp_path, photo, "orbit left 30", 5, *options),
        ]
    )


def test_both_hosts_inpaint_on_one_schedule_from_the_same_noise(comfy, tiny_hub, photo):
    prompt = template("SVD", photo, "pan right 9", 2, length=2)
    edit(prompt, "KSampler", steps=25, seed=5)
    comfy.value(node("TestSpied"))
    del prompt[key_of(prompt, "SaveVideo")]
    comfy.values([key_of(prompt, "KSampler"), 0], within=prompt)
    calls = comfy.value(node("TestSpied"))

    inpainter, inputs = load_inpainter(tiny_hub / "inpaint", torch.device("cpu")), []
    inpainter.pipeline.unet.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    inpainter(sample_photo(SIZE), torch.ones(SIZE, dtype=torch.bool), 5)
    sigmas = torch.stack([call["sigma"][0] for call in calls])
    torch.testing.assert_close(sigmas, inpainter.pipeline.scheduler.sigmas[:-1], rtol=1e-3, atol=0)
    assert torch.cosine_similarity(calls[0]["x"][0].flatten(), inputs[0][0, :4].flatten(), 0) > 0.99


@pytest.mark.parametrize("name", ["SVD", "Wan VACE"])
def test_a_loop_template_checks_the_shot_that_it_renders(comfy, photo, name):
    """A dolly towards the subject grazes a near wall, which one towards the middle misses."""
    depth = torch.full((1, *SIZE), 3.0)
    depth[:, 15:30, :40] = 1

    def checked(**subject):
        prompt = without_networks(template(name, photo, "dolly in 0.7", 6, length=5, max_travel=0.5, **subject))
        assert not nodes_of(prompt, "DollyLoopFramePhoto") + nodes_of(prompt, "DollyLoopCheckPath")
        edit(prompt, "DollyLoopAddView", depth=comfy.constant(depth), depth_image="linear")
        (report,) = comfy.run(prompt).ui(key_of(prompt, "PreviewAny"))["text"]
        return report

    assert "stays clear" in checked()
    report = checked(subject_x=0.2, subject_y=0.2)
    count = len(report.splitlines()) - 1
    assert "enters a surface" in report and count > 1
    assert comfy.log.rpartition("DollyLoop: chunk ")[2].startswith(f"{count} of {count}")
