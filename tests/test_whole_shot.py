"""Whole shots on Wan, and the templates that only make or save a warp, in a real ComfyUI."""

import re
from itertools import pairwise

import pytest
import torch

from dollyloop.core import DollyLoopError, parse_moves
from dollyloop.core.scene.warp import holes_to_inpaint
from dollyloop.core.smallstep.whole_shot import check_control, control_order, finished_shot
from support.comfy import api_twin, node, nodes_of
from support.motion import COFFEE, assert_pans_right, assert_shows
from support.nodes import edit, key_of, with_tiny_models
from support.raycast import Room, psnr
from support.stand_ins import jumps, redraw

SIZE = (32, 48)


def small(comfy, name, text, frames, size=SIZE):
    prompt = with_tiny_models(api_twin(name))
    edit(prompt, "LoadImage", image=comfy.put_input("coffee.jpg", COFFEE))
    edit(prompt, "DollyLoopCameraPath", move="several moves (text)", move__text=text, frames=frames, easing="linear")
    edit(prompt, "DollyLoopFramePhoto", width=size[1], height=size[0])
    edit(prompt, "KSampler", steps=1)
    comfy.value(node("TestSpied"))
    return prompt


@pytest.mark.parametrize(
    ("text", "frames", "order"),
    [
        ("hold", 1, [0]),
        ("pan left 9", 5, [0, 1, 2, 3, 4]),
        ("pan left 9", 6, [0, 1, 2, 3, 4, 5, 5, 5, 5]),
        ("pan left 9, loop", 3, [0, 1, 2] * 3),
        ("pan left 9, loop", 12, [*range(12), *range(9)]),
    ],
)
def test_any_length_goes_in_as_4n_plus_1_and_comes_out_as_it_was(text, frames, order):
    path = parse_moves(text, frames).fitted(SIZE)
    video = Room().render(path, SIZE)[0]
    assert control_order(path).tolist() == order
    assert psnr(finished_shot(video[order], path), video) > 60


def test_a_closed_shot_has_no_jump_though_the_model_drifts():
    size = (96, 128)
    path = parse_moves("orbit left 8, loop", 24).fitted(size)
    truth, depths = Room().render(path, size)
    control = truth[control_order(path)]
    drawn = redraw(control, control[0], path, 0)
    cut, closed = (jumps(each, path, depths) for each in (drawn[:24], finished_shot(drawn, path)))
    assert cut[0] > 4 * cut.median() and closed.max() < 1.2 * cut[1:].max()


def test_frames_that_do_not_fit_the_shot_are_refused():
    path = parse_moves("hold", 6)
    with pytest.raises(DollyLoopError, match=r"gave 13 frames, but its control video had 9; .* Trim Video Latent"):
        finished_shot(torch.zeros(13, 3, 4, 4), path)
    for count, size, message in ((5, SIZE, "5 frames or masks for a path of 6"), (6, (30, 48), "multiples of 16")):
        with pytest.raises(DollyLoopError, match=message):
            check_control(count, size, path)


def test_each_window_gets_its_own_control_and_the_reference_and_one_spans_the_seam(comfy, tiny_models):
    prompt = small(comfy, "Photo to video - Wan whole shot", "orbit left 12, loop", 25)
    edit(prompt, "WanContextWindowsManual", context_length=17, context_overlap=8)
    video = comfy.run(prompt).video()
    windows = [call["vace_context"][0, 0] for call in comfy.value(node("TestSpied")) if "vace_context" in call]
    sockets = [[key_of(prompt, "DollyLoopWholeShotControl"), 0], [key_of(prompt, "DollyLoopSplatWarp"), 0]]
    control, warped = comfy.values(*sockets, within=prompt)
    assert video.shape == (25, 3, *SIZE) and not any(torch.equal(*pair) for pair in pairwise([*video, video[0]]))
    assert torch.equal(control, torch.cat([warped, warped[:8]]))

    edit(prompt, "WanContextWindowsManual", context_length=81)  # one window, which holds the whole control
    comfy.value(node("TestSpied"))
    comfy.run(prompt)
    (whole,) = (call["vace_context"][0, 0] for call in comfy.value(node("TestSpied")) if "vace_context" in call)
    assert whole.shape[1] == 1 + 9 and not whole[32:, 0].any() and whole[32:, 4].any()  # the reference has no mask
    distances = [torch.cdist(*(each.movedim(1, 0).flatten(1) for each in (window, whole)), p=1) for window in windows]
    assert all(each.amin(1).max() == 0 for each in distances)
    latents = [each.argmin(1).tolist() for each in distances]
    assert len(latents) > 2 and {index for each in latents for index in each} == set(range(10))
    assert all(each[0] == 0 and each[1:] == list(range(each[1], each[-1] + 1)) for each in latents)
    # After the reference and frame 0, each latent holds four frames. The last is in number 7, and frame 0 again in 8.
    assert any({7, 8} <= set(each) for each in latents)


