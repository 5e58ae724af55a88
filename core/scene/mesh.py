"""A view's surfaces as quads between the centres of its texels.

A quad that a cut runs through becomes one quad for each side. The corners that lie on the other side stay in it with
alpha 0, so an outline fades out over one texel, and keeps its area wherever it lands.
"""

from typing import NamedTuple

import numpy as np

from ..kernels import kernel, part

BLOCKS = (8, 4, 2)  # sides of the quads that flat areas are merged into, which halves the time of a frame
_MOST_RISE = 0.05  # of disparity across a merged quad, whose texture is drawn without perspective


class Mesh(NamedTuple):
    """Corners are in the order top left, top right, bottom left, bottom right."""

    place: np.ndarray  # (N, 3) int32: the top left texel's x and y, and the quad's side
    disparity: np.ndarray  # (N, 4)
    alpha: np.ndarray  # (N, 4)


def mesh_of(disparity: np.ndarray, alpha: np.ndarray, cuts: np.ndarray, flatness: float) -> Mesh:
    """From (H, W) `disparity` and `alpha`, and `find_cuts`. Texels within `flatness` of a plane may be merged.

    A smaller block may stray further, since a ripple of a texel or two is noise.
    """
    disparity = disparity.copy()
    sides = _plain_quads(alpha, cuts)
    for block in BLOCKS:
        _merge(sides, disparity, block, flatness * BLOCKS[0] / block)
    return Mesh(*_quads(sides, disparity, alpha, cuts))


# What `sides` holds at a quad's top left texel, if not the side of a whole, opaque quad.
_TAKEN, _BROKEN = 0, -1


@kernel
def _plain_quads(alpha: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    sides = np.empty((alpha.shape[0] - 1, alpha.shape[1] - 1), np.int8)
    for y in range(sides.shape[0]):
        for x in range(sides.shape[1]):
            total = alpha[y, x] + alpha[y, x + 1] + alpha[y + 1, x] + alpha[y + 1, x + 1]
            is_cut = cuts[0, y, x] | cuts[0, y + 1, x] | cuts[1, y, x] | cuts[1, y, x + 1]
            sides[y, x] = _TAKEN if total == 0 else _BROKEN if is_cut or total < 4 else 1
    return sides


@kernel
def _merge(sides: np.ndarray, disparity: np.ndarray, block: int, flatness: float) -> None:
    """Make one quad of each flat block. Its border's texels are put on its edges, so its neighbours leave no crack."""
    for top in range(0, sides.shape[0] - block + 1, block):
        for left in range(0, sides.shape[1] - block + 1, block):
            if _is_flat(sides, disparity, top, left, block, flatness):
                sides[top : top + block, left : left + block] = _TAKEN
                sides[top, left] = block
                for step in range(1, block):
                    for down, right in ((0, step), (block, step), (step, 0), (step, block)):
                        disparity[top + down, left + right] = _on_quad(disparity, top, left, block, down, right)


@part
def _is_flat(sides: np.ndarray, disparity: np.ndarray, top: int, left: int, block: int, flatness: float) -> bool:
    across, along = (
        disparity[top, left + block] - disparity[top, left],
        disparity[top + block, left] - disparity[top, left],
    )
    if abs(across) + abs(along) > _MOST_RISE:
        return False
    for down in range(block + 1):
        for right in range(block + 1):
            if sides[top + min(down, block - 1), left + min(right, block - 1)] != 1:
                return False
            if abs(disparity[top + down, left + right] - _on_quad(disparity, top, left, block, down, right)) > flatness:
                return False
    return True


@part
def _on_quad(disparity: np.ndarray, top: int, left: int, side: int, down: int, right: int) -> float:
    """The disparity of a quad's two triangles, which meet between its top right and its bottom left."""
    top_right, bottom_left = disparity[top, left + side], disparity[top + side, left]
    if down + right <= side:
        corner = disparity[top, left]
        return corner + ((top_right - corner) * right + (bottom_left - corner) * down) / side
    corner = disparity[top + side, left + side]
    return corner + ((bottom_left - corner) * (side - right) + (top_right - corner) * (side - down)) / side


@kernel
def _quads(
    sides: np.ndarray, disparity: np.ndarray, alpha: np.ndarray, cuts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = 0
    for side in sides.flat:
        most += 4 if side == _BROKEN else side != _TAKEN
    places, disparities = np.empty((most, 3), np.int32), np.empty((most, 4), np.float32)
    alphas, surface, count = np.empty((most, 4), np.float32), np.empty(4, np.int64), 0
    for y in range(sides.shape[0]):
        for x in range(sides.shape[1]):
            if sides[y, x] == _TAKEN:
                continue
            side = abs(sides[y, x])
            _label_corners(surface, alpha, cuts, y, x, sides[y, x] == _BROKEN)
            for label in range(4):
                if surface[label] != label:
                    continue
                places[count, 0], places[count, 1], places[count, 2] = x, y, side
                for corner in range(4):
                    # A corner of another surface takes its disparity from beside it, or else from above or below.
                    source = label
                    for near in (corner ^ 2, corner ^ 1, corner):
                        source = near if surface[near] == label else source
                    row, column = y + side * (source >> 1), x + side * (source & 1)
                    disparities[count, corner] = disparity[row, column]
                    alphas[count, corner] = alpha[row, column] if source == corner else 0
                count += 1
    return places[:count], disparities[:count], alphas[:count]


@part
def _label_corners(surface: np.ndarray, alpha: np.ndarray, cuts: np.ndarray, y: int, x: int, is_broken: bool) -> None:
    """Label each corner with the first that it is joined to, or with -1 if it holds nothing."""
    for corner in range(4):
        surface[corner] = 0 if not is_broken else corner if alpha[y + (corner >> 1), x + (corner & 1)] > 0 else -1
    for _ in range(2 if is_broken else 0):  # a label crosses at most three edges
        for a, b in ((0, 1), (0, 2), (1, 3), (2, 3)):
            if min(surface[a], surface[b]) >= 0 and not cuts[b - a - 1, y + (a >> 1), x + (a & 1)]:
                surface[a] = surface[b] = min(surface[a], surface[b])
