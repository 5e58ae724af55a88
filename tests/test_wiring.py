"""No wire loses the subject: a node gets the video's cameras, or says where to take them from. In a real ComfyUI."""

from dataclasses import replace

import pytest
import torch

from dollyloop.core import load_path, parse_moves
from support.comfy import ComfyError, node
from support.nodes import ours, path_node
from support.plain_dfot import save_checkpoint
from support.raycast import Room

SIZE = (64, 96)
TEXT = "orbit left 10"
OFF_CENTRE = {"subject_x": 0.2, "subject_y": 0.3}


@pytest.fixture(scope="module")
def photo(comfy):
    return comfy.constant(Room(detail=0.5).view(parse_moves("hold").fitted(SIZE), SIZE).image.movedim(0, -1)[None])


@pytest.fixture
def move(comfy):
    return path_node(comfy, TEXT, 3)


def lifted(comfy, image, path, **inputs):
    return ours(
        comfy, "AddView", image=image, depth=comfy.constant({"depth": torch.ones(1, *SIZE)}), path=path, **inputs
    )


def draft(comfy, photo, move, **framing):
    """Frame Photo, Add View, and a Splat Warp that takes the move straight from Camera Path."""
    framed = ours(comfy, "FramePhoto", photo=photo, path=move, **framing)
    view = lifted(comfy, framed, framed[1])
    return framed, view, ours(comfy, "SplatWarp", scene=view, path=move)


def refused(comfy, taker, giver):
    outputs = [each if "Save" in each.class_type else node("TestProbe", value=each) for each in (taker, giver)]
    with pytest.raises(ComfyError, match=rf"\(#{taker.id}\) gets a path .* from the output of \S+ \(#{giver.id}\)"):
        comfy.run(*outputs)


@pytest.mark.parametrize("framing", [OFF_CENTRE, {"width": 32, "height": 64}, {"borders": "inside"}])
@pytest.mark.parametrize("name", ["ScoreVideo", "SaveDataset", "SaveCameraPath"])
def test_what_describes_a_video_refuses_every_path_from_before_its_scene(comfy, photo, move, name, framing):
    framed, view, warped = draft(comfy, photo, move, **framing)
    frames = {} if name == "SaveCameraPath" else {"frames": warped}
    for path in (move, ours(comfy, "CheckPath", scene=view, path=move)[1], framed[1]):
        refused(comfy, ours(comfy, name, path=path, **frames), warped)


def test_splat_warp_gives_the_cameras_to_score_and_to_save(comfy, photo, move):
    _, view, warped = draft(comfy, photo, move, **OFF_CENTRE)
    saver = ours(comfy, "SaveCameraPath", path=warped[5], format="NumPy (.npz)", filename_prefix="wiring/path")
    score = ours(comfy, "ScoreVideo", frames=warped, path=warped[5])
    comfy.run(saver, score)
    saved, bound = load_path(max(comfy.output.glob("wiring/path_*"))), comfy.value(view[1])
    torch.testing.assert_close(saved.world_from_camera, bound["world_from_camera"], atol=1e-4, rtol=0)
    assert (saved.positions - parse_moves(TEXT, 3).positions).abs().max() > 0.1
    seen = saved.intrinsics[-1] @ replace(saved, subject=bound["subject"]).subject_from(-1)
    assert (seen[:2] / seen[2]).tolist() == pytest.approx([0.2, 0.3], abs=1e-3)


def test_a_loops_video_needs_the_path_of_its_end(comfy, photo, move):
    begin = ours(
        comfy, "ChunkLoopBegin", photo=photo, path=move, width=96, height=64, multiple=1, length=2, **OFF_CENTRE
    )
    view = lifted(comfy, begin[9], begin[2], scene=begin[3])
    end = ours(comfy, "ChunkLoopEnd", loop=begin, frames=ours(comfy, "SplatWarp", scene=view, path=view[1]), scene=view)
    refused(comfy, ours(comfy, "ScoreVideo", frames=end, path=move), end)
    comfy.run(ours(comfy, "ScoreVideo", frames=end, path=end[2]), ours(comfy, "SaveCameraPath", path=end[2]))


