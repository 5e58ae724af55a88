from _parts import drafted, photo_and_path

MOGE = "https://huggingface.co/Comfy-Org/MoGe/resolve/main/geometry_estimation/moge_2_vitl_normal_fp16.safetensors"


def describe(t):
    t.note("""
        **The draft, on ComfyUI's own MoGe.** Besides the depth, MoGe finds the sky and the photo's lens. **No diffusion
        model runs**, and holes get the photo's own texture.

        The two MoGe nodes fit wherever another template has Load Depth Model and Estimate Depth.
    """)
    with t.group("1. Photo and path"):
        photo, path = photo_and_path(t, easing="in-out")
        framed = t.add("DollyLoopFramePhoto", photo=photo, path=path, borders="auto")
    with t.group("2. Scene"):
        model = t.add("LoadMoGeModel", model_name=t.model("geometry_estimation", MOGE))
        geometry = t.add("MoGeInference", moge_model=model, image=framed["photo"])
        view = t.add("DollyLoopAddView", image=framed["photo"], depth=geometry, path=framed["path"])
    with t.group("3. Video"):
        drafted(t, "draft_moge", view)
