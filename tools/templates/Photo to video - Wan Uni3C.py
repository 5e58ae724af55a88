from _parts import lifted, saved, wan_file, wan_models, wan_photo, wan_sampled, whole_shot

UNI3C = "https://huggingface.co/Kijai/WanVideo_comfy/resolve/main/Wan21_Uni3C_controlnet_fp16.safetensors"


def describe(t):
    t.note("""
        **Steer Wan's image-to-video model with the warp.** Uni3C takes the camera's move from the warped frames, and
        leaves Wan free to animate the scene. It follows the path less exactly than VACE does.

        It needs the 14B model, and takes up to 81 frames, or a loop of 73. Describe the scene in the prompt.
    """)
    with t.group("1. Models"):
        depth = t.add("DollyLoopLoadDepthModel")
        model, wan = wan_models(t, "wan2.1_i2v_480p_14B_fp16")
        vision = t.add("CLIPVisionLoader", clip_name=wan_file(t, "clip_vision", "clip_vision_h"))
        patch = t.add("ModelPatchLoader", "Uni3C", name=t.model("model_patches", UNI3C))
    with t.group("2. Photo, path and scene"):
        framed = wan_photo(t, degrees=30, frames=81)
        view = lifted(t, depth, framed["photo"], framed["path"])
    with t.group("3. Control video"):
        warp = t.add("DollyLoopSplatWarp", scene=view, path=view["path"], fill="grey", rim=0)
        control, shape = whole_shot(t, warp, warp["holes"])
    with t.group("4. Wan"):
        model = t.add(
            "WanUni3CControlnetApply", model=model, model_patch=patch, vae=wan["vae"], render_video=control["frames"]
        )
        seen = t.add("CLIPVisionEncode", clip_vision=vision, image=framed["first_frame"], crop="none")
        conditions = t.add(
            "WanImageToVideo", **wan, **shape, clip_vision_output=seen, start_image=framed["first_frame"]
        )
        frames = wan_sampled(t, model, conditions, wan["vae"])
    with t.group("5. Video"):
        saved(t, "wan_uni3c", t.add("DollyLoopWholeShotVideo", frames=frames, path=warp["path"]), warp["fps"])
