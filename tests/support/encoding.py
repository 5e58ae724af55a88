"""Videos as other programs write them."""

import av
import numpy as np

from dollyloop.core.files.video import to_bytes

_SAMPLE_RATE = 8000


def encode(file, frames, *, times=None, pixel_shape=1, seconds_of_sound=0):
    """H.264 at 24 frames a second, with the index first. `times` are in frames."""
    with av.open(str(file), "w", options={"movflags": "faststart"} if file.suffix == ".mp4" else {}) as container:
        video = container.add_stream("libx264", 24, {"crf": "10", "bf": "0"})
        video.height, video.width = frames[0].shape[1:]
        video.codec_context.sample_aspect_ratio = pixel_shape
        if seconds_of_sound:
            sound = container.add_stream("aac", _SAMPLE_RATE, layout="mono")
            samples = np.zeros((1, seconds_of_sound * _SAMPLE_RATE), np.float32)
            silence = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            silence.sample_rate, silence.pts = _SAMPLE_RATE, 0
            container.mux([*sound.encode(silence), *sound.encode()])
        for time, image in zip(times or range(len(frames)), frames):
            frame = av.VideoFrame.from_ndarray(to_bytes(image).numpy(), "rgb24")
            frame.pts = time
            container.mux(video.encode(frame))
        container.mux(video.encode())
