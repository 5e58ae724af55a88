"""Stitching beside the paper's two baselines, scored by Score Video, on a checkpoint or in the exact Gaussian world."""

import argparse
import time
from statistics import fmean

import common

from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.metrics import score_video
from dollyloop.core.models.depth import load_depth_model
from dollyloop.core.models.dfot import load_dfot
from dollyloop.core.models.features import load_feature_model
from dollyloop.core.stitching import autoregress, stitch, stochsync
from support.gaussian_world import GaussianWorld, centred

SAMPLERS = {"stitching": stitch, "autoregressive": autoregress, "StochSync": stochsync}
SHOWN = ["frame_mismatch", "loop_mismatch", "rotation_error", "color_drift", "sharpness_loss"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a DFoT checkpoint; it adds the DINO metrics and collisions")
    parser.add_argument("--resolution", type=int, default=256)
    parser.add_argument("--paths", nargs="+", default=["panorama", "circle", "panorama 2"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=50)
    options = parser.parse_args()
    if options.model:
        model, guidance = load_dfot(options.model, resolution=options.resolution), {}
        judges = {"features": load_feature_model().to(model.device), "depth": load_depth_model().to(model.device)}
        SHOWN += ["dino_frame_mismatch", "dino_loop_mismatch", "near_frames"]
    else:  # which has no exact denoiser without cameras, and so no guidance
        model, guidance, judges = GaussianWorld(32), {"guidance": 0}, {}
        SAMPLERS["a true video"] = lambda world, path, seed, **_: world.film(path, seed)

    for text in options.paths:
        path, rows = centred(parse_moves(text)), []
        for name, sampler in SAMPLERS.items():
            runs = []
            for seed in range(options.seeds):
                start = time.perf_counter()
                video = sampler(model, path, steps=options.steps, seed=seed, **guidance)
                seconds = time.perf_counter() - start
                score = score_video(video, path, **judges)
                runs.append([*(score[metric] for metric in SHOWN), float(model.encode(video).std()), seconds])
            rows.append([name, *("undefined" if None in column else fmean(column) for column in zip(*runs))])
        common.table([text, *SHOWN, "contrast", "seconds"], rows)
