"""Every template and blueprint in ComfyUI's real frontend, in both of its renderers."""

import functools
import itertools

import pytest
from build_templates import BLUEPRINTS, DESCRIPTIONS
from playwright.sync_api import expect
from workflows.formats import ui_workflow
from workflows.graph import Template

from dollyloop.core import parse_moves, score_video
from support.comfy import api_twin
from support.motion import COFFEE, assert_shows
from support.nodes import edit, key_of, with_tiny_models

END = "DollyLoopChunkLoopEnd"

# Each node's box as drawn, title included: the element in Nodes 2.0, or else the size that the canvas needs.
BOXES = """() => app.graph.nodes.map((node) => {
    const drawn = document.querySelector(`.lg-node[data-node-id="${node.id}"]`);
    const size = drawn ? [drawn.offsetWidth, drawn.offsetHeight] : node.computeSize().map(
        (least, i) => Math.max(least, node.size[i]) + 30 * i);
    return { name: node.title, x: node.pos[0], y: node.pos[1] - 30, width: size[0], height: size[1] };
})"""


def test_comfyui_lists_the_templates(comfy):
    assert set(comfy.request("/workflow_templates")["dollyloop"]) == set(DESCRIPTIONS)


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_a_template_opens_whole_and_queues_as_its_twin(frontend, name):
    frontend.open(name)
    assert (
        frontend.page.evaluate("app.graph.nodes.filter((n) => !(n.type in LiteGraph.registered_node_types)).length")
        == 0
    )
    queued = {key: (entry["class_type"], entry["inputs"]) for key, entry in frontend.prompt().items()}
    assert queued == {key: (entry["class_type"], entry["inputs"]) for key, entry in api_twin(name).items()}
    for a, b in itertools.combinations(frontend.page.evaluate(BOXES), 2):
        apart = [
            p[at] + p[size] <= q[at] for p, q in ((a, b), (b, a)) for at, size in (("x", "width"), ("y", "height"))
        ]
        assert any(apart), f"{a['name']} overlaps {b['name']}"


def tree(prompt, key):
    """What a node computes, whatever the ids, as a digest."""

    @functools.cache
    def digest(key):
        inputs = {n: (digest(v[0]), v[1]) if isinstance(v, list) else v for n, v in prompt[key]["inputs"].items()}
        return hash((prompt[key]["class_type"], frozenset(inputs.items())))

    return digest(key)


@pytest.mark.parametrize(("template", "name"), BLUEPRINTS.items())
def test_a_blueprint_is_its_templates_loop_as_one_node(frontend, comfy, tiny_models, template, name):
    frontend.open(template)
    page, twin = frontend.page, api_twin(template)
    page.evaluate("""() => {
        const kept = ["LoadImage", "DollyLoopCameraPath"];
        for (const node of [...app.graph.nodes]) if (!kept.includes(node.type)) app.graph.remove(node);
    }""")
    frontend.add_by_search(name)
    page.evaluate("""() => {
        const loop = app.graph.nodes.find((node) => node.isSubgraphNode());
        app.graph.findNodesByType("LoadImage")[0].connect(0, loop, "photo");
        app.graph.findNodesByType("DollyLoopCameraPath")[0].connect(0, loop, "path");
        loop.widgets.find((widget) => widget.name === "subject_x").value = 0.25;
    }""")
    assert page.evaluate("app.graph.nodes.length") == 3
    prompt = frontend.prompt()
    edit(twin, "DollyLoopChunkLoopBegin", subject_x=0.25)
    assert tree(prompt, key_of(prompt, END)) == tree(twin, key_of(twin, END))

    prompt = with_tiny_models(prompt)
    edit(prompt, "DollyLoopCameraPath", frames=7)
    edit(prompt, "DollyLoopChunkLoopBegin", width=64, height=64, length=5)  # two chunks
    edit(prompt, "SplitSigmas", step=23)
    (video,) = comfy.values([key_of(prompt, END), 0], within=prompt)
    assert video.shape == (7, 64, 64, 3) and video.isfinite().all() and not video[0].equal(video[-1])
    assert_shows(video[0].movedim(-1, 0), comfy.input / "example.png")


def test_the_window_scheduler_charts_its_windows(frontend, comfy):
    t = Template(comfy.object_info)
    with t.group("Test"):
        t.add("TestProbe", value=t.add("DollyLoopWindowScheduler", path=t.add("DollyLoopCameraPath", move="panorama")))
    frontend.open(ui_workflow(t))
    frontend.look_at("DollyLoopWindowScheduler")
    comfy.wait(frontend.run())
    chart = frontend.page.locator(".dollyloop-chart:visible")
    expect(chart).to_contain_text("Each row is a window")
    chart.locator("canvas").hover(position={"x": 100, "y": 26})
    expect(chart).to_contain_text("Updates frames 0\u20133, and sees 0\u20135.")
    colours = {tuple(pixel) for pixel in frontend.pixels(chart.locator("canvas"))[30:].reshape(-1, 3).tolist()}
    assert {(0x5C, 0xC8, 0xFF), (0xC7, 0x9B, 0xFF)} <= colours


def test_the_draft_template_runs_from_the_templates_dialog(frontend, comfy, tiny_models):
    """As it opens, but for a tiny depth network in place of the download, and a small frame of a whole photo."""
    page = frontend.page
    # The test server lacks the package of ComfyUI's own templates, whose lists the dialog asks for.
    page.route(f"{comfy.url}/templates/*.json", lambda route: route.fulfill(json=[]))
    page.evaluate("void app.extensionManager.command.execute('Comfy.BrowseTemplates')")
    page.get_by_role("dialog").get_by_text("dollyloop", exact=True).click()
    page.get_by_role("dialog").get_by_text("Photo to video - draft", exact=True).click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.wait_for_function("app.graph.findNodesByType('DollyLoopFillHoles').length > 0")
    changes = (("LoadDepthModel", "model", "tiny"), ("FramePhoto", "width", 96), ("FramePhoto", "borders", "fill"))
    # ComfyUI's own example is mostly flat colour, in which no motion can be measured.
    photo = comfy.put_input("coffee.jpg", COFFEE)
    frontend.on_node("LoadImage", "node.widgets.find((w) => w.name === 'image').value = value", photo)
    for node, widget, value in changes:
        frontend.on_node(f"DollyLoop{node}", f"node.widgets.find((w) => w.name === '{widget}').value = value", value)
    video = comfy.wait(frontend.run()).video()
    assert video.shape == (53, 3, 64, 96)
    assert_shows(video[0])
    turned = score_video(video, parse_moves("orbit left 12", easing="in-out")).per_frame["rotation_error"]
    assert turned[52] < 6  # of the 12 degrees
    assert (video[-1] - video[0]).abs().mean() > 3 * (video[1] - video[0]).abs().mean() + 0.005
