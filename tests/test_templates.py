"""The templates, as files. The browser tests open them."""

import itertools
import json

import pytest
from build_templates import CHECKOUT, DESCRIPTIONS, built_files
from PIL import Image
from workflows.formats import api_prompt, ui_workflow
from workflows.graph import Template
from workflows.layout import TITLE

from support.comfy import nodes_of

FOLDER = CHECKOUT / "example_workflows"
each_template = pytest.mark.parametrize("name", DESCRIPTIONS)


def workflow(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


def test_a_description_becomes_a_prompt_that_runs(comfy):
    t = Template(comfy.object_info)
    t.note("A test.")
    with t.group("All"):
        side = t.add("PrimitiveInt", value=24)
        image = t.add("EmptyImage", width=side, height=16, color=0xFF0000)
        resized = t.add(
            "ResizeImageMaskNode", input=image, resize_type="scale by multiplier", resize_type__multiplier=2
        )
        t.add("PreviewImage", images=t.add("BatchImagesNode", images__image0=resized, images__image1=resized))
    built = ui_workflow(t)
    prompt = api_prompt(built, comfy.object_info)
    assert built["nodes"][1]["widgets_values"] == [24, "fixed"]
    assert nodes_of(prompt, "PrimitiveInt")[0]["inputs"] == {"value": 24}
    assert comfy.run(prompt).images().shape == (2, 3, 32, 48)


@each_template
def test_the_files_are_in_step_with_their_description(comfy, name):
    for file, content in built_files(name, comfy.object_info).items():
        assert json.loads(file.read_text(encoding="utf-8")) == content, f"Run python tools/build_templates.py {name}"


def test_every_file_has_a_description():
    assert {file.stem for file in FOLDER.rglob("*.*")} == set(DESCRIPTIONS)


def test_every_node_is_in_a_template(comfy):
    used = {node["type"] for name in DESCRIPTIONS for node in workflow(name)["nodes"]}
    assert {name for name in comfy.object_info if name.startswith("DollyLoop")} - used == set()


@each_template
def test_a_template_has_a_note_and_a_small_thumbnail(name):
    assert [node["type"] for node in workflow(name)["nodes"]].count("MarkdownNote") == 1
    thumbnail = FOLDER / f"{name}.jpg"
    assert thumbnail.stat().st_size < 60_000
    with Image.open(thumbnail) as picture:
        assert picture.format == "JPEG"
        assert min(picture.size) >= 256


@each_template
def test_every_model_file_has_a_download_link(name):
    for node in workflow(name)["nodes"]:
        files = {value for value in node["widgets_values"] if str(value).endswith((".safetensors", ".ckpt", ".pth"))}
        assert files <= {model["name"] for model in node["properties"].get("models", [])}


@each_template
def test_nodes_run_left_to_right_inside_groups_and_do_not_overlap(name):
    graph = workflow(name)
    boxes = {}
    for node in graph["nodes"]:
        (x, y), (width, height) = node["pos"], node["size"]
        boxes[node["id"]] = (x, y - TITLE, x + width, y + height)
        homes = [
            group
            for group in graph["groups"]
            for left, top, wide, tall in [group["bounding"]]
            if left < x < x + width < left + wide and top < y - TITLE < y + height < top + tall and group["title"]
        ]
        assert len(homes) == (node["type"] != "MarkdownNote")
    for a, b in itertools.combinations(boxes.values(), 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    for _, origin, _, target, *_ in graph["links"]:
        assert boxes[origin][0] <= boxes[target][0]
