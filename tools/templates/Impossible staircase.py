from _stitching import finish_loop, stitched


def describe(t):
    t.note("""
        # Impossible staircase
        The camera climbs two storeys and arrives where it started, so the video climbs for ever.

        - The path declares that its end meets its start, and the Window Scheduler joins them.
        - Change the **seed** for another building. Watch the sampler's preview, and cancel early if you dislike it.
        - The 480 upscaled frames take 6 GB of RAM. To save that, bypass the upscaler.
    """)
    with t.group("1. Path"):
        path = t.add("DollyLoopCameraPath", move="impossible staircase")
    with t.group("2. Stitch"):
        video = stitched(t, path)
    finish_loop(t, video, "staircase", 3)
