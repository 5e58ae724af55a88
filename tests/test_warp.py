import sys
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from dollyloop.core import DollyLoopError, View, parse_moves, warp
from dollyloop.core.scene.filters import blur, dilate, erode, halve, resize, sample
from dollyloop.core.scene.selection import MOST_VIEWS, Selector
from support.motorcycle import motorcycle
from support.raycast import Room, psnr

SIZE = (120, 160)


def along(text, frames=4):
    return parse_moves(text, frames).fitted(SIZE)


def on(device, view):
    return replace(view, image=view.image.to(device), depth=view.depth.to(device))


def red_square(path, background=None):
    """A red square at depth 2 before a wall at depth 6, blue unless given."""
    image = torch.tensor([0.0, 0, 1])[:, None, None].repeat(1, *SIZE) if background is None else background.clone()
    depth = torch.full(SIZE, 6.0)
    image[:, 40:80, 60:100], depth[40:80, 60:100] = torch.tensor([1.0, 0, 0])[:, None, None], 2
    return View(image, depth, path.world_from_camera[0], path.intrinsics[0])


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_motorcycle_pair(mirrored, device):
    view, camera, truth = motorcycle(mirrored)
    result = warp([on(device, view)], camera)
    assert result.image.device.type == device.type
    assert psnr(result.image[0].cpu(), truth, result.visible[0].cpu()) >= 26.7
    assert result.visible.float().mean() >= 0.85


def test_a_views_own_camera_returns_it_even_where_depth_is_unknown(device):
    path = along("orbit left 20", 2)
    views = [on(device, Room(seed).view(path, SIZE, seed)) for seed in range(2)]
    for rows, value in enumerate((0, torch.nan, torch.inf, -1)):
        views[0].depth[rows * 10 : rows * 10 + 8] = value
    result = warp(views, path)
    assert torch.equal(result.image, torch.stack([view.image for view in views]))
    assert result.visible.all()


@pytest.mark.parametrize(
    "text", ["orbit left 12", "orbit down 8", "dolly in 0.6", "zoom in 4", "dolly out 0.3", "roll left 30 + pan left 9"]
)
def test_frames_and_depth_match_a_ray_tracer(text, device):
    room, path = Room(), along(text)
    truth, depth = room.render(path, SIZE)
    image, visible, distance = (part.cpu() for part in warp([on(device, room.view(path, SIZE))], path))
    inner = erode(visible.float(), 1) > 0
    assert psnr(image[1:], truth[1:], inner[1:]) > 30
    assert (distance / depth - 1)[inner].abs().median() < 0.002
    grid, from_first = room.view(path, SIZE, -1).seen_from(room.view(path, SIZE))
    in_sight = (sample(depth[:1], grid[None], mode="nearest")[0, 0] / from_first - 1).abs() < 0.03
    assert (visible[-1] == in_sight).float().mean() > 0.95


def test_a_magnified_surface_has_no_cracks():
    path = along("dolly in 0.5")
    result = warp([red_square(path)], path)
    assert result.visible[-1, 5:-5, 5:-5].all()
    assert result.image[-1, 0, 5:-5, 5:-5].min() > 0.99


def test_half_a_pixel_stays_sharper_than_a_bilinear_sample():
    wave = lambda shift: (0.5 + 0.4 * ((torch.arange(SIZE[1]) + shift) * 1.2).sin()).expand(3, *SIZE)  # noqa: E731
    path = along(f"truck right {0.5 / (0.89 * SIZE[1])}", 2)
    moved = warp([View(wave(0), torch.full(SIZE, 3.0), torch.eye(4), path.intrinsics[0])], path).image[1, ..., 2:-2]
    bilinear = (wave(0) + wave(1)) / 2
    assert psnr(moved, wave(0.5)[..., 2:-2]) > psnr(bilinear, wave(0.5)) + 6


@pytest.mark.parametrize("text", ["truck left 0.2", "truck right 0.2", "pedestal up 0.15", "pedestal down 0.15"])
def test_the_near_thing_wins_and_its_hole_takes_the_background(text):
    path = along(text, 2)
    result = warp([red_square(path)], path[1])
    red, holes = result.image[0, 0] > 0.5, ~result.visible[0]
    assert int(red.sum()) == pytest.approx(40 * 40, rel=0.06)
    assert holes[20:100, 30:130].sum() > 700
    behind = holes & (dilate(red.float(), 1) == 0)
    assert result.image[0, 0][behind].max() < 0.05
    assert result.depth[0][behind].min() > 5.5
    assert result.holes()[0][erode(holes.float(), 1) > 0].all()


