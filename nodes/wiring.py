"""Refusing the wires that would lose a photo's subject or lens.

A node with a scene binds its path to that scene. One without cannot tell a move that has no photo from a move whose
photo lies on another wire, so it looks at the workflow. `hidden` is that of a node which asks for `HIDDEN`.
"""

from typing import Any, NoReturn

from comfy_api.latest import io

from ..core.cameras.framing import CENTRE
from ..core.cameras.path import CameraPath, Move
from ..core.errors import DollyLoopError
from .graph import Graph, reached

HIDDEN = (io.Hidden.unique_id, io.Hidden.dynprompt)

_FRAMINGS = {"DollyLoopFramePhoto", "DollyLoopChunkLoopBegin"}
_BINDERS = {"DollyLoopAddView", "DollyLoopSplatWarp", "DollyLoopChunkLoopEnd"}
_SAMPLERS = {"DollyLoopStitchSampler", "DollyLoopBaselineSampler"}
_MODEL_CONTROLS = {"DollyLoopWanCamera", "DollyLoopCameraCtrlPoses", "DollyLoopEpipolarAttention"}
_NEW_PICTURES = {"DollyLoopSplatWarp", "DollyLoopChunkLoopEnd", "VAEDecode", "VAEDecodeTiled", *_SAMPLERS}


def check_is_the_videos(hidden: Any, path: CameraPath) -> None:
    """For a node that describes a video: no later node may have made the video's cameras of this path."""
    if path.framing is not None and not isinstance(path, Move):
        return
    graph, node = Graph(hidden.dynprompt), hidden.unique_id
    source = _path_source(graph, node)
    if graph.kinds.get(source) == "DollyLoopJoinPhotos":  # the photos' own cameras are no video's
        return
    later = reached([source], _stopping_at(_NEW_PICTURES | _MODEL_CONTROLS, graph, graph.readers)) - {source}
    if frames := graph.inputs[node].get("frames"):
        later &= reached([frames[0]], graph.sources)
    if binders := sorted(each for each in later if _binds(graph, each)):
        _refuse(graph, node, max(binders, key=lambda each: len(reached([each], graph.sources))))


def check_has_the_photos_subject(hidden: Any, path: CameraPath) -> None:
    """For a node that starts on a photo: if that photo was given a subject, the path must bring it."""
    if path.framing is not None:
        return
    graph, node = Graph(hidden.dynprompt), hidden.unique_id
    if _sets_subject(graph, node):
        return
    # A frame of an earlier shot is a new photo, to which that shot's subject does not apply.
    for each in sorted(reached(graph.sources[node], _stopping_at(_NEW_PICTURES, graph, graph.sources))):
        if _sets_subject(graph, each):
            _refuse(graph, node, each)


def check_models_get_the_subject(hidden: Any) -> None:
    """A path that is given a subject may not also steer a model without it.

    The nodes on both sides call this, since either may come from the cache when the other is added.
    """
    graph = Graph(hidden.dynprompt)
    framings = {_path_source(graph, each): each for each in sorted(graph.kinds) if _sets_subject(graph, each)}
    for node, kind in sorted(graph.kinds.items()):
        if kind in _MODEL_CONTROLS and (source := _path_source(graph, node)) and source in framings:
            _refuse(graph, node, framings[source])


def _stopping_at(kinds: set[str], graph: Graph, links: dict[str, set[str]]) -> dict[str, set[str]]:
    return {each: others for each, others in links.items() if graph.kinds.get(each) not in kinds}


def _path_source(graph: Graph, node: str) -> str:
    """The node that made this one's path, or "" if it has none. Check Path only hands a path on."""
    source = graph.inputs[node].get("path", [""])[0]
    return _path_source(graph, source) if graph.kinds.get(source) == "DollyLoopCheckPath" else source


def _sets_subject(graph: Graph, node: str) -> bool:
    inputs = graph.inputs[node]
    place = inputs.get("subject_x"), inputs.get("subject_y")  # a wire in place of a number may bring any
    return graph.kinds[node] in _FRAMINGS and ("subject_mask" in inputs or place != CENTRE)


def _binds(graph: Graph, node: str) -> bool:
    kind = graph.kinds[node]
    return kind in _BINDERS or _sets_subject(graph, node) or (kind in _SAMPLERS and "photos" in graph.inputs[node])


def _refuse(graph: Graph, node: str, giver: str) -> NoReturn:
    raise DollyLoopError(
        f"{graph.name(node)} gets a path without the subject and lens that {graph.name(giver)} has, so the cameras "
        f"would differ; take the path from the output of {graph.name(giver)}."
    )
