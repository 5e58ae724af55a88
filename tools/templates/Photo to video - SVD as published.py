from _parts import ended, inpainted, lifted, photo_and_path, refined, svd_models


def describe(t):
    t.note("""
        **CamTrol++ as its paper wires it**, on this pack's warp: every frame is inpainted on its own, only the last
        frame is remembered, and its histogram is matched to the photo's.

        It is here for comparison: the SVD template does about half the diffusion work.
    """)
    with t.group("1. Models"):
        depth, inpainting, svd = svd_models(t)
    with t.group("2. Photo and path"):
        photo, path = photo_and_path(t, degrees=60)
    with t.group("3. Each chunk: its last frame alone"):
        begin = t.add("DollyLoopChunkLoopBegin", photo=photo, path=path)
        matched = {"reference": begin["photo"], "method": "histogram"}
        first = t.add("DollyLoopLabAnchor", frames=begin["first_frame"], **matched)
        view = lifted(t, depth, first, begin["view_path"], scene=begin["scene"], role="replace")
    with t.group("4. Inpaint every frame"):
        warp = t.add("DollyLoopSplatWarp", scene=view, path=begin["path"])
        painted = inpainted(t, inpainting, warp["frames"], warp["holes"], begin["seed"])
        painted = t.add("DollyLoopLabAnchor", frames=painted, **matched)
    with t.group("5. Refine"):
        frames = refined(t, svd, begin, first, warp["path"], painted)
    with t.group("6. Join"):
        ended(t, "svd_as_published", begin, frames, view, mend_seams=False)
