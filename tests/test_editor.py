"""The editor and the viewer in ComfyUI's real frontend, in both of its renderers."""

import json
import math

import numpy as np
import pytest
import torch
from playwright.sync_api import expect
from workflows.formats import ui_workflow
from workflows.graph import Template

from dollyloop.core.cameras.keyframes import DEFAULT_KEYFRAMES, KEY_EASINGS, parse_keyframes
from support import camera_samples as samples
from support.nodes import ours

EDITOR, PREVIEW, LOADER = "DollyLoopCameraKeyframes", "DollyLoopPreviewCameraPath", "DollyLoopLoadCameraPath"
MARKUP = "<img src=x onerror=alert(1)>"


def open_editor(frontend, comfy, *, scene=False, **values):
    """The editor, wired to a probe. The scene is a green square, left of the middle, in front of a blue wall."""
    t = Template(comfy.object_info)
    with t.group("Test"):
        if scene:
            photo, near = torch.zeros(3, 480, 640), torch.zeros(3, 480, 640)
            near[:, 160:320, 190:350] = 1
            photo[1], photo[2] = near[0], 1 - near[0]
            values["photo"] = t.add("LoadImage", image=comfy.put_image("square.png", photo))
            values["depth"] = t.add("LoadImage", image=comfy.put_image("square depth.png", near))
        t.column()
        editor = t.add(EDITOR, **values)
        t.column()
        t.add("TestProbe", value=editor)
    frontend.open(ui_workflow(t))
    frontend.look_at(EDITOR)
    return Panel(frontend)


class Panel:
    def __init__(self, frontend):
        self.frontend, self.page = frontend, frontend.page
        self.root = self.page.locator(".dollyloop-viewer:visible")
        self.overview, self.through, self.timeline = (self.root.locator("canvas").nth(index) for index in range(3))

    @property
    def state(self):
        return json.loads(self.frontend.on_node(EDITOR, "node.widgets.find((w) => w.name === 'keyframes').value"))

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def field(self, name):
        return self.root.locator(f'[name="{name}"]')

    def type(self, name, value):
        self.field(name).fill(str(value))
        self.field(name).press("Enter")

    def pixels(self, canvas):  # (H, W, 3) in 0..255
        self.frontend.settle()
        return self.frontend.pixels(canvas)

    def find(self, canvas, colour):
        """The page's x and y of the middle of the leftmost solid patch of a colour."""
        pixels, box = self.pixels(canvas), canvas.bounding_box()
        solid = -torch.max_pool2d(-torch.tensor(np.all(pixels == colour, 2)).float()[None], 7, 1, 3)[0]
        y, x = min(solid.nonzero().tolist(), key=lambda at: at[1])
        return box["x"] + (x + 1) * box["width"] / pixels.shape[1], box["y"] + y * box["height"] / pixels.shape[0]

    def drag(self, start, step, *, release=True):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(start[0] + step[0], start[1] + step[1], steps=3)
        if release:
            self.page.mouse.up()


CHOSEN = (0xFF, 0x8A, 0x3D)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def queued_path(frontend, comfy):
    result = comfy.wait(frontend.run())
    (name,) = (ui["probe"][0] for ui in result.outputs.values() if "probe" in ui)
    return torch.load(comfy.base / "temp" / name)


def test_dragging_a_key_changes_the_queued_path_and_can_be_undone(frontend, comfy):
    panel = open_editor(frontend, comfy)
    frontend.look_at(EDITOR, zoom=0.8)
    before = queued_path(frontend, comfy)["world_from_camera"]
    panel.button("Top").click()
    start = panel.find(panel.overview, CHOSEN)
    panel.drag(start, (-40, 0))
    assert panel.find(panel.overview, CHOSEN) == pytest.approx((start[0] - 40, start[1]), abs=2)
    after = queued_path(frontend, comfy)["world_from_camera"]
    assert after[-1, 0, 3] < before[-1, 0, 3] - 0.2
    torch.testing.assert_close(after[-1, 1:3, 3], before[-1, 1:3, 3])

    dragged = panel.state
    panel.button("Undo").click()
    frontend.until(lambda: panel.state == json.loads(DEFAULT_KEYFRAMES))
    expect(panel.field("position x")).to_have_value("-0.6")
    expect(panel.root).to_be_focused()
    panel.page.keyboard.press("Control+y")
    frontend.until(lambda: panel.state == dragged)


