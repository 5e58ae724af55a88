"""Where networks run when no host decides it."""

import torch

from .errors import DollyLoopError, memory_advice

_CUDA_WHEELS = "https://download.pytorch.org/whl/cu130"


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


def free_bytes(device: torch.device) -> int | None:
    """The memory that a GPU has left for us, or None for any other device."""
    if device.type == "cuda":
        return (
            torch.cuda.mem_get_info(device)[0]
            + torch.cuda.memory_reserved(device)
            - torch.cuda.memory_allocated(device)
        )
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return None


def cpu_warning(device: torch.device) -> str | None:
    """What to say before a diffusion model runs on `device`, if that is a CPU."""
    if device.type != "cpu":
        return None
    slow = "This runs on the CPU, where a diffusion model can take hours."
    if torch.cuda.is_available() or torch.backends.mps.is_available():
        return f"{slow} Leave --device out to use the GPU."
    if torch.version.cuda or torch.version.hip:
        return f"{slow} This torch is built for a GPU but finds none; if there is one, update its driver."
    return (
        f"{slow} This torch is built for CPUs only, as pip's is on Windows. For an NVIDIA card, run `pip install "
        f"--force-reinstall torch torchvision --index-url {_CUDA_WHEELS}`; https://pytorch.org has other GPUs' builds."
    )
