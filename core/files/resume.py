"""The state of a long run, kept beside its output so that the same command carries on after a kill."""

import dataclasses
import hashlib
import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..disk.atomic import SCRATCH_PREFIX, check_writable, replacing
from ..disk.folders import file_digest
from ..errors import DollyLoopError

VERSION = 2
# In version 1 these stood for a cropped photo and for another kind of path. `run_chunks` compares what was saved.
_REDEFINED_IN_2 = ("photo", "path")
_FINGERPRINT_DIGITS = 32
_SIGNATURE = b'{"__metadata__":{"dollyloop":'  # how our parts begin, after the header's length
_LENGTH_BYTES = 8


class Resume:
    """Named parts in the folder `<output>.resume`. Each is a safetensors file, which appears whole or not at all.

    `settings` holds all that decides the result, under names that a user knows. Values may be numbers, text, tensors,
    `Path`s (which stand for their contents), and sequences, mappings and dataclasses of those. A setting of None
    counts as absent, so state that was saved before an option existed still serves a run that leaves it out.
    """

    def __init__(self, output: Path | str, settings: Mapping[str, object], *, restart: bool = False) -> None:
        self.folder = _folder_beside(output)
        self._settings = {name: fingerprint(value) for name, value in settings.items()}
        check_writable(self.folder, folder=True)
        for file in self._parts():
            if not _is_ours(file):
                raise DollyLoopError(
                    f"The folder {self.folder} holds {file.name}, which is damaged or not DollyLoop's; "
                    "move it away, or choose another output."
                )
            check_writable(file)
        if restart:
            self.clear()
        for file in self._parts():
            self._check(file)

    def has(self, part: str) -> bool:
        return self._file(part).exists()

    def load(self, part: str) -> dict[str, Tensor] | None:
        """The tensors last saved as `part`, if any were."""
        if not self.has(part):
            return None
        # Copied, since a mapped file could not be replaced on Windows.
        return {name: tensor.clone() for name, tensor in safetensors.torch.load_file(self._file(part)).items()}

    def save(self, part: str, tensors: Mapping[str, Tensor]) -> None:
        copies = {name: each.to("cpu", copy=True).contiguous() for name, each in tensors.items()}
        header = json.dumps({"version": VERSION, "settings": self._settings})
        with replacing(self._file(part)) as staged:
            try:
                safetensors.torch.save_file(copies, staged, {"dollyloop": header})
            except safetensors.SafetensorError as error:
                raise OSError(str(error)) from error

    def clear(self) -> None:
        """Forget the run, once its output is written. Other files in the folder stay."""
        for file in filter(_is_ours, self._parts()):
            file.unlink()
        for scratch in self.folder.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            self.folder.rmdir()

    def other_settings(self, names: list[str]) -> DollyLoopError:
        return DollyLoopError(
            f"{self.folder} holds an unfinished run with other settings ({', '.join(names)}); "
            "repeat that run's command to finish it, choose another output, or add --restart to discard it."
        )

    def _parts(self) -> list[Path]:
        return sorted(self.folder.glob("[!.]*.safetensors"))

    def _file(self, part: str) -> Path:
        return self.folder / f"{part}.safetensors"

    def _check(self, file: Path) -> None:
        remedy = "or add --restart to discard it"
        try:
            with safetensors.safe_open(file, "pt") as opened:
                header = json.loads(opened.metadata()["dollyloop"])
            newer, saved = header["version"] > VERSION, dict(header["settings"])
        except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
            raise DollyLoopError(f"The saved state {file} is damaged; choose another output, {remedy}.") from error
        if newer:
            raise DollyLoopError(f"The saved state {file} is from a newer DollyLoop; update to carry on, {remedy}.")
        if header["version"] == 1 and "photo" in saved:
            saved |= {name: self._settings.get(name) for name in _REDEFINED_IN_2}
        differences = saved.items() ^ self._settings.items()
        if changed := sorted({name for name, value in differences if value != fingerprint(None)}):
            raise self.other_settings(changed)


def _folder_beside(output: Path | str) -> Path:
    return Path(f"{Path(output).resolve()}.resume")


def saved_shape(output: Path | str, part: str, name: str) -> list[int] | None:
    """The shape of a tensor in an unfinished run's state, whatever its settings. `Resume` explains a damaged one."""
    try:
        with safetensors.safe_open(_folder_beside(output) / f"{part}.safetensors", "pt") as opened:
            return opened.get_slice(name).get_shape()
    except (safetensors.SafetensorError, OSError):
        return None


def _is_ours(part: Path) -> bool:
    """Each part records that we wrote it. A power cut may leave one empty."""
    with part.open("rb") as stream:
        start = stream.read(_LENGTH_BYTES + len(_SIGNATURE))
    return not start or start[_LENGTH_BYTES:] == _SIGNATURE


def fingerprint(value: object) -> str:
    """A short text that changes whenever `value` does."""
    digest = hashlib.sha256()
    if isinstance(value, Tensor):
        digest.update(f"{value.dtype}{tuple(value.shape)}".encode())
        digest.update(value.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    elif isinstance(value, Path):
        try:
            return file_digest(value)[:_FINGERPRINT_DIGITS]
        except OSError as error:
            raise DollyLoopError(f"Cannot read {value} ({error.strerror}); check the file's name.") from error
    elif dataclasses.is_dataclass(value):
        return fingerprint({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    elif isinstance(value, Mapping):
        return fingerprint(sorted(map(fingerprint, value.items())))
    elif isinstance(value, list | tuple | range):
        digest.update(f"[{','.join(map(fingerprint, value))}]".encode())
    else:
        digest.update(json.dumps(value).encode())
    return digest.hexdigest()[:_FINGERPRINT_DIGITS]
