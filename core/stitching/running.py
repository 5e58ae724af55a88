"""Running the stitching sampler: in batches, on several ranks, and from where a killed run left off."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..files.resume import Resume, saved_shape
from .batches import Batches, batching_bytes
from .denoiser import Denoiser, Noise, OnProgress, Progress, check_video_fits, decode_video, encode_given, keyed_noise
from .sampler import Denoised, Stitcher
from .sketch import Sketch
from .step import Guidance, as_guidance, check_step, noisiest, spaced_levels
from .team import Team
from .windows import WindowPlan, plan_windows

_VIDEO_SHARE = 1 / 4  # of a GPU's free memory, at most
_SAVING_SHARE = 0.02  # of a run's time, at most


@torch.no_grad()
def stitch(
    model: Denoiser,
    path: CameraPath,
    *,
    windows: WindowPlan | None = None,
    steps: int = 50,
    eta: float = 0.9,
    guidance: float | Guidance = 1.0,
    seed: int = 0,
    given: Mapping[int, Tensor] | None = None,
    noise: Noise | None = None,
    sketch: Sketch | None = None,
    batch: int | None = None,
    on_progress: OnProgress | None = None,
    resume: Resume | None = None,
    team: Team | None = None,
) -> Tensor:  # (T, 3, H, W) in 0..1, on the CPU
    """Sample a video along `path`.

    `given` pins (3, H, W) images at frames, and `sketch` guides the frames that see them; `pin_photos` makes both.
    `noise` is asked for "start" (step 0) and "step" by frame, and for "mask" by chunk x window + place.
    Every rank of a `team` makes this same call and gets the whole video; only the leader's `resume` is used.
    """
    check_step(steps, eta, guidance)
    check_video_fits(len(path), model.shape)
    plan = plan_windows(path) if windows is None else windows.along(path)
    check_window_length(plan, model.window)
    stitcher = Stitcher(
        model,
        plan,
        spaced_levels(noisiest(model), steps),
        eta,
        as_guidance(guidance),
        noise or keyed_noise(model, seed),
        encode_given(model, given, len(path)),
        sketch,
    )
    return decode_video(model, stitcher.sample(Run(stitcher, batch, on_progress, resume, team)))


def check_window_length(plan: WindowPlan, length: int) -> None:
    if plan.chunk + 2 * plan.overlap != length:
        raise DollyLoopError(
            f"A chunk of {plan.chunk} with an overlap of {plan.overlap} on each side makes "
            f"{plan.chunk + 2 * plan.overlap} frames, but the model takes {length}; "
            f"use a chunk of {length - 2 * (length // 4)} and an overlap of {length // 4}."
        )


class Run:
    """The sampler's `Runner`. By default it is one process, which saves nothing."""

    def __init__(
        self,
        stitcher: Stitcher,
        batch: int | None = None,
        on_progress: OnProgress | None = None,
        resume: Resume | None = None,
        team: Team | None = None,
    ) -> None:
        self._model, self._plan, self._steps = stitcher.model, stitcher.plan, stitcher.steps
        self._batch, self._on_progress, self._resume, self._team = batch, on_progress, resume, team or Team()
        self._shares, self._next_save = self._team.shares(len(self._plan.cycles)), 0.0

    def start(self, with_noise: Callable[[Tensor], Tensor]) -> tuple[int, Tensor]:
        model, plan, team = self._model, self._plan, self._team
        shape = torch.Size((max(len(plan.path), plan.chunk) + 2 * plan.overlap, *model.shape))
        # Both copies stay on the GPU while they are a small part of its memory, which saves a transfer per window.
        roomy = 2 * torch.float32.itemsize * shape.numel() < _VIDEO_SHARE * batching_bytes(model.device)
        device = model.device if roomy else "cpu"
        saved = self._resume.load("state") if self._resume and team.leads else None
        step = int(team.spread(saved["step"] if saved else torch.tensor(0)))
        video = saved["video"].to(device) if saved else torch.empty(shape, device=device)
        if not step:
            return 0, with_noise(video)
        team.exchange(video, [range(len(video))])
        return step, video

    def over_chunks(self, denoise: Callable[[Sequence[int]], Denoised], step: int) -> Iterator[Denoised]:
        mine = self._shares[self._team.rank]
        done = step * len(mine)
        for count, result in self._batches.map(lambda chunks: (len(chunks), denoise(chunks)), mine):
            yield result
            done += count
            if self._on_progress:
                self._on_progress(Progress(done, self._steps * len(mine), result.frames, result.clean))

    def finish(self, step: int, video: Tensor) -> None:
        team, resume, last = self._team, self._resume, step == self._steps - 1
        saves = bool(team.spread(torch.tensor(bool(resume) and (last or time.monotonic() >= self._next_save))))
        began = time.monotonic()
        if team.size > 1:
            team.exchange(video, self._rows_to_send(None if saves or last else step + 1))
        if saves and resume and team.leads:
            resume.save("state", {"step": torch.tensor(step + 1), "video": video})
            self._next_save = began + (time.monotonic() - began) / _SAVING_SHARE

    @cached_property
    def _batches(self) -> Batches:
        """Sized at the first step, when the video has taken its memory."""
        return Batches(self._model, self._batch)

    def _rows_to_send(self, step: int | None) -> list[list[int]]:
        """Each rank's rows that another rank reads at `step`, or all of its rows."""
        plan, shares = self._plan, self._shares
        owned = [{frame for chunk in share for frame in plan.targets(chunk)} for share in shares]
        if step is not None:
            read = [{frame for chunk in share for frame in plan.window(chunk, step).frames} for share in shares]
            wanted = set().union(*map(set.difference, read, owned))
            owned = [frames & wanted for frames in owned]
        return [[frame + plan.overlap for frame in sorted(frames)] for frames in owned]


def unfinished_frames(output: Path | str, overlap: int) -> int | None:
    """The frame count of the run whose state lies beside `output`, if there is one."""
    shape = saved_shape(output, "state", "video")
    return shape[0] - 2 * overlap if shape else None
