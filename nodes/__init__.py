"""One thin ComfyUI node per stage: each converts, calls `core` and converts back."""

from comfy_api.latest import ComfyExtension, io

from . import (
    add_view,
    anchor,
    camera_files,
    camera_path,
    camera_types,
    chunk_loop,
    depth,
    editor,
    epipolar,
    framing,
    inpaint_loop,
    samplers,
    score,
    stitching,
    walk,
    warp,
    whole_shot,
)
from .host import explaining_memory

_MODULES = (
    *(camera_path, editor, camera_files, camera_types),
    *(framing, depth, add_view, walk, warp, anchor),
    *(chunk_loop, inpaint_loop, whole_shot, epipolar),
    *(stitching, samplers, score),
)


class DollyLoop(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        nodes = [node for module in _MODULES for node in module.NODES]
        for node in nodes:
            node.execute = classmethod(explaining_memory()(node.execute.__func__))
        return nodes
