"""Binding a path to its photo: the one place where a move learns its subject and its lens."""

from dataclasses import replace

import torch
from torch import Tensor

from ..bars import WHOLE
from .framing import CENTRE, Framing, Inset, same_shape
from .geometry import DEFAULT_FOCAL, Size, crop_lens, lens, steered
from .path import CameraPath, Move


def lens_for(focal: float, size: Size) -> Tensor:  # (3, 3)
    """The centred lens of a picture of `size`, whose focal length is a multiple of its longer side."""
    return crop_lens(lens(focal), size)


def framed(path: CameraPath, framing: Framing, subject: Tensor | None = None) -> CameraPath:
    """`path` with frames that are a window on its photo. A move stays one, so a better lens may still arrive.

    The photo is taken from the first camera. If it is in a scene already, `subject` is that scene's, in the world.
    """
    if isinstance(path, Move):
        return _aimed(path, framing, subject)
    photo_lenses = _photo_lenses(path, framing)
    subject = _subject_in(path, photo_lenses[0], framing) if subject is None else subject
    lenses = framing.inset.matrix @ framing.frame_from_photo @ photo_lenses
    return replace(path, intrinsics=lenses, subject=subject, framing=framing)


def bind(path: CameraPath, framing: Framing, subject: Tensor | None = None) -> CameraPath:
    """`framed`, for good. Cameras that are final already come back as they are."""
    if path.framing is not None and not isinstance(path, Move):
        return path
    return framed(path, framing, subject).final()


def tightened(path: CameraPath, inset: Inset) -> CameraPath:
    """A bound path, each of whose frames shows only the `inset` of itself."""
    assert path.framing is not None
    framing = replace(path.framing, inside=False, inset=inset)
    return replace(path, intrinsics=inset.matrix @ path.intrinsics, framing=framing)


def framing_for(path: CameraPath, picture: Size, focal: float | None) -> Framing:
    """The framing of a path that starts on a picture of this size, whose lens may have been found to be `focal`."""
    framing = path.framing or Framing(picture, picture)
    if _is_frame(picture, framing):
        focal = focal and focal * max(framing.window[2:]) / max(framing.photo)
    elif not same_shape(picture, framing.photo):
        framing = replace(framing, photo=picture, lens=None, content=WHOLE)
    return (
        framing if framing.lens is not None or focal is None else replace(framing, lens=lens_for(focal, framing.photo))
    )


def picture_lens(path: CameraPath, picture: Size) -> Tensor:  # (3, 3)
    """The lens of a picture at the first camera of a bound path: either a frame, or a photo with the frame in it."""
    assert path.framing is not None
    if _is_frame(picture, path.framing):
        return crop_lens(path.intrinsics[0], picture)
    return crop_lens(_photo_lenses(path[0], replace(path.framing, photo=picture))[0], picture)


def for_picture(path: CameraPath, picture: Size) -> CameraPath:
    """`path`, or if the picture is only its first frame, the path with that frame for its whole photo."""
    if (framing := path.framing) is None or not _is_frame(picture, framing):
        return path
    x, y, _ = (framing.frame_from_photo @ torch.tensor([*framing.subject, 1.0])).clamp(0, 1).tolist()
    framing = Framing(framing.size, framing.size, (x, y), None if framing.lens is None else path.intrinsics[0])
    path = replace(path, framing=framing)
    return replace(path, photo_focal=None) if isinstance(path, Move) else path  # which was the whole photo's


def _is_frame(picture: Size, framing: Framing) -> bool:
    if picture in (framing.photo, framing.size):
        return picture != framing.photo
    return same_shape(picture, framing.size) and not same_shape(picture, framing.photo)


def _aimed(move: Move, framing: Framing, subject: Tensor | None) -> Move:
    if move.photo_focal is not None:
        framing = replace(framing, lens=lens_for(move.photo_focal, framing.photo))
    photo_lens = lens_for(DEFAULT_FOCAL, framing.photo) if framing.lens is None else framing.lens
    if subject is None:  # the photo's camera, which is the first, must stay as it is
        move = replace(
            move, swing=move.swing - move.swing[0], zoom=move.zoom / move.zoom[0], roll=move.roll - move.roll[0]
        )
        subject = _subject_in(move, photo_lens, framing)
    poses = move.world_from_camera.clone()
    poses[:, :3, 3] += move.swing @ (subject - move.subject_position)
    anchor = framing.frame_from_photo @ torch.tensor([*framing.subject, 1.0]) if move.zooms_on_subject else CENTRE
    lenses = steered(framing.frame_from_photo @ photo_lens, move.zoom, move.roll, (float(anchor[0]), float(anchor[1])))
    return replace(
        move, world_from_camera=poses, intrinsics=framing.inset.matrix @ lenses, subject=subject, framing=framing
    )


def _photo_lenses(path: CameraPath, framing: Framing) -> Tensor:  # (T, 3, 3)
    """The whole photo's lens at each camera of a path that has its own lenses."""
    if path.framing is not None and same_shape(path.framing.photo, framing.photo):
        return (path.framing.inset.matrix @ path.framing.frame_from_photo).inverse() @ path.intrinsics
    # A file's lens may describe the photo or the frame. Either way, it holds the photo's central window.
    return replace(framing, subject=CENTRE).frame_from_photo.inverse() @ crop_lens(path.intrinsics, framing.size)


def _subject_in(path: CameraPath, photo_lens: Tensor, framing: Framing) -> Tensor:  # (3,), in the world
    ray = photo_lens.inverse() @ torch.tensor([*framing.subject, 1.0])
    return path.positions[0] + path.world_from_camera[0, :3, :3] @ ray * path.focus
