"""Groups of nodes that the photo templates share."""

from dollyloop.core.models import inpaint
from dollyloop.core.models import svd as paper

_HUB = "https://huggingface.co/{}/resolve/main/{}"
_WAN = "https://huggingface.co/Comfy-Org/Wan_2.1_ComfyUI_repackaged/resolve/main/split_files"
VACE = "wan2.1_vace_1.3B_fp16"
# Wan's own, as ComfyUI's templates for it have it: against overexposure, stillness, blur, subtitles and bad anatomy.
_WAN_NEGATIVE_PROMPT = (
    "色调艳丽，过曝，静态，细节模糊不清，字幕，风格，作品，画作，画面，静止，整体发灰，最差质量，低质量，"  # noqa: RUF001
    "JPEG压缩残留，丑陋的，残缺的，多余的手指，画得不好的手部，画得不好的脸部，畸形的，毁容的，"  # noqa: RUF001
    "形态畸形的肢体，手指融合，静止不动的画面，杂乱的背景，三条腿，背景人很多，倒着走"  # noqa: RUF001
)


def photo_and_path(t, degrees=12, **settings):
    photo = t.add("LoadImage", "Photo", image="example.png")
    return photo, t.add("DollyLoopCameraPath", move="orbit left", move__degrees=degrees, **settings)


def lifted(t, depth_model, image, path, **more):
    """Add View, with the depth that it needs."""
    depth = t.add("DollyLoopEstimateDepth", depth_model=depth_model, image=image)
    return t.add("DollyLoopAddView", image=image, depth=depth, path=path, **more)


def chunk_scene(t, depth_model, begin):
    """The scene that a chunk starts with. In the first, the whole shot's holes and collisions are reported."""
    view = lifted(t, depth_model, begin["view_image"], begin["view_path"], scene=begin["scene"])
    check = t.add("DollyLoopCheckChunks", loop=begin, scene=view)
    t.add("PreviewAny", "Holes and collisions", source=check["report"])
    return check


def saved(t, name, frames, fps):
    t.add("SaveVideo", video=t.add("CreateVideo", images=frames, fps=fps), filename_prefix=f"video/{name}")


def drafted(t, name, view):
    filled = t.add("DollyLoopFillHoles", scene=view, path=view["path"])
    warp = t.add("DollyLoopSplatWarp", scene=filled, path=view["path"])
    saved(t, name, warp["frames"], warp["fps"])


def ended(t, name, begin, frames, scene, mend_seams=True):
    end = t.add("DollyLoopChunkLoopEnd", loop=begin, frames=frames, scene=scene, mend_seams=mend_seams)
    saved(t, name, end["frames"], end["fps"])


def frame_of(begin):
    return {"width": begin["width"], "height": begin["height"]}


def inpainter_and_prompts(t):
    file = _HUB.format(inpaint.DEFAULT_INPAINTER, "sd-v1-5-inpainting.ckpt")
    inpainter = t.add("CheckpointLoaderSimple", "Inpainting model", ckpt_name=t.model("checkpoints", file))
    clip = inpainter["CLIP"]
    return inpainter, {
        "positive": t.add("CLIPTextEncode", "Inpainting prompt", clip=clip, text=inpaint.DEFAULT_PROMPT),
        "negative": t.add("CLIPTextEncode", "Not to inpaint", clip=clip, text=inpaint.DEFAULT_NEGATIVE_PROMPT),
    }


def svd_models(t):
    """The depth model, the inpainter with its two prompts, and SVD."""
    depth, inpainting = t.add("DollyLoopLoadDepthModel"), inpainter_and_prompts(t)
    file = t.model("checkpoints", _HUB.format(paper.DEFAULT_SVD, "svd.safetensors"))
    return depth, inpainting, t.add("ImageOnlyCheckpointLoader", "SVD", ckpt_name=file)


