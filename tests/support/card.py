"""The GPU memory that the command's networks take at full size, counted on the meta device.

The product's own loaders, offloading and sampling run. Weights count while they are on the card, and every other tensor
while it lives. Attention counts as a GPU's fused kernel does, which holds no matrix of scores. What a real card adds is
not seen: its context, the allocator's slack and the convolutions' workspaces. Of the depth model only the
weights count; it never runs beside another network.
"""

import weakref
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import diffusers
import torch
import torch.nn.functional as F
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dollyloop.core import parse_moves
from dollyloop.core.models import inpaint, svd
from dollyloop.core.models.card import offloaded

CARD = torch.device("meta")
GIB = 2**30
_ZOEDEPTH_WEIGHTS = 345_000_000
_VAE = {"block_out_channels": (128, 256, 512, 512), "down_block_types": ("DownEncoderBlock2D",) * 4}


def full_size_svd():
    vision = {"hidden_size": 1280, "intermediate_size": 5120, "num_hidden_layers": 32, "num_attention_heads": 16}
    with CARD:
        config = transformers.CLIPVisionConfig(**vision, patch_size=14, projection_dim=1024)
        return diffusers.StableVideoDiffusionPipeline(
            vae=diffusers.AutoencoderKLTemporalDecoder(**_VAE, layers_per_block=2).to(CARD),
            image_encoder=transformers.CLIPVisionModelWithProjection(config),
            unet=diffusers.UNetSpatioTemporalConditionModel().to(CARD),
            scheduler=None,
            feature_extractor=transformers.CLIPImageProcessor(),
        )


def full_size_inpainter(tiny):
    """With the tokenizer and the scheduler of a `tiny` one."""
    text = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
    with CARD:
        networks = {
            "vae": diffusers.AutoencoderKL(**_VAE, up_block_types=("UpDecoderBlock2D",) * 4, layers_per_block=2),
            "text_encoder": transformers.CLIPTextModel(transformers.CLIPTextConfig(**text)),
            "unet": diffusers.UNet2DConditionModel(sample_size=64, in_channels=9, cross_attention_dim=768),
        }
    return diffusers.StableDiffusionInpaintPipeline(**tiny.components | networks, requires_safety_checker=False)


class Card(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.networks, self.storages, self.live, self.peak = set(), set(), 0, 0
        self.weights = self.moves = 0

    def move(self, network, device, *_):
        """In place of `Module.to`, since nothing can leave the meta device."""
        (self.networks.discard if torch.device(device).type == "cpu" else self.networks.add)(network)
        self.weights = sum(part.nbytes for each in self.networks for part in each.parameters())
        self.peak, self.moves = max(self.peak, self.weights + self.live), self.moves + 1
        return network

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation is torch.ops.aten._local_scalar_dense.default and arguments[0].is_meta:
            return False  # diffusers asks whether a picture has negative values
        result = operation(*arguments, **options or {})
        given = {each.untyped_storage()._cdata for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)}
        for each in tree_leaves(result):
            if isinstance(each, torch.Tensor) and each.is_meta:
                storage = each.untyped_storage()
                if storage._cdata not in given and storage._cdata not in self.storages:
                    self.storages.add(storage._cdata)
                    self.live += storage.nbytes()
                    weakref.finalize(storage, self._release, storage._cdata, storage.nbytes())
        self.peak = max(self.peak, self.weights + self.live)
        return result

    def _release(self, key, size):
        self.storages.discard(key)
        self.live -= size


def _fused_attention(q, k, v, *_, **__):
    return q.new_empty(*q.shape[:-1], v.shape[-1])


@contextmanager
def counting(*pipelines):
    """A `Card`, on which the product's loaders find these pipelines in half precision."""
    card = Card()
    for pipeline in pipelines:
        for network in pipeline.components.values():
            if isinstance(network, torch.nn.Module):
                torch.nn.Module.half(network)

    def found(cls, *_, **__):
        return next(each for each in pipelines if isinstance(each, cls))

    scheduler = diffusers.EulerDiscreteScheduler  # whose numbers must stay readable
    set_timesteps = scheduler.set_timesteps
    with (
        mock.patch.object(scheduler, "set_timesteps", lambda self, steps, device: set_timesteps(self, steps)),
        mock.patch.object(diffusers.DiffusionPipeline, "from_pretrained", classmethod(found)),
        mock.patch.object(torch.nn.Module, "to", lambda *arguments: card.move(*arguments)),
        mock.patch("diffusers.pipelines.pipeline_utils.empty_device_cache"),
        mock.patch.object(F, "scaled_dot_product_attention", _fused_attention),
    ):
        yield card


class Peaks(NamedTuple):
    gib: float
    unet_batches: list  # of SVD's, in one step
    moves: int  # of networks, after loading


def peaks(folder, size, *, refines, offload):
    """One step of each network in the order of a chunk. `folder` holds a tiny inpainter."""
    painter = full_size_inpainter(inpaint.load_inpainter(folder, torch.device("cpu")).pipeline)
    video, batches = full_size_svd(), []
    video.unet.register_forward_pre_hook(lambda _, arguments: batches.append(len(arguments[0])))
    depth = torch.nn.Identity()
    depth.weight = torch.nn.Parameter(torch.empty(_ZOEDEPTH_WEIGHTS, device=CARD))
    with (
        counting(painter, video) as card,
        mock.patch.object(inpaint, "STEPS", 1),
        mock.patch.object(svd, "FIRST_STEP", 24),
    ):
        depth = offloaded(depth, CARD) if offload else depth.to(CARD)
        inpainter = inpaint.load_inpainter(folder, CARD, offload=offload)
        refiner = svd.load_svd(folder, CARD, offload=offload) if refines else None
        card.moves = 0
        with card:
            frames = torch.empty(14 if refines else 1, 3, *size, device=CARD)
            depth(inpainter(frames[0], frames[0, 0] > 0, 0))
            if refiner:
                refiner(frames, frames[0], parse_moves("orbit left 15", 14).fitted(size), 0)
                depth(inpainter(frames[0], frames[0, 0] > 0, 0))
    return Peaks(card.peak / GIB, batches, card.moves)
