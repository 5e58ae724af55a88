"""The stitching sampler: algorithm 1 of the paper."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..files.resume import Resume
from .batches import Batches, batching_bytes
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
from .sketch import Sketch
from .step import Guidance, as_guidance, check_step, ddim_update, noisiest, predict_clean, spaced_levels
from .team import Team
from .windows import WindowPlan, plan_windows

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
    return decode_video(model, stitcher.sample(batch, on_progress, resume, team or Team()))


def check_window_length(plan: WindowPlan, length: int) -> None:
    if plan.chunk + 2 * plan.overlap != length:
        raise DollyLoopError(
            f"A chunk of {plan.chunk} with an overlap of {plan.overlap} on each side makes "
            f"{plan.chunk + 2 * plan.overlap} frames, but the model takes {length}; "
            f"use a chunk of {length - 2 * (length // 4)} and an overlap of {length // 4}."
        )


@dataclass(frozen=True, eq=False)
class Stitcher:
    """One run. Row r of its video is frame r - overlap: the rows before and after the path stay pure noise."""

    model: Denoiser
    plan: WindowPlan
    schedule: list[int]
    eta: float
    guidance: Guidance
    noise: Noise
    given: dict[int, Tensor]
    sketch: Sketch | None = None

    def sample(self, batch: int | None, on_progress: OnProgress | None, resume: Resume | None, team: Team) -> Tensor:
        plan, steps = self.plan, len(self.schedule) - 1
        first, video = self._start(resume, team)
        following, batches = video.clone(), Batches(self.model, batch)
        shares = team.shares(len(plan.cycles))
        mine, next_save = shares[team.rank], 0.0
        for step in range(first, steps):
            done = step * len(mine)
            for chunks, frames, clean, stepped in batches.map(partial(self._denoise, video, step), mine):
                following[frames[0] + plan.overlap : frames[-1] + plan.overlap + 1] = stepped
                done += len(chunks)
                if on_progress:
                    on_progress(Progress(done, steps * len(mine), frames, clean))
            video, following = following, video

            last = step == steps - 1
            saves = bool(team.spread(torch.tensor(bool(resume) and (last or time.monotonic() >= next_save))))
            began = time.monotonic()
            if team.size > 1:
                team.exchange(video, self._rows_to_send(shares, None if saves or last else step + 1))
            if saves and resume and team.leads:
                resume.save("state", {"step": torch.tensor(step + 1), "video": video})
                next_save = began + (time.monotonic() - began) / _SAVING_SHARE
        return video[plan.overlap : plan.overlap + len(plan.path)]

    def levels(self, frames: Tensor, step: int) -> Tensor:
        """Each frame's noise level before `step`."""
        inside = (frames >= 0) & (frames < len(self.plan.path))
        levels = torch.where(inside, self.schedule[step], noisiest(self.model))
        return levels.masked_fill(torch.isin(frames, torch.tensor(list(self.given), dtype=torch.long)), CLEAN)

    def _start(self, resume: Resume | None, team: Team) -> tuple[int, Tensor]:
        plan = self.plan
        shape = torch.Size((max(len(plan.path), plan.chunk) + 2 * plan.overlap, *self.model.shape))
        # Both copies stay on the GPU while they are a small part of its memory, which saves a transfer per window.
        roomy = 2 * 4 * shape.numel() < batching_bytes(self.model.device) / 4
        device = self.model.device if roomy else "cpu"
        saved = resume.load("state") if resume and team.leads else None
        step = int(team.spread(saved["step"] if saved else torch.tensor(0)))
        video = saved["video"].to(device) if saved else torch.empty(shape, device=device)
        if step:
            team.exchange(video, [range(len(video))])
            return step, video
        for row in range(len(video)):
            frame = row - plan.overlap
            video[row] = self.given[frame] if frame in self.given else self.noise("start", 0, frame)
        return 0, video

    def _denoise(
        self, video: Tensor, step: int, chunks: Sequence[int]
    ) -> tuple[Sequence[int], list[int], Tensor, Tensor]:
        """The chunks, their frame numbers, and those frames as predicted clean and after the step."""
        model, plan = self.model, self.plan
        windows = [plan.window(chunk, step) for chunk in chunks]
        cameras = [plan.cameras(window) for window in windows]
        frames = torch.tensor([window.frames for window in windows])
        levels = self.levels(frames, step)
        target = torch.zeros_like(frames, dtype=torch.bool)
        bounds = torch.tensor([(plan.targets(chunk).start, plan.targets(chunk).stop) for chunk in chunks])
        target[:, plan.middle] = ((frames >= bounds[:, :1]) & (frames < bounds[:, 1:]))[:, plan.middle]
        neighbours = ~target | (levels == CLEAN)
        places = (torch.tensor(chunks)[:, None] * model.window + torch.arange(model.window))[neighbours].tolist()

        x = video[frames + plan.overlap].to(model.device)
        clean = predict_clean(
            model,
            x,
            levels,
            cameras,
            guidance=self.guidance,
            neighbours=neighbours,
            masks=partial(draw, self.noise, "mask", step, places, x),
            keep=plan.middle,
        )
        numbers = frames[target].tolist()
        fresh = draw(self.noise, "step", step, numbers, x) if self.eta else 0.0
        x, clean = x[target], clean[target[:, plan.middle]]
        if self.sketch and step < self.sketch.hold * (len(self.schedule) - 1):
            self._follow_sketch(self.sketch, clean, numbers)
        stepped = ddim_update(model, x, clean, levels[target], self.levels(frames[target], step + 1), self.eta, fresh)
        return chunks, numbers, clean, stepped

    def _follow_sketch(self, sketch: Sketch, clean: Tensor, frames: list[int]) -> None:
        """Not in the paper: where a photo shows what a frame sees, that replaces the model's guess."""
        for guess, frame in zip(clean, frames):
            if frame in sketch.images and frame not in self.given:
                seen = functional.adaptive_avg_pool2d(sketch.visible[frame][None].float(), guess.shape[1:])
                guess.lerp_(self.model.encode(sketch.images[frame][None].to(guess))[0], seen.to(guess))

    def _rows_to_send(self, shares: list[range], step: int | None) -> list[list[int]]:
        """Each rank's rows that another rank reads at `step`, or all of its rows."""
        plan = self.plan
        owned = [{frame for chunk in share for frame in plan.targets(chunk)} for share in shares]
        if step is not None:
            read = [{frame for chunk in share for frame in plan.window(chunk, step).frames} for share in shares]
            wanted = set().union(*map(set.difference, read, owned))
            owned = [frames & wanted for frames in owned]
        return [[frame + plan.overlap for frame in sorted(frames)] for frames in owned]