def inpainted(t, inpainting, images, holes, seed):
    inpainter, prompts = inpainting
    masked = t.add(
        "InpaintModelConditioning", **prompts, vae=inpainter["VAE"], pixels=images, mask=holes, noise_mask=False
    )
    sampled = t.add(
        "KSampler",
        "Inpaint",
        model=inpainter,
        seed=seed,
        steps=inpaint.STEPS,
        cfg=inpaint.GUIDANCE,
        sampler_name="euler",
        scheduler="simple",
        positive=masked["positive"],
        negative=masked["negative"],
        latent_image=masked["latent"],
    )
    return t.add("VAEDecode", samples=sampled, vae=inpainter["VAE"])


def grown(t, depth_model, inpainting, scene, path, **seed):
    """The scene with what the path uncovers inpainted."""
    begin = t.add("DollyLoopInpaintLoopBegin", scene=scene, path=path, **seed)
    painted = inpainted(t, inpainting, begin["image"], begin["holes"], begin["seed"])
    depth = t.add("DollyLoopEstimateDepth", depth_model=depth_model, image=painted)
    return t.add("DollyLoopInpaintLoopEnd", loop=begin, image=painted, depth=depth)


def refined(t, svd, begin, first, path, frames):
    """SVD as the command runs it. Its fps widget is the paper's fps_id plus 1."""
    model = t.add("VideoLinearCFGGuidance", model=svd, min_cfg=paper.GUIDANCE[0])
    model = t.add("DollyLoopEpipolarAttention", model=model, path=path)
    conditions = t.add(
        "SVD_img2vid_Conditioning",
        clip_vision=svd["CLIP_VISION"],
        init_image=first,
        vae=svd["VAE"],
        **frame_of(begin),
        video_frames=begin["length"],
        motion_bucket_id=paper.MOTION_BUCKET,
        fps=paper.FPS_ID + 1,
    )
    schedule = t.add(
        "KarrasScheduler", steps=paper.STEPS, sigma_max=paper.SIGMA_MAX, sigma_min=paper.SIGMA_MIN, rho=paper.RHO
    )
    sampled = t.add(
        "SamplerCustom",
        "Refine",
        sigmas=t.add("SplitSigmas", "Start part of the way", sigmas=schedule, step=paper.FIRST_STEP)["low_sigmas"],
        sampler=t.add("KSamplerSelect", sampler_name="euler"),
        latent_image=t.add("VAEEncode", pixels=frames, vae=svd["VAE"]),
        model=model,
        noise_seed=begin["seed"],
        cfg=paper.GUIDANCE[1],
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
        "negative": t.add("CLIPTextEncode", "Not wanted", clip=clip, text=_WAN_NEGATIVE_PROMPT),
    }


def wan_photo(t, **move):
    """Frame Photo at the size and the rate that Wan's 480p models were trained at."""
    photo, path = photo_and_path(t, **move, fps=16, easing="in-out")
    return t.add("DollyLoopFramePhoto", photo=photo, path=path, width=832, height=480, multiple=16)


def whole_shot(t, warp, masks):
    """Whole Shot Control, and its shape as the inputs of Wan's conditioning nodes."""
    control = t.add("DollyLoopWholeShotControl", frames=warp["frames"], masks=masks, path=warp["path"])
    return control, frame_of(control) | {"length": control["length"]}


def wan_sampled(t, model, conditions, vae, seed=0, trim=None):
    """As ComfyUI's own Wan templates, but with `euler`: their `uni_pc` is reported to spoil the picture on Macs."""
    sampled = t.add(
        "KSampler",
        model=model,
        seed=seed,
        steps=20,
        cfg=6,
        sampler_name="euler",
        scheduler="simple",
        positive=conditions["positive"],
        negative=conditions["negative"],
        latent_image=conditions["latent"],
    )
    if trim:
        sampled = t.add("TrimVideoLatent", "Drop the reference", samples=sampled, trim_amount=trim)
    return t.add("VAEDecode", samples=sampled, vae=vae)
