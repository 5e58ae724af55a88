"""A real ComfyUI with this pack installed, and a small client for it.

with running_comfy() as comfy:
    photo = node("LoadImage", image=comfy.put_image("photo.png", pixels))
    inverted = comfy.value(node("ImageInvert", image=photo))
"""

import itertools
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from .comfy_source import CHECKOUT, comfyui_folder

_ids = itertools.count(1000)
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class ComfyError(Exception):
    """A prompt was refused, failed or was interrupted. The message is the node's own."""

    def __init__(self, message, node_type=None):
        super().__init__(message)
        self.node_type = node_type


class Interrupted(ComfyError):
    pass


@dataclass(frozen=True, eq=False)
class Node:
    """A node of a prompt. As an input it stands for its first output; `node[2]` is its third."""

    id: str
    class_type: str
    inputs: dict
    slot: int = 0

    def __getitem__(self, slot):
        return Node(self.id, self.class_type, self.inputs, slot)

    __iter__ = None


def node(class_type, /, **inputs):
    return Node(str(next(_ids)), class_type, inputs)


def prompt_of(*parts):
    """The API-format prompt that holds these prompts, these nodes and all that they depend on."""
    prompt = {}

    def add(value):
        if not isinstance(value, Node):
            return value
        if value.id not in prompt:
            inputs = {name: add(each) for name, each in value.inputs.items()}
            prompt[value.id] = {"class_type": value.class_type, "inputs": inputs}
        return [value.id, value.slot]

    for part in parts:
        if isinstance(part, Node):
            add(part)
        else:
            for key, entry in part.items():
                prompt[key] = {**entry, "inputs": {name: add(each) for name, each in entry["inputs"].items()}}
    return prompt


def api_twin(name):
    """A fresh copy of a template's API-format twin."""
    return json.loads((CHECKOUT / "example_workflows" / "api" / f"{name}.json").read_text(encoding="utf-8"))


def nodes_of(prompt, class_type):
    """The entries of one class in a prompt, to read or to edit."""
    return [entry for entry in prompt.values() if entry["class_type"] == class_type]


@dataclass(frozen=True)
class Result:
    base: Path
    outputs: dict  # what each node showed, by its id
    cached: frozenset  # the ids of the nodes that did not run again

    def ui(self, which):
        return self.outputs[which.id if isinstance(which, Node) else which]

    def files(self, which=None):
        """The images and videos that one node saved, or that all did."""
        shown = self.outputs.values() if which is None else [self.ui(which)]
        entries = [entry for ui in shown for entry in ui.get("images", [])]
        return [self.base / entry["type"] / entry["subfolder"] / entry["filename"] for entry in entries]

    def images(self, which=None):  # (T, 3, H, W) in 0..1
        pictures = [np.array(Image.open(file).convert("RGB")) for file in self.files(which) if file.suffix == ".png"]
        return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255

    def video(self, which=None):  # (T, 3, H, W) in 0..1
        from dollyloop.core.files.footage import read_video

        (file,) = (file for file in self.files(which) if file.suffix != ".png")
        return torch.stack(list(read_video(file)))


