import pytest
import torch

from dollyloop.core.cameras.geometry import rotation_angle
from dollyloop.core.cameras.presets import preset_path
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.errors import DollyLoopError


def strides(path):
    """The distance and the degrees from each frame to the next, across a loop's seam too."""
    poses = path.world_from_camera
    if path.closure is not None:
        poses = torch.cat([poses, path.closure @ poses[:1]])
    turns = rotation_angle(poses[:-1, :3, :3].mT @ poses[1:, :3, :3])
    return poses[:, :3, 3].diff(dim=0).norm(dim=1), turns.rad2deg()


@pytest.mark.parametrize(
    ("text", "frames", "stride", "loops"),
    [
        ("panorama", 24, 0, True),
        ("panorama 3 laps", 72, 0, True),
        ("circle 2", 48, 0.3916, True),
        ("straight line", 48, 0.25, False),
        ("stairs", 24, 0.25, False),
        ("staircase circuit", 120, 0.4, True),
        ("impossible staircase", 120, 0.4, True),
        ("indefinite staircase", 1080, 0.4, False),
    ],
)
def test_presets_have_the_papers_lengths_and_an_even_speed(text, frames, stride, loops):
    path = parse_moves(text)
    distances, turns = strides(path)
    assert (len(path), path.closure is not None, path.lens_given) == (frames, loops, False)
    assert distances.tolist() == pytest.approx([stride] * len(distances), abs=1e-4)
    assert turns.max() < 15.01


def test_only_the_impossible_staircase_closes_on_another_height():
    assert torch.equal(parse_moves("staircase circuit").closure, torch.eye(4))
    closure = parse_moves("impossible staircase").closure
    assert torch.equal(closure[:3, :3], torch.eye(3))
    assert closure[:3, 3].tolist() == pytest.approx([0, -5.6, 0], abs=0.05)  # two storeys up


def test_a_resampled_loop_keeps_an_even_speed_across_its_seam():
    _, turns = strides(parse_moves("panorama", 30))
    assert turns.tolist() == pytest.approx([12] * 30, abs=1e-3)


@pytest.mark.parametrize(("name", "laps"), [("stairs", 2), ("panorama", 0), ("circle", 10**6), ("spiral", None)])
def test_bad_presets_are_refused(name, laps):
    with pytest.raises(DollyLoopError):
        preset_path(name, laps=laps)
