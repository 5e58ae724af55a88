"""Photos of the ray-cast room for walks, and a depth network's kind of error."""

import torch

from dollyloop.core import CameraPath, Depth, viewpoints, warp
from dollyloop.core.cameras.binding import lens_for
from dollyloop.core.cameras.framing import Framing
from dollyloop.core.cameras.geometry import invert, pose, rotation_about, rotation_angle
from dollyloop.core.filters import blur, resize

from .raycast import BOXES, Room

SIZE, FOCAL = (135, 180), 0.9
LEFT, MIDDLE, RIGHT, FAR_RIGHT = (-0.4, 0, 6), (0, 0, 0), (0.4, 0, -6), (1.1, 0.2, -16)


def cameras(*places, size=SIZE, focal=FOCAL):
    """Each place is x, z, and degrees to the right."""
    x, z, degrees = torch.tensor(places, dtype=torch.float32).T
    poses = pose(rotation_about(torch.eye(3)[1], degrees.deg2rad()), torch.stack([x, 0.1 * x, z], 1))
    return CameraPath(poses, lens_for(focal, size).expand(len(x), 3, 3), framing=Framing(size, size))


def room(*strangers, boxes=BOXES):
    """The room looks the same with any further boxes in it, which are dark red."""
    plain, place = Room(detail=2.0, boxes=boxes), Room(detail=2.0, boxes=(*boxes, *strangers))
    red = torch.tensor([0.5, 0.1, 0.1]).expand(len(strangers), 3, 3)
    vars(place).update(vars(plain), boxes=place.boxes, _tints=torch.cat([plain._tints, red]))
    return place


def photographed(place, path, size=SIZE):
    """Photos without stair steps, and their true depths."""
    images, _ = place.render(path, (2 * size[0], 2 * size[1]))
    return list(resize(images, size)), list(place.render(path, size)[1])


def guessing(depths):
    """A depth model for these photos in turn. Each guess has soft outlines, and its own scale, relief and bulge."""
    remaining = enumerate(depths)

    def model(photo):
        index, depth = next(remaining)
        bulge = 1 + 0.12 * (-1) ** index * torch.linspace(-2, 2 + index, depth.shape[1]).sin()
        return Depth(1 / blur(depth ** -(0.7 + 0.5 * (index % 2)), 1.5) * bulge * (1 + index))

    return model


def rotation_error(scene, truth):
    """The worst, in degrees, with both in their first camera's axes."""
    found, true = viewpoints(scene).world_from_camera, invert(truth.world_from_camera[0]) @ truth.world_from_camera
    return float(rotation_angle(found[:, :3, :3].mT @ true[:, :3, :3]).max().rad2deg())


def seen_from(scene, truth, camera, size=SIZE):
    """The scene's `Warp` from a camera of the true world, in which its photos have the cameras `truth`."""
    found, true = (each.positions - each.positions[0] for each in (viewpoints(scene), truth))
    poses = invert(truth.world_from_camera[0]) @ camera.world_from_camera
    poses[:, :3, 3] *= found.norm() / true.norm().clamp(min=1e-9)
    return warp(scene, CameraPath(poses, camera.intrinsics, framing=Framing(size, size)))
