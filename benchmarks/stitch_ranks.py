"""One rank against two on loopback, one CPU thread each, on a small DFoT with random weights."""

import json
import sys

import common
import torch

from dollyloop.core.cameras.presets import preset_path
from dollyloop.core.files.resume import fingerprint
from dollyloop.core.models.dfot.uvit import Sizes
from dollyloop.core.stitching import joined_team, stitch
from support.plain_dfot import twins
from support.ranks import ranks

SIDE, STEPS = 64, 6
PATHS = {"panorama": {}, "panorama, 2 laps": {"laps": 2}}


def as_rank():
    model, results = twins(Sizes((32, 64, 144, 288), (1, 1, 2, 4), 9, 128), SIDE)[0], {}
    with joined_team() as team:
        for name, options in PATHS.items():
            path, videos = preset_path("panorama", **options), []
            stitch(model, path, steps=1, team=team)
            gathering, team.bytes_exchanged = team.bytes_exchanged, 0
            seconds = common.best_time(lambda: videos.append(stitch(model, path, steps=STEPS, team=team)), 2)  # noqa: B023
            results[name] = seconds, (team.bytes_exchanged / 2 - gathering) / (STEPS - 1), fingerprint(videos[0])
            team.bytes_exchanged = 0
    print(json.dumps(results))


def run(count):
    with ranks(*[[__file__, "--rank"]] * count) as processes:
        output, log = processes[0].communicate()
    return json.loads(output or sys.exit(log))


if __name__ == "__main__":
    if "--rank" in sys.argv:
        torch.set_num_threads(1)
        as_rank()
    else:
        one, two = run(1), run(2)
        rows = [
            [
                name,
                one[name][0],
                seconds,
                one[name][0] / seconds,
                f"{sent:,.0f}",
                sent * (256 / SIDE) ** 2 / 1e6,
                video == one[name][2],
            ]
            for name, (seconds, sent, video) in two.items()
        ]
        common.table(
            ["path", "1 rank, s", "2 ranks, s", "speed-up", "bytes a step", "MB at 256 px", "same video"], rows
        )
