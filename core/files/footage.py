"""Reading a video, from a file or a folder of pictures, one frame at a time."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
import torch
from torch import Tensor

from ..errors import DollyLoopError
from .containers import open_container
from .photo import read_photo
from .video import FRAME_FILES

_KINDS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF", ".webp": "WebP"}
# A whole file may fall short of its header's duration by the larger of these, through a trim or its sound's padding.
_SPARE_FRAMES, _SPARE_SECONDS = 1.5, 0.05
_GIF_END = b"\0;"  # of the last block, and of the file
_PADDING, _MOST_PADDING = b"\0\r\n ", 4096  # what a transfer may have added after that
_TS_PACKETS = (188, 192, 204)  # bytes: plain, with a camcorder's timecode, and with error correction


class TimedImage(NamedTuple):
    image: Tensor  # (3, H, W) in 0..1
    time: float  # in frames at the video's nominal rate; it rises by 1 unless the rate varies


def read_video(source: Path | str) -> Iterator[Tensor]:
    """The (3, H, W) frames in 0..1 of a video file, or of a folder of pictures in the order of their numbers."""
    return (frame.image for frame in read_frames(source))


def read_frames(source: Path | str) -> Iterator[TimedImage]:
    """The same frames, with their times. A file that is cut short raises after its last one."""
    source = Path(source)
    if source.is_dir():
        for index, file in enumerate(_frame_files(source)):
            yield TimedImage(read_photo(file).image, index)
        return
    try:
        with source.open("rb") as stream, open_container(stream) as container:
            yield from _decoded(container, source)
            if _breaks_off(stream, container.format.name):
                raise DollyLoopError(f"The video {source} is cut short: its end is missing; copy or export it again.")
    except av.InvalidDataError as error:
        raise DollyLoopError(f"{source} is cut short, damaged or no video; copy or export it again.") from error
    except (OSError, av.FFmpegError, IndexError) as error:
        reason = getattr(error, "strerror", None) or "it has no picture"
        raise DollyLoopError(
            f"Cannot read {source} as a video ({reason}); name a video or a folder of PNGs or JPEGs."
        ) from error


def _frame_files(folder: Path) -> list[Path]:
    pictures = [file for file in folder.glob("[!.]*") if file.suffix.lower() in _KINDS]
    files = [file for file in pictures if file.match(FRAME_FILES)] or pictures  # ours may lie beside their photo
    kinds = sorted({_KINDS[file.suffix.lower()] for file in files})
    if not kinds:
        raise DollyLoopError(f"The folder {folder} holds no PNG or JPEG; name a folder of frames or a video file.")
    if len(kinds) > 1:
        raise DollyLoopError(
            f"The folder {folder} holds {' and '.join(kinds)} pictures, but a video's frames are of one kind; "
            "move the others away."
        )
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))


def _breaks_off(stream: BinaryIO, format_name: str) -> bool:
    """For the formats that state no duration."""
    size = stream.seek(0, os.SEEK_END)
    if format_name == "gif":
        stream.seek(max(size - _MOST_PADDING, 0))
        return not stream.read().rstrip(_PADDING).endswith(_GIF_END)
    return format_name == "mpegts" and all(size % packet for packet in _TS_PACKETS)


def _decoded(container: av.container.InputContainer, source: Path) -> Iterator[TimedImage]:
    video = container.streams.video[0]
    rate = float(video.guessed_rate or 1)
    timed: tuple[av.stream.Stream, ...]
    # A file that gives only one duration gives its longest stream's, which may be the sound's.
    if video.duration and video.time_base:
        timed, promised = (video,), float(((video.start_time or 0) + video.duration) * video.time_base)
    else:
        timed, promised = tuple(container.streams), (container.duration or 0) / av.time_base
    began, reached, time = 0.0, 0.0, -1.0  # sound may begin before 0, and the duration counts that
    for packet in container.demux(timed):
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            seconds = float((packet.duration or 0) * packet.time_base) or 1 / rate
            now = float(start * packet.time_base)
            began, reached = min(began, now), max(reached, now + seconds)
        for frame in video.decode(packet) if packet.stream is video else ():
            if frame.is_corrupt:  # the decoder has made up what it lacked
                raise DollyLoopError(
                    f"The video {source} is cut short or has a damaged frame; copy or export it again."
                )
            width = round(frame.width * (video.sample_aspect_ratio or 1))  # square pixels, as a player shows them
            picture = torch.from_numpy(frame.to_ndarray(width=width, format="rgb24")).permute(2, 0, 1)
            time = time + 1 if frame.time is None else frame.time * rate
            yield TimedImage(picture.rot90(round(frame.rotation / 90), (1, 2)) / 255, time)
    if promised - (reached - began) > max(_SPARE_FRAMES / rate, _SPARE_SECONDS):
        raise DollyLoopError(
            f"The video {source} is cut short: it ends after {reached:.2f} of its {promised:.2f} seconds; "
            "copy or export it again."
        )
