"""What photos already tell about the frames around them."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from ..errors import check_range

DEFAULT_HOLD = 0.7


@dataclass(frozen=True, eq=False)
class Sketch:
    """By frame number, for the frames that see some of a photo."""

    images: Mapping[int, Tensor]  # (3, H, W) in 0..1
    visible: Mapping[int, Tensor]  # (H, W), bool
    hold: float = DEFAULT_HOLD  # the share of the steps, from the noisiest, that follow it

    def __post_init__(self) -> None:
        check_range("share of the steps that follow the photos", self.hold, 0, 1)