def test_the_fill_is_textured_and_holds_still():
    grain = torch.rand(3, *SIZE, generator=torch.Generator().manual_seed(0))
    path = along(f"truck right {16 * 2 / (0.89 * SIZE[1])}", 3)  # the wall moves 8 pixels a frame
    image, visible, _ = warp([red_square(path, grain)], path)
    filled = erode((~visible[1, :, 8:] & ~visible[2, :, :-8]).float(), 1) > 0
    assert filled.sum() > 400
    assert (image[1, :, :, 8:] - image[2, :, :, :-8]).abs()[:, filled].mean() < 0.01
    assert image[2, :, :, -14:].diff(dim=1).abs().mean() > 0.7 * grain.diff(dim=1).abs().mean()


def test_views_complete_each_other():
    room, ring = Room(), along("pan right 330", 12)
    wide = parse_moves("pan right 200", 3, fov=120).fitted(SIZE)
    result = warp([room.view(ring, SIZE, frame) for frame in range(12)], wide)
    assert result.visible[:, 45:75].all()
    assert psnr(result.image, room.render(wide, SIZE)[0], result.visible) > 27


def test_the_closer_of_two_photos_draws_and_a_photo_beats_a_generated_view():
    path = along("truck right 0.2", 11)
    views = [
        View(torch.full((3, *SIZE), i / 10), torch.full(SIZE, 3.0), path.world_from_camera[i], path.intrinsics[i])
        for i in (0, 10)
    ]
    centre = warp(views, path).image[:, 0, 60, 80]
    assert centre[1] < 0.02 and centre[9] > 0.98
    assert warp([views[0], replace(views[1], generation=1)], path).image[:, 0, 60, 80].max() < 0.01


def test_a_frame_uses_a_bounded_number_of_views():
    path = along("orbit left 90", 60)
    selector = Selector([Room().view(path, (6, 8), frame) for frame in range(60)], path.focus)
    assert max(len(selector.choose(path[frame], 8)) for frame in range(0, 60, 7)) <= MOST_VIEWS


def test_a_wall_is_not_seen_from_behind():
    path = along("orbit left 180", 2)
    assert not warp([red_square(path)], path[1]).visible.any()


@pytest.mark.parametrize("depth", [0, torch.nan, torch.inf, 1e-20, 1e20, 3.0])
@pytest.mark.parametrize("text", ["hold", "pan left 180", "dolly in 3", "orbit up 90"])
def test_degenerate_scenes_stay_finite(text, depth, device):
    path = along(text, 3)
    result = warp([on(device, replace(red_square(path), depth=torch.full(SIZE, depth)))], path)
    assert result.image.isfinite().all() and result.image.min() >= 0 and result.image.max() <= 1
    assert not result.depth.isnan().any()


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (5, 1), (7, 9), (33, 17)])
def test_any_size(size):
    path = parse_moves("orbit left 5", 2).fitted(size)
    view = Room().view(path, size)
    assert warp([view], path).image.isfinite().all()
    assert warp([view], path, size=(20, 30)).image.shape == (2, 3, 20, 30)


def test_batches_and_inputs_are_as_frame_by_frame(device):
    path = along("orbit left 10", 5)
    view = on(device, Room().view(path, SIZE))
    before = view.image.clone(), view.depth.clone()
    assert psnr(warp([view], path).image[3], warp([view], path[3]).image[0]) > 55
    assert torch.equal(view.image, before[0]) and torch.equal(view.depth, before[1])


def test_strips_equal_the_whole_frame(monkeypatch):
    path = along("orbit left 10", 3)
    views = [Room().view(path, SIZE, frame) for frame in (0, 2)]
    whole, module = warp(views, path[1]), sys.modules[warp.__module__]
    drawn = module._drawn
    monkeypatch.setattr(module, "_drawn", lambda *arguments: drawn(*arguments[:-1], 17 * SIZE[1]))
    for part, expected in zip(warp(views, path[1]), whole):
        assert torch.allclose(part.float(), expected.float(), atol=1e-5)


def test_bad_scenes_are_refused():
    path = along("hold")
    view = red_square(path)
    with pytest.raises(DollyLoopError, match="no view"):
        warp([], path)
    with pytest.raises(DollyLoopError, match="resize one"):
        replace(view, depth=view.depth[1:])
    with pytest.raises(DollyLoopError, match="GB"):
        warp([view], along("hold", 100_000), size=(8192, 8192))


def test_the_quick_filters_equal_torchs_own(device):
    values = torch.rand(2, 1, 37, 53, generator=torch.Generator().manual_seed(0)).to(device)
    assert torch.allclose(halve(values), F.avg_pool2d(F.pad(values, (0, 1, 0, 1), "replicate"), 2), atol=1e-6)
    wide = F.pad(values, (0, 300, 0, 0), "replicate")  # which is blurred by shifts, not by products
    assert torch.allclose(blur(values, 3)[..., :49], blur(wide, 3)[..., :49], atol=1e-5)
    for radius in (1, 2, 5, 60):
        assert torch.equal(dilate(values, radius), F.max_pool2d(values, 2 * radius + 1, 1, radius))
    assert torch.allclose(resize(values, (400, 500)), F.interpolate(values, (400, 500), mode="bilinear"), atol=1e-5)
