"""Writing a video, as a file or a folder of PNGs, one frame at a time."""

import itertools
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from ..cameras.framing import Framing
from ..disk.atomic import check_writable, replacing
from ..disk.folders import check_fillable, filling, names_a_folder
from ..errors import DollyLoopError
from .shot import NOTE_KEY, note_of

_H264 = (
    "libx264",
    {"crf": "16", "preset": "veryfast", "x264-params": "cpu-independent=1"},
)  # the last, to be repeatable
CODECS = {
    ".mp4": _H264,
    ".mov": _H264,
    ".mkv": _H264,
    ".webm": ("libvpx-vp9", {"crf": "20", "b": "0", "cpu-used": "4", "row-mt": "1"}),
}
FRAME_FILES = "frame_*.png"
_BT709 = 1


def to_bytes(image: Tensor) -> Tensor:  # (..., 3, H, W) in 0..1 -> (..., H, W, 3) uint8 on the CPU
    return image.mul(255).add_(0.5).clamp_(0, 255).byte().movedim(-3, -1).contiguous().cpu()


def check_video_output(target: Path | str) -> None:
    """Refuse a name that `write_video` could not write."""
    file = Path(target)
    if names_a_folder(target, CODECS):
        check_fillable(file, [FRAME_FILES])
    elif file.suffix.lower() in CODECS:
        check_writable(file)
    else:
        raise DollyLoopError(
            f"Cannot write a video as {file.suffix}; end the name in {', '.join(CODECS)}, or in / for a folder of PNGs."
        )


def write_video(frames: Iterable[Tensor], target: Path | str, fps: float, framing: Framing | None = None) -> None:
    """Write (3, H, W) frames in 0..1 as they come. A name with no extension is a folder of PNGs.

    With the path's `framing`, the video notes its lens and subject, for `dollyloop score` and `dollyloop path`.
    """
    tags = {} if framing is None else {NOTE_KEY: note_of(framing)}
    pictures = (to_bytes(frame).numpy() for frame in frames)
    if names_a_folder(target, CODECS):
        with filling(Path(target), [FRAME_FILES]) as staged:
            text = PngInfo()
            for name, value in tags.items():
                text.add_text(name, value)
            for index, picture in enumerate(pictures):
                Image.fromarray(picture).save(staged / f"frame_{index:06}.png", compress_level=1, pnginfo=text)
        return
    check_video_output(target)
    target, first = Path(target), next(pictures)
    codec, options = CODECS[target.suffix.lower()]
    with replacing(target) as staged, av.open(str(staged), "w") as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), dict(options))
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = first.shape[:2]
        # Players prefer 4:2:0, which needs even sides.
        stream.pix_fmt = "yuv444p" if stream.height % 2 or stream.width % 2 else "yuv420p"
        context = stream.codec_context
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        for picture in itertools.chain([first], pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            container.mux(stream.encode(frame.reformat(format=stream.pix_fmt, dst_colorspace="ITU709")))
        container.mux(stream.encode())
