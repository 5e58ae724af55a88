"""Running the chunk loop without a host: frames stream out, and a killed run carries on from its last chunk."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ..cameras.binding import framed
from ..cameras.framing import Framing
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..files.resume import Resume
from ..files.video import to_bytes
from ..filters import resize, size_of
from ..scene.framing import first_frame
from ..scene.scene import Scene
from ..scene.view import Matte, View
from .chunks import Chunk, plan_chunks
from .loop import Loop
from .refine import Networks, Recipe, refined_chunk

_VIEW_PARTS = ("image", "depth", "world_from_camera", "intrinsics")
_MATTE_PARTS = [f"matte.{name}" for name in Matte._fields]
_ROUGH = (8, 8)  # the size at which two photos are compared
_OTHER_PHOTO = 0.03  # the difference in colour there that no resampling makes
_ROUNDING = 1e-3


def run_chunks(
    loop: Loop,
    networks: Networks,
    recipe: Recipe = refined_chunk,
    *,
    resume: Resume | None = None,
    on_chunk: Callable[[Loop], object] | None = None,
) -> Iterator[Tensor]:
    """The video's (3, H, W) frames. `on_chunk` gets the state after each chunk, and a `restored` one at the start."""
    if resume and loop.index:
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
    return {
        "index": torch.tensor(loop.index),
        "first_frame": loop.first_frame,
        "world_from_camera": loop.path.world_from_camera,
        "intrinsics": loop.path.intrinsics,
        "subject": loop.path.subject_position,
        "chunks": torch.stack([chunk.times for chunk in loop.chunks]),
        "generations": torch.tensor([view.generation for view in loop.scene]),
        "unit": torch.tensor(loop.scene.unit, dtype=torch.float64),
        **{f"{index}.{name}": part for index, view in enumerate(loop.scene) for name, part in _parts_of(view).items()},
    }


def _parts_of(view: View) -> dict[str, Tensor]:
    parts = {name: getattr(view, name) for name in _VIEW_PARTS} | dict(zip(_MATTE_PARTS, view.matte or ()))
    return parts | {name: mask for name in ("mask", "retouched") if (mask := getattr(view, name)) is not None}


def _view_in(state: dict[str, Tensor], index: int, device: torch.device) -> View:
    parts = {name.partition(".")[2]: part for name, part in state.items() if name.startswith(f"{index}.")}
    return View(
        *(parts[name].to(device) for name in _VIEW_PARTS),
        generation=int(state["generations"][index]),
        mask=parts["mask"].to(device) if "mask" in parts else None,
        retouched=parts.get("retouched"),
        matte=Matte(*(parts[name] for name in _MATTE_PARTS)) if _MATTE_PARTS[0] in parts else None,
    )


def restored(loop: Loop, resume: Resume) -> Loop:
    """A run's first state, or the one that it had reached."""
    if (state := resume.load("state")) is None:
        return loop
    path = replace(loop.path.final(), world_from_camera=state["world_from_camera"], intrinsics=state["intrinsics"])
    if "chunks" in state:
        path = replace(path, subject=state["subject"])
        loop = replace(loop, path=path, chunks=tuple(map(Chunk, state["chunks"])))
    else:
        loop = _from_version_1(loop, path, resume)
    unit = float(state.get("unit", path.focus))
    views = tuple(_view_in(state, index, loop.photo.device) for index in range(len(state["generations"])))
    scene = Scene(views, unit, loop.path.framing, loop.path.subject_position)
    return replace(loop, first_frame=state["first_frame"].to(loop.photo), scene=scene, index=int(state["index"]))


def _from_version_1(loop: Loop, saved: CameraPath, resume: Resume) -> Loop:
    """Such a run cropped its photo centrally and dollied straight ahead. It goes on that way, if it is this shot."""
    assert loop.path.framing is not None
    opening, crop = _saved_frames(resume, 0)[0].to(loop.opening), Framing(size_of(loop.photo), loop.size)
    central = first_frame(loop.photo, crop)
    if opening.shape != central.shape or resize(opening - central, _ROUGH).abs().max() > _OTHER_PHOTO:
        raise resume.other_settings(["photo"])
    x, y, _ = (crop.frame_from_photo @ torch.tensor([*loop.path.framing.subject, 1.0])).clamp(0, 1).tolist()
    saved = framed(replace(saved, framing=None), Framing(loop.size, loop.size, (x, y), saved.intrinsics[0]))
    if len(saved) != len(loop.path) or not _same_move(saved, loop.path):
        raise resume.other_settings(["path"])
    return replace(loop, path=saved, opening=opening, chunks=plan_chunks(saved, balanced=False))


def _same_move(saved: CameraPath, path: CameraPath) -> bool:
    """The turns and zooms are equal. The cameras may stray as far as aiming at the subject in another way explains."""
    before, now = (each.subject_from(0) / each.subject_from(0)[2] for each in (saved, path))
    travelled = torch.maximum(*((each.positions - each.positions[0]).norm(dim=1) for each in (saved, path)))
    stray = _ROUNDING * path.focus + (now[:2].norm() + (now - before).norm()) * travelled
    saved_zoom, zoom = (each.intrinsics[:, 0, 0] / each.intrinsics[0, 0, 0] for each in (saved, path))
    return (
        torch.allclose(saved.world_from_camera[:, :3, :3], path.world_from_camera[:, :3, :3], atol=_ROUNDING)
        and torch.allclose(saved_zoom, zoom, rtol=_ROUNDING)
        and bool(((saved.positions - path.positions).norm(dim=1) <= stray).all())
    )


def _saved_frames(resume: Resume, index: int) -> Tensor:
    if (saved := resume.load(f"chunk-{index:06}")) is None:
        raise DollyLoopError(f"Chunk {index + 1} is missing from {resume.folder}; add --restart to begin anew.")
    return saved["frames"].movedim(-1, 1) / 255