def test_keys_are_added_retimed_and_deleted_and_the_node_stays(frontend, comfy):
    panel = open_editor(frontend, comfy, frames=41)
    panel.timeline.dblclick()
    assert [key["time"] for key in panel.state["keys"]] == [0, 0.5, 1]
    panel.drag(middle(panel.timeline), (-panel.timeline.bounding_box()["width"] / 4 + 5, 0))
    assert [key["time"] for key in panel.state["keys"]] == [0, 0.25, 1]
    for _ in range(3):
        panel.page.keyboard.press("Delete")
    assert [key["time"] for key in panel.state["keys"]] == [0]
    panel.button("Add key").click()
    assert len(panel.state["keys"]) == 2


def test_saving_and_reloading_keeps_every_value_and_markup_stays_text(frontend, comfy):
    panel = open_editor(frontend, comfy, frames=33, fps=12.5)
    panel.button("Add key").click()
    panel.field("aim").select_option("free")
    panel.field("easing").select_option("linear")
    typed = {"label": MARKUP, "pan": "25", "tilt": "-5", "roll": "10", "fov": "40", "position y": "-1.5"}
    for name, value in typed.items():
        panel.type(name, value)
    panel.field("loop").check()
    prompt = frontend.prompt()

    frontend.open(json.loads(panel.page.evaluate("JSON.stringify(app.graph.serialize())")))
    frontend.look_at(EDITOR)
    assert frontend.prompt() == prompt
    for name, value in (typed | {"aim": "free", "easing": "linear"}).items():
        expect(panel.field(name)).to_have_value(value)
    expect(panel.field("loop")).to_be_checked()
    assert panel.root.locator("img").count() == 0
    path = queued_path(frontend, comfy)
    assert (len(path["intrinsics"]), path["fps"], path["closure"] is None) == (33, 12.5, False)
    assert math.degrees(2 * math.atan(0.5 / path["intrinsics"][:, 0, 0].max())) == pytest.approx(40, abs=0.2)


def test_the_view_follows_a_drag_at_once_and_deleting_the_node_frees_webgl(frontend, comfy):
    panel = open_editor(frontend, comfy, scene=True)
    result = comfy.wait(frontend.run(panel.button("Load photo")))
    assert not any("probe" in ui for ui in result.outputs.values())

    def is_hole(pixels):
        return (pixels[..., 0] > 150) & (pixels[..., 1] < 70) & (pixels[..., 2] > 80)

    def holes():
        return is_hole(panel.pixels(panel.through)).mean()

    def holes_beside_the_square():
        """Their share of the pixels just to its left, and just to its right."""
        pixels = panel.pixels(panel.through)
        rows, columns = np.nonzero((pixels[..., 1] > 200) & (pixels[..., 0] < 50) & (pixels[..., 2] < 50))
        middle_row = round(rows.mean())
        left, right = columns[rows == middle_row][[0, -1]]
        return [is_hole(pixels[middle_row, start : start + 8]).mean() for start in (left - 10, right + 2)]

    frontend.until(lambda: holes() > 0.02)
    left, right = holes_beside_the_square()
    assert left > 0.5 and right == 0  # the camera has gone left, and looks round that side
    before, runs = holes(), len(comfy.request("/history"))
    panel.drag(middle(panel.through), (80, 0), release=False)
    assert holes() > 1.3 * before and holes_beside_the_square()[1] == 0
    panel.page.mouse.up()
    assert len(comfy.request("/history")) == runs
    panel.button("Undo").click()
    frontend.until(lambda: holes() == before)
    panel.timeline.click(position={"x": 2, "y": 2})
    assert holes() < 0.002  # what is left is the caption

    assert frontend.live_webgl_contexts() == 1
    frontend.on_node(EDITOR, "void app.graph.remove(node)")
    assert frontend.live_webgl_contexts() == 0


