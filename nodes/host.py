"""What all nodes share: socket types, image layouts, progress and memory management."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import comfy.memory_management
import comfy.model_management
import comfy.model_patcher
import comfy.utils
import torch
from comfy_api.latest import io
from server import PromptServer
from torch import Tensor

from ..core.errors import DollyLoopError, memory_advice

PathSocket = io.Custom("DOLLYLOOP_PATH")  # a CameraPath
SceneSocket = io.Custom("DOLLYLOOP_SCENE")  # a Scene

Network = TypeVar("Network", bound=torch.nn.Module)


def from_comfy_images(images: Tensor) -> Tensor:  # (T, H, W, C) -> (T, 3, H, W) float32, a view if it was that already
    if not images.numel() or not images.sum(dtype=torch.float32).isfinite():
        raise DollyLoopError(
            "Got an empty batch of images, or NaN or infinite pixels; if a VAE made them, run it in float32."
        )
    frames = images.float().movedim(-1, 1)
    return frames[:, :3] if frames.shape[1] >= 3 else frames[:, :1].expand(-1, 3, -1, -1)


def from_comfy_image(images: Tensor, name: str) -> Tensor:  # (1, H, W, C) -> (3, H, W)
    if len(images) != 1:
        raise DollyLoopError(
            f"The {name} input got a batch of {len(images)} images, but it takes one; pick one with Image From Batch."
        )
    return from_comfy_images(images)[0]


def to_comfy_images(frames: Tensor) -> Tensor:  # (T, 3, H, W) -> (T, H, W, 3)
    return frames.movedim(1, -1).to(comfy.model_management.intermediate_device(), torch.float32)


def progress(total: int) -> Callable[[], None]:
    """A function to call after each of `total` steps. It moves the node's bar, and raises if the user cancelled."""
    bar = comfy.utils.ProgressBar(total)

    def step() -> None:
        comfy.model_management.throw_exception_if_processing_interrupted()
        bar.update(1)

    return step


def make_room(needed_bytes: int) -> None:
    """Have the host free this much for a node's outputs: old results in main memory, and models if they go to a GPU."""
    comfy.memory_management.extra_ram_release(needed_bytes + comfy.memory_management.RAM_CACHE_HEADROOM)
    if (device := comfy.model_management.intermediate_device()).type != "cpu":
        comfy.model_management.free_memory(needed_bytes, device)


def announce(hidden: Any, text: str, done: int, total: int) -> None:
    """Show a loop's round on its Begin. The host's own progress counts nodes, whose number keeps growing, and it blames
    later rounds' errors on End."""
    logging.info("DollyLoop: %s", text)
    PromptServer.instance.send_progress_text(text, hidden.dynprompt.get_display_node_id(hidden.unique_id))
    comfy.utils.ProgressBar(total).update_absolute(done + 1)


@contextmanager
def explaining_memory() -> Iterator[None]:
    """Say so when memory runs out. ComfyUI does that itself for a GPU, and must see that error to unload its models."""
    try:
        yield
    except Exception as error:
        if (advice := memory_advice(error)) and not comfy.model_management.is_oom(error):
            raise DollyLoopError(advice) from error
        raise


class Managed(Generic[Network]):
    """A network that ComfyUI moves to the GPU when it is needed, and away when others need the room."""

    def __init__(self, network: Network) -> None:
        self._network = network
        # ComfyUI assigns to the module's `device`, which transformers makes read-only; the holder takes it instead.
        self._patcher = comfy.model_patcher.ModelPatcher(
            torch.nn.ModuleList([network]),
            load_device=comfy.model_management.get_torch_device(),
            offload_device=comfy.model_management.unet_offload_device(),
        )

    def load(self, working_bytes: int = 0) -> Network:
        """The network, whole, on the compute device."""
        comfy.model_management.load_models_gpu([self._patcher], memory_required=working_bytes, force_full_load=True)
        if self._patcher.loaded_size() < self._patcher.model_size():
            # --novram leaves all weights behind, since the host's own layers fetch theirs as they run. Ours cannot.
            self._patcher.partially_load(self._patcher.load_device, math.inf)
        return self._network
