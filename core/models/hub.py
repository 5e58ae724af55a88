"""Loading models by hub id or folder, with one clear error when they cannot be had."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import torch

from ..errors import DollyLoopError, memory_advice

Say = Callable[[str], object]

_INDEX, _HALF = "model_index.json", "fp16"
_WEIGHTS = re.compile(r"\w+/\w+(\.fp16)?(-\d+-of-\d+)?\.(safetensors|bin)")  # a network's folder, and its file or shard


@contextmanager
def loading(role: str, name: str) -> Iterator[None]:
    """Turn whatever stops a `from_pretrained` in this block into advice. `role` is, say, "depth model"."""
    try:
        yield
    except DollyLoopError:
        raise
    except Exception as error:  # the hub's clients raise a dozen unrelated types
        if memory_advice(error):
            raise
        cause = (
            re.split(r"\.?\n|\. | \(", str(error).strip())[0].rstrip(".") or type(error).__name__
        )  # its first clause
        raise DollyLoopError(
            f"Cannot load the {role} {name!r} ({cause}); check the name and the connection, accept any licence on its "
            "Hugging Face page and run `hf auth login`, or download it elsewhere and give its folder."
        ) from error


def load_pipeline(
    kind: str, role: str, name: str, device: torch.device, *, offload: bool, say: Say | None, **overrides: object
) -> Any:
    """The diffusers pipeline of class `kind` for `device`, in half precision on a GPU.

    With `offload`, each of its networks is on the device only while it runs. `say` announces a download.
    """
    try:
        import diffusers
    except ImportError as error:
        raise DollyLoopError(
            f"The {role} runs on diffusers, which is not installed; run `pip install diffusers accelerate`."
        ) from error
    with loading(role, name):
        variant, missing = _weights_to_load(name, without=overrides.keys())
        if missing and say:
            say(f"Downloading the {role} {name} ({missing / 1e9:.1f} GB).")
        dtype = torch.float32 if device.type == "cpu" else torch.float16
        pipeline = getattr(diffusers, kind).from_pretrained(name, dtype=dtype, variant=variant, **overrides)
    pipeline.set_progress_bar_config(disable=True)
    if not offload:
        return pipeline.to(device)
    pipeline.enable_model_cpu_offload(device=device)
    return pipeline


def _weights_to_load(name: str, without: Collection[str]) -> tuple[str | None, int]:
    """The variant, and the bytes of it that are yet to be downloaded. Half precision is half the download, but whole
    weights that are here already serve as well."""
    here, offered = _files_here(name), {} if Path(name).is_dir() else _files_offered(name)
    files = [file for file in offered or here if _WEIGHTS.fullmatch(file) and Path(file).parts[0] not in without]

    def missing(variant: str | None) -> int:
        total = 0
        for _, of_network in groupby(sorted(files), lambda file: Path(file).parts[0]):
            choice = list(of_network)
            choice = [file for file in choice if _is_half(file) == bool(variant)] or choice
            choice = [file for file in choice if file.endswith(".safetensors")] or choice
            total += sum(offered[file] for file in choice if file not in here)
        return total

    variants = [variant for variant in (_HALF, None) if any(_is_half(file) == bool(variant) for file in files)]
    variant = min(variants, key=missing, default=None)
    return variant, missing(variant)


def _is_half(file: str) -> bool:
    return f".{_HALF}" in file


def _files_here(name: str) -> set[str]:
    """Those of a pipeline's folder, or of its copy in the hub's cache."""
    from huggingface_hub import try_to_load_from_cache

    index = Path(name, _INDEX) if Path(name).is_dir() else try_to_load_from_cache(name, _INDEX)
    folder = Path(index).parent if isinstance(index, str | Path) else None
    return {file.relative_to(folder).as_posix() for file in folder.glob("*/*")} if folder else set()


def _files_offered(name: str) -> dict[str, int]:
    """Each file's size on the hub. Without a connection there are none, and the cache may still serve."""
    import huggingface_hub

    try:
        siblings = huggingface_hub.model_info(name, files_metadata=True).siblings or []
    except Exception:  # `from_pretrained` meets the same error, and says more of it
        return {}
    return {each.rfilename: each.size or 0 for each in siblings}
