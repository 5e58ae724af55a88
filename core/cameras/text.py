"""The text form of a path: "orbit left 30 + dolly in 0.2 ease in-out, hold for 0.5, loop"."""

import difflib
import re
from dataclasses import replace

import torch

from ..errors import DollyLoopError, check_frames, check_range
from .binding import framed
from .easing import easing_curve
from .geometry import DEFAULT_FOCAL, focal_from_fov, lens
from .moves import MOVES, Kind, Motion, Phase, play
from .path import CameraPath
from .presets import PRESETS, preset_path

DEFAULT_FRAMES = 53  # four of the paper's chunks
MAX_TEXT = 20_000

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_DEGREES = ("degrees", "degree", "deg", "°", "º", "˚")
_PERCENT = ("%", "percent")
_TIMES = ("x", "times")
_LAPS = ("laps", "lap")
_MOVE = re.compile(
    r"(?P<verb>dolly zoom|[a-z]+)(?: (?!by\b)(?P<direction>[a-z]+))?"
    rf"(?: (?:by )?(?P<amount>{_NUMBER}) ?(?P<unit>{'|'.join(_DEGREES + _PERCENT + _TIMES)})?)?"
    rf"(?: cycles (?P<cycles>{_NUMBER}))?"
)
_PRESET = re.compile(
    rf"(?P<name>{'|'.join(PRESETS)})(?: (?P<count>\d{{1,6}}) ?(?P<unit>{'|'.join(_LAPS + _DEGREES)})?)?"
)

_UNITS = {"degrees": _DEGREES, "focus": _PERCENT + _TIMES, "factor": _PERCENT + _TIMES}
_AMOUNTS = {"degrees": (0, 36_000), "focus": (0, 1000), "factor": (1, 100)}
_MEANINGS = {"degrees": "angle in degrees", "focus": "share of the subject's distance", "factor": "magnification"}
# From these up, a number with no unit could as well be a percentage, or an angle.
_COULD_BE_PERCENT = 5
_COULD_BE_DEGREES = 10

# The moves that each verb can mean. Its direction chooses among them.
_TRAVEL = ("dolly", "truck", "pedestal")
_VERBS: dict[str, tuple[str, ...]] = {
    **{name: (name,) for name in MOVES},
    **dict.fromkeys(("dolly", "move", "slide", "track"), _TRAVEL),
    **dict.fromkeys(("push", "pull"), ("dolly",)),
    **dict.fromkeys(("crane", "boom"), ("pedestal",)),
    "arc": ("orbit",),
}
_DIRECTIONS = {"forward": "in", "forwards": "in", "back": "out", "backward": "out", "backwards": "out"}
_CLOSE_SPELLING = 0.75  # difflib's ratio: one slip in four letters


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
    words, ends_in_loop = re.subn(r"(?:\band )?\bloop[ ,;]*$", "", _plain(text))
    loop = loop or bool(ends_in_loop)
    parts = [part.strip() for part in re.split(r"[,;]|\b(?:and )?then\b", words) if part.strip()]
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
        phases = [_phase(part, easing) for part in parts]
        frames = frames or DEFAULT_FRAMES
        if after is None:
            origin = CameraPath(torch.eye(4)[None], lens(DEFAULT_FOCAL)[None], designed=True).with_focal(None)
            path = play(phases, frames, origin, loop=loop)
        else:
            path = after.followed_by(play(phases, frames + 1, after)[1:])
            path = _looped(path) if loop else path
    path = path if fps is None else replace(path, fps=fps)
    if fov is None:
        return path
    move = path.with_focal(focal_from_fov(fov))
    return move if path.framing is None else framed(move, path.framing)


def is_preset(text: str) -> bool:
    """Whether `text` starts with a preset, which has its own frame count and stands alone."""
    return bool(_PRESET.match(_plain(text).lstrip(",; ")))


def _plain(text: str) -> str:
    """`text` in lower case, with one space between words and a comma for each line's end."""
    spaced = re.sub(r"_|(?<=[a-z])-(?=[a-z])", " ", text.lower()).replace("dollyzoom", "dolly zoom")
    return " ".join(spaced.replace("\n", ",").split())


def _preset(part: str, frames: int | None) -> CameraPath | None:
    if not (match := _PRESET.fullmatch(part)):
        return None
    name = match["name"]
    laps = None if match["count"] is None else _laps(name, int(match["count"]), match["unit"])
    return preset_path(name, laps=laps, frames=frames)


