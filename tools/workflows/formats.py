"""ComfyUI's two workflow formats: the one that the browser opens, and the one that `/prompt` takes."""

import inspect
import itertools
from dataclasses import replace

from .layout import arrange
from .schema import inputs_of

_GROUP_COLOURS = ("#3f789e", "#5b8a5b", "#8a6d3b", "#7a5b9a", "#3b8a8a")
_OPTIONAL_SHAPE = 7


def ui_workflow(template):
    models = list(dict.fromkeys(model for node in template.nodes for model in node.models))
    for index, node in enumerate(template.nodes):
        if node.text:
            template.nodes[index] = replace(node, text=_note(node.text, models))
    boxes, group_boxes = arrange(template)
    nodes, links = {node.id: _ui_node(node, boxes[node.id]) for node in template.nodes}, []
    for node in template.nodes:
        for slot, socket in enumerate(nodes[node.id]["inputs"]):
            if source := node.links.get(socket["name"]):
                output = nodes[source.node.id]["outputs"][source.slot]
                socket["link"] = len(links) + 1
                output["links"].append(socket["link"])
                links.append([socket["link"], source.node.id, source.slot, node.id, slot, output["type"]])
    groups = [
        {"id": index, "title": group.title, "bounding": list(box), "color": colour, "font_size": 24, "flags": {}}
        for index, group, box, colour in zip(
            itertools.count(1), template.groups, group_boxes, itertools.cycle(_GROUP_COLOURS)
        )
    ]
    return {
        "version": 0.4,
        "last_node_id": len(nodes),
        "last_link_id": len(links),
        "nodes": list(nodes.values()),
        "links": links,
        "groups": groups,
        "config": {},
        "extra": {},
    }


def _note(text, models):
    links = "".join(f"\n- [{model.name}]({model.url}) goes in models/{model.directory}" for model in models)
    return inspect.cleandoc(text) + (f"\n\n**Models**\n{links}" if models else "")


def _ui_node(node, box):
    values = [node.text] if node.text else []
    for each, value in node.inputs:
        if each.is_widget:
            values += [value, "fixed"] if each.has_control else [value]
    sockets = [
        {"name": each.name, "type": each.type, "link": None, **({"shape": _OPTIONAL_SHAPE} if each.optional else {})}
        for each, _ in node.inputs
        if not each.is_widget
    ]
    for socket in sockets:
        if "." in socket["name"]:
            socket["label"] = socket["name"].rpartition(".")[2]
    sockets += [
        {"name": each.name, "type": each.type, "link": None, "widget": {"name": each.name}}
        for each, _ in node.inputs
        if each.is_widget and each.name in node.links
    ]
    properties = {} if node.text else {"Node name for S&R": node.type}
    if node.models:
        properties["models"] = [model._asdict() for model in node.models]
    return {
        "id": node.id,
        "type": node.type,
        **({"title": node.title} if node.title else {}),
        "pos": list(box[:2]),
        "size": list(box[2:]),
        "flags": {},
        "order": node.id - 1,
        "mode": 0,
        "inputs": sockets,
        "outputs": [{"name": name, "type": kind, "links": []} for name, kind in node.outputs],
        "properties": properties,
        "widgets_values": values,
    }


def api_prompt(workflow, object_info):
    """What the browser would queue for a UI-format workflow."""
    sources = {link: [str(origin), slot] for link, origin, slot, *_ in workflow["links"]}
    return {
        str(node["id"]): _api_node(node, object_info[node["type"]], sources)
        for node in workflow["nodes"]
        if node["type"] != "MarkdownNote"
    }


def _api_node(node, info, sources):
    values = iter(node["widgets_values"])

    def take(each):
        value = next(values)
        if each.has_control:
            next(values)
        return value

    inputs = {each.name: value for each, value in inputs_of(info["input"], take) if each.is_widget}
    inputs |= {socket["name"]: sources[socket["link"]] for socket in node["inputs"] if socket["link"]}
    title = node.get("title") or info["display_name"] or node["type"]
    return {"class_type": node["type"], "inputs": inputs, "_meta": {"title": title}}
