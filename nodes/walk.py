"""Join Photos and Walk Through."""

from typing import Any

import torch
from comfy_api.latest import io, ui
from torch import Tensor

from ..core.cameras.binding import lens_for
from ..core.cameras.easing import EASINGS
from ..core.cameras.framing import frame_size
from ..core.cameras.geometry import DEFAULT_FOCAL, focal_from_fov, fov_of
from ..core.cameras.path import DEFAULT_FPS, CameraPath
from ..core.depth.sources import depth_from_geometry
from ..core.errors import MAX_FPS, MAX_FRAMES, MAX_SIDE, DollyLoopError
from ..core.filters import size_of
from ..core.models.depth import DepthModel
from ..core.scene.inside import kept_inside
from ..core.scene.scene import Scene
from ..core.scene.warp import warp
from ..core.stitching.photos import pins_along
from ..core.walk.build import JOINING_STEPS, join, reduced_for
from ..core.walk.locating import MOST_PHOTOS, check_count, locate
from ..core.walk.route import LONGEST_HOLD, viewpoints, walk_through
from .depth import WORKING_BYTES, DepthModelSocket, poses_in
from .host import Managed, PathSocket, SceneSocket, from_comfy_images, progress, to_comfy_images
from .samplers import PhotosSocket


class JoinPhotos(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        photo = io.Image.Input("photo", tooltip="A photo of any size, or a batch of them.")
        return io.Schema(
            node_id="DollyLoopJoinPhotos",
            display_name="Join Photos",
            category="DollyLoop/scene",
            description="Makes one scene of 2 to 30 overlapping photos of a place. It finds their cameras itself.",
            search_aliases=["walk", "several photos", "multi view", "structure from motion", "colmap", "morph"],
            inputs=[
                io.Autogrow.Input(
                    "photos",
                    io.Autogrow.TemplatePrefix(photo, "photo", min=1, max=MOST_PHOTOS),
                    tooltip="The photos, in any order. The first gives the video its shape.",
                ),
                io.Float.Input(
                    "fov",
                    default=0.0,
                    min=0,
                    max=170,
                    step=0.1,
                    tooltip="The field of view across a photo's longer side, in degrees. 0 estimates it.",
                ),
                *(
                    io.Int.Input(
                        side,
                        default=0,
                        min=0,
                        max=MAX_SIDE,
                        tooltip=f"The video's {side}. 0 follows the first photo's shape, at about the area of 960x704.",
                    )
                    for side in ("width", "height")
                ),
                DepthModelSocket.Input("depth_model", optional=True, tooltip="From Load Depth Model."),
                io.MultiType.Input(
                    "geometry",
                    [io.Custom("DA3_GEOMETRY"), io.Custom("MOGE_GEOMETRY")],
                    optional=True,
                    tooltip="In place of a depth model: the photos' depth, and any cameras that came with it.",
                ),
                PathSocket.Input("cameras", optional=True, tooltip="One for each photo, in their order, if known."),
            ],
            outputs=[
                SceneSocket.Output(display_name="scene", tooltip="For Walk Through, or any other path."),
                PathSocket.Output(display_name="viewpoints", tooltip="The photos' cameras, for Save Camera Path."),
            ],
        )

    @classmethod
    def execute(
        cls,
        photos: dict[str, Tensor | None],
        fov: float,
        width: int,
        height: int,
        depth_model: Managed[DepthModel] | None = None,
        geometry: dict[str, Any] | None = None,
        cameras: CameraPath | None = None,
    ) -> io.NodeOutput:
        if (depth_model is None) == (geometry is None):
            raise DollyLoopError("Join Photos needs the photos' depth once; connect either depth_model or geometry.")
        named = _named(photos)
        check_count(len(named))
        size = frame_size(size_of(next(iter(named.values()))), (height, width))
        images, step = [reduced_for(each, size) for each in named.values()], progress((2 + JOINING_STEPS) * len(named))
        depths = [] if geometry is None else depth_from_geometry(geometry)
        if geometry is not None and len(depths) != len(images):
            raise DollyLoopError(
                f"The geometry is for {len(depths)} pictures, but there are {len(images)} photos; give its model the "
                "same photos, in the same order."
            )
        if cameras is None and geometry is not None and "extrinsics" in geometry:
            lenses = [lens_for(each.focal or DEFAULT_FOCAL, size_of(image)) for each, image in zip(depths, images)]
            cameras = CameraPath(poses_in(geometry), torch.stack(lenses))
        if fov and cameras is not None:
            cameras = cameras.with_focal(None)
        focal = focal_from_fov(fov) if fov else None
        located = locate(images, focal=focal, cameras=cameras, names=list(named), on_step=step)
        if depth_model is not None:
            network = depth_model.load(WORKING_BYTES)
            for image in images:
                depths.append(network(image))
                step()
        scene = join(images, depths, located, step).framed_for(size)
        lens = f"Lens: {fov_of(scene[0].intrinsics):.1f} degrees across the first photo."
        return io.NodeOutput(scene, viewpoints(scene), ui=ui.PreviewText(lens))


def _named(photos: dict[str, Tensor | None]) -> dict[str, Tensor]:
    """Each photo under the name of its socket."""
    batches = {name: from_comfy_images(batch) for name, batch in photos.items() if batch is not None}
    return {
        name if len(batch) == 1 else f"image {number} of {name}": image
        for name, batch in batches.items()
        for number, image in enumerate(batch, 1)
    }


class WalkThrough(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DollyLoopWalkThrough",
            display_name="Walk Through",
            category="DollyLoop/camera",
            description="A smooth path through the viewpoints of a scene's photos, at an even speed.",
            search_aliases=["walk", "photo to photo", "tour", "flythrough", "slideshow"],
            inputs=[
                SceneSocket.Input("scene", tooltip="From Join Photos."),
                io.Int.Input("frames", default=0, min=0, max=MAX_FRAMES, tooltip="0 goes at a stroll, however far."),
                io.Float.Input("fps", default=DEFAULT_FPS, min=0.01, max=MAX_FPS, step=0.01, tooltip="The frame rate."),
                io.Float.Input(
                    "hold", default=0.0, min=0, max=LONGEST_HOLD, step=0.1, tooltip="Seconds to stop at each photo."
                ),
                io.Combo.Input("ease", options=list(EASINGS), tooltip="Start or stop gently. Holds always do."),
                io.Boolean.Input("loop", default=False, tooltip="Come back to the first photo, with no frame doubled."),
                io.Boolean.Input(
                    "keep_order", default=False, tooltip="Take the photos as given, and not by the shortest way."
                ),
                io.Combo.Input(
                    "borders",
                    options=["fill", "inside"],
                    tooltip="fill shows each photo whole. inside frames the walk tightly enough to stay on them.",
                ),
            ],
            outputs=[
                PathSocket.Output(display_name="path", tooltip="The walk, with a frame at each photo."),
                io.Image.Output(display_name="first_frame", tooltip="What it starts on, for a video model."),
                PhotosSocket.Output(display_name="photos", tooltip="Each photo pinned at its frame, as by Pin Photo."),
            ],
        )

    @classmethod
    def execute(cls, scene: Scene, frames: int, borders: str, **timing: Any) -> io.NodeOutput:
        path = walk_through(scene, frames=frames or None, **timing)
        path = kept_inside(scene, path) if borders == "inside" else path
        return io.NodeOutput(path, to_comfy_images(warp(scene, path[0]).image), pins_along(scene, path))


NODES = [JoinPhotos, WalkThrough]
