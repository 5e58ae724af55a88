"""The renderer: against a ray tracer, a real stereo pair, and its plain twin."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from dollyloop.core import DollyLoopError, Scene, View, parse_moves, warp, warp_batches
from dollyloop.core.cameras.geometry import pixel_centres, projection, reproject
from dollyloop.core.filters import dilate, erode, resize
from dollyloop.core.scene import scene as scene_module
from dollyloop.core.scene.selection import MOST_VIEWS, Selector
from dollyloop.core.scene.warp import BYTES_PER_PIXEL
from support.motorcycle import motorcycle
from support.plain_renderer import plain_warp
from support.raycast import Room, psnr
from support.soft_splat import soft_splat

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


def assert_moved_to(weights, thing, depth, path):
    """The middle of the (H, W) `weights` is where the last camera sees that of the first one's mask `thing`."""
    places, (first, last) = pixel_centres(SIZE)[..., :2], projection(path.world_from_camera, path.intrinsics)[[0, -1]]
    moved = reproject(F.pad(places[thing], (0, 1), value=1 / depth), last @ first.inverse())
    areas = moved[:, 2:] ** 3  # of a plane's pixels
    expected = (moved[:, :2] * areas).sum(0) / areas.sum()
    found = (places * weights[..., None]).sum((0, 1)) / weights.sum()
    assert ((found - expected) * torch.tensor(SIZE[::-1])).abs().max() < 0.5


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_motorcycle_pair_is_as_true_as_a_soft_splat_on_the_pixels_that_both_see(mirrored, device):
    view, camera, truth = motorcycle(mirrored)
    ours, (theirs, they_see) = warp([on(device, view)], camera), soft_splat(view, camera)
    both = ours.visible[0].cpu() & they_see[0]
    assert ours.image.device.type == device.type
    assert psnr(ours.image[0].cpu(), truth, both) >= psnr(theirs[0], truth, both) > 27
    assert ours.visible.float().mean() >= 0.85


@pytest.mark.parametrize("text", ["orbit left 12", "pedestal down 0.15", "dolly in 0.4 + roll left 10"])
def test_the_renderer_equals_its_plain_twin(text):
    path = along(text, 2)
    view = Room(detail=2).view(path, SIZE)
    ours, (image, visible, depth) = warp([view], path[1]), plain_warp(view, path[1], SIZE)
    # The twin has no soft outlines and no solids, so it ends a pixel early and sees past the sides of things.
    inner = erode(visible & ours.visible[0], 1) & (dilate(ours.depth[0], 3) < 1.2 * erode(ours.depth[0], 3))
    assert inner.sum() > 0.7 * visible.sum() and not (ours.visible[0] & ~dilate(visible, 4)).any()
    assert psnr(ours.image[0], image, inner) > 45
    assert (ours.depth[0] / depth - 1)[inner].abs().quantile(0.99) < 0.015  # creases are rounded off by a texel


@pytest.mark.parametrize("slant", [0, 0.3, 1])
@pytest.mark.parametrize("text", ["truck right 0.113", "orbit left 9 + pedestal up 0.03"])
def test_wires_two_pixels_wide_keep_their_area(text, slant):
    path, (y, x) = along(text, 6), torch.meshgrid(*map(torch.arange, SIZE), indexing="ij")
    wires = ((x - (slant * (y - 60)).round()) % 12 < 2) & ((x - 80).abs() < 40) & ((y - 60).abs() < 30)
    frames = warp(
        [View(wires.float().expand(3, -1, -1), torch.where(wires, 3.0, 7.0), torch.eye(4), path.intrinsics[0])], path
    )
    for areas in (frames.image[:, 0].sum((1, 2)), (frames.depth < 4.5).sum((1, 2))):
        assert (areas / wires.sum() - 1).abs().max() < 0.1
    assert_moved_to(frames.image[-1, 0], wires, 3, path)


def test_a_distant_floor_is_one_surface_however_flat_it_is_seen():
    size = (240, 320)
    path = parse_moves("truck right 0.01", 2).fitted(size)
    depth = 3 / ((torch.arange(240.0) - 200) * 0.06).clamp(min=1)[:, None].expand(size)
    image = Room().view(path, size).image
    frame = warp([View(image, depth, torch.eye(4), path.intrinsics[0])], path[1])
    assert frame.visible[0, :, :300].all()
    assert psnr(frame.image[0, :, :200, :300], image[:, :200, 3:303]) > 40  # the wall behind it has moved 2.85 pixels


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
    image, visible, distance, _ = (part.cpu() for part in warp([on(device, room.view(path, SIZE))], path))
    inner = erode(visible.float(), 1) > 0
    assert psnr(image[1:], truth[1:], inner[1:]) > 30
    assert (distance / depth - 1)[inner].abs().median() < 0.002
    first, last = projection(path.world_from_camera, path.intrinsics)[[0, -1]]
    places = reproject(torch.dstack([pixel_centres(SIZE)[..., :2], 1 / depth[-1]]), first @ last.inverse())
    there = F.grid_sample(depth[None, :1], places[None, ..., :2] * 2 - 1, "nearest", align_corners=False)[0, 0]
    in_sight = (there * places[..., 2] - 1).abs() < 0.03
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
    assert_moved_to(red, red_square(path).depth == 2, 2, path)
    behind = holes & (dilate(red.float(), 1) == 0)
    assert result.image[0, 0][behind].max() < 0.05
    assert result.depth[0][behind].min() > 5.5
    assert result.holes()[0][erode(holes.float(), 1) > 0].all()


