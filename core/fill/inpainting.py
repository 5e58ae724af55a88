"""An image inpainter and a depth model as a filler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from ..cameras.path import CameraPath
from ..depth.alignment import continued
from ..depth.sources import Depth
from ..errors import DollyLoopError
from ..filters import size_of
from ..scene.color import anchor_to_draft
from ..scene.scene import Scene
from ..scene.view import View
from .grow import Growth, grow

# Each fill is a whole diffusion run. Image models are trained at up to a megapixel, in tokens of up to 16 pixels.
INPAINTED = Growth(worth=(0.002, 0.03), most_pixels=2**20, multiple=16)


@dataclass(frozen=True)
class Inpainting:
    inpaint: Callable[[Tensor, Tensor, int], Tensor]  # (3, H, W) image, (H, W) holes, seed
    estimate_depth: Callable[[Tensor], Depth]

    def __call__(self, image: Tensor, holes: Tensor, depth: Tensor, seed: int) -> tuple[Tensor, Tensor]:
        painted = self.inpaint(image, holes, seed)
        return fitted_in(painted, self.estimate_depth(painted), image, holes, depth)


def fitted_in(painted: Tensor, estimate: Depth, image: Tensor, holes: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
    """An inpainted picture and its `estimate`, brought to the colours and the depth of the view that it was made of."""
    if (own := size_of(painted)) != (size := size_of(image)):
        raise DollyLoopError(
            f"The inpainted picture is {own[1]}x{own[0]}, but it must stay {size[1]}x{size[0]} to fit the scene; "
            "turn the inpainter's cropping and resizing off, or scale its picture back."
        )
    if not painted.isfinite().all():
        raise DollyLoopError("The inpainted picture has NaN or infinite pixels; run the VAE or model in float32.")
    painted = anchor_to_draft(painted.to(image)[None], image[None], ~holes[None])[0]
    return painted, continued(estimate, painted, depth, ~holes)


def inpaint_scene(
    views: Sequence[View],
    path: CameraPath,
    inpainting: Inpainting,
    *,
    seed: int = 0,
    on_stretch: Callable[[], object] | None = None,
) -> Scene:
    """The scene with what `path` uncovers inpainted. Slivers that are not worth a run stay open, for `fill_scene`."""
    return grow(views, path, inpainting, INPAINTED, seed=seed, on_stretch=on_stretch)
