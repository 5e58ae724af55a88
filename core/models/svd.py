"""Stable Video Diffusion through diffusers, as CamTrol++ uses it: to refine warped frames from part-way noise."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..cameras.geometry import Size
from ..cameras.path import CameraPath
from ..errors import DollyLoopError
from ..filters import resize
from ..seeds import plain_generator
from ..smallstep.epipolar import DEFAULT_ALPHA, EpipolarAttention
from .hub import Say, load_pipeline

DEFAULT_SVD = "stabilityai/stable-video-diffusion-img2vid"
SIZE_MULTIPLE = 64
STEPS, FIRST_STEP = 25, 11  # of a Karras schedule; the warp enters at sigma 23.468
SIGMA_MAX, SIGMA_MIN, RHO = 700, 0.002, 7
FPS_ID, MOTION_BUCKET = 6, 115
_COND_AUG = 0.02  # what the network is told; no noise is added to the first frame
GUIDANCE = (1.0, 2.5)  # from the first frame to the last
_DECODED_AT_ONCE, _DECODED_ON_A_SMALL_CARD = 7, 4  # CamTrol++ decodes 4


class EpipolarProcessor:
    """A diffusers attention processor for one of SVD's spatial self-attentions, whose features are `size`."""

    def __init__(self, attention: EpipolarAttention, size: Size) -> None:
        self._attention, self._size = attention, size

    def __call__(self, attn: Any, hidden_states: Tensor, *_: object, **__: object) -> Tensor:
        q, k, v = attn.to_q(hidden_states), attn.to_k(hidden_states), attn.to_v(hidden_states)

        def plain() -> Tensor:
            by_head = (each.unflatten(2, (attn.heads, -1)).transpose(1, 2) for each in (q, k, v))
            return F.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2)

        return attn.to_out[0](self._attention.blended(q, k, v, self._size, attn.heads, plain))


class SvdRefiner:
    """Calling it refines one chunk. `on_step` is called after each denoising step.

    For a `small_card`, the two guidance branches run in turn, and fewer frames are decoded at once.
    """

    def __init__(
        self,
        pipeline: Any,
        *,
        alpha: float = DEFAULT_ALPHA,
        small_card: bool = False,
        on_step: Callable[[], object] | None = None,
    ) -> None:
        self.pipeline, self.alpha, self.on_step = pipeline, alpha, on_step
        self._small_card, self._device = small_card, pipeline._execution_device  # where an offloaded network will run
        try:  # diffusers groups the decoder's blocks in threes, so this is `DECODER_BLOCK`
            self._layer = pipeline.unet.up_blocks[-1].attentions[0].transformer_blocks[0].attn1
        except AttributeError as error:
            raise DollyLoopError(
                "The video model's last decoder stage has no spatial attention for epipolar attention to replace; "
                f"use a Stable Video Diffusion model such as {DEFAULT_SVD}."
            ) from error

    @torch.no_grad()
    def __call__(self, frames: Tensor, first: Tensor, path: CameraPath, seed: int) -> Tensor:
        vae = self.pipeline.vae
        clean = torch.cat([self._encoded(frame) for frame in frames]) * vae.config.scaling_factor
        noise = torch.randn(clean.shape, generator=plain_generator(seed)).to(clean)
        ordinary, size = self._layer.processor, (clean.shape[2], clean.shape[3])
        self._layer.set_processor(EpipolarProcessor(EpipolarAttention(path, alpha=self.alpha), size))
        try:
            latents = self._denoised(clean, noise, first) / vae.config.scaling_factor
        finally:
            self._layer.set_processor(ordinary)
        at_once = _DECODED_ON_A_SMALL_CARD if self._small_card else _DECODED_AT_ONCE
        parts = latents.to(vae.decoder.conv_in.weight.dtype).split(at_once)
        decoded = torch.cat([vae.decode(part, len(part)).sample.to(frames) for part in parts])
        self.pipeline.maybe_free_model_hooks()
        return decoded.div(2).add(0.5).clamp(0, 1)

    def _encoded(self, image: Tensor) -> Tensor:
        vae = self.pipeline.vae
        return vae.encode(image[None].to(self._device, vae.quant_conv.weight.dtype) * 2 - 1).latent_dist.mode().float()

    def _embedded(self, image: Tensor) -> Tensor:
        encoder, settings = self.pipeline.image_encoder, self.pipeline.feature_extractor
        small = resize(image, (encoder.config.image_size,) * 2, "bicubic")
        mean, std = (small.new_tensor(each)[:, None, None] for each in (settings.image_mean, settings.image_std))
        return encoder(((small - mean) / std)[None].to(self._device, encoder.dtype)).image_embeds[:, None]

    def _denoised(self, clean: Tensor, noise: Tensor, first: Tensor) -> Tensor:
        """Euler steps on Karras et al.'s schedule, with their preconditioning for a v-predicting network."""
        unet = self.pipeline.unet
        sigmas = [
            *(torch.linspace(SIGMA_MAX ** (1 / RHO), SIGMA_MIN ** (1 / RHO), STEPS) ** RHO).tolist()[FIRST_STEP:],
            0,
        ]
        # The first frame's latent is not scaled, unlike the sample's. The unguided branch gets zeros.
        condition, embedding = self._encoded(first).expand_as(clean)[None], self._embedded(first)
        conditions, embeddings = (torch.cat([torch.zeros_like(each), each]) for each in (condition, embedding))
        time_ids = torch.tensor([(FPS_ID, MOTION_BUCKET, _COND_AUG)] * 2).to(clean.device, unet.dtype)
        guidance = torch.linspace(*GUIDANCE, len(clean)).to(clean)[:, None, None, None]
        passes = (slice(0, 1), slice(1, 2)) if self._small_card else (slice(0, 2),)
        x = clean + sigmas[0] * noise
        for sigma, following in itertools.pairwise(sigmas):
            scale = (sigma**2 + 1) ** -0.5
            inputs = torch.cat([(x * scale).expand_as(conditions), conditions], 2).to(unet.dtype)
            time = clean.new_tensor(sigma).log() / 4
            outputs = [unet(inputs[each], time, embeddings[each].to(unet.dtype), time_ids[each]) for each in passes]
            unguided, guided = torch.cat([each.sample for each in outputs]).float()
            denoised = scale**2 * x - sigma * scale * unguided.lerp(guided, guidance)
            x = denoised + (x - denoised) * (following / sigma)
            if self.on_step:
                self.on_step()
        return x


def load_svd(name: str, device: torch.device, *, offload: bool = False, say: Say | None = None) -> SvdRefiner:
    pipeline = load_pipeline("StableVideoDiffusionPipeline", "video model", name, device, offload=offload, say=say)
    for part in (pipeline.vae.encoder, pipeline.vae.quant_conv):  # the encoder overflows in half precision
        part.float()
    return SvdRefiner(pipeline, small_card=offload)