def test_views_complete_each_other():
    room, ring = Room(), along("pan right 330", 12)
    wide = parse_moves("pan right 200", 3, fov=120).fitted(SIZE)
    result = warp([room.view(ring, SIZE, frame) for frame in range(12)], wide)
    assert result.visible[:, 45:75].all()
    assert psnr(result.image, room.render(wide, SIZE)[0], result.visible) > 27


def test_two_photos_change_over_gradually_and_a_photo_beats_a_generated_view():
    path = along("truck right 0.2", 11)
    views = [
        View(torch.full((3, *SIZE), i / 10), torch.full(SIZE, 3.0), path.world_from_camera[i], path.intrinsics[i])
        for i in (0, 10)
    ]
    centre = warp(views, path).image[:, 0, 60, 80]
    assert centre[1] < 0.05 and centre[9] > 0.95 and centre.diff().min() > 0 and centre.diff().max() < 0.2
    assert warp([views[0], replace(views[1], generation=1)], path).image[:, 0, 60, 80].max() < 0.01


def test_a_frame_uses_a_bounded_number_of_views():
    ring = parse_moves("pan right 120", 25, fov=12).fitted(SIZE)  # it takes over a dozen of these to cover the frame
    selector = Selector([Room().view(ring, (6, 8), frame) for frame in range(25)], ring.focus)
    wide = parse_moves("pan right 60", 2, fov=120).fitted((1, 20))
    assert len(selector.choose(wide.world_from_camera[1], wide.intrinsics[1], 8)) == MOST_VIEWS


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
    assert warp([view], path).image.isfinite().all() and torch.equal(warp([view], path).image[0], view.image)
    assert warp([view], path, size=(20, 30)).image.shape == (2, 3, 20, 30)


def test_batches_and_inputs_are_as_frame_by_frame(device):
    path = along("orbit left 10", 5)
    view = on(device, Room().view(path, SIZE))
    before = view.image.clone(), view.depth.clone()
    alone = warp([view], path[3])
    assert psnr(warp([view], path).image[3], alone.image[0]) > 55
    assert psnr(alone.image[0].cpu(), Room().view(path, SIZE, 3).image, ~alone.holes()[0].cpu()) > 28
    assert torch.equal(view.image, before[0]) and torch.equal(view.depth, before[1])


def test_frames_drawn_side_by_side_equal_those_drawn_in_turn_and_leave_torchs_threads_alone():
    size, threads = (300, 400), torch.get_num_threads()
    path = parse_moves("orbit left 10", 5).fitted(size)
    views = [Room().view(path, size)]
    with torch.inference_mode():
        together = warp(views, path)
    assert torch.equal(together.image, torch.cat([warp(views, path[frame]).image for frame in range(5)]))
    assert torch.equal(together.image, torch.cat([batch.image for batch in warp_batches(views, path)]))
    assert torch.get_num_threads() == threads and not torch.equal(together.image[0], together.image[1])


def test_a_scene_prepares_each_view_once(monkeypatch):
    path, prepare, prepared = along("orbit left 10"), scene_module.prepare, []
    monkeypatch.setattr(scene_module, "prepare", lambda view, *rest: prepared.append(view) or prepare(view, *rest))
    scene = Scene.of([Room().view(path, SIZE)])
    for _ in range(2):
        warp(scene, path[1:3])
    warp(scene.with_view(Room().view(path, SIZE, 3)), path[1:3])
    assert len(prepared) == 2


def test_the_memory_guard_counts_what_a_warp_takes():
    path = along("orbit left 10")
    assert sum(part.nbytes for part in warp([red_square(path)], path)) == BYTES_PER_PIXEL * 4 * SIZE[0] * SIZE[1]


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
    for radius in (1, 2, 5, 60):
        assert torch.equal(dilate(values, radius), F.max_pool2d(values, 2 * radius + 1, 1, radius))
    assert torch.allclose(resize(values, (400, 500)), F.interpolate(values, (400, 500), mode="bilinear"), atol=1e-5)
