"""How many windows go through the model at once."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch

from ..devices import free_bytes
from ..errors import DollyLoopError, check_range
from .denoiser import Denoiser

MAX_BATCH = 5  # twice as many gain under a tenth on an H100, for twice the memory and the wait to cancel

Item = TypeVar("Item")
Result = TypeVar("Result")


def batching_bytes(device: torch.device) -> int:
    """The memory that a CUDA device has left for us. Others count as full: a batch gains nothing there."""
    return (free_bytes(device) or 0) if device.type == "cuda" else 0


class Batches:
    """Batches that fit the free memory, and halve for good whenever it runs out all the same."""

    def __init__(self, model: Denoiser, size: int | None = None) -> None:
        if size is not None:
            check_range("batch size", size, 1, math.inf)
        self.size = size or max(1, min(MAX_BATCH, int(0.8 * batching_bytes(model.device) / model.window_bytes)))

    def map(self, work: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> Iterator[Result]:
        done = 0
        while left := len(items) - done:
            count = math.ceil(left / math.ceil(left / self.size))  # even batches, with no small one at the end
            try:
                result = work(items[done : done + count])
            except RuntimeError as error:
                if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
                    raise
                if count == 1:
                    raise DollyLoopError(
                        "The GPU ran out of memory on a single window, which is the least that can run; "
                        "close other programs that use it, load the model in float16, or use the CPU."
                    ) from error
                self.size = count // 2
                continue
            done += count
            yield result
