"""Pinhole geometry in OpenCV's axes (x right, y down, z forward), with intrinsics normalised to a 0..1 image."""

import math

import numpy as np
import torch
from torch import Tensor

from ..errors import check_range
from ..filters import Size

DEFAULT_FOCAL = 0.89  # 59 degrees: typical of RealEstate10K, and close to the lens that ZoeDepth was trained on


def focal_from_fov(fov_degrees: float) -> float:
    check_range("field of view in degrees", fov_degrees, 1, 170)
    return 0.5 / math.tan(math.radians(fov_degrees) / 2)


def lens(fx: float, fy: float | None = None, cx: float = 0.5, cy: float = 0.5) -> Tensor:  # (3, 3)
    """Normalised intrinsics. Without `fy` the frame is square."""
    return torch.tensor([[fx, 0.0, cx], [0.0, fx if fy is None else fy, cy], [0.0, 0.0, 1.0]])


def focal_of(intrinsics: Tensor) -> float:  # (3, 3)
    """As a multiple of the picture's longer side."""
    return float(intrinsics.diagonal()[:2].min())


def fov_of(intrinsics: Tensor) -> float:  # (3, 3)
    """In degrees, across the picture's longer side."""
    return math.degrees(2 * math.atan(0.5 / focal_of(intrinsics)))


def crop_lens(intrinsics: Tensor, size: Size) -> Tensor:  # (..., 3, 3)
    """The lens of the largest central crop that has the shape of `size`, with square pixels."""
    narrowing = intrinsics[..., 1, 1] / intrinsics[..., 0, 0] * size[0] / size[1]
    scale = torch.stack([narrowing.clamp(min=1), (1 / narrowing).clamp(min=1)], -1)
    cropped = intrinsics.clone()
    cropped[..., :2, :2] *= scale[..., None]
    cropped[..., :2, 2] = (intrinsics[..., :2, 2] - 0.5) * scale + 0.5
    return cropped


def zoomed(intrinsics: Tensor, zooms: Tensor) -> Tensor:  # (3, 3), (T,) -> (T, 3, 3)
    lenses = intrinsics.repeat(len(zooms), 1, 1)
    lenses[:, :2, :2] *= zooms[:, None, None]
    return lenses


def steered(intrinsics: Tensor, zooms: Tensor, rolls: Tensor, anchor: tuple[float, float]) -> Tensor:  # -> (T, 3, 3)
    """`zoomed`, with the lens shifted so that the place `anchor` holds still, and so that a camera which rolls about
    its own axis seems to roll about the middle of the frame."""
    held, middle = (torch.tensor([[*anchor, 1.0], [0.5, 0.5, 1.0]]) @ intrinsics.inverse().T).unbind()
    middles = (held + (middle - held) / zooms[:, None])[:, None] @ rotation_about(torch.eye(3)[2], rolls)
    lenses = zoomed(intrinsics, zooms)
    lenses[:, :2, 2] = 0.5 - lenses.diagonal(dim1=1, dim2=2)[:, :2] * middles[:, 0, :2]
    return lenses


def pose(rotation: Tensor, position: Tensor) -> Tensor:  # (..., 3, 3), (..., 3) -> (..., 4, 4)
    matrix = rotation.new_zeros(*torch.broadcast_shapes(rotation.shape[:-2], position.shape[:-1]), 4, 4)
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = rotation, position, 1
    return matrix


def invert(b_from_a: Tensor) -> Tensor:  # (..., 4, 4), rigid
    rotation = b_from_a[..., :3, :3].mT
    return pose(rotation, -(rotation @ b_from_a[..., :3, 3:])[..., 0])


def cross_matrix(vector: Tensor) -> Tensor:  # (..., 3) -> (..., 3, 3)
    x, y, z = vector.unbind(-1)
    zero = torch.zeros_like(x)
    return torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], -1).unflatten(-1, (3, 3))


def rotation_about(axis: Tensor, radians: Tensor) -> Tensor:  # (..., 3) unit, (...) -> (..., 3, 3)
    cross, angle = cross_matrix(axis), radians[..., None, None]
    return torch.eye(3).to(cross) + angle.sin() * cross + (1 - angle.cos()) * (cross @ cross)


