from _parts import photo_and_path, saved, wan_file, wan_models, wan_sampled


def describe(t):
    t.note("""
        **Any path for Wan Fun Camera**, in place of its nine presets. This model was trained on cameras, so it needs no
        depth and no warp, but it follows the path only roughly. For an exact camera, use the VACE template.

        If the camera travels too far or too little, change Wan Camera's translation scale.
    """)
    with t.group("1. Models"):
        model, wan = wan_models(t, "wan2.1_fun_camera_v1.1_1.3B_bf16")
        vision = t.add("CLIPVisionLoader", clip_name=wan_file(t, "clip_vision", "clip_vision_h"))
    with t.group("2. Photo and path"):
        photo, path = photo_and_path(t, degrees=30, frames=81, fps=16, easing="in-out")
        camera = t.add("DollyLoopWanCamera", path=path, width=832, height=480)
    with t.group("3. Wan"):
        conditions = t.add(
            "WanCameraImageToVideo",
            **wan,
            **{name: camera[name] for name in ("width", "height", "length")},
            clip_vision_output=t.add("CLIPVisionEncode", clip_vision=vision, image=photo, crop="none"),
            start_image=photo,
            camera_conditions=camera,
        )
        frames = wan_sampled(t, model, conditions, wan["vae"])
    with t.group("4. Video"):
        saved(t, "wan_fun_camera", frames, camera["fps"])
