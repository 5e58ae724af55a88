from _stitching import finish_loop, stitched


def describe(t):
    t.note("""
        # Stitch from a photo
        The camera starts in your photo, walks a circle through rooms that the model invents, and comes back to it.

        - The model knows homes and gardens, and uses the photo's central square.
        - For more photos, chain another **Pin Photo** with another frame number. Keep them a dozen frames apart.
        - A panorama needs no depth: delete the two depth nodes to skip that download.
    """)
    with t.group("1. Photo and path"):
        photo = t.add("LoadImage", image="example.png")
        depth_model = t.add("DollyLoopLoadDepthModel")
        t.column()
        depth = t.add("DollyLoopEstimateDepth", depth_model=depth_model, image=photo)
        photos = t.add("DollyLoopPinPhoto", image=photo, depth=depth)
        path = t.add("DollyLoopCameraPath", move="circle")
    with t.group("2. Stitch"):
        video = stitched(t, path, photos=photos)
    finish_loop(t, video, "photo_walk", 3)
