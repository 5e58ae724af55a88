"""What the stitching templates share."""

HUB = "https://huggingface.co"
DFOT = f"{HUB}/kiwhansong/DFoT/resolve/main/pretrained_models/DFoT_RE10K.ckpt"
FILM = f"{HUB}/Comfy-Org/frame_interpolation/resolve/main/frame_interpolation/film_net_fp16.safetensors"
ESRGAN = f"{HUB}/Comfy-Org/Real-ESRGAN_repackaged/resolve/main/RealESRGAN_x4plus.safetensors"
SAMPLER_SIZE = (400, 540)  # with room for the live preview


def load_dfot(t):
    return t.add("DollyLoopLoadDFoT", model_name=t.model("diffusion_models", DFOT))


def stitched(t, path, **photos):
    windows = t.add("DollyLoopWindowScheduler", path=path)
    t.column()
    model, step = load_dfot(t), t.add("DollyLoopOmniGuidedStep")
    t.column()
    return t.add("DollyLoopStitchSampler", None, SAMPLER_SIZE, model=model, windows=windows, step=step, **photos)


def finish_loop(t, video, name, number):
    """The model's few, small frames become a smooth, large loop. They are saved first, in case that fails."""
    with t.group(f"{number}. In-between frames, across the seam too"):
        frames = t.add("SaveImage", "Keep the model's frames", images=video, filename_prefix=f"{name}/frame")
        t.column()
        factor = t.add("PrimitiveInt", "Frames for each frame", value=4)
        first = t.add("ImageFromBatch", "The first frame", image=video)
        count = t.add("GetImageSize", image=video)["batch_size"]
        interpolator = t.add("FrameInterpolationModelLoader", model_name=t.model("frame_interpolation", FILM))
        t.column()
        closed = t.add("BatchImagesNode", "Add it after the last", images__image0=frames, images__image1=first)
        length = t.add("ComfyMathExpression", "New frame count", expression="a * b", values__a=count, values__b=factor)
        fps = t.add(
            "ComfyMathExpression", "New frame rate", expression="a * b", values__a=video["fps"], values__b=factor
        )
        t.column()
        smooth = t.add("FrameInterpolate", interp_model=interpolator, images=closed, multiplier=factor)
        loop = t.add("ImageFromBatch", "Drop the repeated frame", image=smooth, length=length["INT"])
    with t.group(f"{number + 1}. Upscale and save"):
        upscaler = t.add("UpscaleModelLoader", model_name=t.model("upscale_models", ESRGAN))
        large = t.add("ImageUpscaleWithModel", upscale_model=upscaler, image=loop)
        film = t.add("CreateVideo", images=large, fps=fps["FLOAT"])
        t.column()
        t.add("SaveVideo", video=film, filename_prefix=f"video/{name}")
