"""Chunk Loop Begin and End, and the check of their chunks."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from comfy_api.latest import io, ui
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ..core.cameras.limits import Limits
from ..core.errors import DollyLoopError
from ..core.scene.scene import Scene
from ..core.smallstep.loop import Loop
from ..core.smallstep.survey import survey
from . import inpaint_loop
from .expansion import Body, bodies_from, body_until, next_round
from .framing import framed, framing_inputs, subject_mask_input
from .graph import Graph, reached
from .host import PathSocket, SceneSocket, announce, from_comfy_image, from_comfy_images, to_comfy_images
from .wiring import HIDDEN

LoopSocket = io.Custom("DOLLYLOOP_LOOP")  # a _Running
_END = "DollyLoopChunkLoopEnd"
_SCENE_SLOT = 3  # of Begin's outputs


@dataclass(frozen=True, eq=False, repr=False)
class _Running:
    loop: Loop
    frames: tuple[Tensor, ...] = ()
    body: Body | None = None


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
                SceneSocket.Input("scene", optional=True, tooltip="A scene to start with, as from Join Photos."),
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
                PathSocket.Output(
                    display_name="view_path",
                    tooltip="For Add View: the whole shot's cameras, and later the chunk's.",
                ),
            ],
            hidden=[*HIDDEN],
            accept_all_inputs=True,
        )

    @classmethod
    def execute(cls, photo: Tensor, seed: int, running: _Running | None = None, **inputs: Any) -> io.NodeOutput:
        if running is None:
            limits, scene = limits_from(inputs), inputs.pop("scene", Scene())
            shot = framed(from_comfy_image(photo, "photo"), cls.hidden, enlarge=True, **inputs)
            running = _Running(replace(Loop.begin(*shot, limits, seed), scene=scene))
            for body in bodies_from(cls.hidden, _END):
                _check_scene_is_kept(cls.hidden, body, running.loop)
        loop = running.loop
        announce(cls.hidden, f"chunk {loop.index + 1} of {len(loop.chunks)}", loop.index, len(loop.chunks))
        first, *pictures = (to_comfy_images(each[None]) for each in (loop.first_frame, loop.opening, loop.to_lift))
        cameras, (height, width) = loop.cameras, loop.size
        return io.NodeOutput(
            running, first, cameras, loop.scene, loop.chunk_seed, width, height, len(cameras), *pictures, loop.lift_path
        )


def _check_scene_is_kept(hidden: Any, body: Body, loop: Loop) -> None:
    """A body that adds to a scene must take it from Begin and give it to End, or each chunk would start afresh."""
    graph = Graph(hidden.dynprompt)
    adding = ("DollyLoopAddView", inpaint_loop.INPAINT_END)
    adders = sorted(each for each in body.nodes & reached([body.end], graph.sources) if graph.kinds[each] in adding)
    if len(loop.chunks) == 1 or not adders:
        return
    if "scene" not in graph.inputs[body.end]:
        last = max(adders, key=lambda each: len(reached([each], graph.sources)))
        source, target = last, body.end
    elif not any([body.begin, _SCENE_SLOT] in graph.inputs[each].values() for each in body.nodes):
        first = min(adders, key=lambda each: len(reached([each], graph.sources)))
        if graph.kinds[first] == inpaint_loop.INPAINT_END:  # it grows a scene from before the loop, at that scale
            return
        source, target = body.begin, first
    else:
        return
    raise DollyLoopError(
        f"The scene does not get from {graph.name(source)} to {graph.name(target)}, so each of the {len(loop.chunks)} "
        "chunks would lose the scale and the memory of the last; connect their scene sockets. To forget earlier "
        "views on purpose, also set Add View's role to replace."
    )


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
                io.Boolean.Input(
                    "mend_seams",
                    default=False,
                    optional=True,
                    tooltip="Morph each chunk out of the frame before it, so that nothing jumps. It needs the scene.",
                ),
            ],
            outputs=[
                io.Image.Output(display_name="frames", tooltip="The video: one frame for each camera of the path."),
                io.Float.Output(display_name="fps", tooltip="The path's frame rate."),
                PathSocket.Output(display_name="path", tooltip="The video's cameras."),
                SceneSocket.Output(display_name="scene", tooltip="The scene after the last chunk."),
            ],
            hidden=[*HIDDEN],
            enable_expand=True,
        )

    @classmethod
    def execute(
        cls, loop: _Running, frames: Tensor, scene: Scene | None = None, mend_seams: bool = False
    ) -> io.NodeOutput:
        pictures = from_comfy_images(frames)
        if mend_seams:
            if not scene:
                raise DollyLoopError("Seams are mended by the scene, but End has none; connect it, or turn that off.")
            pictures = loop.loop.mended(pictures, scene)
        state, kept = loop.loop.advance(pictures, scene or Scene())
        video = (*loop.frames, kept)
        if state.done:
            return io.NodeOutput(to_comfy_images(torch.cat(video)), state.path.fps, state.path, state.scene)
        if (body := loop.body) is None:
            _check_scene_is_kept(cls.hidden, body := body_until(cls.hidden), state)
        return next_round(cls.hidden, body, state.index, _Running(state, video, body), outputs=4)


class CheckChunks(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopCheckChunks",
            display_name="Check Chunks",
            category="DollyLoop/small steps",
            description="Inside a chunk loop, before any sampling: the holes and collisions of the chunks it will run.",
            search_aliases=["collision", "holes report", "preflight", "check path"],
            inputs=[
                LoopSocket.Input("loop", tooltip="From Chunk Loop Begin, which sets the subject, size and limits."),
                SceneSocket.Input("scene", tooltip="From Add View."),
            ],
            outputs=[
                SceneSocket.Output(display_name="scene", tooltip="The same scene. What takes it waits for the check."),
                io.String.Output(display_name="report", tooltip="The report as text; Preview Any shows it."),
            ],
        )

    @classmethod
    def execute(cls, loop: _Running, scene: Scene) -> io.NodeOutput:
        if loop.loop.index:  # what shows the first chunk's report keeps it
            return io.NodeOutput(scene, ExecutionBlocker(None))
        report = survey(scene, loop.loop.path, loop.loop.chunks).report()
        return io.NodeOutput(scene, report, ui=ui.PreviewText(report))


NODES = [ChunkLoopBegin, ChunkLoopEnd, CheckChunks]
