from _parts import saved


def describe(t):
    t.note("""
        **Draw a camera move by hand.** Choose a photo, and press **Load photo** in the editor. The first run downloads
        ZoeDepth.

        Drag the keys on the left, or the picture on the right. Pink stripes are what the photo never saw. Press Run
        for a draft, in which **no diffusion model runs**.

        For larger moves, give this path to the SVD or Wan template.
    """)
    with t.group("1. Photo"):
        photo = t.add("LoadImage", "Photo", image="example.png")
        depth = t.add("DollyLoopEstimateDepth", depth_model=t.add("DollyLoopLoadDepthModel"), image=photo)
    with t.group("2. Draw the move"):
        path = t.add("DollyLoopCameraKeyframes", photo=photo, depth=depth)
    with t.group("3. Video"):
        framed = t.add("DollyLoopFramePhoto", photo=photo, path=path)
        view = t.add("DollyLoopAddView", image=framed["photo"], depth=depth, path=framed["path"])
        filled = t.add("DollyLoopFillHoles", scene=view, path=view["path"])
        warp = t.add("DollyLoopSplatWarp", scene=filled, path=view["path"])
        t.column()
        saved(t, "keyframes", warp["frames"], warp["fps"])
