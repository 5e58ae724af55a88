"""The text form of a path: "orbit left 30 + dolly in 0.2 ease in-out, hold for 0.5, loop"."""

import difflib
import re
from dataclasses import replace

import torch

from ..errors import DollyLoopError, check_frames, check_range
from .easing import easing_curve
from .geometry import DEFAULT_FOCAL, focal_from_fov, lens
from .moves import MOVES, Move, Step, play
from .path import CameraPath
from .presets import PRESETS, preset_path

DEFAULT_FRAMES = 53  # four of the paper's chunks
MAX_TEXT = 20_000

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_MOVE = re.compile(
    rf"(?P<kind>dolly zoom|[a-z]+)(?: (?P<direction>[a-z]+))?(?: (?P<amount>{_NUMBER}) ?(?P<unit>degrees|deg|°|%|x)?)?"
    rf"(?: cycles (?P<cycles>{_NUMBER}))?"
)
_UNITS = {"degrees": ("degrees", "deg", "°"), "focus": ("%",), "factor": ("x",)}
_AMOUNTS = {"degrees": (0, 36_000), "focus": (0, 1000), "factor": (1, 100)}
_MEANINGS = {"degrees": "angle in degrees", "focus": "share of the subject's distance", "factor": "magnification"}


def parse_moves(
    text: str,
    frames: int | None = None,
    *,
    fps: float | None = None,
    fov: float | None = None,
    easing: str = "linear",
    loop: bool = False,
    after: CameraPath | None = None,
) -> CameraPath:
    """Build the path that `text` describes: moves, or the name of a preset.

    Commas separate steps, and `+` joins moves that play at once. `fov` is in degrees across the frame's longer side.
    `easing` applies to steps that name none. With `after`, the result is that path followed by `frames` new ones.
    """
    check_range("length of the path's text", len(text), 0, MAX_TEXT)
    easing_curve(easing)
    parts = [" ".join(part.split()) for part in re.split(r"[,;\n]|\bthen\b", text.lower().replace("_", " "))]
    parts = [part for part in parts if part]
    if parts[-1:] == ["loop"]:
        loop, parts = True, parts[:-1]
    if not parts:
        raise DollyLoopError(f"The path {text!r} has no move; write one such as 'orbit left 12'.")
    if frames is not None:
        check_frames(frames)

    path = _preset(parts[0], frames) if len(parts) == 1 else None
    if path is not None:
        if after is not None or (loop and path.closure is None):
            raise DollyLoopError(
                f"The preset {parts[0]!r} is a whole path, which cannot be chained or made to loop; use it alone."
            )
    else:
        steps = [_step(part, easing) for part in parts]
        frames = frames or DEFAULT_FRAMES
        if after is None:
            origin = CameraPath(torch.eye(4)[None], lens(DEFAULT_FOCAL)[None], lens_given=False)
            path = play(steps, frames, origin, loop=loop)
        else:
            path = _joined(after, play(steps, frames + 1, after)[1:])
            path = _looped(path) if loop else path
    path = path if fps is None else replace(path, fps=fps)
    return path if fov is None else path.with_focal(focal_from_fov(fov))


def _preset(part: str, frames: int | None) -> CameraPath | None:
    match = re.fullmatch(r"([a-z ]+?)(?: (\d{1,6})(?: laps?)?)?", part.replace("-", " "))
    if not match or match[1] not in PRESETS:
        return None
    return preset_path(match[1], laps=None if match[2] is None else int(match[2]), frames=frames)


def _step(part: str, easing: str) -> Step:
    duration = 1.0
    if match := re.search(rf" for ({_NUMBER})(?= |$)", part):
        duration, part = float(match[1]), part.replace(match[0], "", 1)
        check_range("duration after 'for'", duration, 1e-3, 1e6)
    if match := re.search(r" ease(?:[ -](.+))?$", part):
        easing, part = (match[1] or "in-out").replace(" ", "-"), part[: match.start()]
        easing_curve(easing)
    pieces = [] if part == "hold" else re.split(r"\+(?= ?[a-z])|\band\b", part)
    return Step(tuple(_move(piece.strip()) for piece in pieces), easing, duration)


def _move(text: str) -> Move:
    match = _MOVE.fullmatch(re.sub(r"^dolly-?zoom", "dolly zoom", text))
    if not match or match["kind"] not in MOVES:
        examples = [f"{name} {way} {kind.typical:g}" for name, kind in MOVES.items() for way in kind.directions]
        guess = difflib.get_close_matches(text[:80], [*examples, *PRESETS], 1, 0)[0] if text else examples[0]
        raise DollyLoopError(
            f"Cannot read the move {text!r}: a move is a name ({', '.join(MOVES)}), a direction and an amount with a "
            f"point for decimals, and a preset stands alone; did you mean something like {guess!r}?"
        )
    name, kind = match["kind"], MOVES[match["kind"]]
    direction = match["direction"] or ("up" if name == "wave" else None)
    if direction not in kind.directions:
        raise DollyLoopError(f"In {text!r}, {name} needs a direction; write {' or '.join(kind.directions)} after it.")
    if match["unit"] not in (None, *_UNITS[kind.unit]) or (match["cycles"] and name != "wave"):
        raise DollyLoopError(
            f"In {text!r}, {name} takes only its {_MEANINGS[kind.unit]}; "
            f"write it like '{name} {direction} {kind.typical:g}'."
        )
    amount = float(match["amount"] or kind.typical) / (100 if match["unit"] == "%" else 1)
    check_range(f"{_MEANINGS[kind.unit]} in {text!r}", amount, *_AMOUNTS[kind.unit])
    cycles = float(match["cycles"] or 1)
    check_range(f"number of cycles in {text!r}", cycles, 0, 1000)
    return Move(name, direction, amount, cycles)


def _joined(first: CameraPath, second: CameraPath) -> CameraPath:
    swings = [torch.zeros(len(path), 3, 3) if path.swing is None else path.swing for path in (first, second)]
    return replace(
        second,
        world_from_camera=torch.cat([first.world_from_camera, second.world_from_camera]),
        intrinsics=torch.cat([first.intrinsics, second.intrinsics]),
        swing=torch.cat(swings),
    )


def _looped(path: CameraPath) -> CameraPath:
    """A chain as a loop: without its last frame if that repeats the first, else followed by its way back."""
    last = len(path) - 1
    returns = all(torch.allclose(each[0], each[-1], atol=1e-4) for each in (path.world_from_camera, path.intrinsics))
    frames = range(last) if returns else [*range(last), *range(last, 0, -1)]
    return replace(path[list(frames)], closure=torch.eye(4))
