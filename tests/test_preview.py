"""What the preview draws, and what it sends to the browser."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageColor

from dollyloop.core.cameras.geometry import lens
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.preview.data import Preview, loop_links, write_preview
from dollyloop.core.preview.picture import draw_preview
from dollyloop.core.scene.scene import Scene
from dollyloop.core.scene.view import View
from support.raycast import Room, psnr


def wall(depth=3.0, size=(90, 120)):
    red = torch.tensor([1.0, 0, 0])[:, None, None].expand(3, *size)
    return View(red, torch.full(size, depth), torch.eye(4), lens(1, size[1] / size[0]))


def centre_of(colour, picture):
    wanted = torch.tensor(ImageColor.getrgb(colour))[:, None, None] / 255
    y, x = ((picture - wanted).abs().amax(0) < 0.02).nonzero().float().mean(0).tolist()
    return x, y


def test_the_picture_shows_the_path_from_above_and_from_the_side():
    path = parse_moves("truck left 0.5 + pedestal up 0.3", 27)
    above, side = draw_preview(Preview(path, Scene.of([wall()]), chunks=[20])).chunk(2, 2)
    (wall_x, wall_y), (chunk_x, chunk_y) = centre_of("red", above), centre_of("#7ee08a", above)
    assert chunk_x < wall_x - 50 and chunk_y > wall_y + 200
    (wall_x, wall_y), (chunk_x, chunk_y) = centre_of("red", side), centre_of("#7ee08a", side)
    assert chunk_x < wall_x - 200 and chunk_y < wall_y - 30


@pytest.mark.parametrize("depth", [0.0, torch.nan, torch.inf])
@pytest.mark.parametrize(("moves", "frames"), [("hold", 1), ("pan left 180", 2), ("orbit left 720, loop", 500)])
def test_degenerate_input_is_drawn(moves, frames, depth):
    path = parse_moves(moves, frames)
    picture = draw_preview(Preview(path, Scene.of([wall(depth)]), links=loop_links(path)))
    assert picture.shape == (3, 512, 1024)
    (_, start_y), (start_x, _) = (centre_of("#ffc247", half) for half in picture.chunk(2, 2))
    assert start_y > 300 and start_x < 212  # the camera starts on the near side of its subject


def test_links_join_frames_that_show_one_place():
    assert loop_links(parse_moves("truck left 2", 60)) == []
    assert loop_links(parse_moves("panorama")) == [(0, 23)]
    laps = loop_links(parse_moves("orbit left 720", 161))
    assert sum(abs(later - earlier - 80) <= 2 for earlier, later in laps) > 20


def test_the_browser_gets_the_picture_and_its_depth_the_right_way_round(tmp_path):
    view = Room().view(parse_moves("hold", 1).fitted((60, 80)), (60, 80))
    message = write_preview(Preview(view.camera, Scene.of([view])), tmp_path)
    (sent,) = message["views"]
    picture = torch.from_numpy(np.array(Image.open(tmp_path / sent["picture"]))).movedim(-1, 0) / 255
    assert psnr(picture, view.image) > 28
    inverse = np.fromfile(tmp_path / message["numbers"], "<f4")[sent["offset"] + 16 :]
    np.testing.assert_allclose(inverse.reshape(60, 80), 1 / view.depth, rtol=1e-5)


def test_the_browser_gets_a_bounded_copy_of_any_scene(tmp_path):
    message = write_preview(Preview(parse_moves("dolly in 0.5", 3), Scene.of([wall(2.0, (1200, 1600))] * 30)), tmp_path)
    numbers = np.fromfile(tmp_path / message["numbers"], "<f4")
    assert numbers[32:48] == pytest.approx([1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1.5, 0.89, 0.89, 0.5, 0.5])
    assert len(message["views"]) == 6
    last = message["views"][-1]
    assert numbers[last["offset"] + 16 :].tolist() == [0.5] * (320 * 240)
    assert Image.open(tmp_path / last["picture"]).size == (1024, 768)
