"""Joining photos into one scene. The stand-in for the depth network is off by up to a half, differently in each."""

from dataclasses import replace

import pytest
import torch

from dollyloop.core import (
    Depth,
    Scene,
    View,
    fill_scene,
    parse_moves,
    scene_from_photos,
    viewpoints,
    walk_through,
    warp,
)
from dollyloop.core.filters import resize
from support import looks
from support.motion import travel
from support.motorcycle import FOCAL as MOTORCYCLE_FOCAL
from support.motorcycle import motorcycle
from support.places import FOCAL, LEFT, MIDDLE, RIGHT, SIZE, cameras, guessing, photographed, room, seen_from
from support.raycast import Room, psnr

TWO, BETWEEN = cameras(LEFT, RIGHT), cameras(MIDDLE)


def joined(photos, depths):
    return scene_from_photos(photos, guessing(depths), focal=FOCAL)


def between(scene, place, truth=TWO, camera=BETWEEN):
    """The scene's picture from a camera between its photos, and the true one."""
    seen = seen_from(scene, truth, camera)
    assert seen.visible.float().mean() > 0.98
    return seen.image[0], photographed(place, camera)[0][0]


@pytest.fixture(scope="module")
def pair():
    return photographed(room(), TWO)


@pytest.fixture(scope="module")
def scene(pair):
    return joined(*pair)


def test_the_view_between_two_photos_is_the_true_one(scene, pair):
    assert psnr(*between(scene, room())) > 32
    guesses = map(guessing(pair[1]), pair[0])
    only_scaled = [
        View(photo, guess.values * (depth / guess.values).median(), pose, lens)
        for photo, depth, guess, pose, lens in zip(*pair, guesses, TWO.world_from_camera, TWO.intrinsics)
    ]
    assert psnr(warp(only_scaled, BETWEEN).image[0], photographed(room(), BETWEEN)[0][0]) < 27


