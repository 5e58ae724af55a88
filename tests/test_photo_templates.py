"""The photo templates, posted to a real ComfyUI."""

import math

import pytest
import torch

from dollyloop.core import parse_moves, score_video
from support.comfy import ComfyError, api_twin, node, nodes_of
from support.every_node import sample_photo
from support.motion import COFFEE, DEFAULT_FOCAL, assert_pans_right, travel
from support.nodes import edit, key_of, ours, path_node, tiny_template, without_networks
from support.raycast import psnr

pytestmark = pytest.mark.usefixtures("tiny_models")


def small(comfy, name, frames, degrees, **begin):
    prompt = tiny_template(name)
    edit(prompt, "LoadImage", image=comfy.put_input("coffee.jpg", COFFEE))
    edit(prompt, "DollyLoopCameraPath", frames=frames, move__degrees=degrees, easing="linear")
    edit(prompt, "DollyLoopChunkLoopBegin", width=64, height=64, **begin)
    edit(prompt, "DollyLoopWanCamera", width=64, height=48)
    comfy.value(node("TestSpied"))
    return prompt


def starts_on_the_photo(video):
    return psnr(video[0], sample_photo(video.shape[2:])) > 23  # through the stock encoder, at its default quality


def test_the_draft_with_the_real_zoedepth(comfy):
    prompt = api_twin("Photo to video - draft")
    edit(prompt, "LoadImage", image=comfy.put_input("coffee.jpg", COFFEE))
    edit(prompt, "DollyLoopCameraPath", frames=9)
    assert [each["inputs"]["borders"] for each in prompt.values() if "borders" in each["inputs"]] == ["auto"]
    edit(prompt, "DollyLoopFramePhoto", width=300, borders="fill")
    video = comfy.run(prompt).video()
    assert video.shape == (9, 3, 200, 300) and starts_on_the_photo(video)
    score = score_video(video, parse_moves("orbit left 12", 9, easing="in-out"))
    assert score["eae"] < 0.002 and score.per_frame["rotation_error"][8] < 3  # of the 12 degrees
    behind, cup = (travel(video, at)[0] for at in ((0.85, 0.1), (0.5, 0.5)))
    assert -0.19 < behind < -0.03 and abs(cup) < 0.03  # the table goes left with the camera, by less than the sky would

    edit(prompt, "DollyLoopFillHoles", seed=1)
    again = comfy.run(prompt)
    rerun = {entry["class_type"] for key, entry in prompt.items() if key not in again.cached}
    assert rerun == {"DollyLoopFillHoles", "DollyLoopSplatWarp", "CreateVideo", "SaveVideo"}


@pytest.mark.parametrize(("name", "inpainted"), [("SVD", 1), ("SVD as published", 4)])
def test_the_svd_templates_sample_as_the_paper_does(comfy, name, inpainted):
    video = comfy.run(small(comfy, name, frames=6, degrees=25, length=4)).video()
    assert video.shape == (6, 3, 64, 64) and starts_on_the_photo(video)
    calls = comfy.value(node("TestSpied"))
    svd, inpainter = ([call for call in calls if call["c_concat"].shape[1] == channels] for channels in (4, 5))
    assert len(svd) == 2 * 14 and {len(call["x"]) for call in inpainter} == {2 * inpainted}
    first, second = svd[0], svd[14]
    assert [float(call["sigma"][0]) for call in (first, second)] == pytest.approx([23.468] * 2, abs=2e-3)
    assert first["x"].shape == (8, 4, 8, 8) and float(first["x"].std()) == pytest.approx(23.5, rel=0.1)
    assert torch.corrcoef(torch.stack([first["x"].flatten(), second["x"].flatten()]))[0, 1].abs() < 0.15  # a new seed
    assert first["branches"] == [1, 0] and not first["c_concat"][:4].any()
    assert not torch.equal(first["c_concat"], second["c_concat"])  # each chunk starts from its own first frame
    fps_id, bucket, _ = first["y"][0].view(3, 256)[:, [0, 128]]  # the cosine and the sine of each
    assert torch.allclose(torch.stack([fps_id, bucket]), torch.view_as_real(torch.tensor([6j, 115j]).exp()), atol=1e-3)


