"""Camera Path: the trajectory builder."""

from typing import Any

from comfy_api.latest import io

from ..core.cameras.easing import EASINGS
from ..core.cameras.moves import MOVES, Kind
from ..core.cameras.path import CameraPath
from ..core.cameras.presets import PRESETS
from ..core.cameras.text import parse_moves
from ..core.errors import MAX_FPS, MAX_FRAMES
from .host import PathSocket

_TEXT = "several moves (text)"
_AMOUNTS = {
    "degrees": ("degrees", 0, 36_000, 1, "How far to turn."),
    "focus": ("distance", 0, 1000, 0.01, "As a share of the distance to the subject: 0.5 is half way there."),
    "factor": ("factor", 1, 100, 0.05, "The magnification: 2 doubles or halves the picture's scale."),
}
_UNITS = {"degrees": "degrees", "distance": "times", "factor": "times", "laps": "laps"}  # of each widget, in the text


def _amount(kind: Kind) -> io.Float.Input:
    name, low, high, step, tooltip = _AMOUNTS[kind.unit]
    return io.Float.Input(name, default=kind.typical, min=low, max=high, step=step, tooltip=tooltip)


def _options() -> list[io.DynamicCombo.Option]:
    text = io.String.Input(
        "text",
        multiline=True,
        default="orbit left 12 + dolly in 0.1, pedestal up 0.05",
        tooltip="Commas separate steps, and + joins moves that play at once. The help page has the whole form.",
    )
    laps = io.Int.Input("laps", default=0, min=0, max=800, tooltip="0 is as many as in the paper.")
    moves = {f"{name} {way}": [_amount(kind)] for name, kind in MOVES.items() for way in kind.directions}
    presets = {name: [laps] if takes_laps else [] for name, takes_laps in PRESETS.items()}
    choices: dict[str, Any] = {**moves, _TEXT: [text], **presets}
    return [io.DynamicCombo.Option(name, inputs) for name, inputs in choices.items()]


def _text(move: dict[str, Any]) -> str:
    """The text form of the chosen option and its widget."""
    if move["move"] == _TEXT:
        return move["text"]
    if move.get("laps") == 0:
        return move["move"]
    return " ".join([move["move"], *(f"{move[name]} {unit}" for name, unit in _UNITS.items() if name in move)])


class CameraPathNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopCameraPath",
            display_name="Camera Path",
            category="DollyLoop/camera",
            description="Builds a camera path from a move, several moves or a preset. Chain nodes for a sequence.",
            search_aliases=["trajectory", "camera move", "orbit", "dolly", "pan", "zoom", "panorama"],
            inputs=[
                io.DynamicCombo.Input("move", options=_options(), tooltip="One move, several as text, or a preset."),
                io.Int.Input(
                    "frames", default=0, min=0, max=MAX_FRAMES, tooltip="How many frames. 0 is 53, or a preset's own."
                ),
                io.Combo.Input("easing", options=list(EASINGS), tooltip="How a move speeds up and slows down."),
                io.Boolean.Input(
                    "loop", default=False, tooltip="Come back to the first frame, retracing the way if need be."
                ),
                io.Float.Input(
                    "fps",
                    default=0,
                    min=0,
                    max=MAX_FPS,
                    step=0.001,
                    tooltip="Frames per second. 0 is 24, or the rate of the preset or the previous path.",
                ),
                io.Float.Input(
                    "fov",
                    default=0,
                    min=0,
                    max=170,
                    step=0.1,
                    tooltip="Field of view in degrees across the longer side. 0 is the photo's if known, else 59.",
                ),
                PathSocket.Input("previous", optional=True, tooltip="A path to carry on from; the frames are added."),
            ],
            outputs=[PathSocket.Output(display_name="path", tooltip="One camera for each frame.")],
        )

    @classmethod
    def execute(
        cls,
        move: dict[str, Any],
        frames: int,
        easing: str,
        loop: bool,
        fps: float,
        fov: float,
        previous: CameraPath | None = None,
    ) -> io.NodeOutput:
        path = parse_moves(
            _text(move), frames or None, fps=fps or None, fov=fov or None, easing=easing, loop=loop, after=previous
        )
        return io.NodeOutput(path)


NODES = [CameraPathNode]
