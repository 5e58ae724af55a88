from _stitching import SAMPLER_SIZE, load_dfot


def describe(t):
    t.note("""
        # Compare samplers
        Stitching and one of its paper's baselines run on the same model and path, and both videos are scored.

        - Look at *Mismatch on coming back*, and at the jump where each video repeats.
        - Switch the Baseline Sampler's **method** to StochSync for the other baseline.
        - **Score Video** takes any video with its path, a small-steps one too.
    """)
    with t.group("1. Model and path"):
        path, model = t.add("DollyLoopCameraPath", move="panorama"), load_dfot(t)
        t.column()
        windows, step = t.add("DollyLoopWindowScheduler", path=path), t.add("DollyLoopOmniGuidedStep")
    samplers = {
        "Stitching": ("DollyLoopStitchSampler", {"windows": windows, "step": step}),
        "Baseline": ("DollyLoopBaselineSampler", {"path": path}),
    }
    for number, (name, (sampler, inputs)) in enumerate(samplers.items(), 2):
        with t.group(f"{number}. {name}"):
            video = t.add(sampler, None, SAMPLER_SIZE, model=model, **inputs)
            t.column()
            film = t.add("CreateVideo", images=video, fps=video["fps"])
            t.add("SaveVideo", video=film, filename_prefix=f"video/{name.lower()}")
            t.column()
            score = t.add("DollyLoopScoreVideo", frames=video, path=video["path"])
            t.add("PreviewAny", "Report", (460, 380), source=score["report"])
