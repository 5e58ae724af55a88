"""The nodes, queued through /prompt in a real ComfyUI and timed inside it by tests/packs/watch.py."""

import re
from collections import Counter, defaultdict

import common
import torch

from support import every_node
from support.comfy import node, prompt_of, running_comfy
from support.nodes import edit, tiny_template
from support.tiny_hub import save_depth_model

from . import Target, label, tenfold, worst

_NOTICEABLE = 0.005  # seconds


def everything(scale, folder):
    # The classic cache drops a prompt's results when the next one comes, so that the cases do not add up in memory.
    with running_comfy("--cache-classic", cpu=not torch.cuda.is_available()) as comfy:
        seconds = re.search(r"([\d.]+) seconds: .*dollyloop$", comfy.log, re.MULTILINE)[1]
        yield Target("The pack's share of ComfyUI's start, s, from its log", float(seconds), 0.2)
        comfy.put_model("depth", "tiny", save_depth_model(folder / "depth"))
        comfy.run(node("TestWriteModels"))
        yield from _nodes(comfy, scale)
        yield from _loop(comfy, scale)
        yield from _second_queue(comfy)


def _timed(comfy, *outputs):
    with every_node.watching(comfy, "time") as run:
        return run(*outputs)["calls"]


def _node_times(comfy, scale, size, frames):
    """For each kind of node, its seconds in core/ and in nodes/."""
    outputs = every_node.photo_nodes(comfy, size, frames)
    if size == scale.small:
        poses = frames * scale.poses // scale.many if frames > scale.few else frames
        outputs += every_node.camera_nodes(comfy, size, poses) + every_node.stitching_nodes(comfy, frames)
    times = defaultdict(Counter)
    for call in _timed(comfy, *outputs):
        times[call["type"].removeprefix("DollyLoop")].update(core=call["core"], nodes=call["nodes"])
    return times


def _nodes(comfy, scale):
    _node_times(comfy, scale._replace(small=(48, 64)), (48, 64), 4)  # the first use imports libraries
    columns = {label(*case): _node_times(comfy, scale, *case) for case in scale.cases}
    _, shorter, longer, _ = columns.values()

    def cell(time):
        return f"{1000 * time['core']:.0f} + {1000 * time['nodes']:.1f}" if time else ""

    rows = [[name, *(cell(times.get(name)) for times in columns.values())] for name in sorted(longer)]
    common.table(["Node: ms in core + ms added", *columns], rows)
    print(f"\nThe camera nodes get up to {scale.poses} poses, and the samplers 16x16 frames.")
    print(f"Where a node adds under {1000 * _NOTICEABLE:.0f} ms, the targets below leave its share out.")
    print("What a node adds includes previews, and ComfyUI's loading of a network; tiny networks make both loom large.")
    shares = [
        Target(f"{name}, {case}: % added to core", 100 * time["nodes"] / max(time["core"], 1e-9), 10)
        for case, times in columns.items()
        for name, time in times.items()
        if time["nodes"] > _NOTICEABLE
    ]
    yield from worst(shares)
    yield tenfold("All nodes together", *(sum(time.total() for time in each.values()) for each in (shorter, longer)))


def _loop(comfy, scale):
    rows = []
    for size, frames in scale.cases:
        calls = _timed(comfy, every_node.chunk_loop(comfy, size, frames))
        ends = [call for call in calls if call["type"] == "DollyLoopChunkLoopEnd"]
        start = next(call["start"] for call in calls if call["type"] == "DollyLoopChunkLoopBegin")
        ours = sum(call["end"] - call["start"] for call in calls if call["start"] >= start)
        held, video = ends[-1]["loop_bytes"] / 1e6, frames * size[0] * size[1] * 12 / 1e6
        rows.append([label(size, frames), len(ends), ours, ends[-1]["end"] - start - ours, round(held), round(video)])
    common.table(["Chunk loop", "chunks", "our nodes, s", "the host, s", "our last state, MB", "the video, MB"], rows)
    _, shorter, longer, _ = rows
    yield tenfold("The loop's nodes", shorter[2], longer[2])
    growth = (longer[4] - shorter[4]) / (longer[5] - shorter[5])
    yield Target("The loop's state: growth over that of the frames it keeps", growth, 1.1)
    yield Target(f"The host's own time for {longer[1]} chunks, s", longer[3])


def _second_queue(comfy):
    """Edit one widget at a time. Only nodes downstream of it should work again, and a photo's depth never."""
    rows, needless = [], 0
    for name, edits in {
        "draft": [("FillHoles", {"seed": 1}), ("SplatWarp", {"fill": "grey"}), ("CameraPath", {"frames": 7})],
        "SVD": [("ChunkLoopBegin", {"seed": 1})],
    }.items():
        prompt = prompt_of(tiny_template(name))
        edit(prompt, "DollyLoopCameraPath", frames=6)
        edit(prompt, "DollyLoopFramePhoto", width=64)
        edit(prompt, "DollyLoopChunkLoopBegin", width=64, height=64, length=4)
        edit(prompt, "SplitSigmas", step=23)
        with every_node.watching(comfy, "time") as run:
            run(within=prompt)
            for edited, values in [("nothing", {}), *edits]:
                edit(prompt, f"DollyLoop{edited}", **values)
                ran = {call["type"] for call in run(within=prompt)["calls"] if call["core"]}
                steady = {"DollyLoopEstimateDepth"} if name == "draft" else set()
                needless += len(ran - (_downstream(prompt, f"DollyLoop{edited}") - steady))
                rows.append([name, edited, ", ".join(sorted(each.removeprefix("DollyLoop") for each in ran))])
    common.table(["Second queue", "edited", "ran again"], rows)
    yield Target("Nodes that a second queue ran needlessly", needless, 0)


def _downstream(prompt, class_type):
    keys = {key for key, entry in prompt.items() if entry["class_type"] == class_type}
    for _ in prompt:
        for key, entry in prompt.items():
            if any(isinstance(value, list) and value[0] in keys for value in entry["inputs"].values()):
                keys.add(key)
    return {prompt[key]["class_type"] for key in keys}
