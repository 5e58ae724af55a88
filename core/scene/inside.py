"""Framing a whole shot just tightly enough to stay on the photo, with one lens throughout."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ..cameras.binding import tightened
from ..cameras.framing import CENTRE, MOST_TIGHTENED, NO_INSET, Inset
from ..cameras.geometry import projection, reproject
from ..cameras.path import CameraPath
from ..filters import erode, resize
from .scene import Scene
from .view import View

_SIDE = 400  # pixels of the canvas to a frame's side. The canvas reaches a frame further on every side
_PROBES = 48  # cameras
_BORDER_POINTS = 200  # along each side of the photo
_SUBPIXEL_BITS = 4
_STEP = 1.04  # how much nearer than its neighbour a pixel on a thing's outline is
_GIVE = 0.008  # of the frame: how much tighter it may be without a reason
_MOST_GIVEN = 0.04  # and for a better place
# What a place is worth is the share of the outlines that it keeps in the frame, less these.
_TIGHTER = 3.0  # for each frame's width that it is tighter
_CENTRED = 0.3  # and that it is off the first choice
_WORTH_MOVING = 0.05
_NEAR_SUBJECT = 0.3  # of the picture's width: outlines further to the side matter little
_HEADROOM = (1, 0.96, 0.92)  # an outline is worth most within the smallest of these shares of the frame


def kept_inside(scene: Scene, path: CameraPath) -> CameraPath:
    return tightened(path, inset_for(scene.at(0), path))


def inset_for(scene: Scene, path: CameraPath) -> Inset:
    """The widest part of the bound path's frames that never leaves the scene's photos, or else the tightest allowed."""
    room = _room(scene, path)
    is_aimed = path.framing is not None and path.framing.subject != CENTRE
    if (fits := room[_SIDE * 3 // 2, _SIDE * 3 // 2] >= 1 - _GIVE) and is_aimed:
        return NO_INSET
    x, y = (np.indices(room.shape)[::-1] + 0.5) / _SIDE - 1
    share = float(np.clip(room.max() - _GIVE, 1 / MOST_TIGHTENED, 1))
    # The shot starts on the photo, with the subject in it. Of the places that then have most room, one is chosen that
    # keeps things whole.
    subject = (path.intrinsics[0] @ path.subject_from(0)).numpy()
    subject_x, subject_y = (subject[:2] / max(subject[2], 1e-6)).clip(0, 1)
    allowed = np.maximum(np.abs(x - subject_x), np.abs(y - subject_y)) <= share / 2 + _GIVE
    allowed &= _room(scene, path[0]) >= min(share, 1 - _GIVE)
    if not allowed.any():
        return NO_INSET
    given = (min(room[allowed].max(), 1) - room).clip(0)
    allowed &= given <= _MOST_GIVEN
    worth = _outlines_kept(scene[0], path, share) - _CENTRED * np.hypot(x - 0.5, y - 0.5) - _TIGHTER * given
    place = np.argmax(np.where(allowed, worth, -np.inf))
    if fits and worth.flat[place] < worth[_SIDE * 3 // 2, _SIDE * 3 // 2] + _WORTH_MOVING:
        return NO_INSET
    return Inset(float(x.flat[place]), float(y.flat[place]), min(max(float(room.flat[place]), 1 / MOST_TIGHTENED), 1))


def _room(scene: Scene, path: CameraPath) -> np.ndarray:
    """For each place on the canvas, the share of a frame that can be centred there and stay on a photo throughout."""
    cameras = path.spaced(_PROBES)
    photos = [view for view in scene if not view.generation] or scene
    borders = [(_border(view), projection(view.world_from_camera, view.intrinsics).inverse()) for view in photos]
    always = np.ones((3 * _SIDE, 3 * _SIDE), np.uint8)
    for matrix in projection(cameras.world_from_camera, cameras.intrinsics):
        now = np.zeros_like(always)
        for border, world_from_photo in borders:
            places = reproject(border, matrix @ world_from_photo)[:, :2]
            if len(places := places[places.isfinite().all(1)].clamp(-50, 50)):
                corners = ((places + 1) * _SIDE - 0.5) * 2**_SUBPIXEL_BITS
                cv2.fillPoly(now, [corners.round().int().numpy()], (1,), shift=_SUBPIXEL_BITS)
        always &= now
    always[[0, -1]] = always[:, [0, -1]] = 0
    return (cv2.distanceTransform(always, cv2.DIST_C, 3) - 1.5).clip(0) * 2 / _SIDE


def _border(view: View) -> Tensor:  # (N, 3): x, y and disparity, once round the picture
    disparity = resize(view.disparity, (_BORDER_POINTS,) * 2, "nearest-exact")
    rising = torch.linspace(0, 1, _BORDER_POINTS)
    sides = (
        (rising, 0 * rising, disparity[0]),
        (0 * rising + 1, rising, disparity[:, -1]),
        (1 - rising, 0 * rising + 1, disparity[-1].flip(0)),
        (0 * rising, 1 - rising, disparity[:, 0].flip(0)),
    )
    return torch.cat([torch.stack(side, 1) for side in sides])


def _outlines_kept(photo: View, path: CameraPath, share: float) -> np.ndarray:
    """For each place on the canvas, the share of outlines that a shot centred there would start and end with."""
    disparity = resize(photo.disparity, (_BORDER_POINTS,) * 2, "nearest-exact")
    if not (outlines := disparity > _STEP * erode(disparity, 1)).any():
        return np.zeros((3 * _SIDE, 3 * _SIDE))
    points = torch.cat([outlines.nonzero().flip(1) / _BORDER_POINTS, disparity[outlines][:, None]], 1)
    subject = photo.intrinsics @ path.subject_from(0)
    aside = (points[:, 0] - subject[0] / subject[2].clamp(min=1e-6)).clamp(-1, 1) / _NEAR_SUBJECT
    weights = ((1.6 - points[:, 1]) ** 2 * (-(aside**2)).exp()).numpy()  # a cut head is worse than cut feet
    world_from_photo, ends = projection(photo.world_from_camera, photo.intrinsics).inverse(), path.spaced(2)
    counts = np.zeros((3 * _SIDE, 3 * _SIDE))
    for matrix in projection(ends.world_from_camera, ends.intrinsics):
        x, y, _ = reproject(points, matrix @ world_from_photo).nan_to_num(-2).T
        counts += np.histogram2d(y, x, 3 * _SIDE, [(-1, 2)] * 2, weights=weights / weights.sum() / len(ends))[0]
    frames = [(round(share * each * _SIDE),) * 2 for each in _HEADROOM]
    return np.mean([cv2.boxFilter(counts, -1, frame, normalize=False) for frame in frames], 0)
