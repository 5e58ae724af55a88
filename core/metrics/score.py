"""Score Video: every metric, in one pass over the frames."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from ..cameras.geometry import rotation_angle
from ..cameras.path import CameraPath
from ..cameras.revisits import find_revisits, view_points
from ..depth.sources import Depth
from ..errors import DollyLoopError, check_range
from .clip import Clip, reduce_video
from .consistency import color_shift, feature_distance, feature_mismatch, pixel_mismatch
from .flow import Pair
from .motion import epipolar_errors, flow_agreement, seen_rotation, zero_motion_ratio
from .report import METRICS, Score

_PAPERS_PAIRS = 13  # CamTrol++ scores 14 evenly spaced frames
_WIDEST_GAP = 0.2  # of the view, between frames that flow must match
_MOST_LOOP_PAIRS = 64
_BLANK = 1e-6
_COLLISION = 1.0  # metres, as in GVS

Features = Callable[[Tensor], Tensor]  # (3, H, W) in 0..1 -> (C, rows, columns)


def score_video(
    video: Iterable[Tensor] | Clip,
    path: CameraPath,
    *,
    features: Features | None = None,
    depth: Callable[[Tensor], Depth] | None = None,
    stride: int | None = None,
    on_frame: Callable[[], object] | None = None,
) -> Score:
    """Score (3, H, W) frames in 0..1 against the cameras they were meant to follow.

    The DINO metrics need `features`, and collisions need a metric `depth` model. The rest need no network.
    """
    clip = video if isinstance(video, Clip) else reduce_video(video)
    check_lengths(len(clip.pictures), path)
    path = path.fitted(clip.size)
    stride = _stride(path) if stride is None else stride
    check_range("stride", stride, 1, math.inf)
    scorer = _Scorer(clip, path, features)
    stops = dict(pairwise(sorted({*range(0, len(path), stride), len(path) - 1}, reverse=True)))
    loops = _loop_pairs(path)
    for frame in range(len(path)):
        if frame:
            scorer.compare_neighbours(frame)
        if frame in stops:
            scorer.follow_motion(stops[frame], frame, whole=frame - stops[frame] == stride)
        if frame in loops:
            scorer.compare("loop_mismatch", frame, *loops[frame])
        if depth and (frame in stops or not frame):
            scorer.look_ahead(frame, depth)
        if on_frame:
            on_frame()

    series = {name: dict(scorer.series[name]) for name in METRICS if scorer.series[name]}
    values: dict[str, float | None] = dict.fromkeys(METRICS)
    for name, points in series.items():
        values[name] = points[max(points)] if name in ("color_drift", "sharpness_loss") else fmean(points.values())
    reasons = {name: scorer.why_undefined(name, bool(loops)) for name in METRICS if name not in series}
    return Score(len(path), stride, values, series, reasons)


def check_lengths(frames: int, path: CameraPath) -> None:
    if frames != len(path):
        raise DollyLoopError(
            f"The video has {frames} frames and the path {len(path)}, but each frame needs one camera; "
            f"give the path {frames} frames."
        )


def _stride(path: CameraPath) -> int:
    """The paper's spacing, or a finer one if the camera would then move too far for optical flow."""
    fastest = max(view_points(path).diff(dim=0).norm(dim=1).tolist(), default=0)
    return max(1, min((len(path) - 1) // _PAPERS_PAIRS, int(_WIDEST_GAP / max(fastest, 1e-9))))


def _loop_pairs(path: CameraPath) -> dict[int, tuple[int, Tensor]]:
    """For frames that return to a view: the earlier frame, and its pose as seen from this lap."""
    frames = np.unique(np.linspace(0, len(path) - 1, 4 * _MOST_LOOP_PAIRS).round().astype(int)).tolist()
    found = zip(frames, find_revisits(path, frames, 1, apart=8, ring=False))
    pairs = [(frame, other) for frame, other in found if other is not None and other < frame][::-1]
    chosen = pairs[:: max(1, math.ceil(len(pairs) / _MOST_LOOP_PAIRS))]
    loops = {frame: (other, path.world_from_camera[other]) for frame, other in chosen}
    if path.closure is not None and len(path) > 1:
        loops[len(path) - 1] = (0, path.closure @ path.world_from_camera[0])
    return loops


class _Scorer:
    def __init__(self, clip: Clip, path: CameraPath, features: Features | None) -> None:
        self.clip, self.path = clip, path
        self.series: dict[str, dict[int, float]] = defaultdict(dict)
        self._features = features and lru_cache(4)(lambda frame: features(self._image(frame)).cpu().float())
        self._latest: tuple[tuple[int, int], Pair] | None = None
        self._flow: np.ndarray | None = None
        self._translates = False
        # Added up from the first frame on.
        self._rotation, self._color = np.eye(3), np.zeros(3)

    def compare_neighbours(self, frame: int) -> None:
        self.compare("frame_mismatch", frame, frame - 1)
        if self.clip.sharpness[0] > _BLANK:
            self._note("sharpness_loss", frame, 1 - self.clip.sharpness[frame] / self.clip.sharpness[0])
        if self._features:
            for name, other in (("dino_next", frame - 1), ("dino_first", 0)):
                self.series[name][frame] = feature_distance(self._features(frame), self._features(other))

    def compare(self, name: str, frame: int, earlier: int, earlier_pose: Tensor | None = None) -> None:
        pair = self._pair(earlier, frame)
        if earlier_pose is not None:
            poses = torch.stack([earlier_pose, self.path.world_from_camera[frame]])
            pair = replace(pair, cameras=replace(pair.cameras, world_from_camera=poses))
        self._note(name, frame, pixel_mismatch(pair))
        if self._features:
            self._note(f"dino_{name}", frame, feature_mismatch(pair, self._features(earlier), self._features(frame)))

    def follow_motion(self, earlier: int, frame: int, *, whole: bool) -> None:
        pair = self._pair(earlier, frame)
        if whole:  # a shorter last stride would look like a change of speed
            flow = pair.forward - pair.pixels
            self._note("zmr", frame, zero_motion_ratio(flow))
            self._note("fpa", frame, None if self._flow is None else flow_agreement(self._flow, flow))
            self._flow = flow
        self._translates |= pair.fundamental is not None
        for name, value in zip(("eae", "sampson"), epipolar_errors(pair) or ()):
            self._note(name, frame, value)

        if (turn := seen_rotation(pair)) is not None:  # where nothing can be tracked, no turn is seen
            self._rotation = turn @ self._rotation
            first, this = self.path.world_from_camera[[0, frame], :3, :3].double()
            error = rotation_angle(first.T @ this @ torch.from_numpy(self._rotation))
            self._note("rotation_error", frame, math.degrees(error))
        self._color += color_shift(pair)
        self._note("color_drift", frame, float(np.linalg.norm(self._color)))

    def look_ahead(self, frame: int, model: Callable[[Tensor], Depth]) -> None:
        depth = model(self._image(frame))
        if depth.relative:
            raise DollyLoopError("The depth model gives relative depth, but collisions need metres; use ZoeDepth.")
        height, width = depth.values.shape
        centre = depth.values[2 * height // 5 : -(2 * height // 5), 2 * width // 5 : -(2 * width // 5)]
        self._note("near_frames", frame, float(centre.nanmean() < _COLLISION))

    def why_undefined(self, name: str, has_loops: bool) -> str:
        if name == "near_frames":
            return "no depth model was given"
        if name.startswith("dino") and not self._features:
            return "no feature model was used"
        if name.endswith("loop_mismatch") and not has_loops:
            return "the path never comes back to a view"
        if len(self.path) == 1 or name in ("fpa", "zmr"):
            return "the video is too short"
        if name == "sharpness_loss":
            return "the first frame is blank"
        if name in ("eae", "sampson") and not self._translates:
            return "the camera stays in one place, which leaves no epipolar lines"
        return "the frames have too little in common"

    def _note(self, name: str, frame: int, value: float | None) -> None:
        if value is not None:
            self.series[name][frame] = value

    def _pair(self, earlier: int, frame: int) -> Pair:
        if self._latest is None or self._latest[0] != (earlier, frame):
            pictures = self.clip.pictures
            self._latest = (earlier, frame), Pair(pictures[earlier], pictures[frame], self.path[[earlier, frame]])
        return self._latest[1]

    def _image(self, frame: int) -> Tensor:
        return torch.from_numpy(self.clip.pictures[frame]).permute(2, 0, 1) / 255
