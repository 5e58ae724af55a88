"""Loading models by hub id or folder, with one clear error when they cannot be had."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ..errors import DollyLoopError, memory_advice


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


def load_pipeline(kind: str, role: str, name: str, device: torch.device, **overrides: object) -> Any:
    """The diffusers pipeline of class `kind` on `device`, in half precision on a GPU."""
    try:
        import diffusers
    except ImportError as error:
        raise DollyLoopError(
            f"The {role} runs on diffusers, which is not installed; run `pip install diffusers accelerate`."
        ) from error
    with loading(role, name):
        dtype = torch.float32 if device.type == "cpu" else torch.float16
        pipeline = getattr(diffusers, kind).from_pretrained(name, dtype=dtype, **overrides)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline.to(device)
