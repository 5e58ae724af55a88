"""Places nodes and groups, leaving each node the room that the taller of the two renderers needs."""

import math
import re

TITLE = 30  # a node's title bar lies above its position
_GAP, _MARGIN, _GROUP_TITLE = 40, 20, 50
_COLUMN_HEIGHT = 1000
_WIDTH, _NOTE_WIDTH, _VIEW_WIDTH = 320, 400, 480
_SLOT, _TEXT_BOX, _PICTURE = 20, 110, 300
_CLASSIC_WIDGET, _WIDGET, _FOOTER, _ADVANCED_BUTTON = 24, 28, 48, 30

# The width of the nodes that have a panel of their own in web/main.js, and that panel's height.
_PANELS = {
    "DollyLoopPreviewCameraPath": (800, 400),
    "DollyLoopCameraKeyframes": (940, 520),
    "DollyLoopWindowScheduler": (420, 260),
    "DollyLoopLoadCameraPath": (380, 150),
    "DollyLoopSaveCameraPath": (320, 60),
    "DollyLoopSaveDataset": (320, 60),
}


def size_of(node):
    if node.size:
        return node.size
    if node.text:
        lines = (re.sub(r"\]\(\S+\)", "", line) for line in node.text.splitlines())
        return _NOTE_WIDTH, 60 + int(19 * sum(math.ceil(len(line) / 56) or 0.5 for line in lines))
    widgets = [each for each, _ in node.inputs if each.is_widget]
    # The classic renderer shows every widget. Nodes 2.0 folds the advanced ones away, and has a footer.
    plain = [each for each in widgets if not each.options.get("advanced")]
    classic = 14 + sum(_height(each, _CLASSIC_WIDGET) + _CLASSIC_WIDGET * each.has_control for each in widgets)
    modern = _FOOTER + sum(_height(each, _WIDGET) for each in plain) + _ADVANCED_BUTTON * (plain != widgets)
    height = _SLOT * max(len(node.inputs) - len(widgets), len(node.outputs), 1) + max(classic, modern)
    if node.type in _PANELS:
        return _PANELS[node.type][0], height + _PANELS[node.type][1]
    if node.type in ("PreviewImage", "SaveImage", "SaveVideo", "SaveAnimatedWEBP"):
        return _VIEW_WIDTH, height + _VIEW_WIDTH * 4 // 5
    return _WIDTH, height + _PICTURE * any(each.has_upload for each in widgets) + 2 * _TEXT_BOX * (
        node.type == "PreviewAny"
    )


def _height(widget, row):
    return _TEXT_BOX if widget.options.get("multiline") else row * (1 + widget.has_upload)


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
