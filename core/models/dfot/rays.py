"""DFoT's camera conditioning, without ever making its 180 channels per pixel.

The network encodes each pixel's ray as sines, embeds 2x2 patches of them linearly, and pools the result. A ray's
angles are linear in the pixel's position, so the pooled sines of one cell are a fixed mix of the sines at its centre:
    mean sin(centre + offset) = sin(centre) mean cos(offset) + cos(centre) mean sin(offset).
Each level thus needs only 90 waves per cell and one small mixing matrix per frame.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...cameras.geometry import crop_lens, invert
from ...cameras.path import CameraPath

OCTAVES = 15
ANGLES = 3 * OCTAVES
CHANNELS = 2 * ANGLES  # of one encoded vector: the sines, then the cosines
WAVES = 96  # those, a constant 1, and zeros up to a width that matrix units like
CONSTANT = CHANNELS  # the place of that 1


class Cells(NamedTuple):
    """The ray directions of N frames at one level of the network."""

    waves: Tensor  # (N, H * W, WAVES)
    mix: Tensor  # (N, 4 * CHANNELS, WAVES): from waves to the pooled encoding of a patch's four pixels


class Rays:
    """The rays of B windows, each in the axes of its first camera. Angles reach 51,000 and more, so they are
    worked out and reduced in float64, whatever the network uses."""

    def __init__(self, paths: Sequence[CameraPath], resolution: int, device: torch.device) -> None:
        poses = torch.stack([path.world_from_camera for path in paths]).double()
        poses = (invert(poses[:, :1]) @ poses).flatten(0, 1)
        lenses = crop_lens(torch.cat([path.intrinsics for path in paths]).double(), (1, 1))
        lenses[:, 0, 0] *= 9 / 16  # training cropped 16:9 frames to squares, but kept their intrinsics
        vectors = torch.cat([poses[:, :3, :3] @ lenses.inverse(), poses[:, :3, 3:]], -1).mT
        vectors = vectors if device.type == "mps" else vectors.to(device)  # which has no float64
        angles = vectors[..., None] * (math.pi * 2.0 ** _count(OCTAVES, vectors))
        self._per_u, self._per_v, self._at_corner, self._origin = angles.flatten(-2).unbind(1)  # each (N, ANGLES)
        self._resolution, self._device = resolution, device

    def origins(self) -> Tensor:  # (N, CHANNELS), float32
        return torch.cat([self._origin.sin(), self._origin.cos()], -1).float().to(self._device)

    def cells(self, side: int, dtype: torch.dtype) -> Cells:
        """The directions pooled to `side` by `side` cells."""
        device, centres = self._device, (_count(side, self._origin)[:, None] + 0.5) / side
        columns, rows = self._per_u[:, None] * centres, self._per_v[:, None] * centres + self._at_corner[:, None]
        columns, rows = (each.remainder(2 * math.pi).float().to(device) for each in (columns, rows))
        columns, rows = (functional.pad(each.tile(2), (0, WAVES - CHANNELS)) for each in (columns, rows))
        rows[..., ANGLES : CONSTANT + 1] += math.pi / 2
        waves = (rows[:, :, None] + columns[:, None]).sin_().to(dtype).flatten(1, 2)

        # Where a cell's pixels lie from its centre, by their place in a patch: (2, patches along the cell).
        width = self._resolution // side
        offsets = ((_count(width, centres) - (width - 1) / 2) / self._resolution).view(-1, 2).T
        steps = torch.stack([self._per_v, self._per_u])[:, :, None, :, None] * offsets[:, None]
        down, across = torch.complex(steps.cos().mean(-1), steps.sin().mean(-1))
        turn = torch.view_as_real((down[:, :, None] * across[:, None]).flatten(1, 2))  # (N, 4, ANGLES, 2)
        cos, sin = turn.movedim(-1, 0).to(dtype).to(device).diag_embed()
        mix = torch.cat([torch.cat([cos, sin], -1), torch.cat([-sin, cos], -1)], -2)
        return Cells(waves, functional.pad(mix.flatten(1, 2), (0, WAVES - CHANNELS)))


def _count(stop: int, like: Tensor) -> Tensor:
    return torch.arange(stop, dtype=like.dtype, device=like.device)
