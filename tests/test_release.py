"""What the pack promises ComfyUI and saved workflows, across all of its nodes."""

import pytest
from snapshot_nodes import breaks, recorded, snapshot

from support import every_node
from support.comfy import node
from support.comfy_source import CHECKOUT


def our_ids(comfy):
    return {name for name in comfy.object_info if name.startswith("DollyLoop")}


def test_saved_workflows_still_open(comfy):
    now = snapshot(comfy.object_info)
    assert breaks(recorded(), now) == []
    assert now == recorded(), "Record the additions with `python tools/snapshot_nodes.py`."


@pytest.mark.parametrize(
    ("change", "harmless"),
    [
        ({"A: inputs": ["x: INT", "y: COMBO", "z: INT (optional)"]}, True),
        ({"A: inputs": ["x: INT,FLOAT", "y: COMBO"]}, True),
        ({"A: inputs": ["x: FLOAT", "y: COMBO"]}, False),
        ({"A: outputs": ["a: INT", "b: INT"]}, True),
        ({"A y: choices": ["new", "down", "up"], "B: inputs": ["x: INT"]}, True),
        ({"A: inputs": ["x: INT", "y: COMBO", "z: INT"]}, False),
        ({"A: inputs": ["y: COMBO", "x: INT"]}, False),
        ({"A: inputs": ["x: INT with control", "y: COMBO"]}, False),
        ({"A: outputs": ["b: INT", "a: INT"]}, False),
        ({"A: outputs": None}, False),
        ({"A y: choices": ["up"]}, False),
    ],
)
def test_the_snapshot_only_grows(change, harmless):
    old = {"A: inputs": ["x: INT", "y: COMBO"], "A y: choices": ["up", "down"], "A: outputs": ["a: INT"]}
    assert (breaks(old, old | change) == []) == harmless


def imported(comfy, folder):
    importer = node("TestImportPack", folder=str(folder))
    return comfy.run(importer).ui(importer)


def test_importing_the_pack_needs_no_diffusers_and_does_nothing_else(comfy):
    seen = imported(comfy, CHECKOUT)
    assert set(seen["nodes"]) == our_ids(comfy)
    assert seen["effects"] == []


def test_the_import_check_notices_a_write_and_a_route(comfy, tmp_path):
    lines = [
        "import server",
        "open(__file__ + '.log', 'w').close()",
        "server.PromptServer.instance.routes.get('/x')(0)",
    ]
    (tmp_path / "__init__.py").write_text("\n".join(lines))
    assert [effect.split()[0] for effect in imported(comfy, tmp_path)["effects"]] == ["open", "route"]


def test_every_node_runs_without_diffusers_and_leaves_its_inputs_alone(comfy, tiny_models):
    size = (48, 64)
    with every_node.watching(comfy, "inputs") as run:
        seen = run(
            *every_node.photo_nodes(comfy, size, 4),
            *every_node.camera_nodes(comfy, size, 5),
            *every_node.stitching_nodes(comfy, 8),
            *every_node.walk_nodes(comfy, (96, 128), 3),
            every_node.chunk_loop(comfy, size, 16, whole_recipe=True),
            every_node.whole_shot(comfy, 4),
        )
    assert {call["type"] for call in seen["calls"]} == our_ids(comfy)
    assert [call for call in seen["calls"] if call["changed"]] == []
    assert "transformers" in seen["modules"] and "diffusers" not in seen["modules"]
