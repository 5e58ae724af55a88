"""The test client itself: the other tests trust what it reports."""

import pytest
import torch

from support.comfy import ComfyError, node


def test_values_go_in_and_come_out_exactly(comfy):
    images = torch.rand(2, 8, 8, 3)
    assert torch.equal(comfy.value(node("ImageInvert", image=comfy.constant(images))), 1 - images)


def test_saved_images_and_videos_come_back_as_tensors(comfy):
    photo = torch.tensor([1.0, 0.0, 0.0])[:, None, None].expand(3, 32, 48)
    frames = node("RepeatImageBatch", image=node("LoadImage", image=comfy.put_image("red.png", photo)), amount=3)
    video = node("CreateVideo", images=frames, fps=8)
    saved = node("SaveVideo", video=video, filename_prefix="red", format="auto", codec="auto")
    result = comfy.run(node("PreviewImage", images=frames), saved)
    assert torch.equal(result.images(), photo.expand(3, -1, -1, -1))
    assert (result.video() - photo).abs().max() < 0.1


def test_refused_and_failed_prompts_raise_the_reason(comfy):
    with pytest.raises(ComfyError, match="Invalid image file"):
        comfy.value(node("LoadImage", image="absent.png"))
    with pytest.raises(ComfyError, match="unsupported operand") as failure:
        comfy.value(node("ImageInvert", image=comfy.constant("text")))
    assert failure.value.node_type == "ImageInvert"
