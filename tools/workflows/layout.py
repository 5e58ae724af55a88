"""Places nodes and groups, leaving each node the room that the taller of the two renderers needs."""

import math

TITLE = 30  # a node's title bar lies above its position
_GAP, _MARGIN, _GROUP_TITLE = 40, 20, 50
_COLUMN_HEIGHT = 1000
_WIDTH, _NOTE_WIDTH, _VIEW_WIDTH = 320, 400, 480
_SLOT, _WIDGET, _TEXT_BOX, _PICTURE = 24, 30, 100, 300

# The width of the nodes that have a panel of their own in web/, and that panel's height.
_PANELS = {
    "DollyLoopPreviewCameraPath": (720, 440),
    "DollyLoopCameraKeyframes": (720, 560),
    "DollyLoopWindowScheduler": (420, 260),
    "DollyLoopLoadCameraPath": (360, 150),
}


def size_of(node):
    if node.size:
        return node.size
    if node.text:
        return _NOTE_WIDTH, 60 + 22 * sum(math.ceil(len(line) / 52) or 0.5 for line in node.text.splitlines())
    widgets = [each for each, _ in node.inputs if each.is_widget]
    height = 40 + _SLOT * max(len(node.inputs) - len(widgets), len(node.outputs))
    for each in widgets:
        height += _TEXT_BOX if each.options.get("multiline") else _WIDGET * (1 + each.has_control + each.has_upload)
    height += _WIDGET * any(each.options.get("advanced") for each in widgets)
    if node.type in _PANELS:
        return _PANELS[node.type][0], height + _PANELS[node.type][1]
    if node.shows_output and node.type.endswith(("Image", "Video", "WEBP", "WEBM")):
        return _VIEW_WIDTH, height + _PICTURE
    return _WIDTH, height + _PICTURE * any(each.has_upload for each in widgets)


def arrange(template):
    """Each node's box by its id, and each group's box: x, y, width, height."""
    boxes, group_boxes, x = {}, [], 0
    for note in (node for node in template.nodes if node.text):
        boxes[note.id] = (x, TITLE, *size_of(note))
        x += boxes[note.id][2] + _GAP
    for group in template.groups:
        left, bottom = x, 0
        x += _MARGIN
        for column in (part for whole in group.columns for part in _split(whole)):
            width, y = max(size_of(node)[0] for node in column), _GROUP_TITLE
            for node in column:
                boxes[node.id] = (x, y + TITLE, width, size_of(node)[1])
                y += TITLE + size_of(node)[1] + _MARGIN
            x, bottom = x + width + _GAP, max(bottom, y)
        x += _MARGIN - _GAP
        group_boxes.append((left, 0, x - left, bottom))
        x += _GAP
    return boxes, group_boxes


def _split(column):
    part, height = [], 0
    for node in column:
        needed = TITLE + size_of(node)[1] + _MARGIN
        if part and height + needed > _COLUMN_HEIGHT:
            yield part
            part, height = [], 0
        part.append(node)
        height += needed
    if part:
        yield part
