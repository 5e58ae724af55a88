"""The pack in a ComfyUI that was started with the flags that users of small cards give it."""

import pytest
import torch

from dollyloop.core import anchor_color, anchor_to_draft
from support import every_node
from support.comfy import node, running_comfy
from support.motion import COFFEE, assert_shows
from support.nodes import edit, key_of, ours, path_node, tiny_template


@pytest.fixture(scope="module")
def frugal(comfy, tiny_models):
    """ComfyUI refuses --novram beside --cpu, so a test node sets that state instead."""
    with running_comfy("--fp16-intermediates") as server:
        for folder in ("depth", "checkpoints"):
            server.put_model(".", folder, comfy.models / folder)
        yield server


def test_the_nodes_take_half_precision_images(frugal):
    size = (48, 64)
    assert frugal.value(every_node.loaded_photo(frugal, size)).dtype == torch.float16
    outputs = [*every_node.photo_nodes(frugal, size, 4), *every_node.stitching_nodes(frugal, 4)]
    with every_node.watching(frugal, "inputs") as run:
        assert [call for call in run(*outputs)["calls"] if call["changed"]] == []

    pictures = torch.rand(2, 1, 3, 16, 16, generator=torch.Generator().manual_seed(0)).half()
    inputs = dict(zip(("frames", "reference"), (frugal.constant(each.movedim(1, -1)) for each in pictures)))
    frames, reference = pictures.float()
    expected = {"shared pixels": anchor_to_draft(frames, reference), "histogram": anchor_color(frames, reference[0])}
    for method, anchored in expected.items():
        torch.testing.assert_close(
            frugal.value(ours(frugal, "LabAnchor", **inputs, method=method)).movedim(-1, 1), anchored
        )


def test_the_svd_template_runs(frugal):
    prompt = tiny_template("SVD")
    edit(prompt, "LoadImage", image=frugal.put_input("coffee.jpg", COFFEE))
    edit(prompt, "DollyLoopCameraPath", frames=4, move__degrees=12)
    edit(prompt, "DollyLoopChunkLoopBegin", width=64, height=64, length=3)
    edit(prompt, "SplitSigmas", step=24)
    (video,) = frugal.values([key_of(prompt, "DollyLoopChunkLoopEnd"), 0], within=prompt)
    assert video.shape == (4, 64, 64, 3) and video.isfinite().all()
    assert_shows(video[0].movedim(-1, 0))


def test_our_networks_reach_the_card_under_novram(frugal):
    assert frugal.value(node("TestLoadOnCard")) == ["meta"]


def test_splat_warp_asks_for_the_room_of_its_outputs(frugal):
    path, depth = path_node(frugal, "pan left 5", 7), frugal.constant({"depth": torch.ones(1, 48, 64)})
    view = ours(frugal, "AddView", image=every_node.loaded_photo(frugal, (48, 64)), depth=depth, path=path)
    main, card = frugal.value(node("TestRoomAskedFor", scene=view, path=path))
    assert main >= card >= 7 * 48 * 64 * 4 * (3 + 1 + 1 + 1)  # colour, depth and two masks, as floats
