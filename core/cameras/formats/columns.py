"""What a table's header says: which column holds which part of a camera, and in what unit."""

import math
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from .record import Unreadable
from .rows import cells_of

POSITION, ANGLES, QUATERNION = ("x", "y", "z"), ("rx", "ry", "rz"), ("qx", "qy", "qz", "qw")

# To seconds, metres and degrees.
_UNITS = {
    **dict.fromkeys(("s", "sec", "seconds", "m", "deg", "degrees", "°"), 1.0),
    **dict.fromkeys(("rad", "radians"), 180 / math.pi),
    **{"ms": 1e-3, "us": 1e-6, "ns": 1e-9, "cm": 1e-2, "mm": 1e-3},
}
# The words that can stand before an axis, and the prefix of the part that they name.
_GROUPS = {
    **dict.fromkeys(("t", "p", "pos", "position", "loc", "location", "trans", "translate", "translation"), ""),
    **dict.fromkeys(("r", "rot", "rotate", "rotation", "euler", "angle", "orientation"), "r"),
    **dict.fromkeys(("q", "quat", "quaternion"), "q"),
}
_WHOLE_NAMES = {
    **dict.fromkeys(("t", "time", "times", "timestamp", "stamp", "seconds"), "time"),
    **dict.fromkeys(("frame", "frames", "frameid", "framenumber", "frameindex"), "frame"),
    **dict.fromkeys(("fov", "vfov", "fovy", "verticalfov"), "fov"),
    **{axis: axis for axis in POSITION},
    "w": "qw",
}
_FILLERS = ("cam", "camera")
_FEWEST_KNOWN = 3  # names that make a line a header and not a title
_MOST_WORDS = 3  # in a name; more make it a sentence


class Column(NamedTuple):
    place: int
    name: str  # as the file has it
    unit: float | None  # the factor to seconds, metres or degrees, if the name gives one


def header_in(lines: Sequence[str], width: int) -> list[str] | None:
    """The columns' names, if one of the lines above a table of this width holds them."""
    units = list[str]()
    for line in reversed(lines):
        names = _names(line)
        if len(names) == width and {name.strip("()[]").lower() for name in names} <= {*_UNITS, "-", ""}:
            units = names  # a row of their own, under the names
            continue
        names = [f"{name} {unit}".strip(" -") for name, unit in zip_longest(names, units, fillvalue="")]
        known = [name for name in names if _meaning(name)[0] is not None]
        separated = bool(re.search("[,;\t]", line))
        if len(names) == width and (len(known) >= _FEWEST_KNOWN or (separated and _are_short(names))):
            return names
        if len(known) == width and not separated:
            return known  # amid other words
        if len(known) >= len(POSITION + ANGLES) and (len(names) > width or not line.startswith("#")):
            return names  # the rows do not fit it, and will say so
    return None


def _are_short(names: Sequence[str]) -> bool:
    return all(len(name.split()) <= _MOST_WORDS for name in names)


def columns_of(names: Sequence[str]) -> dict[str, Column]:
    """The columns that we know, by their part: time, frame, fov, or one of POSITION, ANGLES and QUATERNION."""
    columns: dict[str, Column] = {}
    for place, name in enumerate(names):
        part, unit = _meaning(name)
        if part in columns:
            raise Unreadable(f"its columns {columns[part].name!r} and {name!r} both mean {part}; rename or remove one")
        if part is not None:
            columns[part] = Column(place, name, unit)
    if "rw" in columns:  # a rotation in four parts is a quaternion
        return {re.sub("^r", "q", part): column for part, column in columns.items()}
    return columns


def _names(line: str) -> list[str]:
    text = re.sub(r"^#+ *([^:;\t]*: (?=\D))?", "", line)  # as in "# format: t x y z"
    if re.search("[,;]", text):
        return cells_of(text)
    return re.split(r"\t+" if "\t" in text else r"\s+(?![\s(\[])", text)  # a unit in brackets stays with its name


def _meaning(name: str) -> tuple[str | None, float | None]:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|°", name)]
    words = [word for word in words if word not in _FILLERS]
    unit = _UNITS[words.pop()] if len(words) > 1 and words[-1] in _UNITS else None
    joined = "".join(words)
    if joined in _WHOLE_NAMES:
        return _WHOLE_NAMES[joined], unit
    if len(words) == 1:
        words = [joined[:-1], joined[-1]]  # "qw", "posx"
    axes = [word for word in words if word in (*POSITION, "w")]
    groups = [_GROUPS[word] for word in words if word in _GROUPS]
    return (groups[0] + axes[0], unit) if groups and len(axes) == 1 else (None, None)
