"""The engine: tensors in, tensors out. It never imports ComfyUI."""

from .cameras.formats import load_path, read_path, save_path
from .cameras.framing import frame_size
from .cameras.keyframes import parse_keyframes
from .cameras.limits import Limits
from .cameras.path import CameraPath, Move
from .cameras.text import parse_moves
from .depth.sources import Depth, depth_from_geometry, depth_from_image
from .errors import DollyLoopError
from .files.dataset import save_dataset
from .files.footage import read_video
from .files.photo import read_photo
from .files.video import write_video
from .fill.draft import fill_scene
from .fill.grow import Filler, Growth, grow
from .fill.inpainting import Inpainting, inpaint_scene
from .metrics import score_video
from .models.depth import load_depth_model
from .models.dfot import load_dfot
from .models.inpaint import load_inpainter
from .scene.build import add_view, start_scene
from .scene.color import anchor_color, anchor_to_draft
from .scene.framing import frame_photo
from .scene.scene import Scene
from .scene.view import View
from .scene.warp import Warp, warp, warp_batches
from .smallstep.chunks import plan_chunks
from .smallstep.epipolar import epipolar_attention
from .stitching import autoregress, pin_photos, plan_windows, stitch, stochsync
from .walk.build import scene_from_photos
from .walk.route import viewpoints, walk_through

__all__ = [
    "CameraPath",
    "Depth",
    "DollyLoopError",
    "Filler",
    "Growth",
    "Inpainting",
    "Limits",
    "Move",
    "Scene",
    "View",
    "Warp",
    "add_view",
    "anchor_color",
    "anchor_to_draft",
    "autoregress",
    "depth_from_geometry",
    "depth_from_image",
    "epipolar_attention",
    "fill_scene",
    "frame_photo",
    "frame_size",
    "grow",
    "inpaint_scene",
    "load_depth_model",
    "load_dfot",
    "load_inpainter",
    "load_path",
    "parse_keyframes",
    "parse_moves",
    "pin_photos",
    "plan_chunks",
    "plan_windows",
    "read_path",
    "read_photo",
    "read_video",
    "save_dataset",
    "save_path",
    "scene_from_photos",
    "score_video",
    "start_scene",
    "stitch",
    "stochsync",
    "viewpoints",
    "walk_through",
    "warp",
    "warp_batches",
    "write_video",
]
