"""Chunk Loop Begin and End."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import comfy.utils
import torch
from comfy_api.latest import io
from server import PromptServer
from torch import Tensor

from ..core.cameras.limits import Limits
from ..core.scene.scene import Scene
from ..core.smallstep.loop import Loop
from .expansion import loop_body, repeated
from .framing import framed, framing_inputs, subject_mask_input
from .host import PathSocket, SceneSocket, from_comfy_image, from_comfy_images, to_comfy_images

LoopSocket = io.Custom("DOLLYLOOP_LOOP")  # a _Running
_END = "DollyLoopChunkLoopEnd"


@dataclass(frozen=True, eq=False, repr=False)
class _Running:
    loop: Loop
    frames: tuple[Tensor, ...] = ()
    graph: tuple[str, str, frozenset[str]] | None = None  # the user's own Begin, End and body, which each chunk copies


def limit_inputs() -> list[io.Input]:
    share = "as a share of the distance to the subject"
    return [
        io.Int.Input(
            "length",
            default=Limits.length,
            min=2,
            max=1000,
            tooltip="The frames in a chunk, as the video model wants them: 14 for SVD, 4n+1 for Wan, 8n+1 for LTX.",
        ),
        io.Float.Input(
            "max_degrees",
            default=Limits.degrees,
            min=0.1,
            max=360,
            tooltip="The most that the camera turns in a chunk. 15 suits SVD; a long Wan chunk takes far more.",
        ),
        *(
            io.Float.Input(name, default=default, min=0.001, max=1000, step=0.001, advanced=True, tooltip=tooltip)
            for name, default, tooltip in (
                ("max_travel", Limits.travel, f"The most dolly, truck or zoom in a chunk, {share}."),
                ("max_rise", Limits.rise, f"The most pedestal in a chunk, {share}."),
            )
        ),
    ]


def limits_from(inputs: dict[str, Any]) -> Limits:
    """Take the values of `limit_inputs` out of `inputs`."""
    return Limits(*(inputs.pop(each.id) for each in limit_inputs()))


class ChunkLoopBegin(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        for_model = "Connect it to the video model's node, which would otherwise crop or pad."
        return io.Schema(
            node_id="DollyLoopChunkLoopBegin",
            display_name="Chunk Loop Begin",
            category="DollyLoop/small steps",
            description="Cuts a path into small chunks. The nodes from here to Chunk Loop End run once for each.",
            search_aliases=["camtrol", "long video", "for loop", "autoregressive", "small steps"],
            inputs=[
                io.Image.Input("photo", tooltip="The whole photo. The video starts on a window of it."),
                *framing_inputs(multiple=64),
                *limit_inputs(),
                io.Int.Input("seed", default=0, min=0, max=2**64 - 1, tooltip="Each chunk's seed derives from this."),
                subject_mask_input(),
            ],
            outputs=[
                LoopSocket.Output(display_name="loop", tooltip="For Chunk Loop End."),
                io.Image.Output(display_name="first_frame", tooltip="The frame that this chunk starts on."),
                PathSocket.Output(display_name="path", tooltip="This chunk's cameras."),
                SceneSocket.Output(display_name="scene", tooltip="The scene so far, empty in the first chunk."),
                io.Int.Output(display_name="seed", tooltip="This chunk's own seed."),
                io.Int.Output(display_name="width", tooltip=for_model),
                io.Int.Output(display_name="height", tooltip=for_model),
                io.Int.Output(display_name="length", tooltip=for_model),
                io.Image.Output(display_name="photo", tooltip="The video's very first frame, in every chunk."),
                io.Image.Output(
                    display_name="view_image",
                    tooltip="For Add View: the whole photo, and later the chunk's first frame.",
                ),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.dynprompt],
            accept_all_inputs=True,  # `running`, which End hands to its copy of this node
        )

    @classmethod
    def execute(cls, photo: Tensor, seed: int, running: _Running | None = None, **inputs: Any) -> io.NodeOutput:
        prompt, begin = cls.hidden.dynprompt, cls.hidden.unique_id
        if running is None:
            for each in prompt.all_node_ids():  # refuse bad wiring before the first chunk, not after it
                node = prompt.get_node(each)
                if node["class_type"] == _END and node["inputs"].get("loop") == [begin, 0]:
                    loop_body(prompt, begin, each)
            limits = limits_from(inputs)
            running = _Running(
                Loop.begin(*framed(from_comfy_image(photo, "photo"), cls.hidden, enlarge=True, **inputs), limits, seed)
            )
        loop = running.loop
        _announce(loop, prompt.get_display_node_id(begin))
        first, *pictures = (to_comfy_images(each[None]) for each in (loop.first_frame, loop.opening, loop.to_lift))
        cameras, (height, width) = loop.cameras, loop.size
        return io.NodeOutput(
            running, first, cameras, loop.scene, loop.chunk_seed, width, height, len(cameras), *pictures
        )


def _announce(loop: Loop, node_id: str) -> None:
    """The host's own progress counts nodes, whose number keeps growing, and it blames later chunks' errors on End."""
    text = f"chunk {loop.index + 1} of {len(loop.chunks)}"
    logging.info("DollyLoop: %s", text)
    PromptServer.instance.send_progress_text(text, node_id)
    comfy.utils.ProgressBar(len(loop.chunks)).update_absolute(loop.index + 1)


class ChunkLoopEnd(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id=_END,
            display_name="Chunk Loop End",
            category="DollyLoop/small steps",
            description="Collects each chunk's frames and starts the next, until the path is done.",
            search_aliases=["camtrol", "long video", "end loop", "join chunks"],
            inputs=[
                LoopSocket.Input("loop", tooltip="Straight from Chunk Loop Begin."),
                io.Image.Input("frames", tooltip="This chunk's frames, at Begin's width, height and length."),
                SceneSocket.Input("scene", optional=True, tooltip="The scene that the next chunk starts from."),
            ],
            outputs=[
                io.Image.Output(display_name="frames", tooltip="The video: one frame for each camera of the path."),
                io.Float.Output(display_name="fps", tooltip="The path's frame rate."),
                PathSocket.Output(display_name="path", tooltip="The video's cameras."),
                SceneSocket.Output(display_name="scene", tooltip="The scene after the last chunk."),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.dynprompt],
            enable_expand=True,
        )

    @classmethod
    def execute(cls, loop: _Running, frames: Tensor, scene: Scene | None = None) -> io.NodeOutput:
        state, kept = loop.loop.advance(from_comfy_images(frames), scene or Scene())
        video = (*loop.frames, kept)
        if state.done:
            return io.NodeOutput(to_comfy_images(torch.cat(video)), state.path.fps, state.path, state.scene)

        prompt, end = cls.hidden.dynprompt, cls.hidden.unique_id
        if loop.graph is None:
            begin = prompt.get_node(end)["inputs"]["loop"][0]
            loop = replace(loop, graph=(begin, end, frozenset(loop_body(prompt, begin, end))))
        assert loop.graph is not None
        begin, end, body = loop.graph
        # One chunk at a time, since unrolling them all overflows the host's stack; and a prefix that does not grow.
        graph, copies = repeated(prompt, set(body), f"{end}.{state.index}.")
        copies[begin].set_input("running", _Running(state, video, loop.graph))
        return io.NodeOutput(*(copies[end].out(slot) for slot in range(4)), expand=graph.finalize())


NODES = [ChunkLoopBegin, ChunkLoopEnd]
