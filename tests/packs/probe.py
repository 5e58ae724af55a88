"""Test-only nodes that carry exact values into and out of a running ComfyUI."""

import dataclasses
import gc
import uuid
from pathlib import Path

import folder_paths
import torch
from comfy_api.latest import ComfyExtension, io


def plain(value):
    """`value` as tensors, numbers, text and containers, which `torch.load` reads without our classes."""
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value) if field.init}
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, torch.Tensor):
        return value.cpu().clone()
    return value if value is None or type(value) in (bool, int, float, str) else repr(value)


class Probe(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("TestProbe", inputs=[io.AnyType.Input("value")], is_output_node=True)

    @classmethod
    def execute(cls, value):
        file = Path(folder_paths.get_temp_directory(), f"{uuid.uuid4().hex}.pt")
        file.parent.mkdir(exist_ok=True)
        torch.save(plain(value), file)
        return io.NodeOutput(ui={"probe": [file.name]})


class Constant(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("TestConstant", inputs=[io.String.Input("file")], outputs=[io.AnyType.Output()])

    @classmethod
    def execute(cls, file):
        return io.NodeOutput(torch.load(Path(folder_paths.get_input_directory(), file)))


class Probes(ComfyExtension):
    async def get_node_list(self):
        gc.freeze()  # ComfyUI collects every ten seconds, and would search all that it has imported each time
        return [Probe, Constant]


async def comfy_entrypoint():
    return Probes()
