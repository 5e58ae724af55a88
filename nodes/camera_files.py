"""Camera files in and out, and the 3D dataset."""

import re
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..core.cameras.formats import CONVENTIONS, ROTATION_ORDERS, SUFFIXES, read_path, save_path, source_files
from ..core.cameras.formats.chan import PROGRAMS
from ..core.cameras.formats.matrices import is_frame
from ..core.cameras.path import CameraPath
from ..core.errors import MAX_FPS, MAX_FRAMES, MAX_SIDE, DollyLoopError
from .folders import listed, new_output, output_name, readable
from .host import PathSocket, SceneSocket, from_comfy_images, progress
from .wiring import HIDDEN, check_is_the_videos

_SUFFIX_OF = {
    "glTF (.glb)": ".glb",
    "Nuke (.chan)": ".nuke.chan",
    "Blender (.chan)": ".blender.chan",
    "COLMAP": "",
    "transforms.json": ".json",
    "RealEstate10K (.txt)": ".txt",
    "NumPy (.npz)": ".npz",
}
_COLMAP_PARTS = ("cameras", "points3D", "rigs", "frames")  # a model is listed once, as its images file
_PROGRAMS_OWN = "the program's own"


def _camera_files() -> list[str]:
    found = [*listed("input", "cameras/**/*"), *listed("input", "*"), *listed("output", "cameras/**/*")]
    names = (
        re.sub(r"/[^/]*\.txt", "", name, flags=re.IGNORECASE) if is_frame(file) else name  # the folder is the path
        for name, file in found
        if (file.suffix.lower() in SUFFIXES or file.name == "images.bin")
        and not (file.stem in _COLMAP_PARTS and file.with_stem("images").exists())
    )
    return list(dict.fromkeys(names))


def _chan_inputs() -> list[io.Input]:
    return [
        io.Combo.Input(
            "rotation_order",
            options=[_PROGRAMS_OWN, *ROTATION_ORDERS],
            optional=True,
            advanced=True,
            tooltip="For a .chan whose camera does not have its program's default: Blender's xyz, or Nuke's zxy.",
        ),
        io.Float.Input(
            "sensor_aspect",
            default=0,
            min=0,
            max=10,
            step=0.001,
            optional=True,
            advanced=True,
            tooltip="For .chan: the sensor's width over its height. 0 is Blender's 1.5, or Nuke's 1.316.",
        ),
    ]


def _hints(rotation_order: str = _PROGRAMS_OWN, sensor_aspect: float = 0, **others: Any) -> dict[str, Any]:
    # Saved workflows hold Blender's two values where nobody chose any, and those must not overrule a choice of Nuke.
    blender = PROGRAMS["blender"]
    if (rotation_order, sensor_aspect) == (blender.rotation_order, blender.sensor_aspect):
        return others
    order = None if rotation_order == _PROGRAMS_OWN else rotation_order
    return {"rotation_order": order, "sensor_aspect": sensor_aspect or None, **others}


