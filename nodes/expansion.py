"""Repeating the nodes between a loop's two ends, by ComfyUI's node expansion."""

from typing import Any

from comfy_execution.graph_utils import GraphBuilder, is_link

import nodes as comfy_nodes

from ..core.errors import DollyLoopError
from .graph import Graph, reached


def loop_body(prompt: Any, begin: str, end: str) -> set[str]:
    """The nodes to repeat, both ends included: those that lead from `begin` to `end`, or to a preview or a saver."""
    graph = Graph(prompt)
    sources, readers = graph.sources, graph.readers
    classes = comfy_nodes.NODE_CLASS_MAPPINGS
    outputs = {each for each, kind in graph.kinds.items() if getattr(classes.get(kind), "OUTPUT_NODE", False)}

    after = reached(readers.get(end, ()), readers)
    inside = reached([begin], readers) - after - {end}
    for each in sorted(after & reached(outputs, sources)):
        if leaks := sorted(sources[each] & inside):
            raise DollyLoopError(
                f"{graph.name(each)} comes after the chunk loop but is wired to {graph.name(leaks[0])} inside "
                "it, which would give it the first chunk only; take that value from Chunk Loop End, or from before "
                "the loop."
            )
    return inside & reached({end} | outputs & inside, sources) | {end}


def repeated(prompt: Any, body: set[str], prefix: str) -> tuple[GraphBuilder, dict[str, Any]]:
    """A copy of `body`, and its nodes by their original ids. Each copy shows as its original in the browser."""
    graph = GraphBuilder(prefix)
    copies = {each: graph.node(prompt.get_node(each)["class_type"], each) for each in sorted(body)}
    for each, copy in copies.items():
        copy.set_override_display_id(each)
        for name, value in prompt.get_node(each)["inputs"].items():
            copy.set_input(name, copies[value[0]].out(value[1]) if is_link(value) and value[0] in body else value)
    return graph, copies
