"""Repeating the nodes between a loop's two ends, by ComfyUI's node expansion."""

from collections.abc import Iterable, Mapping
from typing import Any

from comfy_execution.graph_utils import GraphBuilder, is_link

import nodes as comfy_nodes

from ..core.errors import DollyLoopError


def loop_body(prompt: Any, begin: str, end: str) -> set[str]:
    """The nodes to repeat, both ends included: those that lead from `begin` to `end`, or to a preview or a saver."""
    nodes = {each: prompt.get_node(each) for each in prompt.all_node_ids()}
    sources = {each: {value[0] for value in node["inputs"].values() if is_link(value)} for each, node in nodes.items()}
    readers: dict[str, set[str]] = {}
    for each, others in sources.items():
        for other in others:
            readers.setdefault(other, set()).add(each)
    classes = comfy_nodes.NODE_CLASS_MAPPINGS
    outputs = {each for each, node in nodes.items() if getattr(classes.get(node["class_type"]), "OUTPUT_NODE", False)}

    after = _reached(readers.get(end, ()), readers)
    inside = _reached([begin], readers) - after - {end}
    for each in sorted(after & _reached(outputs, sources)):
        if leaks := sorted(sources[each] & inside):
            raise DollyLoopError(
                f"{_name(prompt, each)} comes after the chunk loop but is wired to {_name(prompt, leaks[0])} inside "
                "it, which would give it the first chunk only; take that value from Chunk Loop End, or from before "
                "the loop."
            )
    return inside & _reached({end} | outputs & inside, sources) | {end}


def repeated(prompt: Any, body: set[str], prefix: str) -> tuple[GraphBuilder, dict[str, Any]]:
    """A copy of `body`, and its nodes by their original ids. Each copy shows as its original in the browser."""
    graph = GraphBuilder(prefix)
    copies = {each: graph.node(prompt.get_node(each)["class_type"], each) for each in sorted(body)}
    for each, copy in copies.items():
        copy.set_override_display_id(each)
        for name, value in prompt.get_node(each)["inputs"].items():
            copy.set_input(name, copies[value[0]].out(value[1]) if is_link(value) and value[0] in body else value)
    return graph, copies


def _reached(start: Iterable[str], links: Mapping[str, set[str]]) -> set[str]:
    found, waiting = set(start), list(start)
    while waiting:
        new = links.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def _name(prompt: Any, node_id: str) -> str:
    node = prompt.get_node(node_id)
    return f"{node.get('_meta', {}).get('title', node['class_type'])} (#{prompt.get_display_node_id(node_id)})"
