from _parts import grown, inpainter_and_prompts, lifted, photo_and_path, saved


def describe(t):
    t.note("""
        **A larger move with no video model.** Group 4 inpaints the few views that show what the path uncovers, and
        adds them to the scene. The video is then only rendered, so it is sharp at any size and cannot flicker.

        Any inpainting graph fits between Inpaint Loop Begin and End. Frame Photo sets the size and the point to orbit.

        To use your own picture of what the subject hides, give it to a second Add View with the role `clean plate`.
    """)
    with t.group("1. Models"):
        depth, inpainting = t.add("DollyLoopLoadDepthModel"), inpainter_and_prompts(t)
    with t.group("2. Photo and path"):
        photo, path = photo_and_path(t, degrees=30, easing="in-out")
        framed = t.add("DollyLoopFramePhoto", photo=photo, path=path)
    with t.group("3. Scene, and a check"):
        view = lifted(t, depth, framed["photo"], framed["path"])
        camera = t.add("DollyLoopFarthestView", scene=view, path=view["path"])
        worst = t.add("DollyLoopSplatWarp", scene=view, path=camera, fill="grey")
        t.add("PreviewImage", "The view with most holes", images=worst)
    with t.group("4. Inpaint what the path uncovers"):
        scene = grown(t, depth, inpainting, view, view["path"])
    with t.group("5. Video"):
        scene = t.add("DollyLoopFillHoles", "Fill the last slivers", scene=scene, path=view["path"])
        warp = t.add("DollyLoopSplatWarp", scene=scene, path=view["path"])
        saved(t, "inpainted", warp["frames"], warp["fps"])
