"""The scene nodes and the chunk loop, in a real ComfyUI."""

import re
import time

import pytest
import torch

from dollyloop.core import CameraPath, parse_moves, warp
from dollyloop.core.cameras.geometry import invert
from dollyloop.core.filters import resize
from support.comfy import ComfyError, Interrupted, node
from support.nodes import ours, path_node
from support.raycast import Room, psnr

SIZE = (64, 96)
TEXT = "orbit left 10"


def images(comfy, frames):
    return comfy.constant(frames.movedim(1, -1).contiguous())


def truth(fov=None, frames=3):
    path = parse_moves(TEXT, frames, fov=fov).fitted(SIZE)
    return path, *Room(detail=0.5).render(path, SIZE)


def moge(path, depth):
    return {"depth": depth * 5, "intrinsics": path.intrinsics[: len(depth)], "mask": depth > 0}


def da3(path, depth):
    count = len(depth)
    in_pixels = path.intrinsics[:count] * torch.tensor([504, 336, 1])[:, None]  # at the model's own size
    extrinsics = invert(path.world_from_camera[:count])[:, :3] * torch.tensor([1, 1, 1, 5])
    return {"depth": depth * 5, "mode": "multiview", "intrinsics": in_pixels[None], "extrinsics": extrinsics[None]}


def test_the_camera_path_node_equals_the_text_form(comfy):
    first = ours(comfy, "CameraPath", move="dolly in", move__distance=0.3, frames=4, fps=12, fov=40)
    chained = ours(comfy, "CameraPath", move="pan left", move__degrees=20, frames=3, previous=first)
    chain, preset = comfy.values(chained, ours(comfy, "CameraPath", move="panorama", move__laps=2))
    whole = parse_moves("dolly in 0.3, pan left 20", 7, fov=40)
    assert chain["fps"] == 12 and len(preset["intrinsics"]) == 48
    assert all(
        torch.allclose(chain[part], getattr(whole, part), atol=1e-5) for part in ("world_from_camera", "intrinsics")
    )


@pytest.mark.parametrize("kind", ["moge", "da3", "inverse", "linear", "linear, in the path's unit"])
def test_every_kind_of_depth_gives_the_true_frames(comfy, kind):
    path, frames, depths = truth(fov=45 if kind in ("moge", "da3") else None)
    inputs = {"depth_image": kind} if "linear" in kind else {}
    if kind == "inverse":  # stretched to 0..1, at another size
        inverse = resize(1 / depths[:1], (128, 192), "nearest-exact")
        depth = ((inverse - inverse.min()) / (inverse.max() - inverse.min()))[..., None].repeat(1, 1, 1, 3)
        inputs = {"depth_range": float(inverse.max() / inverse.min())}
    elif "linear" in kind:
        depth = depths[:1, ..., None].repeat(1, 1, 1, 3) * (1 if "unit" in kind else 100)
    else:
        depth = {"moge": moge, "da3": da3}[kind](path, depths[:1])
    moves = path_node(comfy, TEXT, 3)
    view = ours(comfy, "AddView", image=images(comfy, frames[:1]), depth=comfy.constant(depth), path=moves, **inputs)
    warped = ours(comfy, "SplatWarp", scene=view, path=moves)
    result, holes, fitted = comfy.values(warped, warped[1], view[1])
    assert torch.allclose(fitted["intrinsics"], path.intrinsics, atol=1e-4)
    assert psnr(result.movedim(-1, 1)[2], frames[2], holes[2] == 0) > 25 and 0.05 < holes[2].mean() < 0.4


@pytest.mark.parametrize("geometry", ["mask", "sky"])
def test_sky_is_infinitely_far(comfy, geometry):
    _, frames, depths = truth()
    sky = torch.zeros(1, *SIZE)
    sky[:, :16] = 1
    depth = comfy.constant({"depth": depths[:1], geometry: sky if geometry == "sky" else sky == 0})
    (view,) = comfy.value(
        ours(comfy, "AddView", image=images(comfy, frames[:1]), depth=depth, path=path_node(comfy, TEXT, 3))
    )["views"]
    assert view["depth"][:12].isinf().all() and view["depth"][20:].isfinite().all()


def test_a_painted_sky_goes_behind_everything(comfy):
    photo, mask = torch.full((1, 3, *SIZE), 0.2), torch.zeros(1, *SIZE)
    photo[:, 2, :16], mask[:, :14] = 0.9, 1
    inputs = {"depth": comfy.constant({"depth": torch.ones(1, *SIZE)}), "path": path_node(comfy, TEXT, 3)}
    scene = ours(comfy, "AddView", image=images(comfy, photo), sky=comfy.constant(mask), **inputs)
    (view,) = comfy.value(scene)["views"]
    assert view["depth"][:15].min() > 1.3 * view["depth"][17:].max()