@pytest.mark.parametrize("name", ["SVD", "SVD as published"])
def test_the_svd_templates_hold_the_authors_block_and_prompts(name):
    prompt = api_twin(f"Photo to video - {name}")
    assert [each["inputs"]["layer"] for each in nodes_of(prompt, "DollyLoopEpipolarAttention")] == [9]
    (inpainting,) = nodes_of(prompt, "InpaintModelConditioning")
    texts = [prompt[inpainting["inputs"][side][0]]["inputs"]["text"] for side in ("positive", "negative")]
    assert texts == ["consistent coherent background scene outpainting", "blurry, low quality, distorted, artifacts"]


@pytest.mark.parametrize("name", ["SVD", "SVD as published", "Wan VACE"])
def test_what_the_networks_refine_is_the_move_through_all_chunks(comfy, name):
    prompt = without_networks(small(comfy, name, frames=9, degrees=16, length=5))
    edit(prompt, "DollyLoopCameraPath", move="pan right")
    video = comfy.run(prompt).video()
    assert starts_on_the_photo(video)
    for chunk in (video[:5], video[4:]):
        assert_pans_right(chunk, 8, DEFAULT_FOCAL * 1.5)  # the lens is the whole photo's, which is 3:2


def test_the_seed_decides_the_svd_video(comfy):
    def video(seed, name):
        prompt = small(comfy, "SVD", frames=3, degrees=10, length=3, seed=seed)
        edit(prompt, "LoadImage", image=comfy.put_input(name, COFFEE))  # a new name defeats the cache
        edit(prompt, "SplitSigmas", step=22)
        return comfy.values([key_of(prompt, "DollyLoopChunkLoopEnd"), 0], within=prompt)[0]  # H.264 is not repeatable

    assert torch.equal(video(1, "a.jpg"), video(1, "b.jpg")) and not torch.equal(video(1, "a.jpg"), video(2, "b.jpg"))


def test_wan_vace_gets_the_warp_and_its_mask_in_each_chunk(comfy):
    (defaults,) = nodes_of(api_twin("Photo to video - Wan VACE"), "DollyLoopChunkLoopBegin")
    assert defaults["inputs"]["length"] == 81 and defaults["inputs"]["max_degrees"] > 30
    video = comfy.run(small(comfy, "Wan VACE", frames=12, degrees=30, length=9)).video()
    assert video.shape == (12, 3, 64, 64) and starts_on_the_photo(video)
    calls = comfy.value(node("TestSpied"))
    assert len(calls) == 2 * 2 and calls[0]["x"].shape[1:] == (16, 3, 8, 8)
    holes = calls[0]["vace_context"][0, 0, 32:].mean((0, 2, 3))
    assert holes[0] < holes[-1] < 0.9


def test_wan_fun_camera_keeps_the_paths_frame_rate(comfy):
    prompt = small(comfy, "Wan Fun Camera", frames=5, degrees=10)
    edit(prompt, "DollyLoopCameraPath", fps=12.5)
    assert comfy.values(nodes_of(prompt, "CreateVideo")[0]["inputs"]["fps"], within=prompt) == [12.5]


def test_wan_fun_camera_gets_our_path(comfy):
    conditions = []
    for degrees in (30, 10):
        assert comfy.run(small(comfy, "Wan Fun Camera", frames=9, degrees=degrees)).video().shape == (9, 3, 48, 64)
        conditions.append(comfy.value(node("TestSpied"))[0]["camera_conditions"])
        moment, direction = conditions[-1][0, 3::4, -1, 23:25, 31:33].mean((1, 2)).split(3)  # the last central ray
        turn = math.radians(degrees)
        assert direction.tolist() == pytest.approx([math.sin(turn), 0, math.cos(turn)], abs=0.01)
        assert moment[1] > 0.5 * math.sin(turn)  # it passes through a subject ahead of the first camera
    assert conditions[0].shape[1:] == (24, 3, 48, 64)


