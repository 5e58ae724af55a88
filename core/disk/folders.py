"""Outputs that are folders. They are filled, never swapped, and a record in each says which files are ours."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import DollyLoopError
from .atomic import check_writable, remove_leftovers, staging

RECORD = ".dollyloop.json"
_EXTENSION = r"\.(?!v\d)[a-z][a-z\d]{1,3}|\.3gp"  # .gif and .mp4, but not the end of take.2, shot.v02 or shot.final
_BLOCK = 1 << 20  # bytes hashed at a time

# By each file's name in the folder, the digest of what we wrote: two, while the old and the new may both be there.
Record = dict[str, list[str]]


def names_a_folder(target: Path | str, known: Iterable[str]) -> bool:
    """Whether an output's name means a folder. `known` are the extensions that mean a file."""
    if str(target).endswith(("/", os.sep)):
        return True
    suffix = Path(target).suffix.lower()
    return not suffix or (suffix not in known and (Path(target).is_dir() or not re.fullmatch(_EXTENSION, suffix)))


def check_fillable(folder: Path, contents: Sequence[str]) -> None:
    """Refuse a folder in which a user's file would be lost, or be taken for part of the output.

    `contents` are the glob patterns of the names that such an output consists of. Other files are left alone.
    """
    for each in {folder, *((folder / pattern).parent for pattern in contents)}:
        check_writable(each, folder=True)
    _check_ours(folder, _present(folder, contents))


@contextmanager
def filling(folder: Path, contents: Sequence[str]) -> Iterator[Path]:
    """Where to write the files of `folder`. If the block succeeds, they take the place of our earlier `contents`."""
    check_fillable(folder, contents)
    folder = folder.resolve()
    remove_leftovers(folder.parent)
    place = folder if folder.exists() else folder.parent  # on the same disk, even if the folder is a mount point
    with staging(folder, place, lambda staged: _deliver(staged, folder, contents)) as staged:
        yield staged


def check_apart(outputs: Iterable[Path | str | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse outputs that would replace one of the inputs, or get in each other's way."""
    written, read = ([Path(os.path.realpath(each)) for each in group if each] for group in (outputs, inputs))
    for index, output in enumerate(written):
        replaced = [output, *(output / name for name in _read_record(output))]
        for source in read:
            if source.is_relative_to(output) and any(file.is_relative_to(source) for file in replaced):
                raise DollyLoopError(
                    f"Writing {output} would replace {source.name}, which is in use; give it its own name."
                )
        if any(output.is_relative_to(other) for other in (*written[:index], *written[index + 1 :])):
            raise DollyLoopError(f"{output} would be part of another output; give each a place of its own.")


def file_digest(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(_BLOCK):
            digest.update(block)
    return digest.hexdigest()


def _deliver(staged: Path, folder: Path, contents: Sequence[str]) -> None:
    files = (file for file in sorted(staged.rglob("*")) if file.is_file())
    new = {file.relative_to(staged).as_posix(): [file_digest(file)] for file in files}
    # Checked again, since the work took time. By name too, since some disks ignore case and glob does not.
    old = _present(folder, contents) | {name for name in new if os.path.lexists(folder / name)}
    _check_ours(folder, old)

    def save(record: Record) -> None:
        (staged / RECORD).write_text(json.dumps(record, indent=1), encoding="utf-8")
        (staged / RECORD).replace(folder / RECORD)

    folder.mkdir(exist_ok=True)
    record = _read_record(folder)
    save(record | {name: record.get(name, []) + digests for name, digests in new.items()})
    for name in old - new.keys():
        (folder / name).unlink()
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(folder / name)
    save({name: digests for name, digests in record.items() if (folder / name).exists()} | new)


def _present(folder: Path, contents: Sequence[str]) -> set[str]:
    return {file.relative_to(folder).as_posix() for pattern in contents for file in folder.glob(pattern)}


def _check_ours(folder: Path, names: Iterable[str]) -> None:
    record = _read_record(folder)
    for name in sorted(names):
        file = folder / name
        if name not in record or not file.is_file() or file_digest(file) not in record[name]:
            fault = "has changed since DollyLoop wrote it" if name in record else "DollyLoop has no record of writing"
            raise DollyLoopError(
                f"The folder {folder} holds {name}, which {fault}; move it away, or name another folder."
            )
        check_writable(file)


def _read_record(folder: Path) -> Record:
    """With no readable record, no file counts as ours."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        return {name: list(digests) for name, digests in record.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}
