from _parts import lifted, photo_and_path


def describe(t):
    t.note("""
        **Save the warp for another tool.** Run writes three folders of PNGs: the frames with grey holes, the masks of
        those holes, and the depth, in which near is white. **No diffusion model runs.**

        Splat Warp's **rim** widens the masks. Frame Photo sets the size, here in multiples of 16, as Wan wants it.
    """)
    with t.group("1. Photo and path"):
        photo, path = photo_and_path(t, degrees=30, frames=81, fps=16, easing="in-out")
        framed = t.add("DollyLoopFramePhoto", photo=photo, path=path, multiple=16)
    with t.group("2. Warp"):
        view = lifted(t, t.add("DollyLoopLoadDepthModel"), framed["photo"], framed["path"])
        warp = t.add("DollyLoopSplatWarp", scene=view, path=view["path"], fill="grey")
        masks = t.add("MaskToImage", mask=warp["holes"])
    with t.group("3. Save"):
        for name, images in {"frames": warp["frames"], "masks": masks, "depth": warp["depth"]}.items():
            t.add("SaveImage", name.capitalize(), images=images, filename_prefix=f"control/{name}/{name}")
