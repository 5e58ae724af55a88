"""The GPU memory that `move` needs at 960x704, counted at full size on the meta device. No weights are needed."""

import tempfile
from pathlib import Path

import common

from support.card import peaks
from support.tiny_hub import save_inpainter

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tiny = save_inpainter(Path(folder))
        rows = [
            [tier, *(peaks(tiny, (704, 960), refines=refines, offload=offload).gib for offload in (False, True))]
            for tier, refines in (("--fill inpaint", False), ("--refine svd", True))
        ]
    common.table(["Peak, GiB", "all on the card", "offloaded"], rows)
