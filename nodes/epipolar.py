"""Epipolar Attention, as a patch on ComfyUI's SVD."""

from typing import Any

from comfy.ldm.modules import attention
from comfy_api.latest import io
from torch import Tensor

from ..core.cameras.path import CameraPath
from ..core.errors import DollyLoopError
from ..core.smallstep.epipolar import DECODER_BLOCK, DEFAULT_ALPHA, EpipolarAttention
from .host import PathSocket
from .wiring import HIDDEN, check_models_get_the_subject


class _Patch:
    def __init__(self, epipolar: EpipolarAttention, replaced: Any) -> None:
        self._epipolar, self._replaced = epipolar, replaced
        self._last_pass: list[int] | None = None

    def __call__(self, q: Tensor, k: Tensor, v: Tensor, options: dict[str, Any]) -> Tensor:
        def plain() -> Tensor:
            if self._replaced:
                return self._replaced(q, k, v, options)
            return attention.optimized_attention(
                q, k, v, options["n_heads"], attn_precision=options["attn_precision"], transformer_options=options
            )

        # The temporal block that follows calls this too, with the same options and possibly the same shapes. They
        # share one `activations_shape` list, which is new in each pass, and so tells the second call from the first.
        shape = options["activations_shape"]
        if self._last_pass is shape:
            return plain()
        self._last_pass = shape
        frames, cameras = len(q) // len(options["cond_or_uncond"]), len(self._epipolar.path)
        if frames != cameras:
            raise DollyLoopError(
                f"The latent has {frames} frames and Epipolar Attention's path {cameras}, but each frame needs one "
                "camera; connect the path of the chunk, from Chunk Loop Begin or Add View."
            )
        return self._epipolar.blended(q, k, v, (shape[2], shape[3]), options["n_heads"], plain)


class EpipolarAttentionNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopEpipolarAttention",
            display_name="Epipolar Attention",
            category="DollyLoop/small steps",
            description="Makes SVD's frames attend to the first along the lines that the camera's motion allows.",
            search_aliases=["camtrol", "svd patch", "geometry attention"],
            inputs=[
                io.Model.Input("model", tooltip="A Stable Video Diffusion model."),
                PathSocket.Input("path", tooltip="The chunk's cameras, one for each frame."),
                io.Float.Input(
                    "alpha",
                    default=DEFAULT_ALPHA,
                    min=0,
                    max=1,
                    step=0.05,
                    tooltip="The share of epipolar attention. 0 is the model as it was.",
                ),
                io.Int.Input(
                    "samples",
                    default=0,
                    min=0,
                    max=1024,
                    advanced=True,
                    tooltip="Points on each line. 0 is half the latent's width, as in the paper.",
                ),
                io.Int.Input(
                    "layer",
                    default=DECODER_BLOCK,
                    min=3,
                    max=11,
                    advanced=True,
                    tooltip=f"The decoder block to patch. The paper's is {DECODER_BLOCK}; early ones freeze motion.",
                ),
            ],
            outputs=[io.Model.Output(display_name="model", tooltip="A patched copy.")],
            hidden=[*HIDDEN],
        )

    @classmethod
    def execute(cls, model: Any, path: CameraPath, alpha: float, samples: int, layer: int) -> io.NodeOutput:
        check_models_get_the_subject(cls.hidden)
        blocks = getattr(getattr(model.model, "diffusion_model", None), "output_blocks", [])[layer : layer + 1]
        if not any(isinstance(part, attention.SpatialVideoTransformer) for block in blocks for part in block):
            raise DollyLoopError(
                f"Epipolar Attention patches Stable Video Diffusion, but this {type(model.model).__name__} model has "
                f"no such attention in decoder block {layer}; connect SVD, or remove this node."
            )
        patched, key = model.clone(), ("output", layer, 0)
        if alpha:
            earlier = model.model_options["transformer_options"].get("patches_replace", {}).get("attn1", {})
            epipolar = EpipolarAttention(path, alpha=alpha, samples=samples or None)
            patched.set_model_attn1_replace(_Patch(epipolar, earlier.get(key) or earlier.get(key[:2])), *key)
        return io.NodeOutput(patched)


NODES = [EpipolarAttentionNode]
