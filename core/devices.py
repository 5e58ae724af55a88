"""Where networks run when no host decides it."""

import torch

from .errors import DollyLoopError, memory_advice


def pick_device(name: str | None = None) -> torch.device:
    """The device called `name`, or else the best one present."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).cpu().new_empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        if memory_advice(error):
            raise
        raise DollyLoopError(f"The device {name!r} is not available here; choose cpu, or leave it out.") from error
