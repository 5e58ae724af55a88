"""Opening a video file with whichever PyAV the host has."""

from typing import Any, BinaryIO

import av

# Before version 19, a tag that is not UTF-8 was an error unless one asked otherwise. Since then there is no asking.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}


def open_container(stream: BinaryIO) -> av.container.InputContainer:
    return av.open(stream, "r", **_ANY_TAGS)