def test_the_whole_shot_template_holds_81_frames_and_the_reference_in_one_window():
    prompt = api_twin("Photo to video - Wan whole shot")
    (windows,) = (each["inputs"] for each in nodes_of(prompt, "WanContextWindowsManual"))
    assert (windows["context_length"] - 1) // 4 == (81 - 1) // 4 + 1 and not windows["closed_loop"]


@pytest.mark.parametrize("name", ["Wan whole shot", "Wan VACE", "Wan Uni3C", "Wan Fun Camera"])
def test_wan_samples_with_euler_against_its_own_negative_prompt(name):
    prompt = api_twin(f"Photo to video - {name}")
    assert {each["inputs"]["sampler_name"] for each in nodes_of(prompt, "KSampler")} == {"euler"}
    assert any("过曝" in each["inputs"]["text"] for each in nodes_of(prompt, "CLIPTextEncode"))


def test_uni3c_is_steered_by_the_warp(comfy, tiny_models):
    videos = []
    for text in ("pan right 8", "pan left 8"):
        prompt = small(comfy, "Photo to video - Wan Uni3C", text, 4)
        (steering,), (saver,) = (nodes_of(prompt, each) for each in ("WanUni3CControlnetApply", "CreateVideo"))
        control, video = comfy.values(steering["inputs"]["render_video"], saver["inputs"]["images"], within=prompt)
        videos.append(video)
    assert control.shape == (5, *SIZE, 3) and video.shape == (4, *SIZE, 3)
    assert (control[-1, :, :4] == 0.5).all() and not torch.equal(*videos)  # nothing else tells the model of the move


def test_the_draft_on_moge_takes_its_lens(comfy):
    prompt = small(comfy, "Photo to video - draft on MoGe", "pan right 8", 5, (64, 96))
    edit(prompt, "DollyLoopFramePhoto", borders="fill")
    (view,) = nodes_of(prompt, "DollyLoopAddView")
    assert prompt[view["inputs"]["depth"][0]]["inputs"]["image"] == view["inputs"]["image"]
    lens = torch.tensor([[[1.5, 0, 0.5], [0, 2.25, 0.5], [0, 0, 1]]])
    view["inputs"]["depth"] = comfy.constant({"depth": torch.ones(1, 64, 96), "intrinsics": lens})
    video = comfy.run(prompt).video()
    assert_shows(video[0])
    assert_pans_right(video, 8, 1.5)


def test_control_frames_masks_and_depth_are_saved_with_the_rim_asked_for(comfy, tiny_models):
    prompt, areas = small(comfy, "Photo to control frames", "pan right 8", 3, (64, 96)), []
    for rim in (0, 10):
        edit(prompt, "DollyLoopSplatWarp", rim=rim)
        result = comfy.run(prompt)
        savers = {re.sub(".*/", "", entry["inputs"].get("filename_prefix", "")): key for key, entry in prompt.items()}
        frames, masks, depth = (result.images(savers[name]) for name in ("frames", "masks", "depth"))
        assert frames.shape == masks.shape == depth.shape == (3, 3, 64, 96) and depth[0].std() > 0.01
        assert_shows(frames[0])
        assert (frames[masks > 0] - 0.5).abs().max() < 0.01
        areas.append(int(masks[2, 0, 32].sum()))
    assert areas[0] > 8 and areas[1] - areas[0] == pytest.approx(6.4, abs=1)


def test_the_rim_is_round():
    unknown = torch.zeros(200, 200, dtype=torch.bool)
    unknown[99:102, 99:102] = unknown[10] = True  # a hole, and a sliver
    holes = holes_to_inpaint(unknown, 0.1)
    assert holes[100, 121] and holes[114, 114] and not holes[100, 123] and not holes[118, 118] and not holes[10].any()
    assert holes_to_inpaint(unknown, 0).sum() == 9
