"""Lifting pictures into a scene, filling it, and anchoring colours."""

from dataclasses import replace

import pytest
import torch
from kornia.color import lab_to_rgb, rgb_to_lab

from dollyloop.core import (
    Depth,
    DollyLoopError,
    add_view,
    anchor_color,
    anchor_to_draft,
    depth_from_geometry,
    fill_scene,
    frame_photo,
    parse_moves,
    plan_chunks,
    start_scene,
    warp,
)
from dollyloop.core.errors import MAX_SIDE
from dollyloop.core.fill.grow import farthest_view
from dollyloop.core.filters import blur, resize
from dollyloop.core.scene import build
from dollyloop.core.scene import scene as scene_module
from dollyloop.core.smallstep.survey import survey
from support.raycast import Room, psnr
from support.stand_ins import flicker

SIZE = (120, 160)


def room_scene(text, frames=5, device="cpu"):
    path = parse_moves(text, frames).fitted(SIZE)
    images, depths = (part.to(device) for part in Room().render(path, SIZE))
    return images, depths, *start_scene(images[0], Depth(depths[0] * 7, measured=True), path)


def aimed(subject):
    return frame_photo(torch.zeros(3, *SIZE), parse_moves("hold"), SIZE, subject=subject)[1]


def test_depth_is_scaled_so_that_the_subject_lies_at_the_focus():
    images, depths, scene, path = room_scene("hold")
    assert torch.allclose(scene[0].depth, depths[0], rtol=1e-4)
    wall, _ = start_scene(images[0], Depth(depths[0], measured=True), aimed((0.2, 0.3)))
    assert float(wall[0].depth[36, 32]) == pytest.approx(path.focus)


def test_relative_depth_spans_its_range():
    ramp = torch.linspace(-4, 9, 160).expand(SIZE)
    disparity = Depth(ramp, relative=True, depth_range=5).disparity(torch.rand(3, *SIZE))
    assert float(disparity[0, -1] / disparity[0, 0]) == pytest.approx(5, rel=0.02)


FLOOR = 1 / torch.linspace(-0.05, 1, 120).clamp(min=0)[:, None].expand(SIZE)  # with sky above it


@pytest.mark.parametrize("source", ["network", "moge"])
def test_a_deep_foreground_is_eased_and_the_distance_stays_far(source):
    geometry = {"depth": FLOOR[None], "mask": FLOOR[None].isfinite()}
    depth = Depth(FLOOR) if source == "network" else depth_from_geometry(geometry)[0]
    (eased,), (plain,) = (
        start_scene(torch.zeros(3, *SIZE), depth, aimed((0.5, 0.25)), nearest=n)[0] for n in (None, 0)
    )
    assert float(eased.depth[30, 80]) == pytest.approx(3, rel=0.01) and plain.depth.min() < 0.7
    assert float(eased.depth.min()) == pytest.approx(0.55 * 3, rel=0.03)
    assert torch.allclose(1 / eased.depth[:28], 1 / plain.depth[:28], atol=0.01) and eased.depth[:2].min() > 100


def test_measured_depth_and_real_cameras_are_not_eased():
    real = replace(aimed((0.5, 0.25)).final(), designed=False)
    for depth, path in ((Depth(FLOOR, measured=True), aimed((0.5, 0.25))), (Depth(FLOOR), real)):
        assert start_scene(torch.zeros(3, *SIZE), depth, path)[0][0].depth.min() < 0.7


def test_depth_of_another_shape_is_refused_and_of_another_size_is_not():
    image, path = torch.rand(3, 90, 160), parse_moves("hold")
    assert start_scene(image, Depth(torch.ones(294, 518)), path)[0][0].size == (90, 160)
    with pytest.raises(DollyLoopError, match="depth is 160x120 and its picture 160x90"):
        start_scene(image, Depth(torch.ones(SIZE)), path)


def test_a_moge_panorama_is_refused():
    with pytest.raises(DollyLoopError, match="panorama"):
        depth_from_geometry({"points": torch.ones(1, 8, 16, 3), "depth": torch.ones(1, 8, 16)})


