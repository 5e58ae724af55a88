"""The words of the text form: film words, units and suggestions."""

import pytest
import torch

from dollyloop.core import DollyLoopError, parse_moves


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("push in", "dolly in"),
        ("Push-in by 30 percent", "dolly in 0.3"),
        ("pull out 0.3", "dolly out 0.3"),
        ("pull back", "dolly out"),
        ("move forward", "dolly in"),
        ("move backwards 10%", "dolly out 0.1"),
        ("move up", "pedestal up"),
        ("arc left by 15", "orbit left 15"),
        ("crane up", "pedestal up"),
        ("boom down 0.2", "pedestal down 0.2"),
        ("slide right", "truck right"),
        ("track left 0.3", "truck left 0.3"),
        ("track in", "dolly in"),
        ("dolly left", "truck left"),
        ("wave by 0.1", "wave up 0.1"),
        ("dolly-zoom in ease-in-out", "dolly zoom in ease in-out"),
        ("pan left 5 and then tilt up 5", "pan left 5, tilt up 5"),
        ("pan left 5, and then tilt up 5", "pan left 5, tilt up 5"),
        ("pan left 5\r\ntilt up 5\r\nloop\r\n", "pan left 5, tilt up 5, loop"),
        ("pan left 5 and tilt up 5", "pan left 5 + tilt up 5"),
        ("pan left 1 degree", "pan left 1"),
        ("orbit left 15º", "orbit left 15"),
        ("zoom in 20%", "zoom in 1.2"),
        ("zoom out 50%", "zoom out 1.5"),
        ("orbit left 12 loop", "orbit left 12, loop"),
        ("orbit left 12 ease in and loop", "orbit left 12 ease in, loop"),
        ("dolly in 20x", "dolly in 2000%"),
        ("circle 360 degrees", "circle"),
        ("panorama 720°", "panorama 2"),
    ],
)
def test_other_words_give_the_same_cameras(text, plain):
    found, expected = parse_moves(text), parse_moves(plain)
    assert torch.equal(found.world_from_camera, expected.world_from_camera)
    assert torch.equal(found.intrinsics, expected.intrinsics)
    assert (found.closure is None) == (expected.closure is None)


def test_large_amounts_are_taken_with_their_unit():
    assert parse_moves("dolly in 20x").positions[-1].tolist() == [0, 0, 60]
    assert parse_moves("zoom in 20x")[-1].focal == pytest.approx(20 * parse_moves("hold").focal)
    assert len(parse_moves("circle 360 laps")) == 360 * 24


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("circle 360", "'circle 360 degrees' or 'circle 360 laps'"),
        ("panorama 360", "'panorama 360 degrees' or 'panorama 360 laps'"),
        ("panorama 180 degrees", "'pan right 180'"),
        ("stairs 20", "leave the number out"),
        ("dolly in 20", "20% or 20x"),
        ("truck left 5", "5% or 5x"),
        ("crane up by 10", "10% or 10x"),
        ("zoom in 20", "20% or 20x"),
        ("zoom in 150%", r"1\.5x or 2\.5x"),
        ("crane left", "up or down"),
    ],
)
def test_what_could_mean_two_things_is_asked_about(text, remedy):
    with pytest.raises(DollyLoopError, match=remedy):
        parse_moves(text)


@pytest.mark.parametrize(
    ("text", "meant"),
    [("orbti left 30", "orbit left 30"), ("doly in by 20%", "dolly in by 20%"), ("panarama 2", "panorama 2")],
)
def test_a_slip_is_respelled(text, meant):
    with pytest.raises(DollyLoopError, match=f"did you mean '{meant}'"):
        parse_moves(text)


@pytest.mark.parametrize("text", ["fly over the town", "spin left", "rotate right 10", "dolly in 2 m", "7", "hold +"])
def test_nothing_far_off_is_suggested(text):
    with pytest.raises(DollyLoopError, match="write it like") as error:
        parse_moves(text)
    assert "did you mean" not in str(error.value)
