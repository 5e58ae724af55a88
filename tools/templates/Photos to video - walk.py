from _parts import saved


def describe(t):
    t.note("""
        **Several photos of one place become one camera move.** Choose photos that overlap, and press Run. Join Photos
        grows a socket for each further one, up to 30. The first run downloads ZoeDepth; no diffusion model runs.

        To shoot them, take a step or two between photos, turn less than 20 degrees, and keep two thirds of each
        picture in the next. Their order and their sizes do not matter.

        Walk Through can hold, ease and loop. Any other path works on the scene too, and starts at the first photo.
    """)
    with t.group("1. Photos"):
        photos = {f"photos__photo{index}": t.add("LoadImage", "Photo", image="example.png") for index in range(3)}
    with t.group("2. Scene and path"):
        scene = t.add("DollyLoopJoinPhotos", **photos, depth_model=t.add("DollyLoopLoadDepthModel"))
        path = t.add("DollyLoopWalkThrough", scene=scene, ease="in-out")
        t.add("DollyLoopPreviewCameraPath", path=path, scene=scene)
    with t.group("3. Video"):
        warp = t.add("DollyLoopSplatWarp", scene=t.add("DollyLoopFillHoles", scene=scene, path=path), path=path)
        saved(t, "walk", warp["frames"], warp["fps"])
