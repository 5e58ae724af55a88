"""ComfyUI's real frontend in Chromium, driven as a user would drive it."""

import base64
import io
import json
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from .comfy_source import CHECKOUT
from .needs import need

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    """The system's Chromium, or else Playwright's own. WebGL runs in software, so no GPU is needed."""
    with sync_playwright() as playwright:
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-gpu-compositing"]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        program = shutil.which("chromium") or playwright.chromium.executable_path
        need(Path(program).exists(), "Chromium is absent: install it, or run `playwright install chromium`")
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


class Frontend:
    def __init__(self, browser, comfy, renderer, size=(1400, 900), sharpness=1):
        self.renderer, self.errors = renderer, []
        settings = {"Comfy.TutorialCompleted": True, "Comfy.VueNodes.Enabled": renderer == "nodes2"}
        comfy.request("/settings", settings | {"Comfy.Minimap.Visible": False, "Comfy.Workflow.Persist": False})
        self.page = browser.new_page(viewport=dict(zip(("width", "height"), size)), device_scale_factor=sharpness)
        self.page.set_default_timeout(30_000)
        self.page.add_init_script(_RECORD_CONTEXTS)
        self.page.goto(comfy.url)
        self.page.wait_for_function("window.app?.vueAppReady && !!window.LiteGraph?.registered_node_types.KSampler")
        self.page.wait_for_function("!!app.extensionManager.workflow.activeWorkflow")
        self.page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        self.page.on("console", self._log)

    def _log(self, message):
        # This server's content policy blocks every other host, so a request to one shows here as an error. The
        # frontend's own, for the size of a missing model, is no fault of ours.
        if message.type == "error" and "missingModelDownload" not in message.location["url"]:
            self.errors.append(f"{message.text} {message.location['url']}")

    def open(self, workflow):
        """Open a template by its name, or a UI-format workflow."""
        if isinstance(workflow, str):
            workflow = json.loads((CHECKOUT / "example_workflows" / f"{workflow}.json").read_text(encoding="utf-8"))
        self.page.evaluate("async (workflow) => { await app.loadGraphData(workflow) }", workflow)
        self.settle()

    def settle(self):
        self.page.evaluate("async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame) }")

    def until(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "The page never reached the expected state."
            self.page.wait_for_timeout(50)

    def pixels(self, canvas):  # (H, W, 3) in 0..255
        data = base64.b64decode(canvas.evaluate("(canvas) => canvas.toDataURL()").split(",")[1])
        return np.array(Image.open(io.BytesIO(data)).convert("RGB"))

    def live_webgl_contexts(self):
        """Of those that this pack has made."""
        return self.page.evaluate("webglContexts.filter((context) => !context.isContextLost()).length")

    def on_node(self, class_type, code, argument=None):
        """The value of the JavaScript `code`, in which `node` is the first of its class and `value` is `argument`."""
        function = f"([type, value]) => {{ const node = app.graph.nodes.find((n) => n.type === type); return {code} }}"
        return self.page.evaluate(function, [class_type, argument])

    def look_at(self, class_type, zoom=1):
        move = "(ds.scale = value, ds.offset[0] = 120 / value - node.pos[0], ds.offset[1] = 170 / value - node.pos[1])"
        self.on_node(class_type, f"void (((ds) => {move})(app.canvas.ds), app.canvas.setDirty(true, true))", zoom)
        self.settle()

    def add_by_search(self, name):
        """Open the node search, type the name, and put the node down in an empty place."""
        self.page.evaluate("void (app.canvas.ds.offset[1] = 5000, app.canvas.setDirty(true, true))")
        self.settle()
        self.page.evaluate("void app.extensionManager.command.execute('Workspace.SearchBox.Toggle')")
        self.page.get_by_role("dialog").get_by_role("combobox").fill(name)
        self.page.get_by_role("option").filter(has_text=name).first.click()
        self.page.wait_for_function("app.graph.nodes.some((node) => node.flags.ghost)")
        expect(self.page.get_by_role("dialog")).to_have_count(0)
        self.page.mouse.click(500, 300)
        self.page.wait_for_function("!app.graph.nodes.some((node) => node.flags.ghost)")

    def prompt(self):
        """What Run would send now."""
        return self.page.evaluate("async () => (await app.graphToPrompt()).output")

    def run(self, press=None):
        """Press Run, or another button that queues, and return the id of the prompt."""
        with self.page.expect_response(
            lambda response: response.url.endswith("/prompt") and response.request.method == "POST"
        ) as posted:
            (press or self.page.get_by_test_id("queue-button")).click()
        answer = posted.value.json()
        assert "prompt_id" in answer and not answer["node_errors"], answer
        return answer["prompt_id"]


_RECORD_CONTEXTS = """{
  const getContext = HTMLCanvasElement.prototype.getContext;
  window.webglContexts = [];
  HTMLCanvasElement.prototype.getContext = function (kind, ...options) {
    const context = getContext.call(this, kind, ...options);
    if (kind.startsWith("webgl") && context && new Error().stack.includes("dollyloop")) webglContexts.push(context);
    return context;
  };
}"""