@pytest.mark.parametrize(("borders", "stays"), [("auto", True), ("fill", False)])
def test_frame_photos_borders_reach_the_warp_by_either_path(comfy, borders, stays):
    photo, pan = images(comfy, truth()[1][:1]), path_node(comfy, "pan left 8", 3)  # whose frames no depth changes
    framed = ours(comfy, "FramePhoto", photo=photo, path=pan, borders=borders)
    view = ours(comfy, "AddView", image=framed, depth=comfy.constant({"depth": torch.ones(1, *SIZE)}), path=framed[1])
    warps = [ours(comfy, "SplatWarp", scene=view, path=each[1]) for each in (view, framed)]
    late, early, video, cameras = comfy.values(warps[0][1], warps[1][1], warps[1], warps[1][5])
    assert torch.equal(late, early) and bool(late.any()) != stays
    path = CameraPath(cameras["world_from_camera"], cameras["intrinsics"])
    assert psnr(video.movedim(-1, 1), Room(detail=0.5).render(path, SIZE)[0], late == 0) > 25


@pytest.mark.parametrize("kind", ["image", "moge", "estimate"])
def test_depth_of_another_shape_is_refused(comfy, tiny_models, kind):
    path, frames, depths = truth()
    square = comfy.constant(torch.rand(1, 64, 64, 1).repeat(1, 1, 1, 3))
    depth = {
        "image": square,
        "moge": comfy.constant(moge(path, depths[:1, :, :64])),
        "estimate": ours(comfy, "EstimateDepth", depth_model=ours(comfy, "LoadDepthModel", model="tiny"), image=square),
    }[kind]
    inputs = {"image": images(comfy, frames[:1]), "depth": depth}
    for taker in (ours(comfy, "AddView", **inputs, path=path_node(comfy, TEXT, 3)), ours(comfy, "PinPhoto", **inputs)):
        with pytest.raises(ComfyError, match="depth is 64x64 and its picture 96x64"):
            comfy.value(taker)


def test_nearest_is_set_on_add_view_or_on_estimate_depth(comfy, tiny_models):
    image, model = images(comfy, truth()[1][:1]), ours(comfy, "LoadDepthModel", model="tiny")

    def closest(on_estimate, on_view):
        """As a share of the subject's distance, and for 97% of the picture."""
        depth = ours(comfy, "EstimateDepth", depth_model=model, image=image, nearest=on_estimate)
        inputs = {"depth": depth, "depth_range": 100, "nearest": on_view, "path": path_node(comfy, TEXT, 3)}
        return float(comfy.value(ours(comfy, "AddView", image=image, **inputs))["views"][0]["depth"].quantile(0.03)) / 3

    assert closest(0, 0.55) == closest(0.55, 0) < 0.85
    assert 0.9 <= closest(0.9, 0.55) == closest(0.55, 0.9) < closest(0, 0.95) < 1 and closest(0, 0.95) >= 0.95


def test_splat_warps_memory_guard_counts_its_outputs(comfy):
    path, frames, depths = truth()
    inputs = {"image": images(comfy, frames[:1]), "depth": comfy.constant(moge(path, depths[:1]))}
    view = ours(comfy, "AddView", **inputs, path=path_node(comfy, TEXT, 3))
    warped = ours(comfy, "SplatWarp", scene=view, path=view[1])
    video, holes, depth, invented = comfy.values(*(warped[slot] for slot in (0, 1, 2, 4)))
    taken = sum(each.nbytes for each in (video, holes, depth[..., 0], invented)) / holes.numel()  # depth is one plane

    huge = ours(comfy, "FramePhoto", photo=inputs["image"], path=path_node(comfy, "hold", 1), width=3000, height=2000)
    with pytest.raises(ComfyError, match="100000 frames of 3000x2000 take") as refused:
        comfy.value(ours(comfy, "SplatWarp", scene=view, path=path_node(comfy, "hold", 99_999, previous=huge[1])))
    assert int(re.search(r"take (\d+) GB", str(refused.value))[1]) * 1e9 >= taken * 100_000 * 3000 * 2000


