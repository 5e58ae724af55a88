"""Depth, SVD and inpainting models of the real architectures, tiny and random, saved as the hub would serve them."""

import json

import torch


def save_depth_model(folder, kind="relative"):
    import transformers as hf

    torch.manual_seed(0)
    backbone = hf.Dinov2Config(
        hidden_size=16,
        num_hidden_layers=4,
        num_attention_heads=2,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    sizes = {"reassemble_hidden_size": 16, "neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 8, "head_hidden_size": 8}
    config = hf.DepthAnythingConfig(
        backbone_config=backbone, depth_estimation_type=kind, initializer_range=0.1, **sizes
    )
    network = hf.DepthAnythingForDepthEstimation(config)
    torch.nn.init.constant_(network.head.conv3.bias, 1)
    network.save_pretrained(folder)
    hf.DPTImageProcessor(size={"height": 28, "width": 28}).save_pretrained(folder)
    return folder


def _vae_blocks():
    return {"block_out_channels": (32,) * 4, "down_block_types": ("DownEncoderBlock2D",) * 4, "layers_per_block": 1}


def save_svd(folder):
    import diffusers
    import transformers as hf

    torch.manual_seed(0)
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    diffusers.StableVideoDiffusionPipeline(
        vae=diffusers.AutoencoderKLTemporalDecoder(**_vae_blocks()),
        image_encoder=hf.CLIPVisionModelWithProjection(hf.CLIPVisionConfig(**vision, projection_dim=16)),
        unet=diffusers.UNetSpatioTemporalConditionModel(
            block_out_channels=(32, 32),
            down_block_types=("CrossAttnDownBlockSpatioTemporal", "DownBlockSpatioTemporal"),
            up_block_types=("UpBlockSpatioTemporal", "CrossAttnUpBlockSpatioTemporal"),
            layers_per_block=1,
            num_attention_heads=2,
            cross_attention_dim=16,
            addition_time_embed_dim=8,
            projection_class_embeddings_input_dim=24,
        ),
        scheduler=diffusers.EulerDiscreteScheduler(  # as the released model's
            **{"prediction_type": "v_prediction", "timestep_type": "continuous", "timestep_spacing": "leading"},
            **{"use_karras_sigmas": True, "sigma_min": 0.002, "sigma_max": 700.0, "steps_offset": 1},
        ),
        feature_extractor=hf.CLIPImageProcessor(),
    ).save_pretrained(folder)
    return folder


def save_inpainter(folder):
    import diffusers
    import transformers as hf

    torch.manual_seed(0)
    folder.mkdir(exist_ok=True)
    letters = [chr(code) + end for code in range(33, 127) for end in ("", "</w>")]
    words = {word: index for index, word in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    (folder / "vocab.json").write_text(json.dumps(words))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    text = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    diffusers.StableDiffusionInpaintPipeline(
        vae=diffusers.AutoencoderKL(**_vae_blocks(), up_block_types=("UpDecoderBlock2D",) * 4),
        text_encoder=hf.CLIPTextModel(hf.CLIPTextConfig(**text, vocab_size=len(words), bos_token_id=0, eos_token_id=1)),
        tokenizer=hf.CLIPTokenizer.from_pretrained(folder, model_max_length=77),
        unet=diffusers.UNet2DConditionModel(
            sample_size=64,
            in_channels=9,
            block_out_channels=(32,),
            down_block_types=("CrossAttnDownBlock2D",),
            up_block_types=("CrossAttnUpBlock2D",),
            layers_per_block=1,
            cross_attention_dim=16,
        ),
        scheduler=diffusers.DDIMScheduler(
            beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", steps_offset=1, clip_sample=False
        ),
        **{"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False},
    ).save_pretrained(folder)
    return folder
