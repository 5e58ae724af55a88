"""The two samplers that the paper compares with (its appendix A.1), on the same model and path."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from ..cameras.path import CameraPath
from ..cameras.revisits import NEAR, view_points
from .batches import Batches
from .denoiser import (
    CLEAN,
    Denoiser,
    Noise,
    OnProgress,
    Progress,
    check_video_fits,
    decode_video,
    draw,
    encode_given,
    keyed_noise,
)
from .step import Guidance, check_step, ddim_update, noisiest, predict_clean, spaced_levels, strengths
from .windows import Window, WindowPlan, plan_windows, window_across_closure

_STABILISATION = 0.02  # the share of the noise levels at which generated history is shown
_SYNC_RANGE = (0.9, 0.27)  # StochSync's first and last share of the noise levels


@torch.no_grad()
def autoregress(
    model: Denoiser,
    path: CameraPath,
    *,
    steps: int = 50,
    guidance: float = 3.0,
    seed: int = 0,
    given: Mapping[int, Tensor] | None = None,
    close_loops: bool = True,
    on_progress: OnProgress | None = None,
) -> Tensor:  # (T, 3, H, W) in 0..1, on the CPU
    """History-guided autoregression: half a window of history, then half a window of new frames.

    With `close_loops`, a path with loops goes one frame at a time, beside earlier frames that show the same place.
    """
    check_step(steps, 0, guidance)
    check_video_fits(len(path), model.shape)
    pinned, noise = encode_given(model, given, len(path)), keyed_noise(model, seed)
    schedule = spaced_levels(noisiest(model), steps)
    stable = round(_STABILISATION * len(model.alpha_bar)) - 1
    rounds = _rounds(path, model.window, bool(_plan(model, path, close_loops).spatial))
    video = torch.zeros(len(path), *model.shape)
    for frame, image in pinned.items():
        video[frame] = image

    for turn, (new, window) in enumerate(rounds):
        frames = torch.tensor(window.frames)
        padding, exact = frames < 0, torch.tensor([frame in pinned for frame in window.frames])
        target = (frames >= new.start) & ~exact
        context = ~target & ~padding
        places = list(range(turn * model.window, (turn + 1) * model.window))
        known = video[frames].to(model.device)
        x = draw(noise, "start", 0, places, known)
        levels = torch.where(padding, noisiest(model), torch.where(exact, CLEAN, stable))
        signal, spread = strengths(model, levels, x)
        cameras = [_cameras(path, window)]
        for step, (level, next_level) in enumerate(pairwise(schedule) if target.any() else ()):
            x[context] = (signal * known + spread * draw(noise, "history", step, places, x))[context]
            levels[target] = level
            masks = partial(draw, noise, "mask", step, torch.tensor(places)[context].tolist(), x)
            clean = predict_clean(
                model,
                x[None],
                levels[None],
                cameras,
                guidance=Guidance(guidance),
                neighbours=context[None],
                masks=masks,
            )[0, target]
            x[target] = ddim_update(model, x[target], clean, torch.tensor(level), torch.tensor(next_level), 0, 0)
            if on_progress:
                on_progress(Progress(turn * steps + step + 1, len(rounds) * steps, frames[target].tolist(), clean))
        video[frames[target]] = x[target].cpu()
    return decode_video(model, video)


def _rounds(path: CameraPath, length: int, retrieve: bool) -> list[tuple[range, Window]]:
    """Each round's new frames and its window: history, the new frames, retrieved frames, then -1 for padding."""
    history, points, rounds = length // 2, view_points(path), []
    new = range(min(length, len(path)))
    while new:
        frames = list(range(max(new.start - history, 0), new.stop))
        if retrieve and frames[0]:
            gaps, nearest = (points[: frames[0]] - points[new.start]).norm(dim=1).sort()
            frames += nearest[gaps <= NEAR][: length - len(frames)].sort().values.tolist()
        rounds.append((new, Window((*frames, *[-1] * (length - len(frames))))))
        new = range(new.stop, min(new.stop + (1 if retrieve else length - history), len(path)))
    return rounds


