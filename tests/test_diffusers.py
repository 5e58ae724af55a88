"""SVD and the inpainter through diffusers, on tiny networks of their real architectures."""

from unittest import mock

import pytest
import torch

from dollyloop.core import DollyLoopError, parse_moves
from dollyloop.core.models.inpaint import load_inpainter
from dollyloop.core.models.svd import EpipolarProcessor, SvdRefiner, load_svd
from support.raycast import Room
from support.tiny_hub import save_inpainter, save_svd

SIZE = (32, 48)
PATH = parse_moves("orbit left 10", 4).fitted(SIZE)
FRAMES = Room().render(PATH, SIZE)[0]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return save_svd(tmp_path_factory.mktemp("svd")), save_inpainter(tmp_path_factory.mktemp("inpainter"))


@pytest.fixture
def svd(folders):
    return load_svd(folders[0], torch.device("cpu"))


def test_svd_starts_from_the_papers_noise_level_and_conditioning(svd):
    calls, vae, first = [], svd.pipeline.vae, FRAMES[0].flip(-1)
    svd.pipeline.unet.register_forward_pre_hook(lambda _, arguments: calls.append(arguments))
    assert svd(FRAMES, first, PATH, 5).shape == FRAMES.shape
    inputs, time, embeddings, time_ids = calls[0]
    sigma = float((4 * time).exp())
    assert len(calls) == 14 and sigma == pytest.approx(23.468, abs=2e-3)
    assert time_ids.flatten().tolist() == pytest.approx([6, 115, 0.02] * 2)
    with torch.no_grad():
        clean, condition = (vae.encode(each * 2 - 1).latent_dist.mode() for each in (FRAMES, first[None]))
    noisy = clean * vae.config.scaling_factor + sigma * torch.randn(
        clean.shape, generator=torch.Generator().manual_seed(5)
    )
    assert torch.allclose(inputs[:, :, :4], noisy / (sigma**2 + 1) ** 0.5, atol=1e-4)
    assert torch.allclose(inputs[1, :, 4:], condition, atol=1e-5)
    assert not inputs[0, :, 4:].any() and not embeddings[0].any() and embeddings[1].any()


def test_our_steps_equal_diffusers_own_scheduler_and_alpha_0_is_the_unpatched_model(svd):
    pipeline, calls, decoded = svd.pipeline, [], []
    pipeline.unet.register_forward_pre_hook(lambda _, arguments: calls.append(arguments))
    pipeline.vae.decoder.register_forward_pre_hook(lambda _, arguments: decoded.append(arguments[0]))
    svd.alpha = 0
    video = svd(FRAMES, FRAMES[0], PATH, 0)
    (inputs, _, embeddings, time_ids), scheduler = calls[0], pipeline.scheduler
    scheduler.set_timesteps(25)
    scheduler.set_begin_index(11)
    x, guidance = inputs[:1, :, :4] * (scheduler.sigmas[11] ** 2 + 1).sqrt(), torch.linspace(1, 2.5, 4).view(4, 1, 1, 1)
    with torch.no_grad():
        for time in scheduler.timesteps[11:]:
            scaled = torch.cat([scheduler.scale_model_input(x, time).expand(2, -1, -1, -1, -1), inputs[:, :, 4:]], 2)
            unguided, guided = pipeline.unet(scaled, time, embeddings, time_ids).sample
            x = scheduler.step((unguided + guidance * (guided - unguided))[None], time, x).prev_sample
    assert torch.allclose(decoded[0] * pipeline.vae.config.scaling_factor, x[0], atol=2e-3)
    with torch.no_grad():
        pictures = pipeline.decode_latents(x, len(FRAMES))[0].movedim(0, 1)
    assert torch.allclose(video, (pictures / 2 + 0.5).clamp(0, 1), atol=5e-3)


def test_only_the_last_stages_first_spatial_attention_is_patched_and_only_while_sampling(svd):
    def patched():
        return [name for name, each in svd.pipeline.unet.attn_processors.items() if isinstance(each, EpipolarProcessor)]

    def stop():
        assert patched() == ["up_blocks.1.attentions.0.transformer_blocks.0.attn1.processor"]
        raise KeyboardInterrupt

    svd.on_step = stop
    with pytest.raises(KeyboardInterrupt):
        svd(FRAMES, FRAMES[0], PATH, 0)
    assert patched() == []