def test_the_view_through_the_camera_matches_the_render(frontend, comfy):
    panel = open_editor(frontend, comfy, scene=True, frames=2)
    comfy.wait(frontend.run(panel.button("Load photo")))
    for name, value in {"roll": 12, "fov": 50, "target y": 0.3}.items():
        panel.type(name, value)
    expect(panel.root).to_contain_text("Drag the keys")
    pixels = torch.tensor(panel.pixels(panel.through))
    lit = pixels.amax(2) > 100
    seen = pixels[lit.float().mean(1) > 0.9][:, lit.float().mean(0) > 0.5].permute(2, 0, 1) / 255

    prompt = frontend.prompt()
    ((key, editor),) = ((key, each) for key, each in prompt.items() if each["class_type"] == EDITOR)
    view = ours(comfy, "AddView", image=editor["inputs"]["photo"], depth=editor["inputs"]["depth"], path=[key, 0])
    warp = ours(comfy, "SplatWarp", scene=view, path=view[1])
    frames, holes = comfy.values(warp, warp[1], within=prompt)
    seen = torch.nn.functional.interpolate(seen[None], holes.shape[1:], mode="nearest-exact")[0]
    rendered = torch.where(holes[-1] > 0.5, 0, frames[-1].argmax(2))  # red for a hole, as the editor's pink
    same, hole = seen.argmax(0) == rendered, seen.argmax(0) == 0
    assert same[(rendered != 0) | hole].float().mean() > 0.99  # the render's holes have a rim that the editor's lack
    assert same[rendered == 0].float().mean() > 0.8
    assert rendered.flatten().bincount().min() > 0.04 * rendered.numel()


def random_keyframes(random):
    loop, count = bool(random.integers(2)), int(random.integers(1, 7))
    keys = []
    for time in [0, *np.sort(random.choice(np.arange(1, 100), count - 1, replace=False)) / 100]:
        aim = {"pan": random.uniform(-400, 400), "tilt": random.uniform(-80, 80)}
        keys.append(
            {"time": time, "position": random.normal(size=3).round(1).tolist(), "roll": random.uniform(-200, 200)}
            | {"zoom": random.uniform(0.5, 2), "easing": random.choice(KEY_EASINGS)}
            | (aim if random.integers(2) else {"target": random.normal(size=3).tolist()})
        )
    keys[0] = {"time": 0, "position": [0, 0, 0], "target": [0, 0, 3], "easing": keys[0]["easing"]}
    return {"keys": keys, "loop": loop}


def test_the_browsers_curve_is_pythons(frontend):
    states = [random_keyframes(np.random.default_rng(seed)) for seed in range(60)]
    script = """async (states) => {
        const { curveThrough, poseOf, DEFAULT_FOCAL } = await import("/extensions/dollyloop/math/keyframes.js");
        return states.map((state) => Array.from({ length: 21 }, (_, frame) => {
            const crane = curveThrough(state)(frame / (state.loop ? 21 : 20));
            return [...poseOf(crane).axes.flat(), ...poseOf(crane).position, crane.zoom * DEFAULT_FOCAL];
        }));
    }"""
    for state, rows in zip(states, frontend.page.evaluate(script, json.loads(json.dumps(states))), strict=True):
        path = parse_keyframes(json.dumps(state), 21)
        expected = torch.cat([path.world_from_camera[:, :3].mT.flatten(1), path.intrinsics[:, 0, :1]], 1)
        torch.testing.assert_close(torch.tensor(rows), expected)


