from _parts import VACE, grown, inpainter_and_prompts, lifted, saved, wan_models, wan_photo, wan_sampled, whole_shot


def describe(t):
    t.note("""
        **Plan the whole shot, then draw it in one pass.** The scene is inpainted along the whole path and rendered as
        one control video. Wan VACE redraws what was made up, in overlapping windows, with the photo as its reference.

        Any length works, and nothing is fed back to drift. Turn on Camera Path's **loop** for a video that repeats.
        Describe the scene in the prompts. The 1.3B model wants about 832x480.
    """)
    with t.group("1. Models"):
        depth, inpainting = t.add("DollyLoopLoadDepthModel"), inpainter_and_prompts(t)
        model, wan = wan_models(t, VACE)
    with t.group("2. Photo, path and scene"):
        framed = wan_photo(t, degrees=45, frames=129)
        view = lifted(t, depth, framed["photo"], framed["path"])
    with t.group("3. Inpaint what the path uncovers"):
        scene = grown(t, depth, inpainting, view, view["path"])
    with t.group("4. One control video"):
        warp = t.add("DollyLoopSplatWarp", scene=scene, path=view["path"], fill="grey")
        masks = t.add(
            "MaskComposite",
            "Holes, and what was made up",
            destination=warp["holes"],
            source=warp["invented"],
            operation="or",
        )
        control, shape = whole_shot(t, warp, masks)
    with t.group("5. Wan"):
        # A window holds the reference and 81 frames.
        model = t.add("WanContextWindowsManual", model=model, context_length=85, retain_first_frame=True)
        videos = {"control_video": control["frames"], "control_masks": control["masks"]}
        conditions = t.add("WanVaceToVideo", **wan, **shape, **videos, reference_image=framed["first_frame"])
        frames = wan_sampled(t, model, conditions, wan["vae"], trim=conditions["trim_latent"])
    with t.group("6. Video"):
        frames = t.add("DollyLoopWholeShotVideo", frames=frames, path=warp["path"])
        frames = t.add("DollyLoopLabAnchor", frames=frames, reference=warp["frames"], holes=warp["holes"])
        saved(t, "wan_whole_shot", frames, warp["fps"])
