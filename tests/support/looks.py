"""Measures of what a viewer sees in a rendered shot: bent lines, parallax and pops."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from dollyloop.core import warp

BENT = 1.5  # thousandths of the longer side
POP = 5.0  # levels of 255
_ALONG = np.linspace(0.08, 0.92, 24)[:, None]
_BESIDE = 2.5  # pixels from a line, within which a pixel may speak for it
_PURE, _SAME_SURFACE = 0.002, 0.02  # of the highest disparity
_TILE = 1 / 32  # of the longer side
_HIDING, _FAR = 0.85, 1e9  # the ratio of depths at which one thing hides another, and a depth for the sky
_SURGE = 1.5  # how many times its neighbours' change a step may have


def as_bytes(image: Tensor) -> np.ndarray:  # (3, H, W) -> (H, W, 3)
    return np.ascontiguousarray((image.clamp(0, 1) * 255).round().byte().movedim(0, -1).numpy())


def lsd_segments(image: Tensor) -> np.ndarray:  # (N, 2, 2): both ends' x and y, with pixel centres at whole numbers
    """Those longer than 5% of the longer side."""
    found = cv2.createLineSegmentDetector().detect(cv2.cvtColor(as_bytes(image), cv2.COLOR_RGB2GRAY))[0]
    ends = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2)
    return ends[np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) > 0.05 * max(image.shape)]


def hough_segments(image: Tensor) -> np.ndarray:  # (N, 2, 2)
    """The same by another detector, which follows a line across the junctions and gaps at which LSD ends it."""
    grey, side = cv2.GaussianBlur(cv2.cvtColor(as_bytes(image), cv2.COLOR_RGB2GRAY), (0, 0), 1), max(image.shape)
    least = round(0.05 * side)
    found = cv2.HoughLinesP(cv2.Canny(grey, 30, 80), 1, np.pi / 720, least, None, least, side / 200)
    ends = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2).astype(float)
    slopes = np.dstack([cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)])
    x, y = np.moveaxis(_points_on(ends).round().astype(int), -1, 0)
    is_across = np.abs((slopes[y, x] * _normals(ends)).sum(-1)) > 0.95 * np.linalg.norm(slopes[y, x], axis=-1)
    return ends[is_across.mean(1) > 0.8]  # the others are chance alignments in texture


def _points_on(ends: np.ndarray) -> np.ndarray:  # (N, 24, 2)
    return ends[:, None, 0] * (1 - _ALONG) + ends[:, None, 1] * _ALONG


def _normals(ends: np.ndarray) -> np.ndarray:  # (N, 1, 2)
    along = ends[:, 1:] - ends[:, :1]
    return along[..., ::-1] * [1, -1] / np.linalg.norm(along, axis=-1, keepdims=True)


def _bend(points: np.ndarray, side: int) -> float:  # (n, 2)
    """Peak to peak, in thousandths of the `side`."""
    points = points - points.mean(0)
    return float(np.ptp(points @ np.linalg.svd(points)[2][1])) / side * 1000


def carried(places: np.ndarray, depth: np.ndarray, size, source, target) -> np.ndarray:  # (..., 2), (...) -> (..., 2)
    """Pixels of a picture of `size`, from one camera to another. Each is its `world_from_camera` and `intrinsics`."""
    (world_from_a, lens_a), (world_from_b, lens_b) = ([part.double().numpy() for part in c] for c in (source, target))
    to_pixels = np.array([[size[1], 0, -0.5], [0, size[0], -0.5], [0, 0, 1]])
    b_from_a = (to_pixels @ lens_b @ (np.linalg.inv(world_from_b) @ world_from_a)[:3]).astype(np.float32)
    turn = (b_from_a[:, :3] @ np.linalg.inv(to_pixels @ lens_a)).astype(np.float32)
    x, y, z = (
        row[0] * places[..., 0] + row[1] * places[..., 1] + row[2] + shift / depth
        for row, shift in zip(turn, b_from_a[:, 3])
    )
    return np.stack([x / z, y / z], -1)


def camera(path, frame):
    return path.world_from_camera[frame], path.intrinsics[frame]


def pixels(size) -> np.ndarray:  # (H, W, 2): x and y
    return np.dstack(np.indices(size, np.float32)[::-1])


def bends_by_depth(view, path, ends: np.ndarray) -> np.ndarray:  # (N,)
    """How far each segment strays from straight at the last camera, if it moves by the nearest depth within a pixel."""
    points, depth = _points_on(ends), cv2.erode(view.depth.numpy(), np.ones((3, 3), np.uint8))
    x, y = np.moveaxis(points.round().astype(int).clip(0, np.array(view.size[::-1]) - 1), -1, 0)
    source, target = ((pose, view.intrinsics) for pose in (view.world_from_camera, path.world_from_camera[-1]))
    return np.array([_bend(each, max(view.size)) for each in carried(points, depth[y, x], view.size, source, target)])


def bends_as_drawn(view, path, ends: np.ndarray) -> np.ndarray:  # (N,)
    """The same where the renderer puts each point, which is found by painting every pixel with its own place.

    NaN for a segment of which half is hidden, out of the frame, or too thin to have an opaque pixel.
    """
    side, places, unit = max(view.size), pixels(view.size), float(view.depth.min())

    def code(depth):  # with the disparity for a check: a pixel that mixes two surfaces has that of neither
        return torch.cat([torch.from_numpy(places / side).movedim(-1, 0), unit / depth[None]]).clamp(0, 1)

    painted = replace(view, image=code(view.depth))
    if matte := getattr(view, "matte", None):
        painted = replace(painted, matte=matte._replace(color=code(matte.depth), behind=code(matte.behind_depth)))
    drawn = warp([painted], replace(view.camera, world_from_camera=path.world_from_camera[-1:]))
    seen, disparity = drawn.image[0].movedim(0, -1).numpy(), painted.image[2].numpy()
    sources, levels = np.ascontiguousarray(seen[..., :2] * side), seen[..., 2]
    is_pure = drawn.visible[0].numpy() & (np.abs(_read(disparity, sources) - levels) < _PURE)
    sources, levels, places = sources[is_pure], levels[is_pure], places[is_pure]

    # An outline belongs to its nearer side, where the closest pure pixel speaks for it.
    points = _points_on(ends)
    misses, found = KDTree(sources).query(points, 12)
    x, y = np.moveaxis(points.round().astype(int).clip(0, np.array(view.size[::-1]) - 1), -1, 0)
    front = cv2.dilate(disparity, np.ones((3, 3), np.uint8))[y, x, None]
    fits = (misses < _BESIDE) & (np.abs(levels[found] - front) < _SAME_SURFACE)
    found = np.take_along_axis(found, fits.argmax(-1)[..., None], -1)[..., 0]
    landed = places[found] + points - sources[found]
    return np.array([_bend(each[ok], side) if ok.mean() >= 0.5 else np.nan for each, ok in zip(landed, fits.any(-1))])


def _read(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(values, places.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def parallax(view, path) -> float:
    """How far the nearest and farthest twentieths of a photo slide past each other, in shares of its longer side."""
    places, depth = pixels(view.size)[::4, ::4], view.depth.numpy()[::4, ::4]
    source, target = ((pose, view.intrinsics) for pose in (view.world_from_camera, path.world_from_camera[-1]))
    real, flat = (carried(places, each, view.size, source, target) for each in (depth, np.full_like(depth, path.focus)))
    return float(np.linalg.norm(np.ptp(np.quantile((real - flat).reshape(-1, 2), [0.05, 0.95], 0), axis=0))) / max(
        view.size
    )


def pops(images: Tensor, depths: Tensor, path) -> np.ndarray:  # (T, 3, H, W), (T, H, W) -> (T - 1,)
    """For each step, in levels of 255, the worst tile's change that neither the cameras nor the steps around explain.

    Each frame is compared with the next where its depth and the two cameras put it, give or take half a pixel. What is
    left, mostly at outlines, is steady along a smooth move. So a tile may have `_SURGE` times the median of what the
    four nearest other steps leave in and beside it.
    """
    tile = max(round(_TILE * max(images.shape[2:])), 2)
    left = [cv2.blur(_unexplained(images, depths, path, index), (tile, tile)) for index in range(len(images) - 1)]
    worst = []
    for index, own in enumerate(left):
        others = sorted(range(len(left)), key=lambda other: abs(other - index))[1:5]
        usual = np.median([cv2.dilate(left[other], np.ones((tile, tile), np.uint8)) for other in others], 0)
        worst.append(max((own - _SURGE * usual).max(), 0))
    return np.array(worst)


def _unexplained(images: Tensor, depths: Tensor, path, index: int) -> np.ndarray:  # (H, W), in levels
    now, then = (np.ascontiguousarray(each.movedim(0, -1).numpy()) for each in images[index : index + 2])
    size, depth, square = now.shape[:2], depths[index].numpy(), np.ones((5, 5), np.uint8)
    # A pixel at an outline may move with either side, or be a mix of the two.
    sides = depth, cv2.erode(depth, square), cv2.dilate(depth, square)
    cameras = camera(path, index), camera(path, index + 1)
    places = [carried(pixels(size), each, size, *cameras) for each in sides]
    low, high = (
        _read(then + (spread(then, square[:3, :3]) - then) / 2, places[0]) for spread in (cv2.erode, cv2.dilate)
    )
    for other in (_read(then, each) for each in places[1:]):
        low, high = np.minimum(low, other), np.maximum(high, other)
    stays = np.all([cv2.inRange(each, (0, 0), (size[1] - 1, size[0] - 1)) for each in places], 0)
    # It may also go behind something, if that was there before.
    cover = cv2.erode(_read(depths[index + 1].numpy().clip(max=_FAR), places[0]), square[:3, :3])
    before = _read(sides[1].clip(max=_FAR), carried(places[0], cover, size, *cameras[::-1]))
    stays &= (cover > _HIDING * depth) | (before * _HIDING > cover)
    return np.maximum(low - now, now - high).clip(0) @ np.full(3, 255 / 3, np.float32) * stays


def with_pop(images: Tensor, kind: str, frame: int) -> Tensor:
    """A copy in which a central square, of a tenth of the width, changes at `frame`: a "tint", "flash" or "jump"."""
    (height, width), planted = images.shape[2:], images.clone()
    rows, columns = (slice(side // 2 - width // 20, side // 2 + width // 20) for side in (height, width))
    patch = planted[frame : frame + 1 if kind == "flash" else None, :, rows, columns]
    if kind == "jump":
        patch[:] = images[frame:].roll((width // 200, width // 200), (2, 3))[..., rows, columns]
    else:
        patch += 0.06 if patch.mean() < 0.5 else -0.06
    return planted
