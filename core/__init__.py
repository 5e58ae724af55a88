"""The engine: tensors in, tensors out. It never imports ComfyUI."""

from .cameras.formats import load_path, read_path, save_path
from .cameras.keyframes import parse_keyframes
from .cameras.path import CameraPath
from .cameras.text import parse_moves
from .errors import DollyLoopError
from .files.dataset import save_dataset
from .files.footage import read_video
from .files.photo import read_photo
from .files.video import write_video
from .metrics import score_video
from .models.depth import load_depth_model
from .models.dfot import load_dfot
from .scene.build import add_view, start_scene
from .scene.color import anchor_color, anchor_to_draft
from .scene.depth import Depth
from .scene.framing import frame_photo, frame_size
from .scene.view import View
from .scene.warp import Warp, warp, warp_batches
from .smallstep.chunks import Limits, plan_chunks
from .smallstep.draft import fill_scene
from .smallstep.epipolar import epipolar_attention
from .stitching import autoregress, pin_photos, plan_windows, stitch, stochsync

__all__ = [
    "CameraPath",
    "Depth",
    "DollyLoopError",
    "Limits",
    "View",
    "Warp",
    "add_view",
    "anchor_color",
    "anchor_to_draft",
    "autoregress",
    "epipolar_attention",
    "fill_scene",
    "frame_photo",
    "frame_size",
    "load_depth_model",
    "load_dfot",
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
    "score_video",
    "start_scene",
    "stitch",
    "stochsync",
    "warp",
    "warp_batches",
    "write_video",
]
