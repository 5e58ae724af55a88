"""A trimmed file's first camera is not the origin. Nothing that a user sees may depend on that."""

import numpy as np
import pytest
import torch

from dollyloop.core import (
    Depth,
    fill_scene,
    load_path,
    parse_moves,
    plan_chunks,
    plan_windows,
    save_path,
    start_scene,
    stitch,
    warp,
)
from dollyloop.core.preview.data import Preview, write_preview
from dollyloop.core.preview.picture import draw_preview
from support.plain_dfot import twins
from support.raycast import Room, psnr

SIZE = (64, 96)


@pytest.fixture
def trimmed(tmp_path):
    """Moves that follow a long way off and a steep turn in one file, with that lead cut away."""

    def trimmed(text, frames):
        lead = parse_moves("truck right 3 + pan left 70 + tilt up 40 + roll right 25", 2, fov=60).fitted(SIZE)
        move = parse_moves(text, frames, fov=60).fitted(SIZE)
        poses = torch.cat([lead.world_from_camera[:1], lead.world_from_camera[1] @ move.world_from_camera])
        np.save(tmp_path / "a.npy", poses)
        path = load_path(tmp_path / "a.npy", first=1, focus=3).with_focal(move.focal).fitted(SIZE)
        torch.testing.assert_close(path.world_from_camera[0], lead.world_from_camera[1])
        return path

    return trimmed


def scene_at(path):
    view = Room(detail=0.5).view(path.relative(), SIZE)
    return start_scene(view.image, Depth(view.depth, measured=True), path)


def test_the_draft_is_the_true_video(trimmed):
    scene, path = scene_at(trimmed("orbit left 10", 4))
    result = warp(fill_scene(scene, path), path)
    photographed = warp(scene, path).visible
    assert photographed[-1].float().mean() > 0.6
    assert psnr(result.image[-1], Room(detail=0.5).render(path.relative(), SIZE)[0][-1], photographed[-1]) > 25


def test_chunks_and_loops_are_those_of_the_same_move_from_the_origin(trimmed):
    path = trimmed("orbit left 720", 49)
    assert [chunk.frames for chunk in plan_chunks(path)] == [chunk.frames for chunk in plan_chunks(path.relative())]
    assert plan_windows(path).spatial == plan_windows(path.relative()).spatial
    assert len(plan_windows(path).spatial) > 0


def test_stitching_gives_the_same_video(trimmed):
    path, model = trimmed("orbit left 40", 8), twins()[0]
    there, here, other = (stitch(model, each, steps=2) for each in (path, path.relative(), trimmed("pan left 40", 8)))
    assert (there - here).abs().mean() < 0.1 * (there - other).abs().mean()


def test_the_previews_show_it_level(trimmed, tmp_path):
    path = trimmed("orbit left 30", 5)
    previews = [Preview(each, scene) for scene, each in (scene_at(path), scene_at(path.relative()))]
    assert psnr(*map(draw_preview, previews)) > 30
    numbers = [np.fromfile(tmp_path / write_preview(each, tmp_path)["numbers"], "<f4") for each in previews]
    np.testing.assert_allclose(*numbers, atol=1e-3)


def test_a_saved_part_lies_on_the_saved_whole(trimmed, tmp_path):
    path = trimmed("orbit left 30", 5)
    save_path(path, tmp_path / "part.npz")
    torch.testing.assert_close(torch.tensor(np.load(tmp_path / "part.npz")["w2c"]).inverse(), path.world_from_camera)
