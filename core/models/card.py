"""Whether the command's networks all fit on a GPU at once, and taking turns on it when they do not."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ..cameras.framing import DEFAULT_PIXELS
from ..devices import free_bytes
from ..filters import Size

# In GiB, as benchmarks/card_memory.py counts them.
_DEPTH_MODEL, _INPAINTER, _SVD = 1.3, 2.0, 4.3  # weights
_INPAINTING, _REFINING = 1.8, 9.2  # working memory: at the inpainter's largest picture, and for SVD at 960x704
_SLACK = 1.15  # for the scene, the allocator and the convolutions' workspaces


def needed_bytes(size: Size, *, inpaints: bool, refines: bool) -> float:
    """To keep every network on the card, and to run each at its full batch."""
    working = max(inpaints * _INPAINTING, refines * _REFINING * math.prod(size) / DEFAULT_PIXELS)
    return (_DEPTH_MODEL + inpaints * _INPAINTER + refines * _SVD + working) * _SLACK * 2**30


def is_small(device: torch.device, size: Size, *, inpaints: bool, refines: bool) -> bool:
    free = free_bytes(device)
    return free is not None and free < needed_bytes(size, inpaints=inpaints, refines=refines)


def offloaded(network: torch.nn.Module, device: torch.device) -> Callable[..., Any]:
    """A network that is on `device` only while it runs."""

    def run(*arguments: Any) -> Any:
        try:
            return network.to(device)(*arguments)
        finally:
            network.to("cpu")

    return run
