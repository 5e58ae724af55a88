from dataclasses import replace

import pytest
import torch

from dollyloop.core.cameras.geometry import invert, rotation_angle
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.errors import DollyLoopError
from dollyloop.core.files.resume import Resume
from dollyloop.core.stitching import Guidance, autoregress, plan_windows, stitch, stochsync
from dollyloop.core.stitching.pace import paced_moves
from dollyloop.core.stitching.step import predict_clean, spaced_levels, strengths
from support.gaussian_world import GaussianWorld, centred, contrast
from support.plain_dfot import twins

PANORAMA = parse_moves("panorama")


@pytest.fixture(scope="module")
def world():
    return GaussianWorld()


class Watched:
    """A tiny DFoT that notes its calls, and has room for `room` windows."""

    def __init__(self, room=99, device="cpu"):
        self.model, self.room, self.calls = twins(device=device)[0], room, []

    def __getattr__(self, name):
        return getattr(self.model, name)

    def __call__(self, x, levels, paths, keep=slice(None)):
        if len(x) > self.room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        self.calls.append((levels.tolist(), paths))
        return self.model(x, levels, paths, keep)


@pytest.mark.parametrize(("text", "seed"), [("panorama", 0), ("panorama", 1), ("circle", 2)])
def test_loops_close_with_spatial_windows_and_stay_open_without(world, text, seed):
    path = centred(parse_moves(text))
    closed, left_open = (
        world.mismatch(stitch(world, path, windows=windows, guidance=0, seed=seed), path, 23, 0)
        for windows in (None, plan_windows(path, spatial=[]))
    )
    print(f"\n{text}: mismatch {closed:.3f} closed, {left_open:.3f} open")
    assert closed < 0.02
    assert left_open > 0.5


def test_a_loop_that_ends_a_storey_higher_closes_too(world):
    poses, closure = PANORAMA.world_from_camera.clone(), torch.eye(4)
    poses[:, 1, 3], closure[1, 3] = torch.arange(24) * -0.125, -3
    spiral = replace(PANORAMA, world_from_camera=poses, closure=closure)
    video = stitch(world, spiral, guidance=0)
    assert world.mismatch(video[[23, 0]], spiral.at(torch.tensor([23.0, 24])), 0, 1) < 0.02


def test_every_lap_shows_the_same_room(world):
    path = parse_moves("panorama 3")
    video = stitch(world, path, guidance=0)
    assert max(world.mismatch(video, path, a, b) for a, b in ((5, 29), (17, 65), (71, 0))) < 0.1


@pytest.mark.parametrize(("text", "weight"), [("panorama", 1), ("circle", 1), ("panorama 2", 1.75)])
def test_guidance_restores_the_contrast_that_stitching_loses_and_keeps_the_loop_closed(world, text, weight):
    """Correlation cannot see contrast. The paper's weight of 1 restores one lap, but two laps only to 0.74."""
    path = centred(parse_moves(text))
    plain, guided = (stitch(world, path, guidance=Guidance(neighbours=each)) for each in (0, weight))
    print(f"\n{text}: contrast {contrast(plain):.2f} without guidance, {contrast(guided):.2f} with")
    assert contrast(plain) < 0.8 and contrast(guided) == pytest.approx(1, abs=0.15)
    assert world.mismatch(guided, path, -1, 0) < min(world.mismatch(plain, path, -1, 0), 0.02)


@pytest.mark.parametrize(
    ("text", "frames"),
    [
        ("orbit left 12", 8),
        ("pan left 180", 13),
        ("pan right 360, loop", 24),
        ("dolly in 2", 16),
        ("orbit left 90", 13),
        ("pan left 180, hold", 25),
    ],
)
def test_a_move_gets_as_few_frames_as_the_papers_pace_allows(text, frames):
    path = paced_moves(text)
    steps = invert(path.world_from_camera[:-1]) @ path.world_from_camera[1:]
    assert (len(path), path.fps) == (frames, 6)
    assert rotation_angle(steps[:, :3, :3]).rad2deg().max() < 15.2 and steps[:, :3, 3].norm(dim=1).max() < 0.405


