from _parts import lifted, saved


def describe(t):
    t.note("""
        **Move through a photo with a camera from Blender, Nuke, COLMAP or nerfstudio.** Upload the file, choose a
        photo, and press **Show the path**. If the move is too large, raise **focus**.

        Run saves a draft, in which **no diffusion model runs**, and a folder for Gaussian-splat trainers. For a
        dataset with new detail in it, put Save 3D Dataset after Chunk Loop End in the SVD or Wan template.
    """)
    with t.group("1. Camera file and photo"):
        path = t.add("DollyLoopLoadCameraPath", file="", frames=53)
        t.column()
        framed = t.add("DollyLoopFramePhoto", photo=t.add("LoadImage", "Photo", image="example.png"), path=path)
    with t.group("2. Scene"):
        view = lifted(t, t.add("DollyLoopLoadDepthModel"), framed["photo"], framed["path"])
        t.column()
        t.add("DollyLoopPreviewCameraPath", path=view["path"], scene=view)
    with t.group("3. Video and dataset"):
        filled = t.add("DollyLoopFillHoles", scene=view, path=view["path"])
        warp = t.add("DollyLoopSplatWarp", scene=filled, path=view["path"])
        t.add("DollyLoopSaveDataset", frames=warp["frames"], path=view["path"], scene=filled)
        t.column()
        saved(t, "camera_file", warp["frames"], warp["fps"])
