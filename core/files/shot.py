"""A video's note of how it was framed, so that its cameras can be rebuilt from the path's text alone."""

import json
from pathlib import Path

import av
import torch
from PIL import Image

from ..cameras.framing import Framing, Inset
from ..errors import DollyLoopError
from .containers import open_container

NOTE_KEY = "comment"  # the one tag that every container keeps
_VERSION = 1


def note_of(framing: Framing) -> str:
    lens = None if framing.lens is None else framing.lens.tolist()
    fields = {"photo": framing.photo, "size": framing.size, "subject": framing.subject, "lens": lens}
    return json.dumps({"dollyloop": _VERSION, **fields, "content": framing.content, "inset": framing.inset})


def read_framing(video: Path) -> Framing | None:
    """The framing that `write_video` noted in a file or a folder of PNGs, if it wrote it."""
    try:
        note = json.loads(_note_in(video))
        if note["dollyloop"] != _VERSION:
            raise DollyLoopError(f"A later DollyLoop wrote {video}; update this one.")
        lens = None if note["lens"] is None else torch.tensor(note["lens"], dtype=torch.float32).view(3, 3)
        (rows, columns), (height, width), (x, y) = note["photo"], note["size"], note["subject"]
        (left, top, right, bottom), inset = note["content"], Inset(*note["inset"])
    except (json.JSONDecodeError, LookupError, TypeError):  # someone else's comment
        return None
    return Framing((rows, columns), (height, width), (x, y), lens, (left, top, right, bottom), inset=inset)


def _note_in(video: Path) -> str:
    try:
        if video.is_dir():
            with Image.open(min(video.glob("frame_*.png"), default=video)) as picture:
                return picture.info.get(NOTE_KEY, "")
        with video.open("rb") as stream, open_container(stream) as container:
            return {name.lower(): text for name, text in container.metadata.items()}.get(NOTE_KEY, "")
    except (OSError, av.FFmpegError):  # which reading its frames will explain
        return ""
