"""Test-only: SVD, the inpainter and Wan at a tiny size with random weights, for ComfyUI's own loaders.

The text and image encoders have no small form that those loaders take, so fixture nodes stand in for them.
"""

import zlib
from pathlib import Path

import comfy.clip_vision
import comfy.ops
import comfy.samplers
import comfy.supported_models
import folder_paths
import safetensors.torch
import torch
from comfy.ldm.modules.attention import optimized_attention
from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel
from comfy.ldm.wan.model import CameraWanModel, VaceWanModel, WanModel
from comfy.ldm.wan.uni3c import WanUni3CControlnet
from comfy.ldm.wan.vae import WanVAE
from comfy.taesd.taesd import TAESD
from comfy_api.latest import ComfyExtension, io

OPS = comfy.ops.disable_weight_init
UNET = {
    **{"image_size": 32, "model_channels": 32, "out_channels": 4, "num_res_blocks": [2] * 4, "legacy": False},
    **{"channel_mult": [1, 1, 1, 1], "use_spatial_transformer": True, "transformer_depth_middle": 1},
    **{"transformer_depth": [1] * 6 + [0] * 2, "transformer_depth_output": [1] * 9 + [0] * 3, "operations": OPS},
}
VIDEO = {
    **{"use_temporal_attention": True, "use_temporal_resblock": True, "extra_ff_mix_layer": True},
    **{"use_spatial_context": True, "merge_strategy": "learned_with_images", "video_kernel_size": [3, 1, 1]},
    **{"use_linear_in_transformer": True, "num_classes": "sequential", "adm_in_channels": 768},
}
calls = []


class TinySvd(comfy.supported_models.SVD_img2vid):
    unet_config = comfy.supported_models.SVD_img2vid.unet_config | {"model_channels": 32}
    unet_extra_config = comfy.supported_models.SVD_img2vid.unet_extra_config | {"num_head_channels": 16}


class TinyInpainter(comfy.supported_models.SD15):
    unet_config = comfy.supported_models.SD15.unet_config | {"model_channels": 32}


def weights(network, prefix=""):
    """Layers from `comfy.ops` start uninitialised."""
    generator, state = torch.Generator().manual_seed(0), {}
    for key, tensor in network.state_dict().items():
        noise = torch.randn(tensor.shape, generator=generator)
        if key.endswith(("gamma", "vae_scale")) or (tensor.ndim == 1 and key.endswith("weight")):
            state[prefix + key] = torch.ones_like(noise)
        else:
            state[prefix + key] = noise * (0.9 / tensor[0].numel() ** 0.5 if tensor.ndim > 1 else 0.1)
    return state


def files():
    vae = weights(TAESD(), "first_stage_model.")
    vae["first_stage_model.taesd_decoder.19.bias"] += 0.5  # mid-grey, so that pictures are not clipped away
    wan = {"dim": 128, "ffn_dim": 64, "num_heads": 1, "num_layers": 1, "operations": OPS}
    uni3c = {
        "conv_out_dim": 128,
        "dim": 192,
        "ffn_dim": 64,
        "time_embed_dim": 128,
        "out_proj_dim": 128,
        "mid_channels": 16,
    }
    unets = {
        "svd.safetensors": UNetModel(**UNET, **VIDEO, in_channels=8, context_dim=1024, num_head_channels=16),
        "inpainter.safetensors": UNetModel(**UNET, in_channels=9, context_dim=768, num_heads=8),
    }
    return {f"checkpoints/{name}": weights(unet, "model.diffusion_model.") | vae for name, unet in unets.items()} | {
        "diffusion_models/vace.safetensors": weights(VaceWanModel(**wan, vace_layers=1, vace_in_dim=96)),
        "diffusion_models/camera.safetensors": weights(CameraWanModel(**wan, in_dim=32)),
        "diffusion_models/i2v.safetensors": weights(WanModel(**wan, model_type="i2v", in_dim=36)),
        "model_patches/uni3c.safetensors": weights(WanUni3CControlnet(**uni3c, num_layers=1, operations=OPS)),
        "vae/wan.safetensors": weights(WanVAE(dim=8, z_dim=16, temperal_downsample=[False, True, True])),
    }