def test_in_a_unet_of_svds_layout_the_first_output_to_change_is_block_9s(svd):
    from diffusers import UNetSpatioTemporalConditionModel

    narrow = {"block_out_channels": (32,) * 4, "num_attention_heads": 2, "cross_attention_dim": 16}
    unet = UNetSpatioTemporalConditionModel(
        **narrow, addition_time_embed_dim=8, projection_class_embeddings_input_dim=24
    )
    blocks = [block for stage in unet.up_blocks for block in getattr(stage, "attentions", stage.resnets)]
    svd.pipeline.unet, outputs = unet.eval(), []
    for block in blocks:
        block.register_forward_hook(lambda _, __, output: outputs.append(output[0]))

    def first_pass(alpha):
        outputs.clear()
        with pytest.raises(KeyboardInterrupt):
            SvdRefiner(svd.pipeline, alpha=alpha, on_step=mock.Mock(side_effect=KeyboardInterrupt))(
                frames, frames[0], PATH, 0
            )
        return list(outputs)

    frames = Room().render(PATH, (64, 128))[0]
    same = [torch.allclose(*pair, atol=1e-4) for pair in zip(first_pass(0), first_pass(0.9))]
    assert same == [True] * 9 + [False] * 3


def test_the_seed_and_the_cameras_decide_the_chunk(folders, device):
    svd = load_svd(folders[0], device)
    first, again, reseeded, moved = (
        svd(FRAMES.to(device), FRAMES[0].to(device), path, seed)
        for path, seed in ((PATH, 1), (PATH, 1), (PATH, 2), (parse_moves("pedestal up 0.1", 4), 1))
    )
    assert torch.equal(first, again) and first.isfinite().all()
    assert not torch.allclose(first, reseeded, atol=1e-3) and not torch.allclose(first, moved, atol=1e-3)


def test_the_inpainter_gets_the_mask_the_prompt_and_the_seed(folders, device):
    inpainter, calls = load_inpainter(folders[1], device, "a wall"), []
    inpainter.pipeline.unet.register_forward_pre_hook(lambda _, arguments: calls.append(arguments[0]))
    image, holes = FRAMES[0].to(device), torch.zeros(SIZE, dtype=torch.bool, device=device)
    holes[:, 32:] = True
    painted = inpainter(image, holes, 1)
    assert painted.shape == image.shape and len(calls) == 25
    assert torch.equal(calls[0][0, 4] > 0, holes[::8, ::8])
    assert torch.equal(painted, inpainter(image, holes, 1)) and not torch.equal(painted, inpainter(image, holes, 2))
    inpainter.prompt = "the sea"
    assert not torch.equal(painted, inpainter(image, holes, 1))


@pytest.mark.parametrize(
    ("given", "wanted", "unwanted"),
    [
        ((), "consistent coherent background scene outpainting", "blurry, low quality, distorted, artifacts"),
        (("", "people"), "", "people"),
    ],
)
def test_the_inpainter_is_guided_by_the_authors_prompts_unless_given_others(folders, given, wanted, unwanted):
    inpainter, contexts = load_inpainter(folders[1], torch.device("cpu"), *given), []
    inpainter.pipeline.unet.register_forward_pre_hook(
        lambda _, __, named: contexts.append(named["encoder_hidden_states"]), with_kwargs=True
    )
    inpainter(FRAMES[0], torch.ones(SIZE, dtype=torch.bool), 0)
    expected = [inpainter.pipeline.encode_prompt(text, "cpu", 1, False)[0] for text in (unwanted, wanted)]
    assert torch.equal(contexts[0], torch.cat(expected)) and not torch.equal(*contexts[0])


def test_the_inpainter_encodes_our_picture_and_returns_the_decoders(folders):
    inpainter, seen = load_inpainter(folders[1], torch.device("cpu")), {}
    vae, holes = inpainter.pipeline.vae, torch.zeros(SIZE, dtype=torch.bool)
    vae.encoder.register_forward_pre_hook(lambda _, arguments: seen.update(given=arguments[0][0] / 2 + 0.5))
    vae.decoder.register_forward_hook(lambda _, __, output: seen.update(made=output[0] / 2 + 0.5))
    holes[:, 32:] = True
    painted = inpainter(FRAMES[0], holes, 0)
    assert torch.allclose(seen["given"][:, ~holes], FRAMES[0][:, ~holes], atol=1e-5)
    assert torch.allclose(painted[:, holes], seen["made"].clamp(0, 1)[:, holes], atol=1e-5)


def test_a_model_that_cannot_be_had_or_patched_says_so(svd, tmp_path):
    with pytest.raises(DollyLoopError, match=r"Cannot load the video model .* give its folder"):
        load_svd(str(tmp_path), torch.device("cpu"))
    del svd.pipeline.unet.up_blocks[-1]
    with pytest.raises(DollyLoopError, match="no spatial attention"):
        SvdRefiner(svd.pipeline)
