"""Groups of nodes that the photo templates share."""

from dollyloop.core.models.inpaint import DEFAULT_NEGATIVE_PROMPT, DEFAULT_PROMPT

_WAN = "https://huggingface.co/Comfy-Org/Wan_2.1_ComfyUI_repackaged/resolve/main/split_files"


def photo_and_path(t, degrees=12, **settings):
    photo = t.add("LoadImage", "Photo", image="example.png")
    return photo, t.add("DollyLoopCameraPath", move="orbit left", move__degrees=degrees, **settings)


def lifted(t, depth_model, image, path, **more):
    """Add View, with the depth that it needs."""
    depth = t.add("DollyLoopEstimateDepth", depth_model=depth_model, image=image)
    return t.add("DollyLoopAddView", image=image, depth=depth, path=path, **more)


def checked(t, depth_model, photo, path, **limits):
    """The path with its subject, once its holes and collisions have been reported."""
    t.column()
    framed = t.add("DollyLoopFramePhoto", "Frame Photo, for the subject", photo=photo, path=path)
    view = lifted(t, depth_model, framed["photo"], framed["path"])
    check = t.add("DollyLoopCheckPath", scene=view, path=framed["path"], **limits)
    t.add("PreviewAny", "Holes and collisions", source=check)
    return check["path"]


def saved(t, name, frames, fps):
    t.add("SaveVideo", video=t.add("CreateVideo", images=frames, fps=fps), filename_prefix=f"video/{name}")


def ended(t, name, begin, frames, scene):
    end = t.add("DollyLoopChunkLoopEnd", loop=begin, frames=frames, scene=scene)
    saved(t, name, end["frames"], end["fps"])


def frame_of(begin):
    return {"width": begin["width"], "height": begin["height"]}


def svd_models(t):
    """The depth model, the inpainter with its two prompts, and SVD."""
    hub = "https://huggingface.co/{}/resolve/main/{}".format
    depth = t.add("DollyLoopLoadDepthModel")
    file = hub("stable-diffusion-v1-5/stable-diffusion-inpainting", "sd-v1-5-inpainting.ckpt")
    inpainter = t.add("CheckpointLoaderSimple", "Inpainting model", ckpt_name=t.model("checkpoints", file))
    file = hub("stabilityai/stable-video-diffusion-img2vid", "svd.safetensors")
    svd = t.add("ImageOnlyCheckpointLoader", "SVD", ckpt_name=t.model("checkpoints", file))
    prompts = {
        "positive": t.add("CLIPTextEncode", "Inpainting prompt", clip=inpainter["CLIP"], text=DEFAULT_PROMPT),
        "negative": t.add("CLIPTextEncode", "Not wanted", clip=inpainter["CLIP"], text=DEFAULT_NEGATIVE_PROMPT),
    }
    return depth, (inpainter, prompts), svd


def inpainted(t, inpainting, images, holes, seed):
    inpainter, prompts = inpainting
    masked = t.add(
        "InpaintModelConditioning", **prompts, vae=inpainter["VAE"], pixels=images, mask=holes, noise_mask=True
    )
    sampled = t.add(
        "KSampler",
        "Inpaint",
        model=inpainter,
        seed=seed,
        steps=25,
        cfg=7.5,
        positive=masked["positive"],
        negative=masked["negative"],
        latent_image=masked["latent"],
    )
    return t.add("VAEDecode", samples=sampled, vae=inpainter["VAE"])


def refined(t, svd, begin, first, path, frames):
    """SVD from step 11 of 25, which is sigma 23.468. Its fps widget is the paper's fps_id plus 1."""
    model = t.add("DollyLoopEpipolarAttention", model=t.add("VideoLinearCFGGuidance", model=svd, min_cfg=1), path=path)
    conditions = t.add(
        "SVD_img2vid_Conditioning",
        clip_vision=svd["CLIP_VISION"],
        init_image=first,
        vae=svd["VAE"],
        **frame_of(begin),
        video_frames=begin["length"],
        motion_bucket_id=115,
        fps=7,
    )
    schedule = t.add("KarrasScheduler", steps=25, sigma_max=700, sigma_min=0.002, rho=7)
    sampled = t.add(
        "SamplerCustom",
        "Refine",
        sigmas=t.add("SplitSigmas", "Start at step 11", sigmas=schedule, step=11)["low_sigmas"],
        sampler=t.add("KSamplerSelect", sampler_name="euler"),
        latent_image=t.add("VAEEncode", pixels=frames, vae=svd["VAE"]),
        model=model,
        noise_seed=begin["seed"],
        cfg=2.5,
        positive=conditions["positive"],
        negative=conditions["negative"],
    )
    return t.add("VAEDecode", samples=sampled, vae=svd["VAE"])


def wan_file(t, directory, name):
    return t.model(directory, f"{_WAN}/{directory}/{name}.safetensors")


def wan_models(t, name):
    """The model, and the prompts and VAE as the inputs of Wan's conditioning nodes."""
    model = t.add("UNETLoader", unet_name=wan_file(t, "diffusion_models", name))
    model = t.add("ModelSamplingSD3", model=model, shift=8)
    clip = t.add("CLIPLoader", clip_name=wan_file(t, "text_encoders", "umt5_xxl_fp8_e4m3fn_scaled"), type="wan")
    return model, {
        "vae": t.add("VAELoader", vae_name=wan_file(t, "vae", "wan_2.1_vae")),
        "positive": t.add("CLIPTextEncode", "Describe the scene", clip=clip, text="The camera glides past the scene."),
        "negative": t.add("CLIPTextEncode", "Not wanted", clip=clip, text="blurry, distorted, flickering, subtitles"),
    }


def wan_sampled(t, model, conditions, vae, seed=0):
    sampled = t.add(
        "KSampler",
        model=model,
        seed=seed,
        steps=20,
        cfg=6,
        sampler_name="uni_pc",
        scheduler="simple",
        positive=conditions["positive"],
        negative=conditions["negative"],
        latent_image=conditions["latent"],
    )
    return t.add("VAEDecode", samples=sampled, vae=vae)
