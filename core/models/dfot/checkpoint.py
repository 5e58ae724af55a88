"""Reading DFoT's checkpoint strictly, without running any of its code."""

import pickle
import re
from collections import OrderedDict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from ...devices import pick_device
from ...errors import DollyLoopError, check_range, memory_advice
from .model import DFoT
from .uvit import STRIDE, Sizes, UViT

REPOSITORY, FILE = "kiwhansong/DFoT", "pretrained_models/DFoT_RE10K.ckpt"
MAX_RESOLUTION = 1024
PRECISIONS = {"auto": None, "float16": torch.float16, "float32": torch.float32}
_PREFIX = re.compile(r"diffusion_model\.(?:_orig_mod\.)?model\.")
_REMEDY = f"download {FILE} from huggingface.co/{REPOSITORY}"


def load_dfot(
    file: Path | str,
    *,
    resolution: int = 256,
    device: torch.device | str | None = None,
    dtype: torch.dtype | None = None,
    compile: bool = False,
) -> DFoT:
    """Load the released checkpoint or a safetensors copy: by default on the best device, in float16 on a GPU."""
    check_resolution(resolution)
    device = pick_device(None if device is None else str(device))
    network = build_network(_read(Path(file)), resolution, str(file))
    model = DFoT(network, dtype or (torch.float32 if device.type == "cpu" else torch.float16)).to(device)
    if compile:
        model.compile_blocks()
    return model


def build_network(state: dict[str, Tensor], resolution: int, name: str = "The state dict") -> UViT:
    """The network that holds a copy of exactly these weights, on their device."""
    weights = {key[match.end() :]: value for key, value in state.items() if (match := _PREFIX.match(key))} or state
    try:
        with torch.device("meta"):
            network = UViT(_sizes(weights), resolution)
    except (KeyError, IndexError, ValueError, ZeroDivisionError) as error:
        raise DollyLoopError(f"{name} is not a camera-guided DFoT checkpoint ({error!r}); {_REMEDY}.") from error
    wanted = network.state_dict()
    for key in sorted(wanted.keys() | weights.keys()):
        found, needed = (tuple(each[key].shape) if key in each else None for each in (weights, wanted))
        if found not in (needed, needed and (*needed, 1, 1)):  # a 1x1 convolution is a linear layer here
            raise DollyLoopError(
                f"{name} has {found or 'nothing'} for {key}, where DFoT has {needed or 'nothing'}; {_REMEDY}."
            )
    copies = {key: weights[key].reshape(like.shape).to(torch.float32, copy=True) for key, like in wanted.items()}
    network.load_state_dict(copies, assign=True)
    return network


def fetch_dfot() -> Path:
    """The released checkpoint (1.8 GB), from the Hugging Face cache or downloaded into it."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # the hub's errors share no base class
        raise DollyLoopError(
            f"Could not fetch DFoT ({type(error).__name__}); {_REMEDY} yourself and give it as --model."
        ) from error


def check_resolution(resolution: int) -> None:
    check_range("resolution", resolution, STRIDE, MAX_RESOLUTION)
    if resolution % STRIDE:
        raise DollyLoopError(f"The resolution is {resolution}, but it must be a multiple of {STRIDE}; DFoT's is 256.")


def _read(file: Path) -> dict[str, Tensor]:
    try:
        with file.open("rb") as stream:
            is_archive = stream.read(4) == b"PK\x03\x04"
    except OSError as error:
        raise DollyLoopError(f"Cannot read the model {file} ({error.strerror}); {_REMEDY}.") from error
    try:
        content: Any = _unpickle(file) if is_archive else safetensors.torch.load_file(file)
        return {key: value for key, value in content.get("state_dict", content).items() if torch.is_tensor(value)}
    except pickle.UnpicklingError as error:
        raise DollyLoopError(f"{file} cannot be read without running code from it; {_REMEDY}.") from error
    except Exception as error:  # damaged bytes can raise nearly anything
        if memory_advice(error):
            raise
        raise DollyLoopError(f"{file} is cut short, damaged or no checkpoint; {_REMEDY}.") from error


class _Inert(list[Any]):
    """Stands in for a class or function that the file names. It takes any arguments and state, and does nothing."""

    def __new__(cls, *arguments: Any) -> "_Inert":
        return super().__new__(cls)

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass

    def __hash__(self) -> int:  # type: ignore[override]
        return 0


class _InertMapping:
    """The same for a kind of dict, since torch puts items only into the plain ones."""

    def __new__(cls, *arguments: Any) -> Any:
        return OrderedDict()


def _unpickle(file: Path) -> Any:
    """Lightning saves configuration objects beside the weights. None is imported: each gets a stand-in."""
    names = torch.serialization.get_unsafe_globals_in_checkpoint(file)

    def load(mappings: str) -> Any:
        stand_ins: list[Any] = [(_InertMapping if re.search(mappings, name) else _Inert, name) for name in names]
        with torch.serialization.safe_globals(stand_ins):
            return torch.load(file, "cpu", weights_only=True, mmap=True)

    try:
        return load("(?i)dict$")
    except pickle.UnpicklingError:  # a dict whose name does not tell
        return load("")


def _sizes(weights: dict[str, Tensor]) -> Sizes:
    def count(pattern: str) -> int:
        return sum(bool(re.fullmatch(pattern + r"\.\d+\.(norm\.)?emb_layer\.bias", key)) for key in weights)

    embedding = weights["external_cond_embedding.patch_embedder.proj.weight"].shape[0]
    blocks = (*(count(rf"down_blocks\.{level}") for level in range(3)), count("mid_blocks"))
    bridges = [weights[f"down_blocks.{level}.{blocks[level]}.conv.weight"] for level in range(3)]
    channels = (bridges[0].shape[1], *(bridge.shape[0] for bridge in bridges))
    heads = channels[2] // weights["down_blocks.2.0.q_norm.weight"].shape[0]
    return Sizes(channels, blocks, heads, embedding, weights["noise_level_pos_embedding.timesteps.freqs"].shape[0])
