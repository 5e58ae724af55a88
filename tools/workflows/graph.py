"""The object that a template's `describe(t)` fills in."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from .schema import inputs_of, outputs_of


class Model(NamedTuple):
    """A model file as a loader's value. The frontend offers to download it."""

    name: str
    directory: str
    url: str


class Output(NamedTuple):
    node: "Node"
    slot: int


@dataclass(eq=False)
class Node:
    """As an input, a node stands for its first output; `node["mask"]` or `node[1]` picks another."""

    id: int
    type: str
    title: str | None = None
    inputs: list = field(default_factory=list)  # of (Input, its widget's value)
    outputs: list = field(default_factory=list)  # of (name, type)
    links: dict = field(default_factory=dict)  # Outputs, by the name of the input
    models: list = field(default_factory=list)
    size: tuple | None = None
    text: str = ""  # of a note

    def __getitem__(self, output):
        names = [name for name, _ in self.outputs]
        if isinstance(output, str) and output not in names:
            raise KeyError(f"{self.type} has no output {output!r}, only {names}.")
        return Output(self, names.index(output) if isinstance(output, str) else output)


class Group(NamedTuple):
    title: str
    columns: list  # of lists of nodes


class Template:
    def __init__(self, object_info):
        self._object_info = object_info
        self.nodes, self.groups = [], []

    @contextmanager
    def group(self, title):
        """Groups run left to right. Their nodes fill columns from the top, in the order in which they are added."""
        self.groups.append(Group(title, [[]]))
        yield

    def column(self):
        """Start a new column before this one is full."""
        self.groups[-1].columns.append([])

    def note(self, markdown):
        """The note at the far left. Download links for the models are added to it."""
        self.nodes.append(Node(len(self.nodes) + 1, "MarkdownNote", "About this template", text=markdown))

    def model(self, directory, url, name=None):
        return Model(name or url.rsplit("/", 1)[1], directory, url)

    def add(self, class_type, title=None, size=None, /, **given):
        """Add a node. Widgets that are not given keep their defaults; `a__b` names the dynamic input `a.b`."""
        info = self._object_info[class_type]
        given = {name.replace("__", "."): value for name, value in given.items()}
        given = {name: value[0] if isinstance(value, Node) else value for name, value in given.items()}
        links = {name: value for name, value in given.items() if isinstance(value, Output)}
        models = [value for value in given.values() if isinstance(value, Model)]
        values = {name: getattr(value, "name", value) for name, value in given.items() if name not in links}

        inputs = list(inputs_of(info["input"], lambda each: values.get(each.name, each.default), links))
        names = [each.name for each, _ in inputs]
        if unknown := given.keys() - names:
            raise KeyError(f"{class_type} has no input {sorted(unknown)}, only {names}.")
        for each, _ in inputs:
            if each.name in links:
                _check_link(class_type, each, links[each.name])
            elif not each.is_widget and (not each.optional or each.name in values):
                raise KeyError(f"{class_type} needs a link to {each.name!r}.")

        node = Node(len(self.nodes) + 1, class_type, title, inputs, outputs_of(info), links, models, size)
        self.nodes.append(node)
        self.groups[-1].columns[-1].append(node)
        return node


def _check_link(class_type, target, source):
    kind = source.node.outputs[source.slot][1]
    if not {kind, target.type} & {"*", "COMFY_MATCHTYPE_V3"} and not set(kind.split(",")) & set(target.type.split(",")):
        raise TypeError(f"{class_type}.{target.name} takes {target.type}, but {source.node.type} gives it {kind}.")
