"""What the scene knows: solid things, the origin of each pixel, and patches that fit what is around them."""

import pytest
import torch

from dollyloop.core import Depth, Growth, View, add_view, fill_scene, grow, parse_moves, start_scene, warp
from dollyloop.core.filters import dilate, erode
from support.raycast import Room, psnr
from support.stand_ins import run_in_room

SIZE = (120, 160)


def room_scene(text, frames, size=SIZE):
    view = Room().view(parse_moves("hold").fitted(size), size)
    return start_scene(view.image, Depth(view.depth, measured=True), parse_moves(text, frames))


def see_through(scene, camera):
    """The share of the room's middle box that shows something behind it, and is not among the holes."""
    truth = Room().view(camera, SIZE).depth
    subject = truth < Room(boxes=Room().boxes[2:].tolist()).view(camera, SIZE).depth
    frame = warp(scene, camera)
    return float(((frame.depth[0] > 1.1 * truth) & ~frame.holes()[0])[subject].float().mean())


@pytest.mark.parametrize("text", ["orbit left 120", "orbit right 120"])
def test_a_long_orbit_never_sees_through_its_subject(text):
    path = parse_moves(text, 105).fitted(SIZE)
    run = run_in_room("dollyloop", Room(), path, SIZE, knows_the_room=True)
    assert max(see_through(run.loop.scene, run.loop.path[frame]) for frame in range(0, 105, 4)) < 0.02


@pytest.mark.parametrize("degrees", [20, 45, 70])
def test_the_side_that_one_photo_does_not_show_is_unknown(degrees):
    scene, path = room_scene(f"orbit left {degrees}", 2)
    assert see_through(scene, path[1]) < 0.02


def test_a_thin_pole_hides_nothing_behind_it():
    path = parse_moves("truck right 0.3", 2).fitted(SIZE)
    depth = torch.full(SIZE, 9.0)
    depth[:, 100:103] = 3
    frame = warp([View(torch.rand(3, *SIZE), depth, torch.eye(4), path.intrinsics[0])], path[1])
    assert (
        frame.visible[0, :, 65:83].all() and not frame.visible[0, :, 87].any()
    )  # the pole went to 58, its shadow to 87


def test_a_view_that_sees_through_a_presumed_side_removes_it():
    path = parse_moves("orbit left 40", 3).fitted(SIZE)
    card = Room(boxes=[((-0.5, -0.5, 3.0), (0.5, 0.5, 3.01))])
    photo, later = card.view(path, SIZE), card.view(path, SIZE, 2)
    presumed = ~warp([photo], path[1]).visible[0] & (warp([photo], path[1]).depth[0] > 4)
    assert warp([photo, later], path[1]).visible[0][presumed].float().mean() > 0.9


def test_each_pixel_keeps_its_origin_after_filling():
    scene, path = room_scene("orbit left 15", 5)
    before, after = warp(scene, path), warp(fill_scene(scene, path), path)
    assert not before.invented.any() and (~before.visible[-1]).float().mean() > 0.1
    assert (~after.visible).float().mean((1, 2)).max() < 0.005 and not after.invented[0].any()
    assert (after.invented & before.visible).float().mean() < 0.002
    assert after.invented[erode(~before.visible, 2)].float().mean() > 0.9
    photographed = erode(before.visible, 2)[:, None].expand_as(before.image)
    assert (after.image - before.image)[photographed].abs().quantile(0.999) < 0.01


def test_a_picture_that_replaces_the_scene_counts_as_invented():
    scene, path = room_scene("orbit left 15", 2)
    view = Room().view(path, SIZE, 1)
    replaced, _ = add_view(scene, view.image, Depth(view.depth, measured=True), path[1], role="replace")
    frames = warp(replaced, path)
    assert torch.equal(frames.invented, frames.visible)
    assert psnr(frames.image, Room().render(path, SIZE)[0], ~frames.holes()) > 28


def test_any_filler_grows_a_scene_and_only_its_holes_are_kept():
    def magenta(image, holes, depth, seed):
        return torch.tensor([1.0, 0, 1])[:, None, None].expand_as(image), depth

    scene, path = room_scene("orbit right 12", 5)
    frames = warp(grow(scene, path, magenta, Growth(worth=(0.001,))), path)
    painted = frames.image[:, 1] < 0.05
    assert painted[erode(frames.invented, 1)].all() and not painted[~dilate(frames.invented, 1)].any()
    assert frames.invented[-1].float().mean() > 0.1


@pytest.mark.parametrize("text", ["orbit left 14", "pedestal up 0.15", "dolly in 0.3 + truck right 0.1"])
def test_depth_fits_the_picture_to_a_pixel_in_every_frame_of_a_filled_scene(text):
    size = (352, 480)
    y, x = torch.meshgrid(torch.arange(size[0]), torch.arange(size[1]), indexing="ij")
    disc = (x - 240) ** 2 + (y - 176) ** 2 < 70**2
    image = 0.3 * torch.rand(3, *size, generator=torch.Generator().manual_seed(0))
    image[0][disc] = 1
    scene, path = start_scene(image, Depth(torch.where(disc, 1.0, 2.5), measured=True), parse_moves(text, 9))
    frames = warp(fill_scene(scene, path), path)
    red, near = frames.image[:, 0] > 0.6, frames.depth < 4.5
    assert red.sum((1, 2)).min() > 14_000 and frames.invented[-1].sum() > 1000
    assert not (near & ~dilate(red, 1)).any() and not (red & ~dilate(near, 1)).any()
