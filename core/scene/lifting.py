"""A scene's first view: where its photo stands, and what becomes of the photo's depth."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..arrays import as_array, as_image
from ..bars import WHOLE, Box, cropped, pixels_in
from ..cameras.binding import bind, framing_for, picture_lens
from ..cameras.geometry import DEFAULT_FOCAL, Size, focal_of
from ..cameras.path import CameraPath
from ..depth.relief import DEFAULT_NEAREST, Relief, disparity_at, fit_relief
from ..depth.shaping import shape_photo
from ..depth.sources import Depth
from .view import Matte, View

_NOWHERE = (-1.0, -1.0)
# In the subject's distances, sideways. A smaller move than the first shows less of any fault. One past the second, an
# orbit of 30 degrees, opens wide holes whatever the relief is, and is for an inpainter that wants the true one.
_SMALL_MOVE, _WIDE_MOVE = 0.12, 0.5
# How much a move along each axis shows. A rise opens the tops of things, which the photo saw edge-on.
_SHOWS = (1.0, 1.5, 0.45)


class Lift(NamedTuple):
    """How pictures from a path's first camera become views. They lose their bars on the way."""

    path: CameraPath  # bound
    content: Box
    intrinsics: Tensor  # of the content
    relief: Relief
    unit: float
    subject: tuple[float, float] = _NOWHERE  # in the content, if the depth is scaled to it

    def disparity(self, image: Tensor, depth: Depth) -> Tensor:
        return depth.cropped(self.content).disparity(cropped(image, self.content))

    def view(self, image: Tensor, disparity: Tensor) -> View:
        """With the `disparity` as it is, but for the relief."""
        return self._view(image, self.unit / self.relief(disparity))

    def shaped(self, image: Tensor, depth: Depth, *, ease: bool) -> View:
        """With estimated depth given a shape that looks right, and soft outlines."""
        disparity, sky = depth.cropped(self.content).plain()
        picture = as_array(cropped(image, self.content))
        shape = shape_photo(
            picture, self.relief.eased(disparity).numpy(), sky.numpy(), slack=_slack(self.path) if ease else math.inf
        )
        front, behind = torch.from_numpy(shape.disparity), torch.from_numpy(shape.behind_disparity)
        # Shaping moves the subject a little, but a move must still turn about it.
        things = front.masked_fill(torch.from_numpy(shape.is_sky), 0)
        drift = disparity_at(things, self.subject) or 1
        relief = self.relief.suited_to(things / drift)
        front, behind = (self.unit / relief.for_lens(each / drift) for each in (front, behind))
        matte = Matte(torch.from_numpy(shape.alpha), as_image(shape.color), front, as_image(shape.behind), behind)
        return self._view(image, front.where(matte.alpha >= 0.5, behind).to(image.device), matte)

    def _view(self, image: Tensor, depth: Tensor, matte: Matte | None = None) -> View:
        return View(cropped(image, self.content), depth, self.path.world_from_camera[0], self.intrinsics, matte=matte)


def _slack(path: CameraPath) -> float:
    """How much more relief the move can bear than the largest that a low relief is made for."""
    offsets = (path.positions - path.positions[0]) @ path.world_from_camera[0, :3, :3] / path.focus
    if offsets[:, :2].norm(dim=1).max() >= _WIDE_MOVE:
        return math.inf
    return max(_SMALL_MOVE / (float((offsets * torch.tensor(_SHOWS)).norm(dim=1).max()) + 1e-6), 1)


def nearest_for(depth: Depth, path: CameraPath, wish: float | None) -> float:
    if wish is not None:
        return wish
    return DEFAULT_NEAREST if path.designed and not depth.measured else 0


def lift_for(size: Size, depth: Depth, path: CameraPath, nearest: float, *, rescale: bool) -> Lift:
    """For a picture of `size`. Unless `nearest` is 0, a designed move gets one parallax whatever the lens is."""
    depth.check_fits(size)
    path = bind(path, framing_for(path, size, depth.focal))
    assert path.framing is not None
    content, lens = path.framing.content if size == path.framing.photo else WHOLE, picture_lens(path, size)
    intrinsics = _content_from_photo(content, size) @ lens
    if not rescale:
        return Lift(path, content, intrinsics, Relief(path.focus), path.focus)
    x, y, distance = (intrinsics @ path.subject_from(0)).tolist()
    disparity, sky = depth.cropped(content).plain()
    subject = (x / distance, y / distance) if distance > 0 else _NOWHERE
    focal = focal_of(lens) if nearest and path.designed and not depth.measured else DEFAULT_FOCAL
    relief = fit_relief(disparity.masked_fill(sky, 0), subject, nearest, focal, knows_lens=depth.focal is not None)
    return Lift(path, content, intrinsics, relief, distance if distance > 0 else path.focus, subject)


def _content_from_photo(content: Box, size: Size) -> Tensor:  # (3, 3), between places in 0..1
    (y, down), (x, across) = (
        (span.start / (span.stop - span.start), side / (span.stop - span.start))
        for span, side in zip(pixels_in(content, size), size)
    )
    return torch.tensor([[across, 0, -x], [0, down, -y], [0, 0, 1]])