def rotation_angle(rotation: Tensor) -> Tensor:  # (..., 3, 3) -> (...), radians
    """Exact near zero too, where the arc cosine of the trace is not."""
    sine = torch.linalg.matrix_norm(rotation - rotation.mT) / math.sqrt(8)
    return torch.atan2(sine, (rotation.diagonal(dim1=-2, dim2=-1).sum(-1) - 1) / 2)


def blend_poses(start: Tensor, end: Tensor, share: Tensor) -> Tensor:  # (N, 4, 4), (N, 4, 4), (N,), on the CPU
    """Poses part of the way along the screw motion from `start` to `end`, so that an orbit stays on its circle."""
    from scipy.spatial.transform import Rotation

    step = invert(start.double()) @ end.double()
    turn = cross_matrix(torch.from_numpy(Rotation.from_matrix(step[:, :3, :3].numpy()).as_rotvec()))
    # exp([[turn, I], [0, 0]]) holds the matrix that maps a twist's velocity to its translation.
    block = torch.zeros(len(step), 6, 6, dtype=torch.float64)
    block[:, :3, :3], block[:, :3, 3:] = turn, torch.eye(3)
    twist = torch.zeros_like(step)
    twist[:, :3, :3] = turn
    twist[:, :3, 3:] = torch.linalg.solve(torch.linalg.matrix_exp(block)[:, :3, 3:], step[:, :3, 3:])
    return (start.double() @ torch.linalg.matrix_exp(twist * share[:, None, None])).to(start.dtype)


def pixel_centres(size: Size, device: torch.device | None = None) -> Tensor:  # (H, W, 3): u, v, 1
    v, u = torch.meshgrid(*((torch.arange(n, device=device) + 0.5) / n for n in size), indexing="ij")
    return torch.stack([u, v, torch.ones_like(u)], -1)


def unproject(depth: Tensor, intrinsics: Tensor) -> Tensor:  # (H, W), (3, 3) -> (H, W, 3), camera frame
    rays = pixel_centres((depth.shape[0], depth.shape[1]), depth.device) @ intrinsics.inverse().T.to(depth.device)
    return rays * depth[..., None]


def transform(b_from_a: Tensor, points: Tensor) -> Tensor:  # (4, 4) rigid, (..., 3) -> (..., 3)
    return points @ b_from_a[:3, :3].T + b_from_a[:3, 3]


def projection(world_from_camera: Tensor, intrinsics: Tensor, unit: float = 1.0) -> Tensor:  # (..., 4, 4) float64
    """The matrix that takes a point (x, y, z, 1) of the world to (x, y, 1, disparity) in the picture, up to scale.

    A point at depth `unit` has disparity 1. The matrix is invertible, so one camera's times another's inverse carries
    pixels between their pictures, sky included.
    """
    picture_from_camera = torch.zeros(*intrinsics.shape[:-2], 4, 4, dtype=torch.float64)
    picture_from_camera[..., :3, :3], picture_from_camera[..., 3, 3] = intrinsics, unit
    return picture_from_camera @ invert(world_from_camera.double())


def pixel_from_image(size: tuple[int, ...]) -> np.ndarray:  # (4, 4)
    """What goes before a `projection` to give pixels, with their centres at whole numbers."""
    return np.array([[size[1], 0, -0.5, 0], [0, size[0], -0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def project(points: Tensor, matrix: Tensor) -> Tensor:  # (..., N, 4) homogeneous, (..., 4, 4) -> (..., N, 3)
    """Each point's x, y and disparity through a `projection`, or NaN behind the camera."""
    seen = points @ matrix.mT.to(points)
    return seen[..., [0, 1, 3]] / seen[..., 2:3].where(seen[..., 2:3] > 0, torch.nan)


def reproject(pixels: Tensor, b_from_a: Tensor) -> Tensor:  # (..., N, 3), (..., 4, 4) -> (..., N, 3)
    """From x, y and disparity in one picture to the same in another, or NaN behind its camera."""
    return project(torch.cat([pixels[..., :2], torch.ones_like(pixels[..., :1]), pixels[..., 2:]], -1), b_from_a)


def fundamental_matrix(b_from_a: Tensor, intrinsics_a: Tensor, intrinsics_b: Tensor) -> Tensor:  # (..., 3, 3)
    """F with x_b^T F x_a = 0, in the units of the intrinsics. It is zero for a pure rotation."""
    essential = cross_matrix(b_from_a[..., :3, 3]) @ b_from_a[..., :3, :3]
    return intrinsics_b.inverse().mT @ essential @ intrinsics_a.inverse()
