"""Score Video on a ray-cast orbit and on spoilt copies of it, and the time that a frame takes."""

import common
import torch
from torchvision.transforms.functional import gaussian_blur

from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.metrics import score_video
from support.raycast import Room

SIZE, FRAMES = (384, 512), 53
SHOWN = ["fpa", "zmr", "eae", "rotation_error", "color_drift", "sharpness_loss", "frame_mismatch"]

if __name__ == "__main__":
    path = parse_moves("orbit left 30", FRAMES)
    true = Room().render(path.fitted(SIZE), SIZE)[0]
    shifts = torch.randint(-8, 9, (FRAMES, 2), generator=torch.Generator().manual_seed(0)).tolist()
    warming = torch.tensor([0.05, 0, -0.05])[:, None, None]
    fading = zip(true, torch.linspace(0, 1, FRAMES).tolist())
    cases = {
        "true": (true, path),
        "frozen": ([true[0]] * FRAMES, path),
        "jittered": ([frame.roll(shift, (1, 2)) for frame, shift in zip(true, shifts)], path),
        "tinted and blurred": ([gaussian_blur(frame + t * warming, 13, 0.01 + 2 * t) for frame, t in fading], path),
        "against an orbit right": (true, parse_moves("orbit right 30", FRAMES)),
    }
    scores = {name: score_video(*case) for name, case in cases.items()}
    common.table(["video", *SHOWN], [[name, *(f"{score[m]:.2g}" for m in SHOWN)] for name, score in scores.items()])
    print(f"\n{1000 * common.best_time(lambda: score_video(true, path), 3) / FRAMES:.0f} ms a frame")
