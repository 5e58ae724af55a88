"""DFoT written the obvious way, as its authors compute it: the twin that checks and times the fast one."""

import math

import torch
from einops import rearrange
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from dollyloop.core.cameras.presets import preset_path
from dollyloop.core.models.dfot.checkpoint import build_network
from dollyloop.core.models.dfot.model import DFoT, log_snr_table
from dollyloop.core.models.dfot.uvit import Sizes, UViT

PREFIX = "diffusion_model.model."
TINY = Sizes(channels=(32, 32, 24, 40), blocks=(1, 1, 2, 1), heads=2, embedding=16, frequencies=8)


def random_weights(sizes=TINY, *, device="cpu", seed=0):
    """A state dict in the released layout, scaled so that every layer shows in the output."""
    with torch.device("meta"):
        shapes = {key: value.shape for key, value in UViT(sizes, 16).state_dict().items()}
    generator = None if device == "meta" else torch.Generator(device).manual_seed(seed)
    weights = {}
    for key, shape in shapes.items():
        values = torch.randn(shape, generator=generator, device=device)
        if key.endswith("bias"):
            values *= 0.1
        elif len(shape) == 1:
            values = 1 + 0.2 * values if key.endswith("weight") else 6 * values
        else:
            values *= 0.2 / math.sqrt(shape[0]) if "project_output" in key else 0.7 / math.sqrt(shape[1:].numel())
        is_convolution = key.endswith("emb_layer.weight") and ".norm." not in key
        weights[PREFIX + key] = values[..., None, None] if is_convolution else values
    return weights


def twins(sizes=TINY, resolution=16, device="cpu", dtype=torch.float32):
    """Our DFoT and the plain one, with the same random weights."""
    weights = random_weights(sizes, device=device)
    ours = DFoT(build_network(weights, resolution), dtype)
    return ours, PlainDFoT(weights, ours, half=dtype == torch.float16)


def guided_step_flops():
    """The operations of one guided window step at full size, for our form and the plain one."""
    x, levels, paths = (
        torch.empty(1, 8, 3, 256, 256, device="meta"),
        torch.zeros(1, 8).long(),
        [preset_path("stairs")[:8]],
    )
    counts = []
    for model in twins(Sizes(), 256, "meta"):
        with FlopCounterMode(display=False) as counter:
            model(x, levels, paths, slice(2, 6))
            model(x, levels, None, slice(2, 6))
        counts.append(counter.get_total_flops())
    return counts


def save_checkpoint(file, weights=None, **others):
    """As Lightning saves it."""
    content = {"state_dict": random_weights() if weights is None else weights, "optimizer_states": [], **others}
    torch.save(content | {"pretrained_ema": True}, file)
    return file