def test_a_path_that_loses_nothing_is_taken(comfy, photo, move):
    framed, view, warped = draft(comfy, photo, move)
    other_video = node("RepeatImageBatch", image=framed, amount=3)
    own_move = ours(comfy, "SaveCameraPath", path=path_node(comfy, TEXT, 3), filename_prefix="cameras/wiring")
    file = comfy.run(own_move, node("PreviewImage", images=warped)).ui(own_move)["text"][0]
    filed = ours(comfy, "LoadCameraPath", file=file)
    comfy.run(
        node("PreviewImage", images=warped),
        node("PreviewImage", images=draft(comfy, photo, filed)[2]),
        ours(comfy, "SaveCameraPath", path=filed),
        ours(comfy, "SaveDataset", frames=warped, path=move, scene=view),
        ours(comfy, "ScoreVideo", frames=other_video, path=move),
        ours(comfy, "PreviewCameraPath", path=move),
        node("TestProbe", value=ours(comfy, "CameraCtrlPoses", path=move)),
    )


@pytest.mark.parametrize("name", ["WanCamera", "CameraCtrlPoses", "EpipolarAttention"])
@pytest.mark.parametrize("cached", ["the model's", "the photo's"])
def test_a_model_is_not_steered_without_the_subject_whichever_node_came_first(
    comfy, tiny_models, photo, move, name, cached
):
    svd = node("ImageOnlyCheckpointLoader", ckpt_name="svd.safetensors")
    inputs = {"model": svd} if name == "EpipolarAttention" else {"width": 32, "height": 32}
    framed = ours(comfy, "FramePhoto", photo=photo, path=move, **OFF_CENTRE)
    control = ours(comfy, name, path=move, **inputs)
    comfy.value(control if cached == "the model's" else framed)
    refused(comfy, control, framed)
    comfy.value(ours(comfy, name, path=framed[1], **inputs))


@pytest.mark.parametrize("by", ["numbers", "a wire", "a mask"])
def test_a_photo_does_not_go_on_without_its_subject(comfy, photo, move, by):
    subject = {
        "numbers": OFF_CENTRE,
        "a wire": {"subject_x": node("PrimitiveFloat", value=0.2)},
        "a mask": {"subject_mask": comfy.constant(torch.eye(8)[None])},
    }[by]
    framed, view, warped = draft(comfy, photo, move, **subject)
    refused(comfy, lifted(comfy, framed, move), framed)
    refused(comfy, ours(comfy, "FramePhoto", photo=framed, path=move), framed)
    checked = ours(comfy, "CheckPath", scene=view, path=move)[1]
    refused(comfy, ours(comfy, "ChunkLoopBegin", photo=photo, path=checked), framed)

    last_frame = node("ImageFromBatch", image=warped, batch_index=2, length=1)
    comfy.values(lifted(comfy, last_frame, move), ours(comfy, "FramePhoto", photo=framed, path=move, subject_x=0.7))


def test_a_sampler_keeps_the_subject_and_gives_the_lens_of_its_photos(comfy, photo, move, tmp_path):
    name = comfy.put_model("diffusion_models", "wiring.ckpt", save_checkpoint(tmp_path / "wiring.ckpt"))
    model, step = ours(comfy, "LoadDFoT", model_name=name, resolution=16), ours(comfy, "OmniGuidedStep", steps=1)
    framed = ours(comfy, "FramePhoto", photo=photo, path=move, **OFF_CENTRE)
    windows = ours(comfy, "WindowScheduler", path=move)
    for kind, inputs in (
        ("Stitch", {"windows": windows, "step": step, "hold": 0}),
        ("Baseline", {"path": move, "steps": 1}),
    ):
        aimed, plain = (
            ours(comfy, f"{kind}Sampler", model=model, photos=ours(comfy, "PinPhoto", image=image), **inputs)
            for image in (framed, photo)
        )
        refused(comfy, aimed, framed)
        refused(comfy, ours(comfy, "ScoreVideo", frames=plain, path=move), plain)
        reshot = ours(comfy, "AddView", image=plain, depth=comfy.constant(torch.ones(3, 16, 16)), path=move)
        comfy.run(ours(comfy, "SaveCameraPath", path=plain[2]), node("TestProbe", value=reshot[1]))