@pytest.mark.parametrize("scale", [1, 3])
def test_a_blurred_edge_becomes_a_step_and_the_near_side_owns_the_mixed_pixels(scale):
    near = torch.zeros(384, 384)
    near[:, 200:] = 1
    inverse = Depth(1 / (0.2 + 0.3 * blur(near, 1.7))).disparity(
        resize(blur(near, 0.7), (384 * scale,) * 2).expand(3, -1, -1)
    )[100]
    assert ((inverse > 0.23) & (inverse < 0.47)).sum() == 0
    assert 195 <= int((inverse > 0.35).nonzero()[0]) / scale <= 199


@pytest.mark.parametrize("role", [role for role in build.ROLES if role != "clean plate"])  # which is no later view
@pytest.mark.parametrize("relative", [False, True])
def test_a_later_view_is_aligned_whatever_its_scale(role, relative, device):
    images, depths, scene, path = room_scene("orbit left 15", device=device)
    depth = Depth(40 / depths[-1] - 3 if relative else depths[-1] * 0.3, relative=relative, measured=True)
    larger, _ = add_view(scene, images[-1], depth, path[-1], role=role)
    assert len(larger) == (1 if role == "replace" else 2)
    assert (larger[-1].depth / depths[-1] - 1).abs().quantile(0.9) < 0.02


def test_new_depth_meets_the_known_surface_without_a_seam():
    path = parse_moves("truck right 0.3", 2).fitted(SIZE)
    scene, _ = start_scene(torch.rand(3, *SIZE), Depth(torch.ones(SIZE)), path)
    tilted = torch.linspace(1, 1.6, 160).expand(SIZE)  # aligned by scale alone, it would miss the wall by 15%
    depth = add_view(scene, torch.rand(3, *SIZE), Depth(tilted), path[1])[0][1].depth
    assert (depth.diff(dim=1).abs() / depth[:, 1:]).max() < 0.02


def test_nothing_generated_may_float_in_front_of_the_photo():
    images, depths, scene, path = room_scene("orbit left 15")
    holes = ~warp(scene, path[-1]).visible[0]
    wrong = Depth(depths[-1].masked_fill(holes, 2.0), measured=True)
    larger, _ = add_view(scene, images[-1].masked_fill(holes, 1), wrong, path[-1])
    back = warp(larger, path.at(torch.tensor([0.05])))
    assert (back.image[0, :, :, :140] > 0.99).all(0).float().mean() < 0.01
    assert psnr(back.image, Room().render(path.at(torch.tensor([0.05])), SIZE)[0], ~back.invented & back.visible) > 33


def test_a_scene_stays_bounded_and_keeps_its_photo(monkeypatch):
    monkeypatch.setattr(scene_module, "MOST_INVENTED", 4)
    images, depths, scene, path = room_scene("pan right 180", 10)
    for frame in range(1, 10):
        scene, _ = add_view(scene, images[frame], Depth(depths[frame], measured=True), path[frame])
    assert [view.generation > 0 for view in scene] == [False, True, True, True, True]
    assert torch.equal(scene[-1].image, images[-1])


def test_a_clip_is_reshot_frame_by_frame():
    path = parse_moves("orbit left 10", 3).fitted(SIZE)
    rooms = [
        Room(0, boxes=[((-0.5, -0.5, 3), (0.5, 1.5, 3.7)), ((x, 0, 4), (x + 0.5, 1.5, 4.5))]) for x in (1, 1.4, 1.8)
    ]
    views = [room.view(path, SIZE) for room in rooms]
    depths = [Depth(view.depth * 2, measured=True) for view in views]
    scene, _ = build.clip_scene(torch.stack([view.image for view in views]), depths, path)
    result = warp(scene, path)
    for frame, room in enumerate(rooms):
        assert psnr(result.image[frame], room.view(path, SIZE, frame).image, ~result.holes()[frame]) > 29
    assert survey(scene, path, plan_chunks(path)).holes == pytest.approx([0.15], abs=0.07)
    with pytest.raises(DollyLoopError, match="give the path 3 frames"):
        warp(scene, path[:2])


