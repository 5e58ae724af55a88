"""Every node explains itself."""

import re

import pytest
from workflows.schema import inputs_of

from support.comfy_source import CHECKOUT

CATEGORIES = {f"DollyLoop/{name}" for name in ("camera", "scene", "small steps", "stitching", "results")}


@pytest.fixture(scope="module")
def ours(comfy):
    nodes = {
        name: info for name, info in comfy.object_info.items() if info["python_module"] == "custom_nodes.dollyloop"
    }
    assert nodes
    return nodes


def all_inputs(declared):
    """Each input's name and options, those under every choice of a dynamic combo included."""
    for section in ("required", "optional"):
        for name, (_, options) in declared.get(section, {}).items():
            yield name, options
            for choice in options.get("options", []):
                if isinstance(choice, dict):
                    yield from all_inputs(choice["inputs"])


def test_every_node_has_a_description_aliases_and_tooltips(ours):
    missing = []
    for name, info in ours.items():
        assert name.startswith("DollyLoop")
        assert info["category"] in CATEGORIES
        missing += [(name, field) for field in ("display_name", "description", "search_aliases") if not info[field]]
        missing += [(name, field) for field, options in all_inputs(info["input"]) if not options.get("tooltip")]
        missing += [
            (name, output) for output, tip in zip(info["output_name"], info["output_tooltips"], strict=True) if not tip
        ]
    assert missing == []


def test_every_node_has_a_help_page_and_no_page_is_left_over(ours):
    pages = {file.stem: file.read_text(encoding="utf-8") for file in (CHECKOUT / "web" / "docs").glob("*.md")}
    assert pages.keys() == ours.keys()
    assert [name for name, info in ours.items() if not pages[name].startswith(f"# {info['display_name']}\n")] == []


def test_defaults_lie_within_their_limits(ours):
    for name, info in ours.items():
        for each, value in inputs_of(info["input"], lambda each: each.default):
            if each.is_widget and each.type in ("INT", "FLOAT"):
                assert each.options.get("min", value) <= value <= each.options.get("max", value), (name, each.name)


def test_the_frontend_code_names_no_host_and_writes_no_markup():
    sources = [file for file in (CHECKOUT / "web").rglob("*") if file.suffix in (".js", ".css")]
    assert sources
    forbidden = r"https?://|innerHTML|outerHTML|insertAdjacentHTML|\.prototype\b"
    assert [file.name for file in sources if re.search(forbidden, file.read_text(encoding="utf-8"))] == []
