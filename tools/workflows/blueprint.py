"""A template's chunk loop as a blueprint: a subgraph that ComfyUI offers as one node."""

import uuid
from dataclasses import replace

from .formats import ui_workflow
from .graph import Group, Node, Template
from .layout import size_of

_BEGIN, _END = "DollyLoopChunkLoopBegin", "DollyLoopChunkLoopEnd"
_IN, _OUT = -10, -20  # the ids that the frontend gives a subgraph's two sides


def loop_blueprint(template, name, description):
    """All that the loop's End needs but for what feeds its Begin. The node shows Begin's sockets and everyday
    widgets, the prompts and the model files, and End's outputs."""
    begin, end = (next(node for node in template.nodes if node.type == kind) for kind in (_BEGIN, _END))
    doors = {source: socket for socket, source in begin.links.items()}
    inside = _needed_by(end, doors)
    # Each of the blueprint's inputs, with its default and the inputs inside that it feeds.
    inputs = {}
    for node in (begin, *(node for node in template.nodes if node in inside and node is not begin)):
        for each, value in node.inputs:
            if (door := doors.get(node.links.get(each.name))) or (door := _shown_as(node, each, value, begin)):
                inputs.setdefault(door, (each, value, []))[2].append((node, each))

    cut = Template({})
    entrance = Node(0, "entrance", outputs=[(door, each.type) for door, (each, *_) in inputs.items()])
    for door, (_, _, targets) in inputs.items():
        for node, each in targets:
            node.links[each.name] = entrance[door]
    cut.nodes = [entrance, *(node for node in template.nodes if node in inside)]
    groups = (
        Group(title, [[n for n in column if n in inside] for column in columns]) for title, columns in template.groups
    )
    cut.groups = [Group("", [[entrance]]), *(group for group in groups if any(group.columns))]
    body = ui_workflow(cut)

    fields = ("id", "origin_id", "origin_slot", "target_id", "target_slot", "type")
    links = [dict(zip(fields, link)) | {"origin_id": link[1] or _IN} for link in body["links"]]
    (entrance_json, *nodes), exits = body["nodes"], []
    for slot, output in enumerate(next(node for node in nodes if node["id"] == end.id)["outputs"]):
        links.append(dict(zip(fields, (len(links) + 1, end.id, slot, _OUT, slot, output["type"]))))
        output["links"].append(len(links))
        exits.append({**output, "links": [len(links)]})

    def identity(*parts):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, " ".join((name, *parts))))

    def side(which, sockets):
        return [
            {"id": identity(which, s["name"]), "name": s["name"], "type": s["type"], "linkIds": s["links"]}
            for s in sockets
        ]

    last_id, (left, _, width, _) = max(node["id"] for node in nodes) + 1, body["groups"][-1]["bounding"]
    shown = [(each._replace(name=door), value) for door, (each, value, _) in inputs.items()]
    outer = replace(end, type=identity(), inputs=shown, size=None)
    instance = {
        "id": last_id,
        "type": outer.type,
        "title": name,
        "pos": [0, 0],
        "size": [380, size_of(outer)[1]],
        "flags": {},
        "order": 0,
        "mode": 0,
        "inputs": [
            {
                "name": each.name,
                "type": each.type,
                "link": None,
                **({"widget": {"name": each.name}} if each.is_widget else {}),
            }
            for each, _ in shown
        ],
        "outputs": [{**output, "links": []} for output in exits],
        "properties": {},
        "widgets_values": [value for each, value in shown if each.is_widget],
    }
    subgraph = {
        "id": outer.type,
        "version": 1,
        "revision": 0,
        "name": name,
        "description": description,
        "category": "DollyLoop",
        "state": {
            "lastGroupId": len(body["groups"]),
            "lastNodeId": last_id,
            "lastLinkId": len(links),
            "lastRerouteId": 0,
        },
        "config": {},
        "inputNode": {"id": _IN, "bounding": [160, 80, 160, 40 + 20 * len(inputs)]},
        "outputNode": {"id": _OUT, "bounding": [left + width + 60, 80, 120, 40 + 20 * len(exits)]},
        "inputs": side("input", entrance_json["outputs"]),
        "outputs": side("output", exits),
        "widgets": [],
        "nodes": nodes,
        "groups": [group | {"title": group["title"].lstrip("0123456789. ")} for group in body["groups"][1:]],
        "links": links,
        "extra": {},
    }
    head = {"version": 0.4, "last_node_id": last_id, "last_link_id": 0, "links": [], "extra": {}}
    return head | {"nodes": [instance], "definitions": {"subgraphs": [subgraph]}}


def _needed_by(end, doors):
    needed, waiting = set(), [end]
    while waiting:
        needed.add(node := waiting.pop())
        waiting += [source.node for source in node.links.values() if source not in doors and source.node not in needed]
    return needed


def _shown_as(node, each, value, begin):
    """The name under which the blueprint shows an input, if it does."""
    if each.name in node.links or each.options.get("advanced"):
        return None
    if node is begin:
        return each.name
    if each.options.get("multiline") or any(model.name == value for model in node.models):
        return (node.title or each.name).lower()
    return None
