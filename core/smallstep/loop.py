"""The state of the chunk loop. ComfyUI's loop nodes and the command line both step through it."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..cameras.geometry import Size
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..scene.build import fit_to_scene
from ..scene.view import Scene
from ..seeds import keyed_seed
from .chunks import Chunk, Limits, plan_chunks


@dataclass(frozen=True, eq=False)
class Loop:
    path: CameraPath
    chunks: tuple[Chunk, ...]
    seed: int
    photo: Tensor  # (3, H, W), at the video's size
    first_frame: Tensor  # (3, H, W), of the current chunk
    scene: Scene = ()
    index: int = 0

    @classmethod
    def begin(cls, photo: Tensor, path: CameraPath, limits: Limits | None = None, seed: int = 0) -> "Loop":
        """The first chunk, for a photo and a path that `frame_photo` has fitted to the video."""
        return cls(path, plan_chunks(path, limits), seed, photo, photo)

    @property
    def done(self) -> bool:
        return self.index == len(self.chunks)

    @property
    def size(self) -> Size:
        return self.photo.shape[1], self.photo.shape[2]

    @property
    def cameras(self) -> CameraPath:
        return self.path.at(self.chunks[self.index].times)

    @property
    def chunk_seed(self) -> int:
        return keyed_seed(self.seed, "chunk", self.index)

    def advance(self, frames: Tensor, scene: Scene) -> tuple["Loop", Tensor]:
        """Take the current chunk's frames. Returns the next state, and the frames that the video gains."""
        chunk = self.chunks[self.index]
        if frames.shape != (len(chunk.times), 3, *self.size):
            raise DollyLoopError(
                f"Chunk {self.index + 1} came back as {len(frames)} frames of {frames.shape[-1]}x{frames.shape[-2]}, "
                f"but it must be {len(chunk.times)} of {self.size[1]}x{self.size[0]}; feed the video model's width, "
                "height and length from Chunk Loop Begin, and set the length and size multiple that the model needs."
            )
        if not frames.isfinite().all():
            raise DollyLoopError(
                f"Chunk {self.index + 1} came back with NaN or infinite pixels; run the VAE or model in float32."
            )
        frames = frames.to(self.photo)
        path, kept = self.path, frames[chunk.kept]
        if self.index == 0:
            # A geometry model in the first chunk may have found the photo's lens. From here on it is settled.
            path = fit_to_scene(path, scene, self.size) if scene else path
            kept = torch.cat([self.photo[None], kept])
        return replace(self, path=path, first_frame=frames[-1].clone(), scene=scene, index=self.index + 1), kept
