"""One prompt that runs every node of the pack on tiny networks, and a watch on what the nodes do."""

from contextlib import contextmanager
from functools import partial

import torch

from dollyloop.core import frame_photo, parse_moves, read_photo, save_path
from dollyloop.core.scene.framing import first_frame

from .comfy import node
from .comfy_source import CHECKOUT
from .nodes import ours, path_node
from .places import LEFT, RIGHT, cameras, photographed, room
from .plain_dfot import save_checkpoint

MOVE = "orbit left 12"


def sample_photo(size):  # (3, H, W)
    photo, path = frame_photo(read_photo(CHECKOUT / "examples" / "coffee.jpg").image, parse_moves("hold"), size)
    return first_frame(photo, path.framing)


@contextmanager
def watching(comfy, mode):
    """Watch our nodes' "time" or their "inputs". Gives a function that runs a prompt and returns what was seen."""

    def run(*outputs, within=None):
        sinks = (node("TestSink", value=each) for each in outputs if comfy.object_info[each.class_type]["output"])
        comfy.run(within or {}, *sinks, *outputs, timeout=3600)
        return comfy.request("/test/watch", {"mode": "report"})

    comfy.request("/test/watch", {"mode": mode})
    try:
        yield run
    finally:
        comfy.request("/test/watch", {"mode": "stop"})


def loaded_photo(comfy, size):
    return node("LoadImage", image=comfy.put_image(f"coffee {size[1]}x{size[0]}.png", sample_photo(size)))


def chunk_loop(comfy, size, frames, *, whole_recipe=False):
    """A loop of our own nodes alone, in which the warp stands for the video model, and for the inpainter."""
    add = partial(ours, comfy)
    sides = {"height": size[0], "width": size[1], "multiple": 2}
    begin = add("ChunkLoopBegin", photo=loaded_photo(comfy, size), path=path_node(comfy, MOVE, frames), **sides)
    estimate = partial(add, "EstimateDepth", depth_model=add("LoadDepthModel", model="tiny"))
    scene = add("AddView", image=begin[1], depth=estimate(image=begin[1]), path=begin[2], scene=begin[3])
    if whole_recipe:
        inner = add("InpaintLoopBegin", scene=add("CheckChunks", loop=begin, scene=scene), path=begin[2])
        scene = add("InpaintLoopEnd", loop=inner, image=inner[1], depth=estimate(image=inner[1]))
    video = add("SplatWarp", scene=scene, path=begin[2])
    return add("ChunkLoopEnd", loop=begin, frames=video, scene=scene, mend_seams=whole_recipe)


def whole_shot(comfy, frames):
    add, path = partial(ours, comfy), path_node(comfy, f"{MOVE}, loop", frames)
    video, masks = (comfy.constant(torch.rand(frames, 16, 32, *channels)) for channels in ([3], []))
    return add("WholeShotVideo", frames=add("WholeShotControl", frames=video, masks=masks, path=path), path=path)


def photo_nodes(comfy, size, frames):
    """The last nodes of a prompt that has all that work on a photo. It needs the tiny depth model and SVD."""
    add = partial(ours, comfy)
    sides = {"height": size[0], "width": size[1]}
    photo = add("FramePhoto", photo=loaded_photo(comfy, size), path=path_node(comfy, MOVE, frames), **sides)
    depth = add("EstimateDepth", depth_model=add("LoadDepthModel", model="tiny"), image=photo)
    scene = add("AddView", image=photo, depth=depth, path=photo[1])
    path = scene[1]
    video = add("SplatWarp", scene=add("FillHoles", scene=scene, path=path), path=path)
    last = add("SplatWarp", scene=scene, path=add("FarthestView", scene=scene, path=path), fill="grey")
    return [
        add("LabAnchor", frames=video, reference=video, holes=video[1]),
        add("LabAnchor", frames=last, reference=photo, method="histogram"),
        add("CheckPath", scene=scene, path=path),
        add("PreviewCameraPath", scene=scene, path=path),
        add("CameraKeyframes", photo=photo, depth=depth, frames=frames),
        add("ScoreVideo", frames=video, path=path, use_dino=False),
        add("SaveDataset", frames=video, path=path, scene=scene, filename_prefix="every node/dataset"),
        add("EpipolarAttention", model=node("ImageOnlyCheckpointLoader", ckpt_name="svd.safetensors"), path=path),
    ]


def camera_nodes(comfy, size, poses):
    add = partial(ours, comfy)
    save_path(parse_moves(MOVE, poses), comfy.input / "every node" / f"{poses}.glb")
    path = add("LoadCameraPath", file=f"every node/{poses}.glb")
    views = {f"cameras__camera{index}": comfy.constant(_viewer_camera(index)) for index in range(2)}
    return [
        add("SaveCameraPath", path=path, filename_prefix="every node/path"),
        add("WanCamera", path=path, height=size[0], width=size[1], length=min(poses, 81)),
        add("CameraCtrlPoses", path=path),
        add("PathFrom3DCameras", **views, frames=poses),
    ]


def stitching_model(comfy):
    if not (file := comfy.models / "diffusion_models" / "tiny DFoT.ckpt").exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        save_checkpoint(file)
    return ours(comfy, "LoadDFoT", model_name=file.name, resolution=16)


def walk_nodes(comfy, size, frames):
    add, photos = partial(ours, comfy), photographed(room(), cameras(LEFT, RIGHT, size=size), size)[0]
    both = comfy.constant(torch.stack(photos).movedim(1, -1))
    scene = add("JoinPhotos", photos__photo0=both, depth_model=add("LoadDepthModel", model="tiny"))
    return [add("WalkThrough", scene=scene, frames=frames)]


def stitching_nodes(comfy, frames):
    add, model, path = partial(ours, comfy), stitching_model(comfy), path_node(comfy, "pan left 90", frames)
    shared = {"model": model, "photos": add("PinPhoto", image=loaded_photo(comfy, (64, 64)))}
    return [
        add("StitchSampler", **shared, windows=add("WindowScheduler", path=path), step=add("OmniGuidedStep", steps=2)),
        add("BaselineSampler", **shared, path=path, steps=2),
    ]


def _viewer_camera(x):
    return {"position": {"x": x, "y": 0, "z": 3}, "target": {"x": 0, "y": 0, "z": 0}, "fov": 40}
