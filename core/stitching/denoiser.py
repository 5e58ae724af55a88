"""What the samplers need from a model and from their caller."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from ..cameras.geometry import Size
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..seeds import keyed_generator

CLEAN = -1  # the level of a frame with no noise
MAX_VIDEO_BYTES = 16 * 2**30  # 21,845 of DFoT's frames; sampling holds the video twice


class Denoiser(Protocol):
    """A camera-guided video model trained with Diffusion Forcing, so that each frame has a noise level of its own."""

    window: int  # frames in one call
    size: Size  # of a picture
    shape: tuple[int, int, int]  # (C, h, w) of an encoded frame
    alpha_bar: Tensor  # (levels,), float64 on the CPU, from the cleanest level to the noisiest
    window_bytes: int  # the working memory of one window

    @property
    def device(self) -> torch.device: ...

    def encode(self, images: Tensor) -> Tensor:
        """(T, 3, H, W) in 0..1 -> (T, C, h, w), on their own device."""

    def decode(self, frames: Tensor) -> Tensor:
        """The reverse."""

    def __call__(
        self, x: Tensor, levels: Tensor, paths: Sequence[CameraPath] | None, keep: slice = slice(None)
    ) -> Tensor:
        """v for the frames `keep` of (B, window, C, h, w) windows at (B, window) levels. None means no camera."""


Noise = Callable[[str, int, int], Tensor]  # (purpose, step, index) -> one encoded frame


class Progress(NamedTuple):
    """What a sampler reports after each batch. The callback may raise to cancel."""

    done: int
    total: int
    frames: list[int]
    clean: Tensor  # (len(frames), C, h, w): what the model now expects them to become; `decode` makes pictures


OnProgress = Callable[[Progress], None]


def keyed_noise(model: Denoiser, seed: int) -> Noise:
    def noise(purpose: str, step: int, index: int) -> Tensor:
        return torch.randn(model.shape, generator=keyed_generator(seed, purpose, step, index), dtype=torch.float32)

    return noise


def draw(noise: Noise, purpose: str, step: int, indices: Sequence[int], like: Tensor) -> Tensor:  # (N, C, h, w)
    return torch.stack([noise(purpose, step, index) for index in indices]).to(like)


def check_video_fits(frames: int, shape: tuple[int, ...]) -> None:
    most = MAX_VIDEO_BYTES // (4 * torch.Size(shape).numel())
    if frames > most:
        raise DollyLoopError(f"The path has {frames} frames, but at this size {most} is the most; shorten it.")


def check_frame_number(frame: int, count: int) -> None:
    if not 0 <= frame < count:
        raise DollyLoopError(f"A photo is at frame {frame}, but the path's frames are 0 to {count - 1}; move it there.")


def encode_given(model: Denoiser, given: Mapping[int, Tensor] | None, count: int) -> dict[int, Tensor]:
    for frame, image in (given or {}).items():
        check_frame_number(frame, count)
        if not image.isfinite().all():
            raise DollyLoopError(f"The image for frame {frame} holds NaN or infinity; give one with finite pixels.")
        if image.shape != (3, *model.size):
            raise DollyLoopError(
                f"The image given for frame {frame} has the shape {tuple(image.shape)}, but it must be "
                f"{(3, *model.size)}; pin_photos makes such images from any photo."
            )
    return {frame: model.encode(image[None].float())[0] for frame, image in (given or {}).items()}


def decode_video(model: Denoiser, video: Tensor) -> Tensor:  # (T, C, h, w) -> (T, 3, H, W) on the CPU
    pictures = torch.empty(len(video), 3, *model.size)
    for frames, target in zip(video.split(16), pictures.split(16)):
        if not frames.isfinite().all():
            raise DollyLoopError(
                "Sampling gave NaN or infinity, where frames must be finite; "
                "lower the guidance, load the model in float32, or download it again."
            )
        target.copy_(model.decode(frames))
    return pictures
