"""Test-only: watches each call of our nodes, and the import of the pack, from inside a running ComfyUI."""

import asyncio
import dataclasses
import importlib.util
import os
import sys
import threading
import time
import uuid
import zlib
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import torch
from aiohttp import web
from comfy_api.latest import ComfyExtension, io
from server import PromptServer

import nodes as comfy_nodes

calls, patches = [], ExitStack()


def our_nodes():
    return {name: each for name, each in comfy_nodes.NODE_CLASS_MAPPINGS.items() if name.startswith("DollyLoop")}


def pack_folder():
    return Path(sys.modules[our_nodes()["DollyLoopSplatWarp"].__module__].__file__).parents[1]


def leaves(value, caches=False):
    """Everything that a value holds, and with `caches` what it has worked out too. Of a MODEL, that is its patches."""
    if dataclasses.is_dataclass(value):
        given = {field.name for field in dataclasses.fields(value) if field.init}
        value = {name: each for name, each in vars(value).items() if caches or name in given}
    elif hasattr(value, "model_options"):
        value = [value.model_options, value.object_patches, value.patches]
    if isinstance(value, dict | list | tuple):
        yield len(value)
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each, caches)
    else:
        yield value


def digest(value):
    return [
        (each.shape, zlib.crc32(each.cpu().numpy().tobytes())) if isinstance(each, torch.Tensor) else repr(each)
        for each in leaves(value)
    ]


def bytes_held(value):
    storages = [each.untyped_storage() for each in leaves(value, caches=True) if isinstance(each, torch.Tensor)]
    return sum({each.data_ptr(): each.nbytes() for each in storages}.values())


class Stopwatch:
    """Splits a call's time between nodes/ and core/. Libraries count for their caller, and so callbacks from the
    engine, such as progress bars and previews, count for the node."""

    def __init__(self):
        self.folders = {name: str(pack_folder() / name) + os.sep for name in ("nodes", "core")}
        self.seconds, self.owner, self.since = {"nodes": 0.0, "core": 0.0}, "nodes", time.perf_counter()

    def switch(self):
        now = time.perf_counter()
        self.seconds[self.owner] += now - self.since
        self.since, self.owner = now, "core" if self.owner == "nodes" else "nodes"

    def entered(self, frame, event, argument):
        if frame.f_code.co_filename.startswith(self.folders["core" if self.owner == "nodes" else "nodes"]):
            frame.f_trace_lines = False
            self.switch()
            return self.left

    def left(self, frame, event, argument):
        if event == "return":
            frame.f_trace = None  # a generator may be resumed from the other side
            self.switch()


def timed(name, execute):
    def wrapper(cls, *positional, **inputs):
        if positional:  # one node calls another
            return execute(cls, *positional, **inputs)
        held, clock = bytes_held(inputs.get("loop")), Stopwatch()
        start = clock.since
        sys.settrace(clock.entered)
        try:
            return execute(cls, **inputs)
        finally:
            sys.settrace(None)
            clock.switch()
            calls.append({"type": name, **clock.seconds, "start": start, "end": clock.since, "loop_bytes": held})

    return wrapper


def checked(name, execute):
    def wrapper(cls, *positional, **inputs):
        before = {key: digest(value) for key, value in inputs.items()}
        result = execute(cls, *positional, **inputs)
        calls.append({"type": name, "changed": [key for key in inputs if digest(inputs[key]) != before[key]]})
        return result

    return wrapper


@PromptServer.instance.routes.post("/test/watch")
async def watch(request):
    """Start or stop a watch, and report the calls since the last request. A watch ignores what was cached before it."""
    mode, token = (await request.json())["mode"], uuid.uuid4().hex
    if mode != "report":
        patches.close()
    if wrap := {"time": timed, "inputs": checked}.get(mode):
        for name, each in our_nodes().items():
            execute, fingerprint = classmethod(wrap(name, each.execute.__func__)), classmethod(lambda cls, **_: token)
            patches.enter_context(mock.patch.multiple(each, execute=execute, fingerprint_inputs=fingerprint))
    seen, calls[:] = list(calls), []
    return web.json_response({"calls": seen, "modules": sorted({name.partition(".")[0] for name in list(sys.modules)})})


class Sink(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("TestSink", inputs=[io.AnyType.Input("value")], is_output_node=True)

    @classmethod
    def execute(cls, value):
        return io.NodeOutput()


class ImportPack(io.ComfyNode):
    """Imports a pack anew, with diffusers absent, and shows its nodes and what else the import did."""

    @classmethod
    def define_schema(cls):
        return io.Schema("TestImportPack", inputs=[io.String.Input("folder")], is_output_node=True)

    @classmethod
    def execute(cls, folder):
        found, effects, server = [], [], PromptServer.instance

        def audit(event, arguments):
            if threading.current_thread() is thread and (
                event.startswith(("socket.connect", "socket.bind", "socket.send", "socket.getaddrinfo", "subprocess."))
                or event in ("os.mkdir", "os.remove", "os.rename", "os.system")
                or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
            ):
                effects.append(f"{event} {arguments}")

        async def load():
            spec = importlib.util.spec_from_file_location(f"pack_{uuid.uuid4().hex}", Path(folder, "__init__.py"))
            sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            extension = await module.comfy_entrypoint()
            await extension.on_load()
            found.extend(each.GET_SCHEMA().node_id for each in await extension.get_node_list())

        routes, loop = len(server.routes) + len(server.app.router.routes()), asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_until_complete, args=[load()])
        sys.addaudithook(audit)
        with ExitStack() as stack:
            stack.enter_context(mock.patch.object(sys, "dont_write_bytecode", True))
            sys.modules["diffusers"] = None
            stack.callback(sys.modules.pop, "diffusers")
            thread.start()
            thread.join()
        loop.close()
        effects += ["route"] * (len(server.routes) + len(server.app.router.routes()) - routes)
        return io.NodeOutput(ui={"nodes": found, "effects": effects})


class Watchers(ComfyExtension):
    async def get_node_list(self):
        return [Sink, ImportPack]


async def comfy_entrypoint():
    return Watchers()
