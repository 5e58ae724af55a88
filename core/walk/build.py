"""Several photos of one place as one scene."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..arrays import as_array, as_image, extended
from ..cameras.binding import lens_for
from ..cameras.framing import CENTRE, Framing, same_shape
from ..cameras.geometry import invert, lens, pose, projection
from ..cameras.path import DEFAULT_FOCUS, CameraPath
from ..depth.disparity import typical
from ..depth.relief import disparity_at
from ..depth.sources import Depth
from ..errors import DollyLoopError, check_range
from ..filters import Size, size_of, within
from ..scene.scene import Scene
from ..scene.view import View
from . import stereo, surfaces
from .bundle import Bundle, Cameras
from .guessing import false_sky, point_weights
from .matching import SIDE, check_joined, find_tracks
from .picture import Picture, centres, picked
from .survey import check_cameras, find_cameras


def scene_from_photos(photos, depth_model, *, focal=None, bundle=None, on_step=lambda: None) -> Scene:
    sizes=[size_of(p) for p in photos]
    if bundle is None:
        bundle = find_cameras(find_tracks(photos, [str(i) for i in range(len(photos))], on_step), sizes, [focal]*len(photos))
    depths = [depth_model(p) for p in photos]
    cameras, tracks = bundle.cameras, bundle.tracks
    poses = pose(torch.from_numpy(cameras.rotation), torch.from_numpy(cameras.position))
    lenses=[]; pixels=np.zeros(len(tracks.photo),int)
    for i,(h,w) in enumerate(sizes):
        s=max(h,w)/SIDE
        lenses.append(lens(cameras.focal[i,0]*s/w, cameras.focal[i,1]*s/h))
        h,w=within((h,w),stereo.SIDE); r=tracks.photo==i; xy=(tracks.place[r]*max(h,w)/SIDE+(w/2,h/2)).astype(int).clip(0,(w-1,h-1)); pixels[r]=xy@(1,w)
    pics=surfaces.each_photo(lambda i: Picture(as_array(photos[i]),depths[i].disparity(photos[i]).numpy(),projection(poses[i],lenses[i]).numpy()),len(photos),on_step)
    pics=surfaces.agreed(pics,pixels,bundle,on_step)
    return Scene.of([View(as_image(p.image),1/torch.from_numpy(p.disparity),poses[i],lenses[i]) for i,p in enumerate(pics)])