def test_each_photo_is_itself_with_the_subject_at_the_usual_focus(scene, pair):
    assert len(scene) == 2 and all(torch.equal(view.image, photo) for view, photo in zip(scene, pair[0]))
    assert torch.equal(scene[0].world_from_camera, torch.eye(4))
    assert float(scene[0].depth[SIZE[0] // 2, SIZE[1] // 2]) == pytest.approx(3, rel=0.02)
    for view, depth in zip(scene, pair[1]):
        assert (view.depth / depth - 1).abs().quantile(0.8) < 0.03  # the box happens to be 3 away in the room too


def test_the_walk_shows_each_photo_and_never_pops(scene, pair):
    path = walk_through(scene, frames=13)
    video = warp(fill_scene(scene, path), path)
    assert torch.equal(video.image[0], pair[0][0]) and torch.equal(video.image[-1], pair[0][1])
    assert looks.pops(video.image, video.depth, path).max() < looks.POP


def test_a_move_on_the_scene_turns_about_the_first_photos_subject(scene, pair):
    video = warp(scene, parse_moves("orbit right 12", 4)).image
    assert torch.equal(video[0], pair[0][0])
    assert abs(travel(video, (0.5, 0.5))[0]) < 0.01 < 0.05 < travel(video, (0.25, 0.2))[0]


def test_known_cameras_keep_their_unit_and_the_depth_is_still_corrected(pair):
    poses = TWO.world_from_camera.clone()
    poses[:, :3, 3] *= 100
    scene = scene_from_photos(pair[0], guessing(pair[1]), cameras=replace(TWO, world_from_camera=poses))
    assert float(viewpoints(scene).positions[1].norm()) == pytest.approx(float(100 * TWO.positions.diff(dim=0).norm()))
    assert (scene[1].depth / pair[1][1] / 100 - 1).abs().quantile(0.8) < 0.03


def test_the_motorcycle_gets_its_measured_disparity_from_a_flat_guess():
    left, _, right = motorcycle()
    photos, focal = [resize(each, (250, 370)) for each in (left.image, right)], MOTORCYCLE_FOCAL / right.shape[2]
    scene = scene_from_photos(photos, lambda photo: Depth(torch.ones(photo.shape[1:])), focal=focal)
    ours, true = scene[0].disparity, resize(1 / left.depth, (250, 370), "nearest-exact")
    is_known = true.isfinite() & (true > 0)
    terms = torch.stack([ours[is_known], torch.ones_like(ours[is_known])], 1)  # its lenses are shifted: an offset
    fitted = terms @ torch.linalg.lstsq(terms, true[is_known, None]).solution
    assert (
        (fitted[:, 0] / true[is_known] - 1).abs().median()
        < 0.03
        < (true[is_known] / true[is_known].median() - 1).abs().median() / 5
    )


@pytest.mark.parametrize(
    ("places", "middle", "place"),
    [
        (((0, 0, -10), (0, 0, 10)), MIDDLE, room()),
        (((0, 0, 0), (0.05, 0.7, 0)), (0.025, 0.35, 0), room()),
        (((-0.3, 3, 3), (0.3, 3, -3)), (0, 3, 0), room(boxes=())),
        (((0, 3, 0), (0.1, 3.8, 0)), (0.05, 3.4, 0), room(boxes=())),
    ],
    ids=["pan", "forwards", "flat wall", "towards a flat wall"],
)
def test_other_ways_to_shoot(places, middle, place):
    truth = cameras(*places)
    assert psnr(*between(joined(*photographed(place, truth)), place, truth, cameras(middle))) > 34


def test_photos_of_a_pan_agree_on_depth():
    truth = cameras((0, 0, -10), (0, 0, 10))
    scene, middle = joined(*photographed(room(), truth)), cameras((0, 0, 10))
    left, right = (warp([view], middle) for view in scene)
    both = left.visible & right.visible
    assert (left.depth / right.depth - 1)[both].abs().median() < 0.03


def test_exposure_and_white_balance_meet(pair):
    gains = torch.tensor([[1.15, 1.05, 0.95], [0.75, 0.85, 0.95]])[..., None, None]
    photos = [(photo * gain).clamp(0, 1) for photo, gain in zip(pair[0], gains)]
    scene = joined(photos, pair[1])
    ours, theirs = seen_from(scene, TWO, TWO[0]), warp(scene[1:], replace(viewpoints(scene)[0], framing=scene.framing))
    assert (ours.image - theirs.image)[0][:, theirs.visible[0]].mean(1).abs().max() < 0.01
    assert (photos[0].mean((1, 2)) - photos[1].mean((1, 2))).abs().max() > 0.15


@pytest.mark.parametrize("kind", ["in depth", "missed by the depth model", "half behind a box"])
def test_someone_in_one_photo_is_painted_out_of_it(pair, kind):
    (first, _), (depth, _) = (
        photographed(room(((0.6, -0.3, 2.7), (1.0, 1.5, 2.9))), TWO) if kind == "in depth" else pair
    )
    if kind != "in depth":
        first, left = first.clone(), 75 if "missed" in kind else 38
        first[:, 35:100, left : left + 18] = torch.tensor([0.9, 0.1, 0.8])[:, None, None]
    scene, person = joined([first, pair[0][1]], [depth, pair[1][1]]), (first - pair[0][0]).abs().amax(0) > 0.1
    assert ((scene[0].image - first).abs().amax(0) > 0.05)[person].float().mean() > 0.95
    assert psnr(*between(scene, room())) > 28 and psnr(scene[1].image, pair[0][1]) > 38
    made_up = seen_from(scene, TWO, TWO[0]).invented[0]
    assert made_up.any() or "half" not in kind
    assert made_up.sum() < person.sum()


def test_a_floor_is_matched_as_a_plane_and_a_post_stands_on_it():
    size, truth = (180, 240), cameras((-0.45, 0, 4), (0.45, 0, -4), size=(180, 240))
    low = replace(truth, world_from_camera=truth.world_from_camera + torch.eye(4)[1, :, None] * torch.eye(4)[3] * 1.1)
    photos, depths = photographed(room(((0.2, 1.32, 2.0), (0.24, 1.5, 2.04)), boxes=()), low, size)
    guesses = iter(photographed(room(boxes=()), low, size)[1])  # without the post, and with half the relief
    scene = scene_from_photos(photos, lambda _: Depth(next(guesses) ** 0.5), focal=FOCAL)
    off = scene[0].depth / depths[0]
    off = (off / off[:60].median() - 1).abs()
    is_post = (photos[0] - photographed(room(boxes=()), low, size)[0][0]).abs().amax(0) > 0.2
    assert off[130:].quantile(0.9) < 0.05 and is_post.sum() > 30 and off[is_post].median() < 0.03


def test_views_of_other_colours_leave_no_seam_and_change_over_evenly():
    views = [Room(boxes=()).view(TWO, SIZE, index) for index in range(2)]
    flat = Scene.of([replace(view, image=torch.full_like(view.image, grey)) for view, grey in zip(views, (0.4, 0.5))])
    video = warp(flat, walk_through(flat, frames=11)).image
    assert (video.amax((1, 2, 3)) - video.amin((1, 2, 3))).max() < 0.015
    steps = video.mean((1, 2, 3)).diff()
    assert steps.min() > 0 and steps.max() < 0.02


def test_a_branch_that_a_border_cuts_goes_on_beyond_it():
    views = [Room(boxes=()).view(TWO, SIZE, index) for index in range(2)]
    image, depth = views[0].image.clone(), views[0].depth.clone()
    image[:, :40, :60], depth[:40, :60] = 0, 1.0
    scene = replace(Scene.of([replace(views[0], image=image, depth=depth), views[1]]), unit=5)
    down = replace(
        TWO[0], world_from_camera=TWO.world_from_camera[:1] - torch.eye(4)[1, :, None] * torch.eye(4)[3] * 0.1
    )
    before, after = (warp(each, down).image[0, :, :10, 10:50].mean(0) for each in (scene, fill_scene(scene, down)))
    assert (after > 0.05).float().mean() < 0.05 and (before > 0.05).float().mean() > 0.9
