"""One camera move, written in each format by the format's own rules and with none of the product's code."""

import base64
import json
import math

import numpy as np
import torch
from scipy.spatial.transform import Rotation

COUNT, WIDTH, HEIGHT, FOCAL = 12, 640, 360, 500.0
GL = np.diag([1.0, -1, -1, 1])


def rigid(rotation, position):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation.as_matrix(), position
    return matrix


MOVE = np.stack(
    [
        rigid(Rotation.from_rotvec([0.02 * i, -0.05 * i, 0.01 * i]), [0.2 * i, -0.03 * i, 0.01 * i * i])
        for i in range(COUNT)
    ]
)
POSES = rigid(Rotation.from_rotvec([0.3, 1.1, -0.4]), [5, -2, 7]) @ MOVE  # the same move, somewhere in a world
YFOV = 2 * math.atan(HEIGHT / 2 / FOCAL)


def assert_is_the_move(path, frames=slice(None), tolerance=1e-5, origin=0):
    expected = np.linalg.inv(MOVE[origin]) @ MOVE[frames]
    torch.testing.assert_close(path.world_from_camera, torch.tensor(expected).float(), atol=tolerance, rtol=0)


def line(*values):
    return " ".join(f"{value:.10g}" for value in np.hstack(values)) + "\n"


def xyzw(pose):
    return Rotation.from_matrix(pose[:3, :3]).as_quat()


def realestate():
    lens = [FOCAL / WIDTH, FOCAL / HEIGHT, 0.5, 0.5, 0, 0]
    rows = (line(40_000 * i, lens, np.linalg.inv(pose)[:3].ravel()) for i, pose in enumerate(POSES))
    return "https://example.com/watch?v=1\n" + "".join(rows)


def tum(times=None):
    times = 1000 + np.arange(COUNT) / 30 if times is None else times
    return "# time tx ty tz qx qy qz qw\n" + "".join(line(t, p[:3, 3], xyzw(p)) for t, p in zip(times, POSES))


def chan(order="xyz"):
    rows = []
    for number, pose in enumerate(POSES @ GL, 1001):
        angles = dict(zip(order, Rotation.from_matrix(pose[:3, :3]).as_euler(order, degrees=True)))
        rows.append(line(number, pose[:3, 3], [angles[axis] for axis in "xyz"], math.degrees(2 * math.atan(12 / 35))))
    return "".join(rows)


def log(lost=()):
    """Tanks and Temples gives an image that it could not place the number -1 and the identity."""
    heads = (f"{i} {-1 if i in lost else i} 0\n" for i in range(COUNT))
    return "".join(head + matrix(np.eye(4) if i in lost else POSES[i]) for i, head in enumerate(heads))


def matrix(pose):
    return "".join(map(line, pose))


def matrix_files(lost=()):
    """ScanNet fills the matrix of a frame that it lost with -inf."""
    return {f"{i}.txt": matrix(np.full((4, 4), -np.inf) if i in lost else pose) for i, pose in enumerate(POSES)}


def table(header, separator=","):
    """`header` maps each column's name to the part that it holds."""
    angles = Rotation.from_matrix(POSES[:, :3, :3]).as_euler("xyz")
    parts = {"time": np.arange(COUNT) / 30, "ns": np.arange(COUNT) * 1e9 / 30, "frame": np.arange(COUNT) + 1}
    parts |= dict(zip(("x", "y", "z"), POSES[:, :3, 3].T)) | dict(zip(("x cm", "y cm"), 100 * POSES[:, :2, 3].T))
    parts |= dict(zip(("qx", "qy", "qz", "qw"), np.transpose([*map(xyzw, POSES)])))
    parts |= dict(zip(("a rad", "b rad", "c rad"), angles.T)) | dict(zip("abc", np.degrees(angles.T)))
    parts["name"] = [f"shot_{i}.jpg" for i in range(COUNT)]
    rows = zip(*(parts[part] for part in header.values()))
    return "".join(separator.join(map(str, row)) + "\n" for row in (header, *rows))


