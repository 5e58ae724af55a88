from _stitching import finish_loop, stitched


def describe(t):
    t.note("""
        # Looping panorama
        The model invents a room, and the camera turns once in it and ends where it began.

        - Change the **seed** for another room.
        - Try the **circle** preset, or 2 laps with **eta** 0.8.
        - The model makes 24 frames of 256 pixels. The last two groups turn them into 96 of 1024.
    """)
    with t.group("1. Path"):
        path = t.add("DollyLoopCameraPath", move="panorama")
    with t.group("2. Stitch"):
        video = stitched(t, path)
    finish_loop(t, video, "panorama", 3)
