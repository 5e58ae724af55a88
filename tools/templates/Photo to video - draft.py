from _parts import drafted, lifted, photo_and_path


def describe(t):
    t.note("""
        **One photo becomes a camera move.** Choose a photo and a move, and press Run. The first run downloads ZoeDepth.

        This is the draft tier: **no diffusion model runs**, and holes get the photo's own texture. It suits small
        moves, of up to about 10 degrees. For more, open the inpainted, SVD or Wan template.

        Frame Photo sets the size and the point to orbit. Camera Path sets the frame rate and the field of view.
    """)
    with t.group("1. Photo and path"):
        photo, path = photo_and_path(t, easing="in-out")
        framed = t.add("DollyLoopFramePhoto", photo=photo, path=path, borders="auto")
    with t.group("2. Scene"):
        view = lifted(t, t.add("DollyLoopLoadDepthModel"), framed["photo"], framed["path"])
        check = t.add("DollyLoopCheckPath", scene=view, path=view["path"])
        t.add("PreviewAny", "Holes and collisions", source=check)
        t.add("DollyLoopPreviewCameraPath", path=view["path"], scene=view)
    with t.group("3. Video"):
        drafted(t, "draft", view)
