"""The chunk plan, the loop's state, and both recipes with stand-ins for the networks."""

from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dollyloop.core import Depth, DollyLoopError, Limits, parse_moves, plan_chunks, start_scene, warp
from dollyloop.core.cameras.geometry import invert, rotation_angle
from dollyloop.core.filters import blur
from dollyloop.core.metrics import color_difference, sharpness
from dollyloop.core.smallstep.loop import Loop
from dollyloop.core.smallstep.refine import Networks, refined_chunk
from support.raycast import Room, psnr
from support.stand_ins import flicker, run_in_room, seams, soften, steps

SIZE = (120, 160)


@pytest.mark.parametrize(
    ("text", "frames", "chunks"),
    [
        ("orbit left 60", 53, 4),
        ("orbit up 15", 14, 1),
        ("orbit left 16", 14, 2),
        ("pan left 90", 2, 6),
        ("dolly in 0.5", 27, 2),
        ("truck left 0.26", 14, 2),
        ("pedestal up 0.15", 14, 1),
        ("pedestal up 0.25", 14, 2),
        ("hold", 15, 2),
        ("hold", 1, 1),
    ],
)
def test_the_papers_limits(text, frames, chunks):
    assert len(plan_chunks(parse_moves(text, frames))) == chunks


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(["orbit left 100", "pan left 170 ease in", "dolly in 2, hold, tilt up 40", "wave 0.3, loop"]),
    st.integers(1, 90),
    st.sampled_from([2, 5, 14, 81]),
    st.floats(5, 60),
)
def test_a_plan_holds_every_frame_once_within_its_limits(text, frames, length, degrees):
    path = parse_moves(text, frames)
    chunks = plan_chunks(path, Limits(length, degrees))
    assert [0, *(time for chunk in chunks for time in chunk.times[chunk.kept].tolist())] == list(range(frames))
    assert len(chunks) == len(plan_chunks(path, Limits(length, degrees), balanced=False))
    assert [chunk.times[0] for chunk in chunks[1:]] == [chunk.times[-1] for chunk in chunks[:-1]]
    for chunk in chunks:
        poses = path.at(chunk.times).world_from_camera
        assert len(poses) == length
        assert rotation_angle((invert(poses[0]) @ poses)[:, :3, :3]).rad2deg().max() <= degrees * 1.002


@pytest.mark.parametrize(
    ("text", "frames", "limits", "even", "full"),
    [
        ("orbit left 30", 90, Limits(81, 45), [44, 45], [80, 9]),
        ("hold", 41, Limits(), [10] * 4, [13, 13, 13, 1]),
        ("orbit left 16", 9, Limits(), [4, 4], [7, 1]),
    ],
)
def test_chunks_share_the_path_evenly(text, frames, limits, even, full):
    for balanced, expected in ((True, even), (False, full)):
        chunks = plan_chunks(parse_moves(text, frames), limits, balanced=balanced)
        assert [len(chunk.kept) for chunk in chunks] == expected


def test_the_loop_returns_the_frames_asked_for_and_each_chunk_has_its_own_seed():
    path, photo = parse_moves("truck right 0.9", 6), torch.full((3, 4, 4), -1.0)
    loop, video, seeds = Loop.begin(photo, path), [], set()
    while not loop.done:
        seeds.add(loop.chunk_seed)
        loop, kept = loop.advance(loop.cameras.positions[:, :1, None, None].expand(-1, 3, 4, 4), ())
        video += kept[:, 0, 0, 0].tolist()
    assert video == pytest.approx([-1, *path.positions[1:, 0].tolist()])
    assert len(seeds) == len(loop.chunks) == 5


@pytest.mark.parametrize(
    ("frames", "message"),
    [(torch.zeros(13, 3, 4, 4), "13 frames of 4x4, but it must be 14"), (torch.full((14, 3, 4, 4), torch.nan), "NaN")],
)
def test_a_wrong_chunk_is_refused(frames, message):
    with pytest.raises(DollyLoopError, match=message):
        Loop.begin(torch.zeros(3, 4, 4), parse_moves("hold")).advance(frames, ())


def both(text, frames, **options):
    room, path = Room(), parse_moves(text, frames).fitted(SIZE)
    return (
        path,
        *room.render(path, SIZE),
        [run_in_room(name, room, path, SIZE, **options) for name in ("dollyloop", "paper")],
    )


