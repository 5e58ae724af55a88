"""The 3D dataset, read back by pycolmap and held to a scene whose shape is known."""

import json

import numpy as np
import pycolmap
import pytest
import torch
from torch.nn.functional import grid_sample, interpolate

from dollyloop.core.cameras.formats import load_path
from dollyloop.core.cameras.geometry import unproject
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.errors import DollyLoopError
from dollyloop.core.files.dataset import save_dataset, saving_dataset
from dollyloop.core.files.footage import read_video
from dollyloop.core.scene.view import View

SIZE, WALL = (120, 200), 4.0
PAINT = interpolate(
    torch.rand(1, 3, 90, 90, generator=torch.Generator().manual_seed(0)), scale_factor=8, mode="bicubic"
)


def paint_at(points):  # (..., 3) on the wall -> (3, ...)
    return (
        grid_sample(PAINT, points[..., :2].reshape(1, 1, -1, 2) / 6, align_corners=False)
        .reshape(3, *points.shape[:-1])
        .clamp(0, 1)
    )


def views_of_a_wall(path):
    for pose, intrinsics in zip(path.world_from_camera, path.fitted(SIZE).intrinsics):
        rays = unproject(torch.ones(SIZE), intrinsics) @ pose[:3, :3].T
        depth = (WALL - pose[2, 3]) / rays[..., 2]
        yield View(paint_at(pose[:3, 3] + rays * depth[..., None]), depth, pose, intrinsics)


def reprojection_errors(model):
    seen = [(image, point) for image in model.images.values() for point in image.points2D]
    return np.array([np.linalg.norm(image.project_point(model.points3D[p.point3D_id].xyz) - p.xy) for image, p in seen])


@pytest.mark.parametrize("depth", [True, False], ids=["from depth", "triangulated"])
def test_pycolmap_opens_it_and_the_points_lie_on_the_scene(tmp_path, depth):
    path = parse_moves("orbit left 20 + zoom in 1.2", 15)
    views = list(views_of_a_wall(path))
    save_dataset((view.image for view in views), path, tmp_path / "set", views[::14] if depth else ())

    model = pycolmap.Reconstruction(tmp_path / "set" / "sparse" / "0")
    assert model.num_images() == 15
    assert model.num_points3D() > 300
    assert reprojection_errors(model).max() < 1
    for key, point in list(model.points3D.items())[:500]:
        assert all(model.images[e.image_id].points2D[e.point2D_idx].point3D_id == key for e in point.track.elements)
    positions = np.array([point.xyz for point in model.points3D.values()])
    colours = np.array([point.color for point in model.points3D.values()]) / 255
    assert np.quantile(np.abs(positions[:, 2] - WALL), 0.9) < (1e-4 if depth else 0.15)
    assert np.abs(paint_at(torch.tensor(positions).float()).T.numpy() - colours).mean() < 0.03

    frames = torch.stack(list(read_video(tmp_path / "set" / "images")))
    torch.testing.assert_close(frames, torch.stack([view.image for view in views]), atol=0.002, rtol=0)
    transforms = json.loads((tmp_path / "set" / "transforms.json").read_text())
    assert all((tmp_path / "set" / frame["file_path"]).exists() for frame in transforms["frames"])
    for cameras in (tmp_path / "set", tmp_path / "set" / "transforms.json"):
        torch.testing.assert_close(load_path(cameras).world_from_camera, path.world_from_camera)
        torch.testing.assert_close(load_path(cameras).intrinsics, path.fitted(SIZE).intrinsics)
    cloud = pycolmap.Reconstruction()
    cloud.import_PLY(tmp_path / "set" / transforms["ply_file_path"])
    np.testing.assert_allclose(np.mean([p.xyz for p in cloud.points3D.values()], 0), positions.mean(0), atol=1e-5)


@pytest.mark.parametrize(
    ("moves", "frames", "blank"), [("pan left 9", 9, False), ("hold", 1, False), ("dolly in", 3, True)]
)
def test_without_parallax_or_texture_the_seeds_lie_at_the_focus(tmp_path, moves, frames, blank):
    path = parse_moves(moves, frames)
    save_dataset((view.image * (not blank) for view in views_of_a_wall(path)), path, tmp_path / "set")
    model = pycolmap.Reconstruction(tmp_path / "set" / "sparse" / "0")
    assert reprojection_errors(model).max() < 1
    assert np.median([point.xyz[2] for point in model.points3D.values()]) == pytest.approx(path.focus, rel=0.1)


@pytest.mark.parametrize("count", [2, 4])
def test_a_wrong_frame_count_leaves_the_old_dataset(tmp_path, count):
    path = parse_moves("truck left", 3)
    save_dataset(torch.zeros(3, 3, 16, 16), path, tmp_path / "set")
    with (
        pytest.raises(DollyLoopError, match="the path that made this video"),
        saving_dataset(tmp_path / "set", path) as s,
    ):
        list(s.recording(torch.ones(count, 3, 16, 16)))
    assert [file.name for file in tmp_path.iterdir()] == ["set"]
    assert [float(frame.max()) for frame in read_video(tmp_path / "set" / "images")] == [0, 0, 0]
