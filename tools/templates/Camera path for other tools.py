def describe(t):
    t.note("""
        **Build a path and take it elsewhere.** No model is needed.

        This one orbits between two of ComfyUI's own 3D cameras; Load 3D gives those too. Camera Path, Camera Keyframes
        and Load Camera Path fit in the same place.

        Save Camera Path writes it for Blender, Nuke or COLMAP. The poses are for the CameraCtrl nodes of
        AnimateDiff-Evolved and WanVideoWrapper.
    """)
    with t.group("1. Path"):
        start = t.add("CreateCameraInfo", "First camera", mode__yaw=0, mode__pitch=0)
        end = t.add("CreateCameraInfo", "Last camera", mode__yaw=70, mode__pitch=20, mode__distance=3)
        t.column()
        path = t.add("DollyLoopPathFrom3DCameras", cameras__camera0=start, cameras__camera1=end, aspect=1.778)
    with t.group("2. Look"):
        t.add("PreviewImage", "Picture of the path", images=t.add("DollyLoopPreviewCameraPath", path=path))
    with t.group("3. Export"):
        t.add("DollyLoopSaveCameraPath", path=path)
        t.add("PreviewAny", "CameraCtrl poses", source=t.add("DollyLoopCameraCtrlPoses", path=path))
