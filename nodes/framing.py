"""Frame Photo, and the inputs that it shares with Chunk Loop Begin."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..core.cameras.framing import CENTRE, frame_size
from ..core.cameras.path import CameraPath
from ..core.errors import MAX_SIDE, check_memory
from ..core.scene.framing import BORDERS, content_size, first_frame, frame_photo, subject_of_mask
from .host import PathSocket, from_comfy_images, to_comfy_images
from .wiring import HIDDEN, check_has_the_photos_subject, check_models_get_the_subject


def framing_inputs(multiple: int) -> list[io.Input]:
    sides = "0 follows the photo's shape; with both at 0 the video has about the area of 960x704."
    return [
        PathSocket.Input("path", tooltip="The camera path."),
        *(
            io.Int.Input(side, default=0, min=0, max=MAX_SIDE, tooltip=f"The video's {side}. {sides}")
            for side in ("width", "height")
        ),
        *(
            io.Float.Input(
                f"subject_{axis}",
                default=0.5,
                min=0,
                max=1,
                step=0.01,
                tooltip=f"Where the photo shows the subject, from 0 at the {edge}. Moves are aimed at it.",
            )
            for axis, edge in (("x", "left"), ("y", "top"))
        ),
        io.Int.Input(
            "multiple",
            default=multiple,
            min=1,
            max=256,
            advanced=True,
            tooltip="Width and height are rounded to this: 2 for video files, 16 for Wan, 64 for SVD.",
        ),
    ]


def subject_mask_input() -> io.Input:
    return io.Mask.Input("subject_mask", optional=True, tooltip="Marks the subject, instead of its x and y.")


def framed(
    images: Tensor,
    hidden: Any,
    *,
    enlarge: bool,
    path: CameraPath,
    width: int,
    height: int,
    subject_x: float,
    subject_y: float,
    multiple: int,
    subject_mask: Tensor | None = None,
    borders: str = "fill",
) -> tuple[Tensor, CameraPath]:
    """What an earlier Frame Photo chose stands, wherever these inputs are left as they are."""
    check_has_the_photos_subject(hidden, path)
    check_models_get_the_subject(hidden)
    size = frame_size(
        path.framing.size if path.framing else content_size(images, path), (height, width), multiple, enlarge=enlarge
    )
    check_memory(len(path), size)
    subject = None if (subject_x, subject_y) == CENTRE else (subject_x, subject_y)
    if subject_mask is not None:
        subject = subject_of_mask(subject_mask.reshape(-1, *subject_mask.shape[-2:])[0])
    return frame_photo(images, path, size, subject=subject, borders=borders)


class FramePhoto(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopFramePhoto",
            display_name="Frame Photo",
            category="DollyLoop/scene",
            description="Sets the video's size, and aims the path and the frame at the photo's subject.",
            search_aliases=["subject", "pivot", "video size", "fit photo"],
            inputs=[
                io.Image.Input("photo", tooltip="The photo, or the frames of a clip."),
                *framing_inputs(multiple=2),
                subject_mask_input(),
                io.Combo.Input(
                    "borders",
                    options=list(BORDERS),
                    optional=True,
                    tooltip="fill starts on the whole photo, as a video model needs. inside has Add View frame the "
                    "shot tightly enough to stay on it. auto is inside, unless the path has its own lens.",
                ),
            ],
            outputs=[
                io.Image.Output(display_name="photo", tooltip="The whole photo, at the detail that the video needs."),
                PathSocket.Output(display_name="path", tooltip="The path, fitted to that size and subject."),
                io.Image.Output(display_name="first_frame", tooltip="The part of the photo that the video starts on."),
            ],
            hidden=[*HIDDEN],
        )

    @classmethod
    def execute(cls, photo: Tensor, **framing: Any) -> io.NodeOutput:
        images, path = framed(from_comfy_images(photo), cls.hidden, enlarge=False, **framing)
        assert path.framing is not None
        return io.NodeOutput(to_comfy_images(images), path, to_comfy_images(first_frame(images, path.framing)))


NODES = [FramePhoto]
