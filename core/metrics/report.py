"""A video's scores, and how they read."""

from dataclasses import dataclass
from typing import NamedTuple


class Metric(NamedTuple):
    title: str
    unit: str = ""
    higher_is_better: bool = False


METRICS = {
    "fpa": Metric("Smoothness of motion", higher_is_better=True),
    "zmr": Metric("Share that stands still"),
    "eae": Metric("Epipolar alignment error", "diagonals"),
    "sampson": Metric("Sampson distance", "diagonals squared"),
    "rotation_error": Metric("Rotation off the path", "degrees"),
    "color_drift": Metric("Colour drift", "delta E"),
    "sharpness_loss": Metric("Share of sharpness lost"),
    "frame_mismatch": Metric("Mismatch with the previous frame", "delta E"),
    "loop_mismatch": Metric("Mismatch on coming back", "delta E"),
    "dino_next": Metric("DINO distance to the previous frame"),
    "dino_first": Metric("DINO distance to the first frame"),
    "dino_frame_mismatch": Metric("DINO mismatch with the previous frame"),
    "dino_loop_mismatch": Metric("DINO mismatch on coming back"),
    "near_frames": Metric("Share of frames that collide"),
}


@dataclass(frozen=True)
class Score:
    frames: int
    stride: int  # frames between those that the motion metrics compare
    values: dict[str, float | None]  # by the names in METRICS
    per_frame: dict[str, dict[int, float]]
    undefined: dict[str, str]  # why each value that is None is so

    def __getitem__(self, name: str) -> float | None:
        return self.values[name]

    def to_json(self, *, per_frame: bool = False) -> dict[str, object]:
        summary = {**self.values, "frames": self.frames, "stride": self.stride, "undefined": self.undefined}
        return summary | ({"per_frame": self.per_frame} if per_frame else {})

    def report(self) -> str:
        lines = [f"{self.frames} frames; motion is measured across {self.stride}. Lower is better unless marked."]
        for name, metric in METRICS.items():
            value = self.values[name]
            reading = f"undefined, since {self.undefined[name]}" if value is None else f"{value:.3g} {metric.unit}"
            better = " (higher is better)" if metric.higher_is_better and value is not None else ""
            lines.append(f"{metric.title} ({name}): {reading.rstrip()}{better}")
        return "\n".join(lines)
