"""The stitching sampler: algorithm 1 of the paper. running.py has the batches, the ranks and resuming."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from .denoiser import CLEAN, Denoiser, Noise, draw
from .sketch import Sketch
from .step import Guidance, ddim_update, noisiest, predict_clean
from .windows import WindowPlan


class Denoised(NamedTuple):
    """Some chunks' frames, one step on."""

    frames: list[int]
    stepped: Tensor  # (len(frames), C, h, w)
    clean: Tensor  # the same frames, as the model now expects them to become


class Runner(Protocol):
    """All that the algorithm leaves open: where the video lies, where a run starts, and who does which chunk."""

    def start(self, with_noise: Callable[[Tensor], Tensor]) -> tuple[int, Tensor]:
        """The first step to take, and the video before it. `with_noise` fills an empty one for step 0."""

    def over_chunks(self, denoise: Callable[[Sequence[int]], Denoised], step: int) -> Iterable[Denoised]:
        """`denoise` on this process's chunks, in batches of any size."""

    def finish(self, step: int, video: Tensor) -> None:
        """Bring into `video` what other processes made in this step, and perhaps save it."""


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

    def sample(self, runner: Runner) -> Tensor:  # (T, C, h, w)
        overlap = self.plan.overlap
        first_step, video = runner.start(self.with_noise)
        following = video.clone()
        for step in range(first_step, self.steps):
            # Every window reads the last step's video, so their order does not matter.
            for frames, stepped, _ in runner.over_chunks(partial(self.denoise, video, step), step):
                following[frames[0] + overlap : frames[-1] + overlap + 1] = stepped
            video, following = following, video
            runner.finish(step, video)
        return video[overlap : overlap + len(self.plan.path)]

    def with_noise(self, video: Tensor) -> Tensor:
        for row, frame in enumerate(range(-self.plan.overlap, len(video) - self.plan.overlap)):
            video[row] = self.given[frame] if frame in self.given else self.noise("start", 0, frame)
        return video

    def denoise(self, video: Tensor, step: int, chunks: Sequence[int]) -> Denoised:
        model, plan = self.model, self.plan
        # Cyclic conditioning: each chunk takes its temporal and spatial windows in turn.
        windows = [plan.window(chunk, step) for chunk in chunks]
        frames = torch.tensor([window.frames for window in windows])  # (B, window)
        x, levels, target = (
            video[frames + plan.overlap].to(model.device),
            self.levels(frames, step),
            self._targets(chunks, frames),
        )

        # Omni Guidance (equation 8), whose weaker pass sees noise in place of the neighbours.
        neighbours = ~target | (levels == CLEAN)
        places = (torch.tensor(chunks)[:, None] * model.window + torch.arange(model.window))[neighbours].tolist()
        clean = predict_clean(
            model,
            x,
            levels,
            [plan.cameras(window) for window in windows],
            guidance=self.guidance,
            neighbours=neighbours,
            masks=partial(draw, self.noise, "mask", step, places, x),
            keep=plan.middle,
        )

        # Only the chunk itself is kept, and takes a partly stochastic DDIM step (equation 1).
        numbers = frames[target].tolist()
        fresh = draw(self.noise, "step", step, numbers, x) if self.eta else 0.0
        x, clean = x[target], clean[target[:, plan.middle]]
        if self.sketch and step < self.sketch.hold * self.steps:
            self._follow_sketch(self.sketch, clean, numbers)
        stepped = ddim_update(model, x, clean, levels[target], self.levels(frames[target], step + 1), self.eta, fresh)
        return Denoised(numbers, stepped, clean)

    @property
    def steps(self) -> int:
        return len(self.schedule) - 1

    def levels(self, frames: Tensor, step: int) -> Tensor:
        """Each frame's noise level before `step`."""
        inside = (frames >= 0) & (frames < len(self.plan.path))
        levels = torch.where(inside, self.schedule[step], noisiest(self.model))
        return levels.masked_fill(torch.isin(frames, torch.tensor(list(self.given), dtype=torch.long)), CLEAN)

    def _targets(self, chunks: Sequence[int], frames: Tensor) -> Tensor:  # (B, window) bool
        """The places of each window that hold its own chunk."""
        plan, target = self.plan, torch.zeros_like(frames, dtype=torch.bool)
        bounds = torch.tensor([(plan.targets(chunk).start, plan.targets(chunk).stop) for chunk in chunks])
        target[:, plan.middle] = ((frames >= bounds[:, :1]) & (frames < bounds[:, 1:]))[:, plan.middle]
        return target

    def _follow_sketch(self, sketch: Sketch, clean: Tensor, frames: list[int]) -> None:
        """Not in the paper: where a photo shows what a frame sees, that replaces the model's guess."""
        for guess, frame in zip(clean, frames):
            if frame in sketch.images and frame not in self.given:
                seen = functional.adaptive_avg_pool2d(sketch.visible[frame][None].float(), guess.shape[1:])
                guess.lerp_(self.model.encode(sketch.images[frame][None].to(guess))[0], seen.to(guess))
