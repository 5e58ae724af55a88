"""Where each photo was taken, and through what lens. No depth is needed for that, so it comes first."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from ..cameras.binding import lens_for
from ..cameras.framing import same_shape
from ..cameras.geometry import focal_of, invert, pose
from ..cameras.path import CameraPath
from ..errors import DollyLoopError, check_range
from ..filters import Size, size_of
from .bundle import Bundle, Cameras
from .matching import SIDE, Tracks, check_joined, find_tracks, groups
from .picture import centres
from .survey import check_cameras, find_cameras

MOST_PHOTOS = 30
_SMALLEST_SIDE = 32
_FEWEST_KEPT = 12  # points that two photos must still share once their cameras are known
_STILL = 1e-9

Focals = float | Sequence[float | None] | None


class Located(NamedTuple):
    bundle: Bundle  # with the first camera at the origin, and the place about 1 away
    sizes: Sequence[Size]
    scale: float | None  # that unit in the given cameras', if there were any

    @property
    def pinholes(self) -> CameraPath:
        """The cameras of the `straightened` photos."""
        cameras, spans = self.bundle.cameras, _spans(self.sizes)
        lenses = np.tile(np.eye(3), (len(spans), 1, 1))
        lenses[:, [0, 1], [0, 1]] = cameras.focal * self._zooms[:, None] / spans
        lenses[:, :2, 2] = 0.5 + cameras.centre / spans
        return CameraPath(pose(*map(torch.from_numpy, (cameras.rotation, cameras.position))), torch.from_numpy(lenses))

    def straightened(self, index: int, image: np.ndarray, disparity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A photo's (H, W, 3) picture and its disparity without the lens's distortion."""
        cameras, span = self.bundle.cameras, _spans(self.sizes)[index]
        if not cameras.barrel[index]:
            return image, disparity
        places = np.stack(np.broadcast_arrays(*centres(disparity.shape), 1), -1)
        rays = places @ np.linalg.inv(self.pinholes.intrinsics[index].numpy()).T
        source = ((cameras.places(index, rays) / span + 0.5) * disparity.shape[::-1] - 0.5).astype(np.float32)
        image, disparity = (
            cv2.remap(values, source[..., 0], source[..., 1], method, borderMode=cv2.BORDER_REPLICATE)
            for values, method in ((image, cv2.INTER_LANCZOS4), (disparity, cv2.INTER_NEAREST))
        )
        return image.clip(0, 1), disparity

    @property
    def straight_bundle(self) -> Bundle:
        """With its sightings where the `straightened` photos have them."""
        cameras, tracks = self.bundle.cameras, self.bundle.tracks
        straight = cameras._replace(focal=cameras.focal * self._zooms[:, None], barrel=0 * cameras.barrel)
        places = straight.places(tracks.photo, cameras.rays(tracks.photo, tracks.place))
        return Bundle(straight, self.bundle.points, tracks._replace(place=places))

    @property
    def _zooms(self) -> np.ndarray:
        """Taking out a pincushion draws the corners in, so the picture is enlarged until it is full again."""
        cameras = self.bundle.cameras
        return 1 + cameras.barrel.clip(0) * np.square(_spans(self.sizes) / 2 / cameras.focal).sum(1)


def locate(
    photos: Sequence[Tensor],
    *,
    focal: Focals = None,
    cameras: CameraPath | None = None,
    names: Sequence[str] | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> Located:
    """The arguments are `scene_from_photos`'s. `on_step` is called once for each photo."""
    check_count(len(photos))
    names = names or [f"photo {number}" for number in range(1, len(photos) + 1)]
    focals = list(focal) if isinstance(focal, Sequence) else [focal] * len(photos)
    for what, given in (("names", names), ("focal lengths", focals), ("cameras", cameras or photos)):
        if len(given) != len(photos):
            raise DollyLoopError(
                f"Got {len(given)} {what} for {len(photos)} photos; give one for each, in their order."
            )
    for photo, name, each in zip(photos, names, focals):
        _check_photo(photo, name)
        check_range(f"focal length of {name}, over its longer side,", 1 if each is None else each, 0.04, 60)
    sizes = [size_of(photo) for photo in photos]
    known = None if cameras is None else _as_cameras(cameras, sizes, focals, names)

    tracks = find_tracks(photos, names, on_step)
    if known is None:
        bundle, scale = find_cameras(tracks, sizes, focals), None
    else:
        scale = _distance(known, tracks)
        bundle = check_cameras(known._replace(position=known.position / (scale or 1)), tracks)
    is_linked = bundle.tracks.overlaps(len(photos)) >= _FEWEST_KEPT
    if known is not None and groups(is_linked).any():
        raise DollyLoopError(
            "The given cameras do not fit what the photos show; check that they are these photos' own, in the same "
            "order and convention, or leave them out to have them found."
        )
    check_joined(groups(is_linked), names)
    return Located(bundle, sizes, scale)


def check_count(count: int) -> None:
    if not 2 <= count <= MOST_PHOTOS:
        remedy = "add another of the same place" if count < 2 else "leave out those closest to their neighbours"
        raise DollyLoopError(f"Got {count} photo{'s' * (count != 1)}, but a walk takes 2 to {MOST_PHOTOS}; {remedy}.")


def _check_photo(photo: Tensor, name: str) -> None:
    if photo.ndim != 3 or len(photo) != 3 or min(size_of(photo)) < _SMALLEST_SIDE:
        raise DollyLoopError(
            f"The shape of {name} is {tuple(photo.shape)}, but a photo is (3, H, W), with sides of at least "
            f"{_SMALLEST_SIDE}; give a larger one, with its channels first."
        )
    if not photo.is_floating_point() or not photo.sum(dtype=torch.float32).isfinite():
        raise DollyLoopError(f"The pixels of {name} must be finite floats in 0..1; check what made it.")


def _spans(sizes: Sequence[Size]) -> np.ndarray:  # (N, 2)
    """Each photo's width and height in the pixels of `Tracks`."""
    sides = np.array(sizes, float)[:, ::-1]
    return sides * SIDE / sides.max(1, keepdims=True)


def _as_cameras(
    path: CameraPath, sizes: Sequence[Size], focals: Sequence[float | None], names: Sequence[str]
) -> Cameras:
    """In the first one's axes. The photos' own focal lengths serve only if the path has none."""
    lenses = []
    for intrinsics, size, focal, name in zip(path.intrinsics, sizes, focals, names):
        lenses.append(intrinsics if path.lens_given else lens_for(focal or focal_of(intrinsics), size))
        if not same_shape((round(1000 * float(lenses[-1][0, 0] / lenses[-1][1, 1])), 1000), size):
            raise DollyLoopError(
                f"The camera of {name} is for a picture of another shape than its {size[1]}x{size[0]}; give the "
                "photo as it was when that camera was found, neither cropped nor turned."
            )
    lens, given = torch.stack(lenses).double().numpy(), path.world_from_camera.double()
    poses, spans = (invert(given[0]) @ given).numpy(), _spans(sizes)
    focal, centre = lens[:, [0, 1], [0, 1]] * spans, (lens[:, :2, 2] - 0.5) * spans
    return Cameras(poses[:, :3, :3], poses[:, :3, 3], focal, centre, np.zeros(len(spans)))


def _distance(cameras: Cameras, tracks: Tracks) -> float | None:
    """How far the place typically is, in the cameras' unit. From one spot there is no telling."""
    if (spread := float(np.abs(cameras.position).max())) < _STILL:
        return None
    points = Bundle.triangulated(cameras._replace(position=cameras.position / spread), tracks).points
    return spread / max(float(np.median(points.values[:, 2])), 1e-3)
