"""The diffusion work for a 53-frame orbit of 60 degrees at 960x704, in our wiring and the paper's.

The calls are counted in a real run of each recipe, with stand-ins. Each network's FLOPs are counted at its full size
on the meta device, so no weights are needed.
"""

import common
import diffusers
import torch
from torch.utils.flop_counter import FlopCounterMode

from dollyloop.core import parse_moves
from dollyloop.core.models import inpaint, svd
from support.raycast import Room
from support.stand_ins import run_in_room

LATENT, FRAMES = (88, 120), 14


def teraflops(work):
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        work()
    return counter.get_total_flops() / 1e12


def costs():
    """Of one inpainting and of one chunk's refinement: both guidance branches of every step, and the VAE."""
    blocks = {"block_out_channels": (128, 256, 512, 512), "down_block_types": ("DownEncoderBlock2D",) * 4}
    with torch.device("meta"):
        painter = diffusers.UNet2DConditionModel(in_channels=9, cross_attention_dim=768)
        video = diffusers.UNetSpatioTemporalConditionModel().to("meta")
        vae = diffusers.AutoencoderKL(**blocks, up_block_types=("UpDecoderBlock2D",) * 4, layers_per_block=2)
        temporal = diffusers.AutoencoderKLTemporalDecoder(**blocks, layers_per_block=2).to("meta")
        zeros, time = torch.zeros, torch.ones(1)
        paint = teraflops(lambda: painter(zeros(1, 9, *LATENT), time, zeros(1, 77, 768)))
        refine = teraflops(lambda: video(zeros(1, FRAMES, 8, *LATENT), time, zeros(1, 1, 1024), zeros(1, 3)))
        encode, decode = (
            teraflops(lambda: vae.encode(zeros(1, 3, 704, 960))),
            teraflops(lambda: vae.decode(zeros(1, 4, *LATENT))),
        )
        decode_chunk = teraflops(lambda: temporal.decode(zeros(FRAMES, 4, *LATENT), FRAMES))
    print(f"One pass: the inpainter's UNet {paint:.2f} TFLOP, SVD's {refine:.1f}.")
    return (
        2 * inpaint.STEPS * paint + encode + decode,
        2 * (svd.STEPS - svd.FIRST_STEP) * refine + (FRAMES + 1) * encode + decode_chunk,
    )


if __name__ == "__main__":
    one_inpainting, one_chunk = costs()
    size, rows = (176, 240), []
    for name in ("dollyloop", "paper"):
        run = run_in_room(name, Room(), parse_moves("orbit left 60", 53).fitted(size), size)
        chunks = len(run.loop.chunks)
        rows.append([name, run.inpaintings, chunks, round(run.inpaintings * one_inpainting + chunks * one_chunk)])
    common.table(
        ["Recipe", "inpaintings", "SVD chunks", "TFLOP", "of the paper's"],
        [[*row, row[3] / rows[1][3]] for row in rows],
    )
