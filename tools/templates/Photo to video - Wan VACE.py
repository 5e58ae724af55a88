from _parts import VACE, chunk_scene, ended, frame_of, photo_and_path, wan_models, wan_sampled


def describe(t):
    t.note("""
        **Wan fills the warp.** VACE takes the warped frames and their holes as its control, so the camera follows
        your path and Wan draws what it uncovers.

        A move of up to 81 frames and 45 degrees is one chunk. A longer one repeats groups 3 to 5 and remembers the
        scene; the whole shot template plans it all first instead. Describe the scene in the prompt. The 1.3B model
        wants about 832x480.
    """)
    with t.group("1. Models"):
        depth = t.add("DollyLoopLoadDepthModel")
        model, wan = wan_models(t, VACE)
    with t.group("2. Photo and path"):
        photo, path = photo_and_path(t, degrees=30, frames=81, fps=16, easing="in-out")
    with t.group("3. Each chunk: a check, and the warp"):
        limits = {"length": 81, "max_degrees": 45, "max_travel": 0.75, "max_rise": 0.45}
        begin = t.add("DollyLoopChunkLoopBegin", photo=photo, path=path, width=832, height=480, multiple=16, **limits)
        view = chunk_scene(t, depth, begin)
        warp = t.add("DollyLoopSplatWarp", scene=view, path=begin["path"], fill="grey")
    with t.group("4. Wan"):
        control = {"control_video": warp["frames"], "control_masks": warp["holes"]}
        conditions = t.add("WanVaceToVideo", **wan, **frame_of(begin), length=begin["length"], **control)
        frames = wan_sampled(t, model, conditions, wan["vae"], begin["seed"])
    with t.group("5. Anchor and join"):
        frames = t.add("DollyLoopLabAnchor", frames=frames, reference=warp["frames"], holes=warp["holes"])
        ended(t, "wan_vace", begin, frames, view)
