"""A file appears whole or not at all: it is written in a hidden scratch folder, and then moved into place."""

import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ..errors import DollyLoopError

SCRATCH_PREFIX = ".dollyloop-"
_UNFINISHED, _FINISHED, _LOCK = "unfinished", "finished", "lock"  # in a scratch folder
_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def check_writable(target: Path, *, folder: bool = False) -> None:
    """Refuse a file or folder that cannot be written, before any work is done."""
    target = Path(os.path.realpath(target))
    if target.exists():
        if not (target.is_dir() if folder else target.is_file()):
            raise DollyLoopError(
                f"{target} exists and is not a {'folder' if folder else 'file'}; choose another output."
            )
        if not (target.stat().st_mode & _WRITE_BITS and os.access(target, os.W_OK)):  # root passes the second
            raise DollyLoopError(f"{target} is write-protected; make it writable, or choose another output.")
        if folder:
            return
    parent = next((each for each in target.parents if each.exists()), target)
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise DollyLoopError(f"Cannot write {target}, since {parent} is no writable folder; choose another output.")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Where to write the file `target`. It takes the place of the old one if the block succeeds."""
    check_writable(target)
    name, target = target.name, target.resolve()

    def deliver(staged: Path) -> None:
        with suppress(OSError):  # there may be no old file, and not every disk has modes
            shutil.copymode(target, staged / name)
        (staged / name).replace(target)

    with staging(target, target.parent, deliver) as staged:
        yield staged / name


@contextmanager
def staging(target: Path, place: Path, deliver: Callable[[Path], None]) -> Iterator[Path]:
    """An empty folder hidden in `place`, for the files of `target`. If the block succeeds, `deliver` moves them."""
    # Not by mkdtemp: on Windows, files would inherit its owner-only rights, and keep them when moved.
    scratch = place / (SCRATCH_PREFIX + secrets.token_hex(6))
    try:
        remove_leftovers(place)
        scratch.mkdir(parents=True)
        with FileLock(scratch / _LOCK):
            (scratch / _UNFINISHED).mkdir()
            yield scratch / _UNFINISHED
            try:
                deliver(scratch / _UNFINISHED)
            except (OSError, DollyLoopError) as error:  # on Windows, a player that has the old file open is enough
                kept = (scratch / _UNFINISHED).rename(scratch / _FINISHED)
                raise DollyLoopError(
                    f"Could not replace {target} ({str(error).partition(';')[0]}); the finished one is kept in {kept}."
                ) from error
    except OSError as error:
        raise DollyLoopError(
            f"Could not write {target} ({error.strerror or error}); free some space or choose another output."
        ) from error
    finally:
        if not (scratch / _FINISHED).exists():
            shutil.rmtree(scratch, ignore_errors=True)


def remove_leftovers(place: Path) -> None:
    """Delete the scratch folders of killed runs. A live run holds its folder's lock, which dies with it."""
    for staged in list(place.glob(f"{SCRATCH_PREFIX}*/{_UNFINISHED}")):
        with suppress(OSError):  # it is locked, or another user's
            FileLock(staged.with_name(_LOCK), blocking=False).acquire().lock.release()
            if staged.exists():
                shutil.rmtree(staged.parent)
