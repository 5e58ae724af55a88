"""A path through keyframes. web/math/keyframes.js is the editor's twin of `play_keys`, and a test holds them equal."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..errors import MAX_FRAMES, DollyLoopError, check_frames, check_range
from .geometry import DEFAULT_FOCAL, focal_from_fov, invert, lens, pose, rotation_about, zoomed
from .path import DEFAULT_FOCUS, DEFAULT_FPS, CameraPath

VERSION = 1
MAX_TEXT = 1_000_000
KEY_EASINGS = ("smooth", "ease", "linear")  # passing through a key, coming to rest at it, or turning sharply there

DEFAULT_KEYFRAMES = json.dumps(
    {
        "version": VERSION,
        "keys": [
            {"time": 0, "position": [0, 0, 0], "target": [0, 0, 3], "easing": "ease"},
            {"time": 1, "position": [-0.6, -0.15, 0.3], "target": [0, 0, 3], "easing": "ease"},
        ],
    },
    separators=(",", ":"),
)

Vector = Sequence[float]


class Key(NamedTuple):
    """A camera as a crane holds it: `distance` behind a pivot. Between keys that look at one point, it orbits."""

    time: float  # 0 to 1
    pivot: Vector
    angles: Vector  # radians: pan to the right, tilt upwards, roll clockwise
    distance: float  # 0 where the camera turns freely
    zoom: float = 1.0
    easing: str = "smooth"


def aimed_key(time: float, position: Vector, target: Vector, roll: float = 0.0) -> Key:
    x, y, z = (to - at for to, at in zip(target, position))
    return Key(time, target, (math.atan2(x, z), math.atan2(-y, math.hypot(x, z)), roll), math.hypot(x, y, z))


def play_keys(keys: Sequence[Key], frames: int, *, loop: bool = False) -> tuple[Tensor, Tensor]:
    """The (T, 4, 4) poses and (T,) zooms through `keys`, whose times rise from 0. A loop is back at the first at 1."""
    check_frames(frames)
    if loop or len(keys) == 1:
        keys = [*keys, keys[0]._replace(time=1.0)]
    times = torch.tensor([key.time for key in keys], dtype=torch.float64)
    rows = [[*key.pivot, *key.angles, key.distance, math.log(key.zoom)] for key in keys]
    values = torch.tensor(rows, dtype=torch.float64)
    values[1:, 3:6] -= math.tau * (values[:, 3:6].diff(dim=0) / math.tau + 0.5).floor().cumsum(0)  # the short way
    spans = times.diff()[:, None]
    slopes = values.diff(dim=0) / spans

    # Fritsch and Butland's monotone tangents never overshoot, so the camera rests between two equal keys.
    def around(segments: Tensor) -> tuple[Tensor, Tensor]:
        padded = torch.cat([segments[-1 if loop else 0, None], segments, segments[0 if loop else -1, None]])
        return padded[:-1], padded[1:]

    (before, after), (span_before, span_after) = around(slopes), around(spans)
    near, far = 2 * span_after + span_before, span_after + 2 * span_before
    tangents = torch.where(before * after > 0, (near + far) / (near / before + far / after), 0)
    tangents[[key.easing == "ease" for key in keys]] = 0
    sharp = torch.tensor([key.easing == "linear" for key in keys])[:, None]
    leaving, arriving = torch.where(sharp, after, tangents), torch.where(sharp, before, tangents)

    time = torch.arange(frames, dtype=torch.float64) / (frames if loop else max(frames - 1, 1))
    index = torch.bucketize(time, times[1:-1].contiguous(), right=True)
    u = ((time - times[index])[:, None] / spans[index]).clamp(0, 1)
    bend = spans[index] * u * (1 - u) * ((1 - u) * leaving[index] - u * arriving[index + 1])
    state = values[index].lerp(values[index + 1], u * u * (3 - 2 * u)) + bend

    right, down, forward = torch.eye(3, dtype=torch.float64)
    rotation = rotation_about(down, state[:, 3]) @ rotation_about(right, state[:, 4])
    rotation = rotation @ rotation_about(forward, state[:, 5])
    return pose(rotation, state[:, :3] - rotation[..., 2] * state[:, 6:7]), state[:, 7].exp()


def parse_keyframes(text: str, frames: int, *, fps: float = DEFAULT_FPS) -> CameraPath:
    """The path that the editor's JSON describes, relative to its first camera. docs/editor.md has the format."""
    check_range("length of the keyframes' text", len(text), 0, MAX_TEXT)
    try:
        state = json.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise DollyLoopError(f"The keyframes are not JSON ({error}); correct them, or reset the editor.") from None
    if not isinstance(state, dict) or not isinstance(state.get("keys"), list) or not state["keys"]:
        raise DollyLoopError('The keyframes have no list of "keys"; add a keyframe, or reset the editor.')
    if state.get("version", VERSION) != VERSION:
        raise DollyLoopError(f"The keyframes are version {state['version']}, not {VERSION}; update DollyLoop.")
    _known(state, ("version", "keys", "loop", "fov", "focus"), "the keyframes")
    loop = state.get("loop", False)
    if not isinstance(loop, bool):
        raise DollyLoopError(f'"loop" in the keyframes is {loop!r}; write true or false.')
    keys = [_key(entry, f"keyframe {number}") for number, entry in enumerate(state["keys"], 1)]
    times = [key.time for key in keys] + [1.0] * loop
    if times[0] != 0 or any(later - time < 1 / MAX_FRAMES for time, later in pairwise(times)):
        raise DollyLoopError(
            f"The keyframes' times are {[key.time for key in keys]}, but they must rise from 0 to at most 1, "
            "and a loop keeps 1 for its return; move them apart."
        )
    poses, zooms = play_keys(keys, frames, loop=loop)
    focus = _number(state.get("focus", DEFAULT_FOCUS), "focus of the keyframes", 1e-6, 1e6)
    lenses = zoomed(lens(DEFAULT_FOCAL), zooms / zooms[0])
    path = CameraPath(invert(poses[0]) @ poses, lenses, fps=fps, focus=focus, designed=True)
    fov = state.get("fov")
    path = path.with_focal(None if fov is None else focal_from_fov(_number(fov, "fov of the keyframes", 1, 170)))
    return replace(path, closure=torch.eye(4)) if loop else path