class Comfy:
    def __init__(self, url, base, process):
        self.url, self.base, self.process = url, base, process
        self.input, self.output, self.models = base / "input", base / "output", base / "models"

    @property
    def log(self):
        return (self.base / "server.log").read_text(errors="replace")

    def request(self, route, body=None):
        """GET a route, or POST `body` to it."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + route, data, {"Content-Type": "application/json"})
        with _direct.open(request, timeout=120) as response:
            return json.loads(response.read() or "null")

    @cached_property
    def object_info(self):
        return self.request("/object_info")

    def queue(self, *parts):
        """Post nodes or API-format prompts, and return the id to wait for."""
        try:
            answer = self.request("/prompt", {"prompt": prompt_of(*parts), "client_id": "tests"})
        except urllib.error.HTTPError as error:
            if error.code != 400:
                raise
            answer = json.loads(error.read())
        for refused in answer["node_errors"].values():
            reasons = (f"{each['message']}: {each['details']}" for each in refused["errors"])
            raise ComfyError("\n".join(reasons), refused["class_type"])
        if "error" in answer:
            raise ComfyError(f"{answer['error']['message']}: {answer['error']['details']}")
        return answer["prompt_id"]

    def wait(self, prompt_id, timeout=300):
        start = time.monotonic()
        while not (history := self.request(f"/history/{prompt_id}")):
            waited = time.monotonic() - start
            if waited > timeout:
                self.interrupt()
                raise TimeoutError(f"The prompt ran for over {timeout} s.\n{self.log[-2000:]}")
            time.sleep(min(0.005 + waited / 50, 0.25))
        messages = dict(history[prompt_id]["status"]["messages"])
        if stop := messages.get("execution_interrupted"):
            raise Interrupted("The prompt was interrupted.", stop["node_type"])
        if failure := messages.get("execution_error"):
            error = ComfyError(failure["exception_message"].strip(), failure["node_type"])
            raise error from RuntimeError(f"in {failure['node_type']}:\n" + "".join(failure["traceback"]))
        cached = messages.get("execution_cached", {}).get("nodes", [])
        return Result(self.base, history[prompt_id]["outputs"], frozenset(cached))

    def run(self, *parts, timeout=300):
        return self.wait(self.queue(*parts), timeout)

    def interrupt(self):
        self.request("/interrupt", {})

    def values(self, *sockets, within=None):
        """What these outputs carry, exactly. Our own values arrive as dictionaries of their fields."""
        probes = [node("TestProbe", value=each) for each in sockets]
        result = self.run(within or {}, *probes)
        return [torch.load(self.base / "temp" / result.ui(probe)["probe"][0]) for probe in probes]

    def value(self, output):
        return self.values(output)[0]

    def constant(self, value):
        """A node whose output is `value`: tensors, numbers and containers of them. It fits any socket."""
        name = f"{uuid.uuid4().hex}.pt"
        torch.save(value, self.input / name)
        return node("TestConstant", file=name)

    def put_input(self, name, content):
        """Put bytes, or a copy of a file or folder, in the input folder. Returns the name."""
        return _put(self.input, name, content)

    def put_image(self, name, image):  # (3, H, W) in 0..1
        Image.fromarray(image.mul(255).round().byte().permute(1, 2, 0).numpy()).save(self.input / name)
        return name

    def put_model(self, folder, name, content):
        return _put(self.models / folder, name, content)


def _put(folder, name, content):
    target = folder / name
    target.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        target.write_bytes(content)
    elif Path(content).is_dir():
        shutil.copytree(content, target, dirs_exist_ok=True)
    else:
        shutil.copyfile(content, target)
    return name


@contextmanager
def running_comfy(*flags, cpu=True, test_packs=True):
    """Start ComfyUI on a free loopback port, with its folders in a temporary one. `flags` go to its `main.py`."""
    source = comfyui_folder()
    with tempfile.TemporaryDirectory(prefix="dollyloop-comfy-") as scratch:
        base = Path(scratch).resolve()
        for folder in ("custom_nodes", "user", "output"):
            (base / folder).mkdir()
        _put(base / "input", "example.png", source / "input" / "example.png")
        (base / "custom_nodes" / "dollyloop").symlink_to(CHECKOUT, target_is_directory=True)
        for pack in (CHECKOUT / "tests" / "packs").glob("[!_.]*") if test_packs else ():
            (base / "custom_nodes" / pack.name).symlink_to(pack, target_is_directory=pack.is_dir())
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        command = [
            *(sys.executable, source / "main.py", "--listen", "127.0.0.1", "--port", str(port)),
            *("--base-directory", base, "--database-url", "sqlite:///:memory:"),
            *("--disable-api-nodes", "--disable-auto-launch", *(["--cpu"] if cpu else []), *flags),
        ]
        with (base / "server.log").open("wb") as log:
            process = subprocess.Popen(command, cwd=base, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            comfy = Comfy(f"http://127.0.0.1:{port}", base, process)
            _await_start(comfy)
            yield comfy
        finally:
            process.kill()
            process.wait()


def _await_start(comfy):
    deadline = time.monotonic() + 300
    while "To see the GUI go to" not in comfy.log:
        if comfy.process.poll() is not None or time.monotonic() > deadline:
            remedy = "`python tests/support/comfy_source.py` installs what it requires"
            raise RuntimeError(f"{comfy.log[-3000:]}\nComfyUI did not start; {remedy}.")
        time.sleep(0.1)
    if any("IMPORT FAILED" in line and "custom_nodes" in line for line in comfy.log.splitlines()):
        raise RuntimeError(f"{comfy.log[-6000:]}\nComfyUI could not import a pack.")
