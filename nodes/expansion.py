"""Repeating the nodes between a loop's two ends, by ComfyUI's node expansion. One loop may lie within another.

A Begin gives its state to its End's input `loop`. The End copies the body, and hands the next state to the copy of the
Begin as the undeclared input `running`. `hidden` is that of a node which asks for `HIDDEN`.
"""

from typing import Any, NamedTuple

from comfy_api.latest import io
from comfy_execution.graph_utils import GraphBuilder, is_link

import nodes as comfy_nodes

from ..core.errors import DollyLoopError
from .graph import Graph, reached


class Body(NamedTuple):
    """The user's own nodes, which each round copies."""

    begin: str
    end: str
    nodes: frozenset[str]  # both ends, and what leads from the one to the other, or to a preview or a saver


def bodies_from(hidden: Any, end_kind: str) -> list[Body]:
    """For a Begin, so that bad wiring is refused before the first round and not after it."""
    graph, begin = Graph(hidden.dynprompt), hidden.unique_id
    ends = (each for each in sorted(graph.readers[begin]) if graph.kinds[each] == end_kind)
    return [_body(hidden.dynprompt, begin, end) for end in ends if graph.inputs[end].get("loop") == [begin, 0]]


def body_until(hidden: Any) -> Body:
    """For an End in the first round. Its Begin may have come from the cache, with another body."""
    prompt, end = hidden.dynprompt, hidden.unique_id
    return _body(prompt, prompt.get_node(end)["inputs"]["loop"][0], end)


def _body(prompt: Any, begin: str, end: str) -> Body:
    graph = Graph(prompt)
    sources, readers = graph.sources, graph.readers
    classes = comfy_nodes.NODE_CLASS_MAPPINGS
    outputs = {each for each, kind in graph.kinds.items() if getattr(classes.get(kind), "OUTPUT_NODE", False)}

    after = reached(readers.get(end, ()), readers)
    # The copies that an inner loop has made by now have another parent.
    parent = prompt.get_parent_node_id
    inside = {each for each in reached([begin], readers) - after - {end} if parent(each) == parent(end)}
    round_name = "chunk" if "Chunk" in graph.kinds[end] else "view"
    for each in sorted(after & reached(outputs, sources)):
        if leaks := sorted(sources[each] & inside):
            raise DollyLoopError(
                f"{graph.name(each)} comes after the loop but is wired to {graph.name(leaks[0])} inside it, which "
                f"would give it the first {round_name} only; take that value from {graph.name(end)}, or from before "
                "the loop."
            )
    return Body(begin, end, frozenset(inside & reached({end} | outputs & inside, sources) | {end}))


def next_round(hidden: Any, body: Body, number: int, running: object, outputs: int) -> io.NodeOutput:
    """An End's `outputs`, as those of a copy of the body. Each copied node shows as its original in the browser."""
    # One round at a time, since unrolling them all overflows the host's stack; and a prefix that does not grow.
    prompt, graph = hidden.dynprompt, GraphBuilder(f"{body.end}.{number}.")
    copies = {each: graph.node(prompt.get_node(each)["class_type"], each) for each in sorted(body.nodes)}
    for each, copy in copies.items():
        copy.set_override_display_id(each)
        for name, value in prompt.get_node(each)["inputs"].items():
            copy.set_input(name, copies[value[0]].out(value[1]) if is_link(value) and value[0] in copies else value)
    copies[body.begin].set_input("running", running)
    return io.NodeOutput(*map(copies[body.end].out, range(outputs)), expand=graph.finalize())