@torch.no_grad()
def stochsync(
    model: Denoiser,
    path: CameraPath,
    *,
    steps: int = 50,
    rounds: int = 25,
    guidance: float = 3.0,
    seed: int = 0,
    close_loops: bool = True,
    on_progress: OnProgress | None = None,
) -> Tensor:  # (T, 3, H, W) in 0..1, on the CPU
    """StochSync (Yeo et al. 2025): each round noises the video afresh and denoises it in windows that do not overlap.

    The first round takes `steps` DDIM steps, and later ones fewer. Guidance is by camera only.
    """
    check_step(steps, 0, guidance)
    check_step(rounds, 0, 0)
    check_video_fits(len(path), model.shape)
    noise, batches, tilings = keyed_noise(model, seed), Batches(model), _tilings(_plan(model, path, close_loops))
    starts = (torch.linspace(*_SYNC_RANGE, rounds) * len(model.alpha_bar)).round().long().tolist()
    schedules = [spaced_levels(start, max(1, round(steps * start / starts[0]))) for start in starts]
    total = sum(len(tilings[turn % len(tilings)]) * (len(each) - 1) for turn, each in enumerate(schedules))
    video, done = torch.zeros(len(path), *model.shape), 0

    def denoise(turn: int, windows: Sequence[Window]) -> None:
        nonlocal done
        frames, schedule = torch.tensor([window.frames for window in windows]), schedules[turn]
        inside, cameras = frames >= 0, [_cameras(path, window) for window in windows]
        levels = torch.where(inside, schedule[0], noisiest(model))
        x = _noised(model, video[frames].to(model.device), frames, levels, noise, turn)
        for next_level in schedule[1:]:
            clean = predict_clean(model, x, levels, cameras, guidance=Guidance(camera=guidance))
            next_levels = levels.masked_fill(inside, next_level)
            x, levels = ddim_update(model, x, clean, levels, next_levels, 0, 0), next_levels
            done = min(done + len(windows), total)
            if on_progress:
                on_progress(Progress(done, total, frames[inside].tolist(), clean[inside]))
        video[frames[inside]] = x[inside].cpu()

    for turn in range(rounds):
        list(batches.map(partial(denoise, turn), tilings[turn % len(tilings)]))
    return decode_video(model, video)


def _noised(model: Denoiser, clean: Tensor, frames: Tensor, levels: Tensor, noise: Noise, turn: int) -> Tensor:
    signal, spread = strengths(model, levels, clean)
    indices = torch.where(frames < 0, -1 - torch.arange(frames.shape[1]), frames).flatten().tolist()
    return signal * clean + spread * draw(noise, "step", turn, indices, clean).view_as(clean)


def _tilings(plan: WindowPlan) -> list[list[Window]]:
    """Two sets of windows half a window apart, the second across a loop's seam, and a third that joins revisits."""
    count, length = len(plan.path), plan.chunk + 2 * plan.overlap
    seams = [window for window in plan.spatial if _crosses_seam(window, count)]

    def tiles(*runs: list[int]) -> list[Window]:
        pieces = [run[start : start + length] for run in runs for start in range(0, len(run), length)]
        return [Window((*piece, *[-1] * (length - len(piece)))) for piece in pieces]

    frames, half = list(range(count)), length // 2
    if seams and count >= length:
        shifted = [window_across_closure(tiles(frames[-half:] + frames[:half])[0], plan.path)]
        shifted += tiles(frames[half:-half])
    else:
        shifted = tiles(frames[:half], frames[half:]) if count > length else tiles(frames)
    joining, used = [], set[int]()
    for window in plan.spatial:
        if not _crosses_seam(window, count) and used.isdisjoint(window):
            joining.append(Window(tuple(window)))
            used.update(window)
    return [tiling for tiling in (tiles(frames), shifted, joining) if tiling]


def _crosses_seam(window: list[int], count: int) -> bool:
    return all((after - before) % count == 1 for before, after in pairwise(window))


def _plan(model: Denoiser, path: CameraPath, close_loops: bool) -> WindowPlan:
    overlap = model.window // 4
    return plan_windows(path, chunk=model.window - 2 * overlap, overlap=overlap, spatial=None if close_loops else [])


def _cameras(path: CameraPath, window: Window) -> CameraPath:
    """Padding, which comes last, takes the last real camera."""
    real = [frame for frame in window.frames if frame >= 0]
    return window.posed(path[real + real[-1:] * (len(window.frames) - len(real))])