def test_unreadable_keyframes_are_kept_until_the_user_resets(frontend, comfy):
    panel = open_editor(frontend, comfy, keyframes='{"version": 99}')
    expect(panel.root).to_contain_text("cannot read")
    panel.timeline.dblclick()
    assert panel.state == {"version": 99}
    panel.root.locator(".dollyloop-notice button").click()
    assert panel.state == json.loads(DEFAULT_KEYFRAMES)


def test_a_camera_file_is_uploaded_previewed_and_named_as_text(frontend, comfy):
    t = Template(comfy.object_info)
    with t.group("Test"):
        loader = t.add(LOADER, file="")
        t.column()
        t.add(PREVIEW, path=loader)
    frontend.open(ui_workflow(t))
    frontend.look_at(LOADER)
    panel, notes = Panel(frontend), frontend.page.locator(".dollyloop-text:visible")

    def upload(files):
        with frontend.page.expect_file_chooser() as chooser:
            frontend.page.get_by_role("button", name="Upload a camera file").click()
        chooser.value.set_files([{"name": n, "mimeType": "text/plain", "buffer": t.encode()} for n, t in files.items()])

    upload({f"{MARKUP}.json": samples.recammaster().replace("cam01", f"<b>{MARKUP}")})
    expect(notes).to_contain_text(f"Uploaded cameras/{MARKUP}.json")
    comfy.wait(frontend.run(panel.button("Show the path")))
    expect(notes).to_contain_text(f"Took the camera <b>{MARKUP}")
    assert notes.locator("*").count() == 0
    expect(panel.root).to_contain_text("12 frames")
    panel.button("Play").click()
    expect(panel.root.locator("output")).not_to_contain_text("frame 0 ")
    panel.button("Pause").click()

    upload(samples.colmap_text())
    expect(notes).to_contain_text("images.txt")
    comfy.wait(frontend.run())
    expect(notes).to_contain_text("Read 12 cameras as COLMAP")

    # Two models with the same cameras file, each uploaded a file at a time.
    model = samples.colmap_text()
    shorter = model | {"images.txt": "".join(model["images.txt"].splitlines(keepends=True)[:11])}
    for files, order, count in ((model, sorted(model), 12), (shorter, sorted(model, reverse=True), 5)):
        for name in order:
            before = notes.text_content()
            upload({name: files[name]})
            expect(notes).not_to_have_text(before)
        comfy.wait(frontend.run())
        expect(notes).to_contain_text(f"Read {count} cameras as COLMAP")

    upload(samples.matrix_files())
    expect(notes).to_contain_text("Uploaded")
    comfy.wait(frontend.run())
    expect(notes).to_contain_text("Read 12 cameras as a matrix for each frame")


@pytest.mark.parametrize("onto", ["title", "panel"])
def test_a_camera_file_is_dropped_on_its_node(frontend, comfy, tmp_path, onto):
    t = Template(comfy.object_info)
    with t.group("Test"):
        t.add("TestProbe", value=t.add(LOADER, file=""))
    frontend.open(ui_workflow(t))
    frontend.look_at(LOADER)
    notes, file = frontend.page.locator(".dollyloop-text:visible"), tmp_path / f"{onto} {frontend.renderer}.json"
    file.write_text(samples.recammaster())  # ComfyUI itself would take a .json for a workflow
    x, y = middle(notes) if onto == "panel" else (260, 160)
    browser, data = frontend.page.context.new_cdp_session(frontend.page), {"items": [], "files": [str(file)]}
    for kind in ("dragEnter", "dragOver", "dragOver", "drop"):
        browser.send(
            "Input.dispatchDragEvent", {"type": kind, "x": x, "y": y, "data": data | {"dragOperationsMask": 1}}
        )
    expect(notes).to_contain_text(f"Uploaded cameras/{file.name}")
    comfy.wait(frontend.run())
    expect(notes).to_contain_text("Read 12 cameras")