class PlainDFoT:
    """A denoiser with the colours and levels of `like`. With `half`, it runs under float16 autocast, as theirs does."""

    def __init__(self, weights, like, *, half=False):
        self.weights = {key.removeprefix(PREFIX): value for key, value in weights.items()}
        self.like, self.half = like, half

    def __getattr__(self, name):
        return getattr(self.like, name)

    def __call__(self, x, levels, paths, keep=slice(None)):
        rays = None if paths is None else torch.cat([encode_rays(path, x.shape[-1], x.device) for path in paths])
        log_snr = log_snr_table()[levels.clamp(min=0).flatten()].float().to(x.device)
        with torch.autocast("cuda", torch.float16, enabled=self.half):
            return self.network(x.flatten(0, 1), log_snr, rays).float().unflatten(0, x.shape[:2])[:, keep]

    def network(self, x, log_snr, rays):
        freqs, phases = (self.weights[f"noise_level_pos_embedding.timesteps.{name}"] for name in ("freqs", "phases"))
        waves = math.sqrt(2) * torch.cos(0.125 * log_snr[:, None] * freqs + phases)
        noise = functional.silu(self.linear("noise_level_pos_embedding.embedding.linear_1", waves))
        noise = self.linear("noise_level_pos_embedding.embedding.linear_2", noise)
        # Without a camera they embed the rays all the same, and zero the result.
        encoding = x.new_zeros(len(x), 180, *x.shape[2:]) if rays is None else rays
        camera = self.conv("external_cond_embedding.patch_embedder.proj", encoding, stride=2)
        embedding = noise[..., None, None] + (torch.zeros_like(camera) if rays is None else camera)
        embeddings = [embedding, *(functional.avg_pool2d(embedding, 2**level) for level in (1, 2, 3))]

        x, skips = self.conv("embed_input.proj", x, stride=2), []
        for level in range(3):
            *blocks, bridge = self.entries(f"down_blocks.{level}")
            before = self.run(blocks, x, embeddings[level], level)
            x = self.conv(f"{bridge}.conv", functional.avg_pool2d(before, 2), padding=1)
            skips.append((before, x))
        x = self.run(self.entries("mid_blocks"), x, embeddings[3], 3)
        for level in (2, 1, 0):
            bridge, *blocks = self.entries(f"up_blocks.{2 - level}")
            before, after = skips.pop()
            x = functional.interpolate(self.conv(f"{bridge}.conv", x - after, padding=1), scale_factor=2) + before
            x = self.run(blocks, x, embeddings[level], level)
        return functional.conv_transpose2d(x, *self.pair("project_output.proj"), stride=2)

    def run(self, blocks, x, embedding, level):
        if level < 2:
            for block in blocks:
                x = self.residual(block, x, embedding)
            return x
        side = x.shape[-1]
        x, embedding = (rearrange(each, "(b t) c h w -> b (t h w) c", t=8) for each in (x, embedding))
        angles = rotary_angles(side, len(self.weights[f"{blocks[0]}.q_norm.weight"]) // 2).to(x.device)
        for block in blocks:
            x = self.transformer(block, x, embedding, angles)
        return rearrange(x, "b (t h w) c -> (b t) c h w", h=side, w=side)

    def residual(self, name, x, embedding):
        h = functional.silu(functional.group_norm(x, 32, *self.pair(f"{name}.in_layers.0"), 1e-6))
        h = self.conv(f"{name}.in_layers.2", h, padding=1)
        scale, shift = self.conv(f"{name}.emb_layer", embedding).chunk(2, 1)
        h = functional.group_norm(h, 32, *self.pair(f"{name}.out_norm"), 1e-6) * (1 + scale) + shift
        return x + self.conv(f"{name}.out_rest.1", functional.silu(h), padding=1)

    def transformer(self, name, x, embedding, angles):
        scale, shift = self.linear(f"{name}.norm.emb_layer", embedding).chunk(2, -1)
        h = self.rms_norm(f"{name}.norm.norm", x) * (1 + scale) + shift
        *qkv, mlp = self.linear(f"{name}.fused_attn_mlp_proj", h).split([x.shape[-1] * n for n in (1, 1, 1, 4)], -1)
        q, k, v = (rearrange(each, "b l (h d) -> b h l d", d=2 * angles.shape[1]) for each in qkv)
        q, k = rotate(self.rms_norm(f"{name}.q_norm", q), angles), rotate(self.rms_norm(f"{name}.k_norm", k), angles)
        attended = rearrange(functional.scaled_dot_product_attention(q, k, v), "b h l d -> b l (h d)")
        return x + self.linear(f"{name}.attn_out", attended) + self.linear(f"{name}.mlp_out.2", functional.silu(mlp))

    def entries(self, name):
        numbers = {int(key[len(name) + 1 :].split(".")[0]) for key in self.weights if key.startswith(name)}
        return [f"{name}.{number}" for number in sorted(numbers)]

    def pair(self, name):
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def linear(self, name, x):
        return functional.linear(x, *self.pair(name))

    def conv(self, name, x, **options):
        return functional.conv2d(x, *self.pair(name), **options)

    def rms_norm(self, name, x):
        normed = x.float() * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-6)
        return normed.type_as(x) * self.weights[f"{name}.weight"]


def encode_rays(path, side, device):  # -> (8, 180, side, side), for a square lens
    poses = (path.world_from_camera[0].double().inverse() @ path.world_from_camera.double()).float().to(device)
    fx, fy, cx, cy = path.intrinsics.to(device)[:, [0, 1, 0, 1], [0, 1, 2, 2]].T[..., None, None]
    centres = (torch.arange(side, device=device) + 0.5) / side
    u, v = torch.broadcast_tensors((centres - cx) / (fx * 9 / 16), (centres[:, None] - cy) / fy)
    directions = (poses[:, None, None, :3, :3] * torch.stack([u, v, torch.ones_like(u)], -1)[..., None, :]).sum(-1)
    parts = []
    for vector in (poses[:, None, None, :3, 3].expand_as(directions), directions):
        angles = (vector[..., None] * (math.pi * 2.0 ** torch.arange(15, device=device))).flatten(-2)
        parts += [angles.sin(), (angles + math.pi / 2).sin()]
    return torch.cat(parts, -1).permute(0, 3, 1, 2).contiguous()


def rotary_angles(side, pairs):  # -> (8 * side * side, pairs)
    n = pairs // 3
    counts = [(n, n, n), (n + 1, n, n), (n, n + 1, n + 1)][pairs % 3]
    places = torch.cartesian_prod(torch.arange(8), torch.arange(side), torch.arange(side))
    return torch.stack([places[:, axis] * 10000 ** (-j / m) for axis, m in enumerate(counts) for j in range(m)], -1)


def rotate(x, angles):
    a, b = x[..., 0::2], x[..., 1::2]
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([a * cos - b * sin, b * cos + a * sin], -1).flatten(-2)