def test_depth_anything_3_places_several_photos(comfy):
    path, frames, depths = truth()
    inputs = {"image": images(comfy, frames), "depth": comfy.constant(da3(path, depths)), "role": "photo"}
    scene = comfy.value(ours(comfy, "AddView", **inputs, path=path_node(comfy, "hold", 9)))["views"]
    assert torch.allclose(torch.stack([view["world_from_camera"] for view in scene]), path.world_from_camera, atol=0.01)


def test_a_clip_is_reshot_and_the_warp_gives_its_outputs(comfy):
    _, frames, depths = truth()
    clip, moves = frames[:1] * torch.tensor([1, 0.7, 0.4]).view(3, 1, 1, 1), path_node(comfy, TEXT, 3, fps=8)
    depth = comfy.constant(depths[:1].repeat(3, 1, 1))
    view = ours(comfy, "AddView", image=images(comfy, clip), depth=depth, path=moves, depth_image="linear")
    warped = ours(comfy, "SplatWarp", scene=view, path=moves, fill="grey")
    result, holes, near, fps = comfy.values(*(warped[slot] for slot in range(4)))
    assert psnr(result.movedim(-1, 1)[2], frames[2] * 0.4, holes[2] == 0) > 35
    assert (result[holes > 0] == 0.5).all() and fps == 8
    assert float(near[0, 32, 48, 0] / near[0, 10, 48, 0]) == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(
    ("count", "depth", "message"),
    [
        (2, torch.ones(2, 8, 8, 3), "a batch of images is a clip"),
        (2, torch.ones(1, 8, 8, 3), "2 images and 1 depth maps"),
        (1, torch.rand(1, 8, 8, 3), "in colour"),
        (1, {"image": torch.ones(1)}, "holds no depth"),
        (1, {"points": torch.ones(1, 8, 16, 3), "depth": torch.ones(1, 8, 16)}, "360-degree panorama"),
    ],
)
def test_add_view_explains_bad_input(comfy, count, depth, message):
    image = comfy.constant(torch.rand(count, 8, 8, 4))
    with pytest.raises(ComfyError, match=message):
        comfy.value(ours(comfy, "AddView", image=image, depth=comfy.constant(depth), path=path_node(comfy, TEXT, 5)))


@pytest.mark.parametrize("name", ["../checkpoints", "/etc", "custom_nodes/dollyloop", "a/../..", "C:\\models", ""])
def test_a_depth_model_is_a_hub_id_or_lies_in_its_folder(comfy, name):
    with pytest.raises(ComfyError, match="neither a folder in models/depth nor a hub id"):
        comfy.value(ours(comfy, "LoadDepthModel", model=name))


def test_frame_photo_takes_the_subject_from_a_mask(comfy):
    mask = torch.zeros(1, 50, 100)
    mask[:, 10:21, 70:81] = 1
    inputs = {"photo": comfy.constant(torch.rand(1, 100, 200, 3)), "subject_mask": comfy.constant(mask)}
    framed = ours(comfy, "FramePhoto", **inputs, path=path_node(comfy, TEXT, 3), width=100)
    photo, path = comfy.values(framed, framed[1])
    assert photo.shape == (1, 50, 100, 3) and path["framing"]["subject"] == pytest.approx([0.755, 0.31])


def draft_loop(comfy, frames, text=TEXT, fov=None, **inputs):
    """Begin, and a body that only warps, with MoGe's geometry as its depth."""
    path, pictures, depths = truth(fov)
    inputs = {"width": SIZE[1], "height": SIZE[0], "multiple": 1, **inputs}
    begin = ours(
        comfy, "ChunkLoopBegin", photo=images(comfy, pictures[:1]), path=path_node(comfy, text, frames), **inputs
    )
    depth = comfy.constant(moge(path, depths[:1]))
    view = ours(comfy, "AddView", image=begin[1], depth=depth, path=begin[2], scene=begin[3])
    return begin, view, ours(comfy, "SplatWarp", scene=view, path=view[1])


def ended(comfy, begin, view, frames):
    return ours(comfy, "ChunkLoopEnd", loop=begin, frames=frames, scene=view)