def test_levels_round_as_the_authors_do():
    assert spaced_levels(999, 6) == [999, 832, 665, 499, 332, 165, -1]


@pytest.mark.parametrize("frames", [1, 2, 5, 7, 9])
@pytest.mark.parametrize("sampler", [stitch, autoregress, stochsync])
def test_any_frame_count_gives_that_many_frames(world, sampler, frames):
    video = sampler(world, parse_moves("pan left 20, loop", frames), steps=3, guidance=0)
    assert video.shape == (frames, 3, 16, 16)
    assert 0 <= video.min() <= video.max() <= 1
    assert video.std((1, 2, 3)).min() > 0.01
    assert all(change.std() > 0.1 * video[0].std() for change in video.diff(dim=0))


@pytest.mark.parametrize(("chunk", "overlap"), [(2, 3), (6, 1)])
def test_other_chunk_sizes_close_the_loop_on_any_frame_count(world, chunk, overlap):
    path = parse_moves("panorama", 27)
    video = stitch(world, path, windows=plan_windows(path, chunk=chunk, overlap=overlap), guidance=0)
    assert max(world.mismatch(video, path, frame, (frame + 1) % 27) for frame in range(27)) < 0.05


def test_only_the_seed_changes_the_video(device):
    model, path = Watched(device=device), parse_moves("panorama", 14)
    before = torch.get_rng_state()
    one, again, batched, other = (
        stitch(model, path, steps=3, seed=seed, batch=batch) for seed, batch in ((1, 1), (1, 1), (1, 3), (2, 1))
    )
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.equal(one, again)
    assert (one - batched).abs().max() < (1e-5 if device.type == "cpu" else 2e-3)  # TF32
    assert (one - other).abs().mean() > 0.05


def test_the_batch_halves_when_memory_runs_out():
    model = Watched(room=2)
    video = stitch(model, PANORAMA, steps=2, batch=8)
    assert max(len(levels) for levels, _ in model.calls) <= 2
    assert torch.allclose(video, stitch(model, PANORAMA, steps=2), atol=1e-5)
    with pytest.raises(DollyLoopError, match="single window"):
        stitch(Watched(room=0), PANORAMA, steps=1, batch=2)


@pytest.mark.parametrize(
    ("guidance", "passes"),
    [
        (0, [(499, True)]),
        (1, [(499, True), (999, False)]),
        (Guidance(camera=1), [(499, True), (499, False)]),
        (Guidance(camera=1, neighbours=2), [(499, True), (499, False), (999, True)]),
    ],
)
def test_each_guidance_weight_costs_one_pass_with_its_own_inputs(guidance, passes):
    model = Watched()
    stitch(model, parse_moves("stairs")[:12], steps=2, guidance=guidance)
    middle_chunk = model.calls[4 * len(passes) : 5 * len(passes)]
    assert len(model.calls) == 6 * len(passes)
    assert [(levels, paths is not None) for [levels], paths in middle_chunk] == [
        ([outer] * 2 + [499] * 4 + [outer] * 2, posed) for outer, posed in passes
    ]


