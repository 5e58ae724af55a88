"""The state of the chunk loop. ComfyUI's loop nodes and the command line both step through it."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from ..cameras.binding import framed
from ..cameras.framing import Framing
from ..cameras.geometry import Size
from ..cameras.limits import Limits
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..filters import size_of
from ..scene.framing import first_frame
from ..scene.scene import Scene
from ..scene.warp import warp
from ..seeds import keyed_seed
from .chunks import Chunk, plan_chunks
from .seams import eased_from


@dataclass(frozen=True, eq=False)
class Loop:
    path: CameraPath
    chunks: tuple[Chunk, ...]
    seed: int
    photo: Tensor  # (3, h, w), whole
    opening: Tensor  # (3, H, W), the video's first frame
    first_frame: Tensor  # (3, H, W), of the current chunk
    scene: Scene = field(default_factory=Scene)
    index: int = 0
    nearest: float | None = None  # as for `start_scene`

    @classmethod
    def begin(cls, photo: Tensor, path: CameraPath, limits: Limits | None = None, seed: int = 0) -> "Loop":
        """The first chunk, for a photo and a path from `frame_photo`, or else for frames of the photo's own size."""
        framing = path.framing or Framing(size_of(photo), size_of(photo))
        path, opening = path if path.framing else framed(path, framing), first_frame(photo, framing)
        return cls(path, plan_chunks(path, limits), seed, photo, opening, opening)

    @classmethod
    def on_scene(cls, scene: Scene, path: CameraPath, seed: int = 0) -> "Loop":
        """The first chunk of a bound path through a scene that exists already."""
        opening = warp(scene, path[0]).image[0]
        return cls(path, plan_chunks(path), seed, opening, opening, opening, scene)

    @property
    def to_lift(self) -> Tensor:
        """The picture that the chunk adds to the scene: at first the whole photo, and then its first frame."""
        return self.first_frame if self.index else self.photo

    @property
    def lift_path(self) -> CameraPath:
        """The path for that picture. The photo's is the whole shot, since the size of the move decides its relief."""
        return self.cameras if self.index else self.path

    @property
    def done(self) -> bool:
        return self.index == len(self.chunks)

    @property
    def size(self) -> Size:
        return size_of(self.opening)

    @property
    def cameras(self) -> CameraPath:
        return self.path.at(self.chunks[self.index].times)

    @property
    def chunk_seed(self) -> int:
        return keyed_seed(self.seed, "chunk", self.index)

    def mended(self, frames: Tensor, scene: Scene) -> Tensor:
        """The current chunk's frames with no jump from the frame before, nor at the end of a loop to the photo."""
        cameras = scene.bound(self.cameras)
        frames = eased_from(self.first_frame, self._checked(frames), scene, cameras)
        if self.path.closure is None or self.index < len(self.chunks) - 1:
            return frames
        backwards = cameras[torch.arange(len(cameras)).flip(0)]
        return eased_from(warp(scene, backwards[0]).image[0], frames.flip(0), scene, backwards).flip(0)

    def advance(self, frames: Tensor, scene: Scene) -> tuple["Loop", Tensor]:
        """Take the current chunk's frames. Returns the next state, and the frames that the video gains."""
        frames = self._checked(frames)
        path, kept = self.path, frames[self.chunks[self.index].kept]
        if self.index == 0:
            # A geometry model in the first chunk may have found the photo's lens. From here on it is settled.
            path = scene.bound(path) if scene else path.final()
            kept = torch.cat([self.opening[None], kept])
        return replace(self, path=path, first_frame=frames[-1].clone(), scene=scene, index=self.index + 1), kept

    def _checked(self, frames: Tensor) -> Tensor:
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
        return frames.to(self.photo)