class WriteModels(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("TestWriteModels", is_output_node=True)

    @classmethod
    def execute(cls):
        for name, state in files().items():
            file = Path(folder_paths.models_dir, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            safetensors.torch.save_file(state, file)
        return io.NodeOutput()


class Encoder:
    """As a CLIP, it gives each text its own random embedding. As a CLIP vision, each picture its mean colour."""

    def __init__(self, width):
        self.width = width

    def tokenize(self, text):
        return text

    def encode_from_tokens_scheduled(self, text):
        generator = torch.Generator().manual_seed(zlib.crc32(text.encode()))
        return [[torch.randn(1, 8, self.width, generator=generator), {}]]

    def encode_image(self, image, crop=True):
        output = comfy.clip_vision.Output()
        output.image_embeds = image.mean((1, 2)).repeat(1, 342)[:, :1024]
        output.penultimate_hidden_states = image.mean((1, 2)).repeat(1, 257, 427)[..., :1280]
        return output


class EncoderNode(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("TestEncoder", inputs=[io.Int.Input("width", max=4096)], outputs=[io.AnyType.Output()])

    @classmethod
    def execute(cls, width):
        return io.NodeOutput(Encoder(width))


class Spy(io.ComfyNode):
    """Records what the sampler asks of a model. With `apart`, the guidance branches come in two calls, as they do
    when memory is short."""

    @classmethod
    def define_schema(cls):
        inputs = [io.Model.Input("model"), io.Boolean.Input("apart", optional=True)]
        return io.Schema("TestSpy", inputs=inputs, outputs=[io.Model.Output()])

    @classmethod
    def execute(cls, model, apart=False):
        def record(apply, call):
            tensors = {name: each for name, each in call["c"].items() if isinstance(each, torch.Tensor)}
            calls.append({"x": call["input"], "sigma": call["timestep"], "branches": call["cond_or_uncond"], **tensors})
            return apply(call["input"], call["timestep"], **call["c"])

        def one_by_one(call):
            conds, options = call["conds"], call["model_options"]
            batch = comfy.samplers.calc_cond_batch
            solo = ([each if each is cond else None for each in conds] for cond in conds)
            return [batch(call["model"], each, call["input"], call["sigma"], options)[i] for i, each in enumerate(solo)]

        model = model.clone()
        model.set_model_unet_function_wrapper(record)
        if apart:
            model.set_model_sampler_calc_cond_batch_function(one_by_one)
        return io.NodeOutput(model)


class DepthSpy(io.ComfyNode):
    """Records a picture on its way to a depth model."""

    @classmethod
    def define_schema(cls):
        return io.Schema("TestDepthSpy", inputs=[io.Image.Input("image")], outputs=[io.Image.Output()])

    @classmethod
    def execute(cls, image):
        calls.append({"network": "depth", "image": image[0]})
        return io.NodeOutput(image)


class StandIn(io.ComfyNode):
    """In place of a sampler with its VAE: records what it is asked, and answers with the pictures a little darker.
    A refiner also displaces them, which makes a seam."""

    @classmethod
    def define_schema(cls):
        inputs = [
            io.String.Input("network"),
            io.Image.Input("image"),
            io.AnyType.Input("given"),
            io.AnyType.Input("seed"),
        ]
        return io.Schema("TestStandIn", inputs=inputs, outputs=[io.Image.Output()])

    @classmethod
    def execute(cls, network, image, given, seed):
        calls.append({"network": network, "image": image, "given": given[0], "seed": seed})
        return io.NodeOutput(image.roll(3 * (network == "refine"), 2) ** 1.1)


class AttentionSpy(io.ComfyNode):
    """Another pack's patch on SVD's decoder block 9: ordinary attention, which records its queries."""

    @classmethod
    def define_schema(cls):
        return io.Schema("TestAttentionSpy", inputs=[io.Model.Input("model")], outputs=[io.Model.Output()])

    @classmethod
    def execute(cls, model):
        def attention(q, k, v, options):
            calls.append({"q": q})
            return optimized_attention(q, k, v, options["n_heads"])

        model = model.clone()
        model.set_model_attn1_replace(attention, "output", 9, 0)
        return io.NodeOutput(model)


class Spied(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("TestSpied", outputs=[io.AnyType.Output()])

    @classmethod
    def fingerprint_inputs(cls):
        return float("nan")

    @classmethod
    def execute(cls):
        seen, calls[:] = list(calls), []
        return io.NodeOutput(seen)


class TinyModels(ComfyExtension):
    async def get_node_list(self):
        comfy.supported_models.models[:0] = [TinySvd, TinyInpainter]
        return [WriteModels, EncoderNode, Spy, DepthSpy, StandIn, AttentionSpy, Spied]


async def comfy_entrypoint():
    return TinyModels()
