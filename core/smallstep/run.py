"""Running the chunk loop without a host: frames stream out, and a killed run carries on from its last chunk."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..files.resume import Resume
from ..files.video import to_bytes
from ..scene.view import View
from .loop import Loop
from .refine import Networks, Recipe, refined_chunk

_VIEW_PARTS = ("image", "depth", "world_from_camera", "intrinsics")


def run_chunks(
    loop: Loop,
    networks: Networks,
    recipe: Recipe = refined_chunk,
    *,
    resume: Resume | None = None,
    on_chunk: Callable[[Loop], object] | None = None,
) -> Iterator[Tensor]:
    """The video's (3, H, W) frames. `on_chunk` gets the state after each chunk, and a restored one at the start."""
    if resume and (state := resume.load("state")):
        loop = _restored(loop, state)
        if on_chunk:
            on_chunk(loop)
        for index in range(loop.index):
            if (saved := resume.load(f"chunk-{index:06}")) is None:
                raise DollyLoopError(f"Chunk {index + 1} is missing from {resume.folder}; add --restart to begin anew.")
            yield from saved["frames"].movedim(-1, 1) / 255
    while not loop.done:
        loop, frames = loop.advance(*recipe(loop, networks))
        if resume:
            resume.save(f"chunk-{loop.index - 1:06}", {"frames": to_bytes(frames)})
            resume.save("state", _stored(loop))
        if on_chunk:
            on_chunk(loop)
        yield from frames


def _stored(loop: Loop) -> dict[str, Tensor]:
    return {
        "index": torch.tensor(loop.index),
        "first_frame": loop.first_frame,
        "world_from_camera": loop.path.world_from_camera,
        "intrinsics": loop.path.intrinsics,
        "generations": torch.tensor([view.generation for view in loop.scene]),
    } | {f"{index}.{part}": getattr(view, part) for index, view in enumerate(loop.scene) for part in _VIEW_PARTS}


def _restored(loop: Loop, state: dict[str, Tensor]) -> Loop:
    state = {name: tensor.to(loop.photo.device) for name, tensor in state.items()}
    scene = tuple(
        View(*(state[f"{index}.{part}"] for part in _VIEW_PARTS), generation=generation)
        for index, generation in enumerate(state["generations"].tolist())
    )
    path: CameraPath = replace(
        loop.path, world_from_camera=state["world_from_camera"], intrinsics=state["intrinsics"], lens_given=True
    )
    return replace(loop, path=path, first_frame=state["first_frame"], scene=scene, index=int(state["index"]))