def _key(entry: Any, name: str) -> Key:
    _known(entry, ("time", "position", "target", "pan", "tilt", "roll", "zoom", "easing", "label"), name)
    time, position = _number(entry.get("time"), f"time of {name}", 0, 1), _vector(entry, "position", name)
    angles = [math.radians(_number(entry.get(axis, 0), f"{axis} of {name}")) for axis in ("pan", "tilt", "roll")]
    easing = entry.get("easing", "smooth")
    if easing not in KEY_EASINGS:
        raise DollyLoopError(f"The easing of {name} is {easing!r}; choose one of {', '.join(KEY_EASINGS)}.")
    if entry.get("target") is None:
        key = Key(time, position, angles, 0.0)
    else:
        key = aimed_key(time, position, _vector(entry, "target", name), angles[2])
    return key._replace(zoom=_number(entry.get("zoom", 1), f"zoom of {name}", 1e-4, 1e4), easing=easing)


def _known(entry: Any, fields: Sequence[str], name: str) -> None:
    if strangers := entry.keys() - fields if isinstance(entry, dict) else [entry]:
        raise DollyLoopError(f"Cannot use {min(strangers)!r:.80} in {name}; give only the fields {', '.join(fields)}.")


def _number(value: Any, name: str, low: float = -1e6, high: float = 1e6) -> float:
    if type(value) not in (int, float):
        raise DollyLoopError(f"The {name} is {value!r:.80}, but it must be a number; give one.")
    check_range(name, value, low, high)
    return float(value)


def _vector(entry: dict[str, Any], field: str, name: str) -> list[float]:
    value = entry.get(field)
    if not isinstance(value, list) or len(value) != 3:
        raise DollyLoopError(f"The {field} of {name} is {value!r:.80}, but it must be [x, y, z]; give three numbers.")
    return [_number(each, f"{field} of {name}") for each in value]
