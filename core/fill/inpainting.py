"""An image inpainter and a depth model as a filler."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from ..depth.alignment import continued
from ..depth.sources import Depth
from ..scene.color import anchor_to_draft
from .grow import Growth

INPAINTED = Growth(worth=(0.002, 0.03))  # each fill is a whole diffusion run


@dataclass(frozen=True)
class Inpainting:
    inpaint: Callable[[Tensor, Tensor, int], Tensor]  # (3, H, W) image, (H, W) holes, seed
    estimate_depth: Callable[[Tensor], Depth]

    def __call__(self, image: Tensor, holes: Tensor, depth: Tensor, seed: int) -> tuple[Tensor, Tensor]:
        painted = anchor_to_draft(self.inpaint(image, holes, seed)[None], image[None], ~holes[None])[0]
        return painted, continued(self.estimate_depth(painted), painted, depth, ~holes)
