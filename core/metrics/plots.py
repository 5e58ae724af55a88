"""One small chart per metric, frame by frame."""

import math

from PIL import Image, ImageDraw, ImageFont

from .report import METRICS, Score

_PANEL = (760, 400)  # drawn at twice the final size, for smooth lines
_COLUMNS = 3
_BACKGROUND, _GRID, _TEXT, _FAINT, _LINE = "#1e1f22", "#3a3c42", "#e8e8ea", "#9a9da5", "#f5a742"


def plot_score(score: Score) -> Image.Image:
    rows = max(1, math.ceil(len(score.per_frame) / _COLUMNS))
    sheet = Image.new("RGB", (_COLUMNS * _PANEL[0], rows * _PANEL[1]), _BACKGROUND)
    for index, name in enumerate(score.per_frame):
        sheet.paste(_panel(score, name), (index % _COLUMNS * _PANEL[0], index // _COLUMNS * _PANEL[1]))
    return sheet.reduce(2)


def _panel(score: Score, name: str) -> Image.Image:
    panel, metric, points = Image.new("RGB", _PANEL, _BACKGROUND), METRICS[name], score.per_frame[name]
    draw, large, small = ImageDraw.Draw(panel), ImageFont.load_default(30), ImageFont.load_default(24)
    left, top, right, bottom = 130, 115, _PANEL[0] - 30, _PANEL[1] - 55
    draw.text((24, 18), metric.title, _TEXT, large)
    draw.text((24, 58), f"{name}: {score[name]:.3g} {metric.unit}", _FAINT, small)
    low, high = min(0, *points.values()), max(0, *points.values())
    high = 1 if name in ("fpa", "zmr", "near_frames") or high == low else high
    for share in (0, 0.5, 1):
        y = bottom + (top - bottom) * share
        draw.line([(left, y), (right, y)], _GRID, 2)
        draw.text((left - 12, y), f"{low + (high - low) * share:.2g}", _FAINT, small, "rm")
    draw.text((left, bottom + 12), "frame 0", _FAINT, small)
    draw.text((right, bottom + 12), str(score.frames - 1), _FAINT, small, "ra")
    line = [
        (
            left + (right - left) * frame / max(score.frames - 1, 1),
            bottom + (top - bottom) * (value - low) / (high - low),
        )
        for frame, value in points.items()
    ]
    if not name.endswith("loop_mismatch"):  # those frames come in separate runs
        draw.line(line, _LINE, 4, "curve")
    for x, y in line if len(line) <= 70 else ():
        draw.ellipse((x - 5, y - 5, x + 5, y + 5), _LINE)
    return panel