def test_a_return_finds_the_photo_and_its_holes_do_not_flicker():
    path, truth, depths, (ours, paper) = both("orbit left 30, orbit right 30", 53)
    assert psnr(ours.frames[-5:], truth[-5:]) >= psnr(paper.frames[-5:], truth[-5:]) + 5
    assert steps(ours.frames).max() <= 2 * steps(ours.frames).median()
    assert 2 <= ours.inpaintings <= 4 and paper.inpaintings == 52  # in four chunks, two of them on the way back
    filled = ~warp([Room().view(path, SIZE)], path).visible
    assert flicker(ours.frames, path, depths, filled) <= flicker(paper.frames, path, depths, filled) / 4


def test_the_seams_that_a_refiner_makes_are_mended_round_a_loop_too():
    size, room = (96, 128), Room(detail=1.5)
    path = parse_moves("orbit left 14, loop", 26).fitted(size)
    truth, depths = room.render(path, size)
    with mock.patch.object(Loop, "mended", lambda self, frames, scene: frames):
        raw = run_in_room("dollyloop", room, path, size, knows_the_room=True)
    mended = run_in_room("dollyloop", room, path, size, knows_the_room=True)
    (raw_seams, ordinary), (mended_seams, between) = (seams(run, path, depths) for run in (raw, mended))
    assert len(raw_seams) == 3 and raw_seams.min() > 4 * ordinary.median()
    assert mended_seams.max() < 1.5 * ordinary.median() and between.max() < 1.2 * ordinary.max()
    assert psnr(mended.frames, truth) > psnr(raw.frames, truth)


def test_a_wide_move_keeps_its_whole_relief_though_each_chunk_is_small():
    posts = [
        ((x / 2, -1.0, 2.0 + x % 3), (x / 2 + 0.2, 1.5, 2.2 + x % 3)) for x in range(-4, 4)
    ]  # clutter, in blurred depth
    photo = Room(boxes=posts).view(parse_moves("hold").fitted(SIZE), SIZE)
    depth, loop = Depth(blur(photo.depth, 2)), Loop.begin(photo.image, parse_moves("orbit left 60", 53))

    def depth_of(image):
        return depth if image is photo.image else Depth(torch.ones(image.shape[1:]))

    _, scene = refined_chunk(loop, Networks(depth_of, lambda image, *_: image, soften))
    whole, small = (start_scene(photo.image, depth, each)[0][0].depth for each in (loop.path, loop.cameras))
    assert torch.equal(scene[0].depth, whole)
    assert (whole / small - 1).abs().max() > 0.05


def test_colour_and_sharpness_hold_for_105_frames():
    _, truth, _, (ours, paper) = both("orbit left 120", 105, knows_the_room=True)
    assert color_difference(ours.frames[-1], truth[-1]) <= color_difference(paper.frames[-1], truth[-1]) / 2
    assert sharpness(ours.frames[-1]) >= sharpness(paper.frames[-1])
    assert psnr(ours.frames[-1], truth[-1]) > psnr(ours.frames[0], truth[-1]) + 5


@pytest.mark.parametrize("text", ["zoom out 1.6", "dolly zoom in 0.3", "pedestal up 0.2 + tilt down 10"])
def test_inpainted_views_land_where_they_were_made(text):
    path = parse_moves(text, 27).fitted(SIZE)
    run = run_in_room("dollyloop", Room(detail=0.5), path, SIZE, knows_the_room=True, refiner=soften)
    assert min(map(psnr, run.frames, Room(detail=0.5).render(path, SIZE)[0])) > 27


def test_a_full_pan_meets_its_own_start():
    size, room = (48, 64), Room(detail=0.3)
    path = parse_moves("pan right 360, loop", 312).fitted(size)
    run, start = run_in_room("dollyloop", room, path, size), warp([room.view(path, size)], path[-1])
    around = steps(torch.cat([run.frames, run.frames[:1]]))
    assert psnr(run.frames[-1:], start.image, ~start.holes()) > 28
    assert around[-1] <= 1.2 * around[:13].median()


def test_the_papers_worst_depth_still_beats_a_frozen_mirrored_or_blank_video():
    path = parse_moves("orbit left 30", 27).fitted(SIZE)
    room, photo = Room(), Room().view(path, SIZE)
    truth, seen = room.render(path, SIZE)[0], warp([photo], path).visible
    frames = run_in_room("dollyloop", room, path, SIZE, noise=0.5, gaps=0.1).frames
    spoilt = (photo.image.expand_as(truth), truth.flip(-1), truth.mean((2, 3), keepdim=True).expand_as(truth))
    assert psnr(frames, truth, seen) > max(psnr(each, truth, seen) for each in spoilt)