def test_the_draft_fills_every_hole_once(device):
    images, _, scene, path = room_scene("orbit left 12", 13, device)
    holes, state = ~warp(scene, path).visible, torch.random.get_rng_state()
    filled = fill_scene(scene, path, seed=1)
    result = warp(filled, path)
    assert holes[-1].float().mean() > 0.1 and (~result.visible).float().mean((1, 2)).max() < 0.01
    assert torch.equal(result.image[0], images[0])
    assert flicker(result.image, path, result.depth, holes) < 0.01
    detail = [frame.diff(dim=1).abs()[:, holes[-1, 1:]].mean() for frame in (result.image[-1], images[-1])]
    assert detail[0] > 0.6 * detail[1]
    assert torch.equal(fill_scene(scene, path, seed=1)[1].image, filled[1].image)
    assert not torch.equal(fill_scene(scene, path, seed=2)[1].image, filled[1].image)
    assert torch.equal(state, torch.random.get_rng_state())


def test_a_frame_at_the_size_limit_is_filled():
    """The filler looks past the frame's border, and so at a picture that is larger than any frame may be."""
    size = (32, MAX_SIDE)
    image = torch.linspace(0, 1, size[1]).expand(3, *size)
    scene, path = start_scene(image, Depth(torch.ones(size), measured=True), parse_moves("truck right 0.02", 2))
    frame = warp(fill_scene(scene, path), path[1])
    assert frame.visible.all() and frame.invented[0, :, -140:].all() and not frame.invented[0, :, :-150].any()
    assert frame.image[..., -140:].min() > 0.9


def test_the_farthest_view_of_a_return_is_its_turning_point():
    *_, scene, path = room_scene("orbit left 10, orbit right 10", 7)
    assert torch.equal(farthest_view(scene, path)[0].positions, path[3].positions)


def test_the_survey_reports_holes_and_collisions():
    *_, scene, path = room_scene("pan right 30", 27)
    found = survey(scene, path, plan_chunks(path))
    assert found.holes == pytest.approx([0.3, 0.57], abs=0.05) and not found.collisions
    *_, scene, path = room_scene("dolly in 1.5", 8)  # frame 4 is before the box, and frame 5 behind its face
    found = survey(scene, path, plan_chunks(path))
    assert found.collisions == [5]
    assert "enters a surface at frame 5;" in found.report()


def test_the_histogram_anchor_restores_colour_and_keeps_lightness(device):
    photo = room_scene("hold", 1, device)[0][0]
    lab = rgb_to_lab(photo) + torch.tensor([4.0, 7, -5], device=device)[:, None, None]
    drifted = lab_to_rgb(lab)[None]
    for strength in (0, 0.5, 1):
        gap = (rgb_to_lab(anchor_color(drifted, photo, strength=strength)[0]) - rgb_to_lab(photo)).mean((1, 2))
        assert gap.tolist() == pytest.approx([4, 7 * (1 - strength), -5 * (1 - strength)], abs=0.3)
    assert psnr(anchor_color(photo[None], photo)[0], photo) > 50
    assert anchor_color(torch.full_like(drifted, 0.5), photo).isfinite().all()


def test_the_shared_anchor_corrects_lightness_too_and_a_new_red_wall_stays_red(device):
    draft = room_scene("orbit left 5", 6, device)[0]
    truth, shared = draft.clone(), torch.ones(6, *SIZE, dtype=torch.bool, device=device)
    truth[..., 100:], shared[..., 100:] = torch.tensor([0.7, 0.2, 0.2], device=device)[:, None, None], False
    shared[3] = False
    drift = torch.linspace(0.5, 1, 6, device=device)[:, None, None, None] * draft.new_tensor([5, 4, -4])[:, None, None]
    drifted = lab_to_rgb(rgb_to_lab(truth) + drift)
    assert psnr(drifted, truth) < 28
    assert psnr(anchor_to_draft(drifted, draft, shared), truth) > 42
    assert psnr(anchor_to_draft(drifted, draft, shared & False), drifted) > 60
    assert psnr(anchor_color(drifted, draft[0]), truth) < 22
