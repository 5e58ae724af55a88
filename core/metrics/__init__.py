"""How well a video follows its camera path, and how well it holds together."""

from .appearance import color_difference, sharpness
from .clip import Clip, reduce_video
from .report import METRICS, Score
from .score import score_video

__all__ = ["METRICS", "Clip", "Score", "color_difference", "reduce_video", "score_video", "sharpness"]
