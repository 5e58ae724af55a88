"""The one way from a widget's text to a file. Nodes read only in the input and output folders, and write in output."""

import os
import re
from pathlib import Path

import folder_paths

from ..core.errors import DollyLoopError

_ANNOTATED = re.compile(r"(.*?)(?: \[(input|output)\])?", re.DOTALL)


def readable(name: str) -> Path:
    """The file or folder `name` in the input folder, or in the output folder if the name ends in " [output]"."""
    match = _ANNOTATED.fullmatch(name)
    assert match
    folder = match[2] or "input"
    file = _inside(folder, match[1])
    if not match[1].strip():
        raise DollyLoopError("No file is chosen; upload one, or choose one from the list.")
    if not os.path.exists(file):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise DollyLoopError(f"There is no {match[1]!r} in ComfyUI's {folder} folder; upload a file or choose another.")
    return file


def new_output(prefix: str, suffix: str = "") -> Path:
    """The next free numbered name in the output folder, as ComfyUI's own savers count. Nothing is overwritten."""
    prefix = prefix.replace("\\", "/")
    if _inside("output", prefix) == _root("output"):
        raise DollyLoopError(f"The filename prefix {prefix!r} names no file; give one such as 'cameras/path'.")
    try:
        folder, stem, number, *_ = folder_paths.get_save_image_path(prefix, str(_root("output")))
    except OSError as error:
        raise DollyLoopError(f"Cannot save under {prefix!r} ({error.strerror}); choose another prefix.") from error
    while os.path.lexists(target := Path(folder, f"{stem}_{number:05}{suffix}")):
        number += 1
    return _inside("output", str(target))


def output_name(file: Path) -> str:
    """The name under which `readable` finds a file that was saved."""
    return f"{file.relative_to(_root('output')).as_posix()} [output]"


def listed(folder: str, pattern: str) -> list[tuple[str, Path]]:
    """The files in "input" or "output" that match a glob, each with its name for `readable`."""
    root, mark = _root(folder), " [output]" * (folder == "output")
    names = {file.relative_to(root).as_posix(): file for file in root.glob(pattern) if file.is_file()}
    return [(name + mark, file) for name, file in sorted(names.items()) if "/." not in f"/{name}"]


def _root(folder: str) -> Path:
    return Path(folder_paths.get_directory_by_type(folder)).resolve()


def _inside(folder: str, name: str) -> Path:
    root = _root(folder)
    # First by name alone: on Windows, merely resolving a network path would connect to it.
    file = Path(os.path.normpath(root / name.replace("\\", "/")))
    if "\0" in name or not file.is_relative_to(root) or not Path(os.path.realpath(file)).is_relative_to(root):
        raise DollyLoopError(f"{name!r} lies outside ComfyUI's {folder} folder; give a name inside that folder.")
    return file