def test_separate_weights_follow_equation_7():
    model, paths = twins()[0], [PANORAMA[:8]]
    x, noise = torch.randn(2, 1, 8, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    levels, outer = torch.full((1, 8), 200), torch.tensor([[True] * 2 + [False] * 4 + [True] * 2])
    alone = model(torch.where(outer[..., None, None, None], noise, x), levels.masked_fill(outer, 999), paths)
    v = 3.5 * model(x, levels, paths) - 0.5 * model(x, levels, None) - 2 * alone
    signal, spread = strengths(model, levels, x)
    guidance = Guidance(camera=0.5, neighbours=2)
    clean = predict_clean(model, x, levels, paths, guidance=guidance, neighbours=outer, masks=lambda: noise[outer])
    assert torch.allclose(clean, signal * x - spread * v, atol=1e-5)


@pytest.mark.parametrize("sampler", [stitch, autoregress])
def test_given_frames_come_back_unchanged(sampler):
    images = {frame: torch.rand(3, 16, 16, generator=torch.Generator().manual_seed(frame)) for frame in (0, 9)}
    video = sampler(Watched(), parse_moves("stairs")[:10], steps=2, given=images)
    assert all(torch.allclose(video[frame], image, atol=1e-6) for frame, image in images.items())


@pytest.mark.parametrize("sampler", [stitch, autoregress, stochsync])
def test_progress_runs_to_its_total_and_ends_on_the_videos_own_frames(world, sampler):
    reports = []
    video = sampler(world, parse_moves("pan left 90", 14), steps=3, guidance=0, on_progress=reports.append)
    assert [each.done for each in reports] == list(range(1, reports[0].total + 1))
    assert torch.allclose(world.decode(reports[-1].clean), video[reports[-1].frames], atol=1e-6)


def test_a_cancelled_run_stops_at_once_and_resumes_to_the_same_video(tmp_path):
    def cancel(progress):
        if progress.done == 8:
            raise KeyboardInterrupt

    model, resume = Watched(), Resume(tmp_path / "out", {})
    with pytest.raises(KeyboardInterrupt):
        stitch(model, PANORAMA, steps=3, on_progress=cancel, resume=resume)
    assert len(model.calls) == 2 * 8
    resumed = stitch(model, PANORAMA, steps=3, resume=resume)
    assert len(model.calls) == 2 * (8 + 12)
    assert torch.equal(resumed, stitch(model, PANORAMA, steps=3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "steps"),
        ({"eta": 1.5}, "eta"),
        ({"guidance": float("nan")}, "guidance"),
        ({"batch": 0}, "batch"),
        ({"given": {24: torch.zeros(3, 16, 16)}}, "0 to 23"),
        ({"given": {0: torch.zeros(3, 8, 8)}}, "shape"),
        ({"windows": plan_windows(PANORAMA[:20])}, "for 20 frames"),
        ({"windows": plan_windows(PANORAMA, chunk=5)}, "use a chunk of 4 and an overlap of 2"),
    ],
)
def test_bad_options_are_refused_before_the_model_runs(options, message):
    with pytest.raises(DollyLoopError, match=message):
        stitch(Watched(room=0), PANORAMA, **options)


def test_a_video_too_large_for_memory_is_refused():
    with pytest.raises(DollyLoopError, match="21845 is the most"):
        stitch(twins(resolution=256)[0], parse_moves("hold", 30_000))


def test_a_model_that_overflows_gives_an_error_and_no_black_video():
    model = twins()[0]
    model.network.origin_bias[0] = torch.inf
    with pytest.raises(DollyLoopError, match="NaN"):
        stitch(model, PANORAMA[:4], steps=1)


def test_autoregression_keeps_four_frames_of_lightly_noised_history():
    model = Watched()
    autoregress(model, parse_moves("stairs")[:14], steps=1, given={0: torch.zeros(3, 16, 16)})
    assert [levels for [levels], paths in model.calls if paths] == [
        [-1] + [999] * 7,
        [19] * 4 + [999] * 4,
        [19] * 4 + [999] * 4,
    ]
    assert [levels for [levels], paths in model.calls if not paths] == [[999] * 8] * 3


def test_retrieval_brings_autoregression_back_to_the_same_room(world):
    path = parse_moves("panorama 2")
    found, forgotten = (autoregress(world, path, steps=10, guidance=0, close_loops=each) for each in (True, False))
    assert max(world.mismatch(found, path, 30, other) for other in (6, 7)) < 0.1
    assert world.mismatch(forgotten, path, 30, 6) > 0.5


@pytest.mark.parametrize(("text", "a", "b"), [("panorama", 23, 0), ("panorama 2", 30, 6), ("panorama 2", 30, 7)])
def test_stochsync_closes_loops(world, text, a, b):
    path = parse_moves(text)
    assert world.mismatch(stochsync(world, path, steps=6, guidance=0), path, a, b) < 0.1
