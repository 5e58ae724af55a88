"""The one error that users see, and the limits that raise it before memory is taken."""

import math
import re

MAX_FRAMES = 100_000
MAX_SIDE = 8192  # of a video frame, in pixels
MAX_PHOTO_PIXELS = 250_000_000  # phones take 200 million
MAX_FPS = 1000.0

# PyTorch, OpenCV and the system share no exception type for it, so their wording has to do.
_NO_GPU_MEMORY = r"(CUDA|HIP|XPU|MPS backend)( error:)? out of memory|CU(BLAS|DNN)_STATUS_ALLOC_FAILED"
_NO_MAIN_MEMORY = r"DefaultCPUAllocator|bad.alloc|Insufficient memory|Cannot allocate memory"


class DollyLoopError(ValueError):
    """Bad input. The message gives the value, the rule and the remedy."""


def memory_advice(error: BaseException) -> str | None:
    """What to tell the user, if `error` means that memory ran out."""
    if isinstance(error, DollyLoopError):
        return None
    if re.search(_NO_GPU_MEMORY, str(error)):
        return "The GPU ran out of memory; use a smaller size, close other programs that use it, or run on the CPU."
    if isinstance(error, MemoryError) or re.search(_NO_MAIN_MEMORY, str(error)):
        return "This machine ran out of memory; use fewer or smaller frames, or close other programs."
    return None


def check_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse a number outside `low..high`, NaN included."""
    if not low <= value <= high:
        rule = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise DollyLoopError(f"The {name} is {value}, but it must be {rule}; give a value in that range.")


def check_frames(frames: int) -> None:
    check_range("frame count", frames, 1, MAX_FRAMES)


def check_size(size: tuple[int, int]) -> None:
    for name, side in zip(("height", "width"), size):
        check_range(f"frame's {name}", side, 1, MAX_SIDE)


def check_memory(frames: int, size: tuple[int, ...], *, bytes_per_pixel: int = 12) -> None:
    """Refuse a video that has to be held whole but is larger than the machine's memory."""
    import psutil

    needed, present = frames * math.prod(size) * bytes_per_pixel, psutil.virtual_memory().total
    if needed > present:
        raise DollyLoopError(
            f"{frames} frames of {size[1]}x{size[0]} take {needed / 1e9:.0f} GB, but this machine has "
            f"{present / 1e9:.0f} GB; use fewer or smaller frames, or the command line, which streams them."
        )
