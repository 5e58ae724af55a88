"""Outputs appear whole or not at all."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import DollyLoopError


def check_writable(target: Path, *, ours: str | None = None) -> None:
    """Refuse an output that cannot be written, before any work is done.

    With `ours`, the target is a folder. One that exists is replaced only if that pattern matches every file in it.
    """
    parent = next((folder for folder in target.absolute().parents if folder.exists()), target)
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise DollyLoopError(f"Cannot write {target}, since {parent} is no writable folder; choose another output.")
    if not target.exists():
        return
    if not (target.is_file() if ours is None else target.is_dir()):
        raise DollyLoopError(f"{target} exists and is not a {'folder' if ours else 'file'}; choose another output.")
    if ours is not None:
        names = (file.relative_to(target).as_posix() for file in target.rglob("*") if not file.is_dir())
        if stranger := next((name for name in names if not re.fullmatch(ours, name)), None):
            raise DollyLoopError(
                f"The folder {target} holds {stranger}, which replacing it would lose; name a new or empty folder."
            )


@contextmanager
def replacing(target: Path, *, ours: str | None = None) -> Iterator[Path]:
    """A draft of the file `target` (with `ours`, of the folder), which takes its place if the block succeeds."""
    check_writable(target, ours=ours)
    target = target.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".dollyloop-", dir=target.parent))
        draft = scratch / "new" / target.name
        try:
            (draft if ours else draft.parent).mkdir(parents=True)
            yield draft
        except BaseException:
            shutil.rmtree(scratch, ignore_errors=True)
            raise
        try:
            if ours and target.exists():
                check_writable(target, ours=ours)
                target.replace(scratch / "old")
            draft.replace(target)
        except (OSError, DollyLoopError) as error:  # on Windows, a player that has the old file open is enough
            raise DollyLoopError(
                f"Could not replace {target} ({error}); the finished one is kept as {draft}."
            ) from error
        shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise DollyLoopError(
            f"Could not write {target} ({error.strerror or error}); free some space or choose another output."
        ) from error
