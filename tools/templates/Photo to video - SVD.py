from _parts import chunk_scene, ended, grown, photo_and_path, refined, svd_models


def describe(t):
    t.note("""
        **A long move in small steps.** Groups 3 to 6 run once for each chunk of at most 15 degrees: inpaint what it
        uncovers, warp the scene, refine with SVD, and hold the colours to the scene.

        Chunk Loop Begin sets the subject, the size and the seed. Group 3 reports each chunk's holes, and any
        collision, before sampling starts.
    """)
    with t.group("1. Models"):
        depth, inpainting, svd = svd_models(t)
    with t.group("2. Photo and path"):
        photo, path = photo_and_path(t, degrees=60)
    with t.group("3. Each chunk: its scene, and a check"):
        begin = t.add("DollyLoopChunkLoopBegin", photo=photo, path=path)
        scene = chunk_scene(t, depth, begin)
    with t.group("4. Inpaint what it uncovers"):
        scene = grown(t, depth, inpainting, scene, begin["path"], seed=begin["seed"])
    with t.group("5. Warp and refine"):
        warp = t.add("DollyLoopSplatWarp", scene=scene, path=begin["path"])
        frames = refined(t, svd, begin, begin["first_frame"], warp["path"], warp["frames"])
    with t.group("6. Anchor and join"):
        frames = t.add("DollyLoopLabAnchor", frames=frames, reference=warp["frames"], holes=warp["holes"])
        ended(t, "svd", begin, frames, scene)
