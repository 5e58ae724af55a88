"""Getting at a camera file's bytes, lines or JSON, within limits that bound the memory and time of every reader."""

import glob
import json
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import MAX_FRAMES
from .record import Unreadable

MEGABYTE = 2**20
MAX_HELD_BYTES = 128 * MEGABYTE  # of what is held whole: JSON, tables and arrays
MAX_SKIMMED_BYTES = 2048 * MEGABYTE  # of files that are mostly meshes or points, which are passed over
MAX_LINES = 10 * MAX_FRAMES
MAX_JSON_VALUES = 50 * MAX_FRAMES  # a pose with a lens of its own has about 35
_HEAD_BYTES = 4096


def check_bytes(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise Unreadable(
            f"{name} has {size / MEGABYTE:.1f} MB, but the limit is {limit // MEGABYTE} MB; export only the camera, "
            f"with at most {MAX_FRAMES:,} frames"
        )


def head_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_HEAD_BYTES)


def mapped(file: Path) -> memoryview:
    """The file's bytes, of which only those that are used are ever read."""
    check_bytes(file.name, file.stat().st_size, MAX_SKIMMED_BYTES)
    with file.open("rb") as stream:
        return memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))


def lines_of(file: Path, *, limit: int = MAX_HELD_BYTES, longest: int = 10_000) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number and its line end."""
    check_bytes(file.name, file.stat().st_size, limit)
    if b"\0" in head_of(file):
        raise Unreadable("it is UTF-16 text or an unknown binary format; save it as UTF-8, or export it as glTF")
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(longest + 1), ""), 1):
            if len(line) > longest:
                raise Unreadable(f"line {number} has over {longest:,} characters, which is the limit; export it again")
            if number > MAX_LINES:
                raise Unreadable(f"it has over {MAX_LINES:,} lines, which is the limit; export fewer frames")
            if not line.isspace():
                yield number, line


def json_of(view: memoryview) -> Any:
    check_bytes("its JSON", len(view), MAX_HELD_BYTES)
    data = bytes(view)
    # Each value becomes an object of up to thirty times its size in the file.
    if sum(map(data.count, (b",", b"[", b"{"))) > MAX_JSON_VALUES:
        raise Unreadable(f"its JSON has over {MAX_JSON_VALUES:,} values, which is the limit; export fewer frames")
    return json.loads(data, strict=False)


def require_only_one(file: Path) -> None:
    """Refuse a file that is found by its name, if an upload or a download has put "name (1)" beside it."""
    for twin in file.parent.glob(f"{glob.escape(file.stem)} ([0-9]*){glob.escape(file.suffix)}"):
        raise Unreadable(
            f"its folder holds both {file.name} and {twin.name}, so two exports may be mixed; give each a folder of "
            "its own, or upload the files of one together"
        )
