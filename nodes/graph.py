"""Reading the workflow that a node runs in."""

from collections.abc import Iterable, Mapping
from typing import Any

from comfy_execution.graph_utils import is_link


class Graph:
    """The nodes of a hidden `dynprompt` by their ids, and the wires between them."""

    def __init__(self, prompt: Any) -> None:
        self._prompt = prompt
        nodes = {each: prompt.get_node(each) for each in prompt.all_node_ids()}
        self.kinds: dict[str, str] = {each: node["class_type"] for each, node in nodes.items()}
        self.inputs: dict[str, dict[str, Any]] = {each: node["inputs"] for each, node in nodes.items()}
        self.sources = {each: {value[0] for value in self.inputs[each].values() if is_link(value)} for each in nodes}
        self.readers: dict[str, set[str]] = {each: set() for each in nodes}
        for each, others in self.sources.items():
            for other in others:
                self.readers.setdefault(other, set()).add(each)

    def name(self, node: str) -> str:
        title = self._prompt.get_node(node).get("_meta", {}).get("title", self.kinds[node])
        return f"{title} (#{self._prompt.get_display_node_id(node)})"


def reached(start: Iterable[str], links: Mapping[str, set[str]]) -> set[str]:
    """These nodes, and all that `links` lead to from them."""
    found, waiting = set(start), list(start)
    while waiting:
        new = links.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found