def test_the_loop_gives_the_frames_asked_for_with_the_geometrys_lens(comfy):
    begin, view, warped = draft_loop(comfy, 11, fov=45, length=5)
    end, preview = ended(comfy, begin, view, warped), node("PreviewImage", images=begin[1])
    result = comfy.run(preview, node("TestProbe", value=end))
    assert len(result.images()) == 3  # the preview in the body ran for every chunk
    assert "chunk 3 of 3" in comfy.log
    frames, fps, cameras, scene = comfy.values(*(end[slot] for slot in range(4)))
    path = truth(45, 11)[0]
    expected = warp([Room(detail=0.5).view(path, SIZE)], path)
    assert psnr(frames.movedim(-1, 1), expected.image, ~expected.holes()) > 30
    assert psnr(frames.movedim(-1, 1), truth(45, 11)[1], ~expected.holes()) > 25
    assert fps == 24 and torch.allclose(cameras["intrinsics"], path.intrinsics, atol=1e-4) and len(scene["views"]) == 3
    assert end.id in comfy.run(node("TestProbe", value=end)).cached


def test_eighty_chunks_and_a_single_frame(comfy):
    for frames in (81, 1):
        begin, *_ = draft_loop(comfy, frames, length=2)
        held = node("RepeatImageBatch", image=begin[1], amount=begin[7])
        video = comfy.value(ours(comfy, "ChunkLoopEnd", loop=begin, frames=held))
        assert torch.allclose(video.movedim(-1, 1), truth()[1][:1].expand(frames, -1, -1, -1), atol=0.01)
        assert len(video) == frames


def test_a_wire_that_leaves_the_loop_is_refused_before_the_first_chunk(comfy):
    begin, view, warped = draft_loop(comfy, 20)
    with pytest.raises(ComfyError, match="first chunk only") as refused:
        comfy.value(node("ImageBatch", image1=ended(comfy, begin, view, warped), image2=warped))
    assert refused.value.node_type == "DollyLoopChunkLoopBegin"


@pytest.mark.parametrize("loose", ["Begin", "End", "End, with Begin from the cache"])
def test_a_loop_that_would_lose_its_scene_is_refused(comfy, loose):
    begin, view, warped = draft_loop(comfy, 20, seed=len(loose))
    if "cache" in loose:
        comfy.value(begin[1])
    if loose == "Begin":
        del view.inputs["scene"]
    end = ours(comfy, "ChunkLoopEnd", loop=begin, frames=warped, **({"scene": view} if loose == "Begin" else {}))
    source, target = (begin, view) if loose == "Begin" else (view, end)
    with pytest.raises(ComfyError, match=rf"from \S+ \(#{source.id}\) to \S+ \(#{target.id}\)") as refused:
        comfy.value(end)
    assert refused.value.node_type.endswith("End" if "cache" in loose else "Begin")
    begin.inputs["length"] = 20  # one chunk has nothing to lose
    assert len(comfy.value(end)) == 20


def test_a_chunk_of_the_wrong_size_or_a_batch_of_photos_is_refused(comfy):
    begin, view, warped = draft_loop(comfy, 20)
    with pytest.raises(ComfyError, match=r"Chunk 1 came back as 13 frames .* length from Chunk Loop Begin"):
        comfy.value(ended(comfy, begin, view, node("ImageFromBatch", image=warped, batch_index=0, length=13)))
    with pytest.raises(ComfyError, match="a batch of 2 images"):
        comfy.value(
            ours(comfy, "ChunkLoopBegin", photo=comfy.constant(torch.rand(2, 8, 8, 3)), path=path_node(comfy, TEXT, 3))
        )


def test_an_empty_scene_and_broken_pixels_are_explained(comfy):
    begin, *_ = draft_loop(comfy, 3)
    with pytest.raises(ComfyError, match="through Add View first"):
        comfy.value(ours(comfy, "SplatWarp", scene=begin[3], path=begin[2]))
    for frames in (torch.full((1, 8, 8, 3), torch.nan), torch.zeros(0, 8, 8, 3)):
        with pytest.raises(ComfyError, match="run it in float32"):
            comfy.value(ours(comfy, "LabAnchor", frames=comfy.constant(frames), reference=begin[1]))


def test_a_cancelled_loop_leaves_the_server_usable(comfy):
    begin, view, warped = draft_loop(comfy, 4000, "pan left 40")
    queued = comfy.queue(node("TestProbe", value=ended(comfy, begin, view, warped)))
    while "chunk 2 of 308" not in comfy.log and comfy.request("/prompt")["exec_info"]["queue_remaining"]:
        time.sleep(0.02)
    comfy.interrupt()
    with pytest.raises(Interrupted):
        comfy.wait(queued)
    video = comfy.value(ended(comfy, *draft_loop(comfy, 16)))
    distances = torch.cdist(video.movedim(-1, 1).flatten(1), truth(frames=16)[1].flatten(1), p=1)
    assert distances.argmin(1).tolist() == list(range(16))  # each frame is most like the true one of its number
