"""How far a photo at frame 0 reaches, in the exact Gaussian world. It tests the mechanism, not DFoT's pictures."""

from dataclasses import dataclass

import common
import torch

from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.stitching import Guidance, autoregress, plan_windows, stitch
from dollyloop.core.stitching.denoiser import CLEAN, decode_video, encode_given, keyed_noise
from dollyloop.core.stitching.running import Run
from dollyloop.core.stitching.sampler import Stitcher
from dollyloop.core.stitching.step import spaced_levels
from support.gaussian_world import GaussianWorld, photographed, seen_correlations

WALK = "truck right 0.46 + dolly in 0.2"
# Each with its frame count, and the error of the photo's depth at its sides.
CASES = ((WALK, 24, 0), (WALK, 24, 0.3), ("pan right 40", 96, 0))
STEPS, SEEDS = 50, 4


@dataclass(frozen=True, eq=False)
class Spreading(Stitcher):
    """The paper's suggestion: chunks start one after another, outward from the photo, and each takes `own` steps."""

    own: int = STEPS

    def levels(self, frames, step):
        delay = frames // self.plan.chunk * (STEPS - self.own) // (len(self.plan.cycles) - 1)
        spread = torch.tensor(spaced_levels(999, self.own))[(step - delay).clamp(0, self.own)]
        usual = super().levels(frames, step)
        return torch.where(
            (frames >= 0) & (frames < len(self.plan.path)) & (super().levels(frames, 0) != CLEAN), spread, usual
        )


def methods(world, path, seed, depth_error):
    def guided(hold):
        _, (_, given, sketch) = photographed(world, path, 100 + seed, hold=hold, depth_error=depth_error)
        return stitch(world, path, guidance=0, seed=seed, given=given, sketch=sketch)

    given = {0: world.film(path[0], 100 + seed)[0]}
    yield "pinned only", guided(0)
    for own in (35, 20, 10):
        parts = (spaced_levels(999, STEPS), 0.9, Guidance(), keyed_noise(world, seed), encode_given(world, given, 1))
        stitcher = Spreading(world, plan_windows(path), *parts, own=own)
        video = stitcher.sample(Run(stitcher))
        yield f"spreading levels, {own} steps a frame", decode_video(world, video)
    for hold in (0.4, 0.7):
        yield f"warped photo, hold {hold}", guided(hold)
    yield "autoregressive", autoregress(world, path, guidance=0, seed=seed, given=given)


if __name__ == "__main__":
    world = GaussianWorld()
    for text, frames, depth_error in CASES:
        path, results = parse_moves(text, frames), {}
        for seed in range(SEEDS):
            truth, (*_, sketch) = photographed(world, path, 100 + seed)
            for name, video in methods(world, path, seed, depth_error):
                seen = seen_correlations(video, truth, sketch)
                middle = sum(seen[frame] for frame in range(5, 13)) / 8
                results.setdefault(name, []).append([middle, min(seen.values())])
        rows = [[name, *(f"{x:.3f}" for x in torch.tensor(values).mean(0))] for name, values in results.items()]
        common.table([f"{text}, {frames} frames, depth error {depth_error}", "frames 5 to 12", "worst frame"], rows)
