"""A path and its scene, drawn from above and from the side."""

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from ..cameras.geometry import transform, unproject
from ..files.video import to_bytes
from .data import Preview, coarse, few_views

_SIDE = 1024  # of each half, which is drawn at twice its final size to smooth the lines
_MARGIN = 110
_BACK, _TEXT, _PATH, _ENDS, _CHUNK, _LINK = "#14171c", "#d8dee9", "#5cc8ff", "#ffc247", "#7ee08a", "#c79bff"
# Each view's right, down and away, in the first camera's axes.
_VIEWS = {"From above": [[1, 0, 0], [0, 0, -1], [0, 1, 0]], "From the side": [[0, 0, 1], [0, 1, 0], [-1, 0, 0]]}
_MOST_MARKS = 150


def draw_preview(preview: Preview) -> Tensor:  # (3, 512, 1024) in 0..1
    preview = preview.relative()
    points, colours = [torch.zeros(0, 3)], [torch.zeros(0, 3, dtype=torch.uint8)]
    for view in map(coarse, few_views(preview.scene).values()):
        known = (view.depth > 0) & view.depth.isfinite()
        points.append(transform(view.world_from_camera, unproject(view.depth.float(), view.intrinsics)[known]))
        colours.append(to_bytes(view.image)[known])
    halves = [_half(preview, torch.cat(points), torch.cat(colours), title) for title in _VIEWS]
    pixels = np.hstack([np.asarray(half.reduce(2)) for half in halves])
    return torch.from_numpy(pixels).permute(2, 0, 1) / 255


def _half(preview: Preview, cloud: Tensor, colours: Tensor, title: str) -> Image.Image:
    path, axes = preview.path, torch.tensor(_VIEWS[title], dtype=torch.float32)
    subject = path.subject_position[None]
    low, high = torch.cat([path.positions, subject, 1.3 * subject]).aminmax(dim=0)
    zoom = (_SIDE - 2 * _MARGIN) / float((high - low).max())  # the same in both halves

    def placed(points: Tensor) -> Tensor:  # (..., 3) -> (..., 3): x and y in pixels, and the distance away
        return (points - (low + high) / 2) @ axes.T * zoom + _SIDE / 2

    picture = _cloud(placed(cloud), colours)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(26)

    def line(points: Tensor, colour: str, width: int) -> None:
        pen.line(points[:, :2].flatten().tolist() * (2 if len(points) == 1 else 1), colour, width, joint="curve")

    def mark(at: Tensor, radius: int, colour: str, text: str = "", drop: int = 30) -> None:
        x, y = at[:2].tolist()
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour, _BACK, 2)
        pen.text((x, y + drop), text, colour, font, "mm", stroke_width=3, stroke_fill=_BACK)

    route = placed(path.positions)
    shown = path.spaced(9)
    outline = torch.tensor([[0.0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1], [0, 0, 1]])
    rays = torch.nn.functional.normalize(outline @ shown.intrinsics.inverse().mT, dim=2)
    corners = shown.positions[:, None] + rays @ shown.world_from_camera[:, :3, :3].mT * (60 / zoom)
    for apex, rim in zip(placed(shown.positions), placed(corners)):
        line(torch.cat([rim, *(torch.stack([apex, corner]) for corner in rim)]), "#3d84a8", 2)
    line(torch.cat([route[:: -(-len(path) // 2000)], route[-1:]]), _PATH, 5)
    for link in preview.links[:: -(-len(preview.links) // _MOST_MARKS) or 1]:
        line(route[list(link)], _LINK, 4)
    for frame in preview.chunks[:: -(-len(preview.chunks) // _MOST_MARKS) or 1]:
        mark(route[frame], 8, _CHUNK)
    mark(placed(subject)[0], 8, _TEXT, "subject")
    mark(route[-1], 9, _ENDS, "end", 30 if (route[-1] - route[0])[:2].norm() > 70 else 58)
    mark(route[0], 9, _ENDS, "start")
    facts = f"{len(path)} frames, {len(path) / path.fps:.1f} s, {len(preview.chunks) + 1} chunk" + "s" * bool(
        preview.chunks
    )
    for place, text in (((24, 20), title), ((24, _SIDE - 50), facts)):
        pen.text(place, text, _TEXT, font, stroke_width=3, stroke_fill=_BACK)
    return picture


def _cloud(points: Tensor, colours: Tensor) -> Image.Image:
    """Each cell of a coarse grid takes the colour of its nearest point."""
    cells, canvas = _SIDE // 4, np.array(Image.new("RGB", (_SIDE // 4,) * 2, _BACK))
    inside = ((points[:, :2] >= 0) & (points[:, :2] < _SIDE)).all(1)
    order = points[inside, 2].argsort()
    columns, rows = (points[inside][order, :2] // 4).long().T
    taken, first = np.unique((rows * cells + columns).numpy(), return_index=True)
    canvas.reshape(-1, 3)[taken] = colours[inside][order].numpy()[first]
    return Image.fromarray(canvas).resize((_SIDE, _SIDE), Image.Resampling.NEAREST)