def _laps(name: str, count: int, unit: str | None) -> int:
    if unit in _DEGREES:
        if count % 360:
            raise DollyLoopError(
                f"The preset {name!r} got {count} degrees, but a preset plays whole laps of 360; "
                f"for part of a turn, write 'pan right {count}' or 'orbit right {count}'."
            )
        return count // 360
    if unit is None and count >= _COULD_BE_DEGREES and PRESETS[name]:
        raise DollyLoopError(
            f"In '{name} {count}', {count} could be degrees or laps; write '{name} {count} degrees' or "
            f"'{name} {count} laps'."
        )
    return count


def _phase(part: str, easing: str) -> Phase:
    duration = 1.0
    if match := re.search(rf" for ({_NUMBER})(?= |$)", part):
        duration, part = float(match[1]), part.replace(match[0], "", 1)
        check_range("duration after 'for'", duration, 1e-3, 1e6)
    if match := re.search(r" ease(?: (.+))?$", part):
        easing, part = (match[1] or "in-out").replace(" ", "-"), part[: match.start()]
        easing_curve(easing)
    pieces = [] if part == "hold" else re.split(r"\+(?= ?[a-z])|\band\b", part)
    return Phase(tuple(_motion(piece.strip()) for piece in pieces), easing, duration)


def _motion(text: str) -> Motion:
    match = _MOVE.fullmatch(text)
    if not match or match["verb"] not in _VERBS:
        raise DollyLoopError(
            f"Cannot read the move {text!r}: a move is a name ({', '.join(MOVES)}), a direction and an amount with a "
            f"point for decimals, and a preset stands alone; {_suggestion(text)}"
        )
    verb = match["verb"]
    names = {direction: name for name in _VERBS[verb] for direction in MOVES[name].directions}
    direction = _DIRECTIONS.get(match["direction"], match["direction"]) or ("up" if verb == "wave" else "")
    if direction not in names:
        raise DollyLoopError(f"In {text!r}, {verb} needs a direction; write {' or '.join(names)} after it.")
    name = names[direction]
    kind = MOVES[name]
    if match["unit"] not in (None, *_UNITS[kind.unit]) or (match["cycles"] and name != "wave"):
        raise DollyLoopError(
            f"In {text!r}, {verb} takes only its {_MEANINGS[kind.unit]}; "
            f"write it like '{verb} {direction} {kind.typical:g}'."
        )
    amount = _amount(text, float(match["amount"]), match["unit"], kind) if match["amount"] else kind.typical
    check_range(f"{_MEANINGS[kind.unit]} in {text!r}", amount, *_AMOUNTS[kind.unit])
    cycles = float(match["cycles"] or 1)
    check_range(f"number of cycles in {text!r}", cycles, 0, 1000)
    return Motion(name, direction, amount, cycles)


def _amount(text: str, number: float, unit: str | None, kind: Kind) -> float:
    """`number` in the unit that `kind` is played in."""
    if unit is None and kind.unit != "degrees" and number >= _COULD_BE_PERCENT:
        raise DollyLoopError(
            f"In {text!r}, the {_MEANINGS[kind.unit]} could be {number:g} percent or {number:g} times; "
            f"write {number:g}% or {number:g}x."
        )
    if unit not in _PERCENT:
        return number
    share = number / 100
    if kind.unit == "focus":
        return share
    if share >= 1:
        raise DollyLoopError(
            f"In {text!r}, the zoom could be to {number:g}% or by {number:g}%; write {share:g}x or {1 + share:g}x."
        )
    return 1 + share


def _suggestion(text: str) -> str:
    """The end of an error: `text` with its first words respelled, if they are close to ones that we know."""
    words = re.split(r" by\b| ?[^a-z ]", text, maxsplit=1)[0]
    moves = [f"{verb} {way}" for verb, names in _VERBS.items() for name in names for way in MOVES[name].directions]
    for guess in difflib.get_close_matches(words, [*moves, *PRESETS, "hold", "loop"], 1, _CLOSE_SPELLING):
        # A shared direction alone would make 'spin left' close to 'pan left'.
        if guess != words and difflib.get_close_matches(words.split()[0], guess.split()[:1], 1, _CLOSE_SPELLING):
            return f"did you mean {guess + text.removeprefix(words)!r}?"
    return "write it like 'orbit left 12' or 'dolly in 20%'."


def _looped(path: CameraPath) -> CameraPath:
    """A chain as a loop: without its last frame if that repeats the first, else followed by its way back."""
    last = len(path) - 1
    returns = all(torch.allclose(each[0], each[-1], atol=1e-4) for each in (path.world_from_camera, path.intrinsics))
    frames = range(last) if returns else [*range(last), *range(last, 0, -1)]
    return replace(path[list(frames)], closure=torch.eye(4))
