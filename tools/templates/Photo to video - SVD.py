from _parts import checked, ended, inpainted, lifted, photo_and_path, refined, svd_models


def describe(t):
    t.note("""
        **A long move in small steps.** Groups 3 to 6 run once for each chunk of at most 15 degrees: warp the scene,
        inpaint its farthest view once, warp again, refine with SVD, and hold the colours to the scene.

        Frame Photo sets the subject, and Chunk Loop Begin the size and the seed. Group 2 reports each chunk's holes,
        and any collision, before sampling starts.
    """)
    with t.group("1. Models"):
        depth, inpainting, svd = svd_models(t)
    with t.group("2. Photo, path and a check"):
        photo, path = photo_and_path(t, degrees=60)
        path = checked(t, depth, photo, path)
    with t.group("3. Each chunk: its scene"):
        begin = t.add("DollyLoopChunkLoopBegin", photo=photo, path=path)
        view = lifted(t, depth, begin["view_image"], begin["path"], scene=begin["scene"])
    with t.group("4. Inpaint once"):
        camera = t.add("DollyLoopFarthestView", scene=view, path=view["path"])
        far = t.add("DollyLoopSplatWarp", scene=view, path=camera)
        painted = inpainted(t, inpainting, far["frames"], far["holes"], begin["seed"])
        painted = t.add("DollyLoopLabAnchor", frames=painted, reference=far["frames"], holes=far["holes"])
        scene = lifted(t, depth, painted, camera, scene=view)
    with t.group("5. Warp and refine"):
        warp = t.add("DollyLoopSplatWarp", scene=scene, path=view["path"])
        frames = refined(t, svd, begin, begin["first_frame"], view["path"], warp["frames"])
    with t.group("6. Anchor and join"):
        frames = t.add("DollyLoopLabAnchor", frames=frames, reference=warp["frames"], holes=warp["holes"])
        ended(t, "svd", begin, frames, scene)
