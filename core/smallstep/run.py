"""Running the chunk loop without a host: frames stream out, and a killed run carries on from its last chunk."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ..cameras.framing import Framing
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..files.resume import Resume
from ..files.video import to_bytes
from ..filters import resize, size_of
from ..scene.framing import first_frame
from ..scene.scene import Scene
from ..scene.view import View
from .chunks import plan_chunks
from .loop import Loop
from .refine import Networks, Recipe, refined_chunk

_VIEW_PARTS = ("image", "depth", "world_from_camera", "intrinsics")
_OTHER_PHOTO = 0.03  # the difference in rough colour that no resampling makes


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
        loop = _restored(loop, state, resume)
        if on_chunk:
            on_chunk(loop)
        for index in range(loop.index):
            yield from _saved_frames(resume, index)
    while not loop.done:
        loop, frames = loop.advance(*recipe(loop, networks))
        if resume:
            resume.save(f"chunk-{loop.index - 1:06}", {"frames": to_bytes(frames)})
            resume.save("state", _stored(loop))
        if on_chunk:
            on_chunk(loop)
        yield from frames


def _stored(loop: Loop) -> dict[str, Tensor]:
    views = list(enumerate(loop.scene))
    return {
        "index": torch.tensor(loop.index),
        "first_frame": loop.first_frame,
        "world_from_camera": loop.path.world_from_camera,
        "intrinsics": loop.path.intrinsics,
        "generations": torch.tensor([view.generation for view in loop.scene]),
        "unit": torch.tensor(loop.scene.unit, dtype=torch.float64),
        **{f"{index}.{part}": getattr(view, part) for index, view in views for part in _VIEW_PARTS},
        **{f"{index}.mask": view.mask for index, view in views if view.mask is not None},
    }


def _restored(loop: Loop, state: dict[str, Tensor], resume: Resume) -> Loop:
    state = {name: tensor.to(loop.photo.device) for name, tensor in state.items()}
    views = tuple(
        View(
            *(state[f"{index}.{part}"] for part in _VIEW_PARTS), generation=generation, mask=state.get(f"{index}.mask")
        )
        for index, generation in enumerate(state["generations"].tolist())
    )
    path = replace(loop.path.final(), world_from_camera=state["world_from_camera"], intrinsics=state["intrinsics"])
    if "unit" not in state:
        loop = _from_version_1(loop, path, resume)
    scene = Scene(views, float(state.get("unit", path.focus)), path.framing, path.subject_position)
    return replace(loop, path=path, first_frame=state["first_frame"], scene=scene, index=int(state["index"]))


def _from_version_1(loop: Loop, saved_path: CameraPath, resume: Resume) -> Loop:
    """Such a run cropped its photo centrally and dollied straight ahead. It goes on that way, if it is this shot."""
    opening = _saved_frames(resume, 0)[0].to(loop.opening)
    central = first_frame(loop.photo, Framing(size_of(loop.photo), loop.size))
    differences = {
        "photo": opening.shape != central.shape or (resize(opening - central, (8, 8)).abs().max() > _OTHER_PHOTO),
        "path": len(saved_path) != len(loop.path) or not _same_move(saved_path, loop.path),
    }
    if changed := [name for name, differs in differences.items() if differs]:
        raise resume.other_settings(changed)
    return replace(loop, opening=opening, chunks=plan_chunks(saved_path))


def _same_move(saved: CameraPath, path: CameraPath) -> bool:
    subject = path.subject_from(0)
    drift = 1e-3 * path.focus + (subject[:2].norm() / subject[2]) * (path.positions - path.positions[0]).norm(dim=1)
    saved_zoom, zoom = [each.intrinsics[:, 0, 0] / each.intrinsics[0, 0, 0] for each in (saved, path)]
    return (
        torch.allclose(saved.world_from_camera[:, :3, :3], path.world_from_camera[:, :3, :3], atol=1e-4)
        and torch.allclose(saved_zoom, zoom, rtol=1e-3)
        and bool(((saved.positions - path.positions).norm(dim=1) <= drift).all())
    )


def _saved_frames(resume: Resume, index: int) -> Tensor:
    if (saved := resume.load(f"chunk-{index:06}")) is None:
        raise DollyLoopError(f"Chunk {index + 1} is missing from {resume.folder}; add --restart to begin anew.")
    return saved["frames"].movedim(-1, 1) / 255