def transforms(**head):
    frames = [{"file_path": f"r_{i}.png", "transform_matrix": (pose @ GL).tolist()} for i, pose in enumerate(POSES)]
    head = head or {"fl_x": FOCAL, "fl_y": FOCAL, "cx": WIDTH / 2, "cy": HEIGHT / 2, "w": WIDTH, "h": HEIGHT}
    return json.dumps({**head, "frames": frames[::-1]}, indent=1)


def camera_path():
    frames = [
        {"camera_to_world": (pose @ GL).ravel().tolist(), "fov": math.degrees(YFOV), "aspect": 1} for pose in POSES
    ]
    return json.dumps({"render_width": WIDTH, "render_height": HEIGHT, "fps": 30, "camera_path": frames}, indent=1)


def recammaster():
    def unreal(pose):
        right, down, forward, position = ([v[2], v[0], -v[1]] for v in pose[:3].T)
        rows = [[*forward, 0], [*right, 0], [*np.negative(down), 0], [*np.multiply(position, 100), 1]]
        return "".join(f"[{line(row).strip()}] " for row in rows)

    frames = {f"frame{i}": {"cam01": unreal(pose), "cam02": unreal(POSES[-1 - i])} for i, pose in enumerate(POSES)}
    return json.dumps(frames, indent=1, sort_keys=True)


def colmap_text(camera=f"PINHOLE {WIDTH} {HEIGHT} {FOCAL} {FOCAL} {WIDTH / 2} {HEIGHT / 2}"):
    images = [
        f"{90 - i} {line(np.roll(xyzw(pose), 1), pose[:3, 3]).strip()} 7 my shot {i}.jpg\n"
        + "1.5 2.5 -1 " * (i % 6)
        + "\n"
        for i, pose in enumerate(np.linalg.inv(POSES))
    ]
    return {"cameras.txt": f"7 {camera}\n", "images.txt": f"# Number of images: {COUNT}\n" + "".join(images[::-1])}


def gltf(nodes=None, tracks=None):
    """`tracks` are (node, property, interpolation, times, values), each in an animation of its own."""
    if nodes is None:
        times, poses = np.arange(COUNT) / 30, POSES @ GL
        nodes = [{"camera": 0}]
        tracks = [
            (0, "translation", "LINEAR", times, poses[:, :3, 3]),
            (0, "rotation", "LINEAR", times, [*map(xyzw, poses)]),
        ]
    lens = {"type": "perspective", "perspective": {"yfov": YFOV, "aspectRatio": WIDTH / HEIGHT}}
    document = {"asset": {"version": "2.0"}, "nodes": nodes, "cameras": [lens], "accessors": [], "bufferViews": []}
    document["animations"], data = [], b""
    for node, name, interpolation, *arrays in tracks:
        first = len(document["accessors"])
        for index, array in enumerate((np.array(each, "<f4") for each in arrays), first):
            kind = "SCALAR" if array.ndim == 1 else f"VEC{array.shape[1]}"
            document["accessors"].append(
                {"bufferView": index, "componentType": 5126, "count": len(array), "type": kind}
            )
            document["bufferViews"].append({"buffer": 0, "byteOffset": len(data), "byteLength": array.nbytes})
            data += array.tobytes()
        sampler = {"input": first, "output": first + 1, "interpolation": interpolation}
        channel = {"sampler": 0, "target": {"node": node, "path": name}}
        document["animations"].append({"samplers": [sampler], "channels": [channel]})
    document["buffers"] = [{"byteLength": len(data), "uri": "data:;base64," + base64.b64encode(data).decode()}]
    return json.dumps(document, indent=1)


TEXTS = {
    "realestate.txt": realestate,
    "tum.txt": tum,
    "camera.chan": chan,
    "open3d.log": log,
    "transforms.json": transforms,
    "camera_path.json": camera_path,
    "recammaster.json": recammaster,
    "scene.gltf": gltf,
}
