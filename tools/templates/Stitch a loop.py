from _stitching import finish_loop, stitched


def describe(t):
    t.note("""
        # Stitch a loop
        The model invents a room, and the camera turns once in it and ends where it began.

        - Change the **seed** for another room. Watch the sampler's preview, and cancel early if you dislike it.
        - Try the **circle** preset, or 2 laps with **eta** 0.8.
        - The **impossible staircase** preset climbs two storeys and arrives where it started, so it climbs for ever.
          Its 480 upscaled frames take 6 GB of RAM; to save that, bypass the upscaler.
        - The model makes 24 frames of 256 pixels. The last two groups turn them into 96 of 1024.
    """)
    with t.group("1. Path"):
        path = t.add("DollyLoopCameraPath", move="panorama")
    with t.group("2. Stitch"):
        video = stitched(t, path)
    finish_loop(t, video, "loop", 3)