class LoadCameraPath(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        def count(name: str, tooltip: str, **more: Any) -> io.Input:
            return io.Int.Input(
                name, **{"default": 0, "min": 0, **more}, max=MAX_FRAMES, optional=True, tooltip=tooltip
            )

        def amount(name: str, high: float, tooltip: str, **more: Any) -> io.Input:
            more = {"default": 0.0, "min": 0.0, "step": 0.001, **more}
            return io.Float.Input(name, max=high, optional=True, tooltip=tooltip, **more)

        return io.Schema(
            node_id="DollyLoopLoadCameraPath",
            display_name="Load Camera Path",
            category="DollyLoop/camera",
            description="Reads a camera from Blender, Nuke, COLMAP, nerfstudio and others, and says what it assumed.",
            search_aliases=[
                "import camera",
                "gltf",
                "chan",
                "colmap",
                "transforms.json",
                "realestate10k",
                "trajectory",
            ],
            inputs=[
                io.Combo.Input(
                    "file",
                    options=_camera_files(),
                    tooltip="A camera file in the input folder or in cameras/. The format is recognised from the file.",
                ),
                count("frames", "Resample the move to this many frames. 0 keeps the file's."),
                amount(
                    "fps", MAX_FPS, "Frame rate. With frames at 0, the move keeps its duration. 0 keeps the file's."
                ),
                amount(
                    "focus",
                    1e9,
                    "The subject's distance from the first camera, in the file's unit: smaller makes the move look "
                    "larger. 0 finds where the cameras look.",
                ),
                count("first_frame", "The first of the file's frames to use, counted from 0.", advanced=True),
                count("last_frame", "The last frame to use. -1 is the file's last.", default=-1, min=-1, advanced=True),
                io.String.Input(
                    "camera",
                    default="",
                    optional=True,
                    advanced=True,
                    tooltip="Which of several cameras in the file, by name or by number from 1. Empty is the first.",
                ),
                amount(
                    "scale",
                    1e6,
                    "Metres in one of the file's units. Only stitching cares: it takes a unit to be a metre.",
                    default=1.0,
                    min=0.001,
                    advanced=True,
                ),
                *_chan_inputs(),
                io.Combo.Input(
                    "convention",
                    options=list(CONVENTIONS),
                    optional=True,
                    advanced=True,
                    tooltip="For a .npy, a table with a header or a folder of matrices: whether its poses are "
                    "camera-to-world or the inverse, and their axes.",
                ),
                io.Combo.Input(
                    "chan",
                    options=list(PROGRAMS),
                    optional=True,
                    tooltip="Which program a .chan is from, unless its name says so, as shot.nuke.chan does.",
                ),
            ],
            outputs=[
                PathSocket.Output("path", tooltip="The cameras, relative to the file's first, even if trimmed."),
                io.String.Output("notes", tooltip="The format, and everything that had to be assumed."),
            ],
        )

    @classmethod
    def validate_inputs(cls, file: str | None) -> bool | str:
        """Any name in the folders will do, listed or not."""
        try:
            return file is None or bool(readable(str(file)))
        except DollyLoopError as error:
            return str(error)

    @classmethod
    def fingerprint_inputs(cls, file: str | None, **_: Any) -> Any:
        if file is None:  # it comes through a wire, so only running tells
            return float("nan")
        states = {str(each): each.stat() for each in source_files(readable(str(file)))}
        return str([(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states.items()])

    @classmethod
    def execute(
        cls,
        file: str,
        frames: int = 0,
        fps: float = 0,
        focus: float = 0,
        first_frame: int = 0,
        last_frame: int = -1,
        **options: Any,
    ) -> io.NodeOutput:
        path, notes = read_path(
            readable(file),
            first=first_frame,
            last=None if last_frame < 0 else last_frame,
            frames=frames or None,
            fps=fps or None,
            focus=focus or None,
            **_hints(**options),
        )
        return io.NodeOutput(path, "\n".join(notes), ui={"text": ["\n".join(notes)]})


class _Saver(io.ComfyNode):
    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> Any:
        """From the cache, a saver would name a file that may since have gone, or become another's."""
        return float("nan")  # which equals no earlier fingerprint


class SaveCameraPath(_Saver):
    @classmethod
    def define_schema(cls) -> io.Schema:
        sides = [
            io.Int.Input(
                side,
                default=0,
                min=0,
                max=MAX_SIDE,
                optional=True,
                tooltip=f"The video's {side}, to which the lens is cropped. 0 keeps the shape of the path's own lens.",
            )
            for side in ("width", "height")
        ]
        return io.Schema(
            node_id="DollyLoopSaveCameraPath",
            display_name="Save Camera Path",
            category="DollyLoop/camera",
            description="Writes a path for Blender, Nuke, COLMAP, nerfstudio or a camera-trained video model.",
            search_aliases=["export camera", "gltf", "chan", "colmap", "transforms.json", "realestate10k", "matchmove"],
            is_output_node=True,
            hidden=[*HIDDEN],
            inputs=[
                PathSocket.Input("path", tooltip="The path to write. A video's comes from the node that made it."),
                io.Combo.Input("format", options=list(_SUFFIX_OF), tooltip="Blender and most 3D programs open glTF."),
                io.String.Input(
                    "filename_prefix", default="cameras/path", tooltip="The name in the output folder, before a number."
                ),
                *sides,
                *_chan_inputs(),
            ],
        )

    @classmethod
    def execute(
        cls, path: CameraPath, format: str, filename_prefix: str, width: int = 0, height: int = 0, **hints: Any
    ) -> io.NodeOutput:
        if bool(width) != bool(height):
            raise DollyLoopError(f"The size is {width}x{height}, but a frame needs both sides; set both, or neither.")
        if path.designed:  # a camera file is worth converting as it is
            check_is_the_videos(cls.hidden, path)
        file = new_output(filename_prefix, _SUFFIX_OF[format])
        suffix = file.suffix if _SUFFIX_OF[format] else ""  # a folder's name may have a dot
        notes = save_path(path, file, size=(height, width) if width else None, suffix=suffix, **_hints(**hints))
        return io.NodeOutput(ui={"text": [output_name(file), *notes]})


class SaveDataset(_Saver):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopSaveDataset",
            display_name="Save 3D Dataset",
            category="DollyLoop/results",
            description="Writes the frames, their cameras and seed points as a folder for Gaussian-splat trainers.",
            search_aliases=["gaussian splatting", "3dgs", "colmap", "nerfstudio", "point cloud", "export dataset"],
            is_output_node=True,
            hidden=[*HIDDEN],
            inputs=[
                io.Image.Input("frames", tooltip="The video."),
                PathSocket.Input("path", tooltip="The video's path, with one camera for each frame."),
                io.String.Input(
                    "filename_prefix",
                    default="datasets/scene",
                    tooltip="The folder's name in the output folder, before a number.",
                ),
                SceneSocket.Input(
                    "scene",
                    optional=True,
                    tooltip="Its depth gives the seed points. Without it they are triangulated from the frames.",
                ),
            ],
        )

    @classmethod
    def execute(cls, frames: Tensor, path: CameraPath, filename_prefix: str, scene: Any = ()) -> io.NodeOutput:
        from ..core.files.dataset import saving_dataset

        if len(frames) != len(path):
            raise DollyLoopError(
                f"Got {len(frames)} frames for {len(path)} cameras, but each camera needs one; "
                "connect the path that made this video."
            )
        if not scene:
            check_is_the_videos(cls.hidden, path)
        folder, step = new_output(filename_prefix), progress(len(frames))
        with saving_dataset(folder, scene.bound(path) if scene else path) as dataset:
            dataset.add_views(scene)
            for frame in from_comfy_images(frames):
                dataset.add_frame(frame)
                step()
        return io.NodeOutput(ui={"text": [output_name(folder)]})


NODES = [LoadCameraPath, SaveCameraPath, SaveDataset]