def sampled(comfy, model, frames=4, size=(64, 128), cfg=2.5, apart=False):
    svd = node("ImageOnlyCheckpointLoader", ckpt_name="svd.safetensors")
    conditions = node(
        "SVD_img2vid_Conditioning",
        **{"clip_vision": node("TestEncoder", width=0), "init_image": node("LoadImage", image="example.png")},
        **{"vae": svd[2], "width": size[1], "height": size[0], "video_frames": frames},
        **{"motion_bucket_id": 115, "fps": 7, "augmentation_level": 0},
    )
    sampler = node(
        "KSampler",
        **{"model": node("TestSpy", model=model(svd), apart=apart), "seed": 0, "steps": 2, "cfg": cfg, "denoise": 0.2},
        **{"sampler_name": "euler", "scheduler": "karras"},
        **{"positive": conditions, "negative": conditions[1], "latent_image": conditions[2]},
    )
    return comfy.value(sampler)["samples"]


def patched(comfy, frames=4, text="orbit left 10", **inputs):
    return lambda model: ours(comfy, "EpipolarAttention", model=model, path=path_node(comfy, text, frames), **inputs)


def test_the_patch_is_the_same_however_the_branches_are_batched(comfy):
    together, plain = sampled(comfy, patched(comfy)), sampled(comfy, lambda model: model)
    assert not torch.allclose(together, plain, atol=1e-2)
    assert torch.allclose(sampled(comfy, patched(comfy), apart=True), together, atol=1e-3)
    assert torch.allclose(
        sampled(comfy, patched(comfy), cfg=1), sampled(comfy, patched(comfy), cfg=1.000001), atol=1e-3
    )
    assert torch.equal(sampled(comfy, patched(comfy, alpha=0)), plain)
    assert torch.equal(sampled(comfy, patched(comfy, layer=9)), together)
    for other in ({"layer": 5}, {"layer": 11}, {"samples": 3}, {"text": "pan left 10"}):
        assert not torch.allclose(sampled(comfy, patched(comfy, **other)), together, atol=1e-2)


@pytest.mark.parametrize("frames", [4, 16])  # with 16, as many as latent pixels, both attentions have one shape
def test_temporal_attention_is_left_alone(comfy, frames):
    def ordinary_calls(alpha):
        comfy.value(node("TestSpied"))
        patch = patched(comfy, frames, alpha=alpha)
        sampled(comfy, lambda model: patch(node("TestAttentionSpy", model=model)), frames, (32, 32))
        return [call["q"] for call in comfy.value(node("TestSpied")) if "q" in call]

    both, left = ordinary_calls(0), ordinary_calls(1)
    assert len(both) == 4 and [q.shape for q in left] == [(2 * 16, frames, 32)] * 2
    assert not torch.equal(left[0], both[0])  # which is the spatial call, as nothing before it was changed


def test_a_failed_patch_says_why_and_leaves_the_model_as_it_was(comfy):
    before = sampled(comfy, lambda model: model, cfg=2.4)
    with pytest.raises(ComfyError, match="latent has 4 frames and Epipolar Attention's path 2"):
        sampled(comfy, patched(comfy, frames=2))
    assert torch.equal(sampled(comfy, lambda model: model, cfg=2.4 + 1e-9), before)  # the same, but not from the cache
    for loader in (
        node("CheckpointLoaderSimple", ckpt_name="inpainter.safetensors"),
        node("UNETLoader", unet_name="vace.safetensors", weight_dtype="default"),
    ):
        with pytest.raises(ComfyError, match="patches Stable Video Diffusion"):
            comfy.value(patched(comfy)(loader))
