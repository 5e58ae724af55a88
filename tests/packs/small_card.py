"""Test-only: the host's memory management as it acts for a GPU, with the meta device as that GPU."""

import sys
from unittest import mock

import comfy.memory_management
import comfy.model_management as management
import torch
from comfy_api.latest import ComfyExtension, io

import nodes as comfy_nodes

CARD = torch.device("meta")


def our_module(node):
    return sys.modules[comfy_nodes.NODE_CLASS_MAPPINGS[f"DollyLoop{node}"].__module__]


class LoadOnCard(io.ComfyNode):
    """The devices of a managed network's weights once it is loaded, in the state that --novram sets on a GPU."""

    @classmethod
    def define_schema(cls):
        return io.Schema("TestLoadOnCard", outputs=[io.AnyType.Output()])

    @classmethod
    def execute(cls):
        card = {"get_torch_device": lambda: CARD, "get_free_memory": lambda *_: 2**33, "free_memory": mock.Mock()}
        with mock.patch.multiple(management, **card, vram_state=management.VRAMState.NO_VRAM, current_loaded_models=[]):
            network = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))
            loaded = our_module("EstimateDepth").Managed(network).load()
            return io.NodeOutput(sorted({each.device.type for each in loaded.state_dict().values()}))


class RoomAskedFor(io.ComfyNode):
    """The bytes that Splat Warp asks the host to free, in main memory and on a GPU that keeps the results."""

    @classmethod
    def define_schema(cls):
        inputs = [io.AnyType.Input("scene"), io.AnyType.Input("path")]
        return io.Schema("TestRoomAskedFor", inputs=inputs, outputs=[io.AnyType.Output()])

    @classmethod
    def execute(cls, scene, path):
        with (
            mock.patch.object(comfy.memory_management, "extra_ram_release_callback") as main,
            mock.patch.object(management, "free_memory") as card,
            mock.patch.object(management, "intermediate_device", lambda: CARD),
        ):
            our_module("SplatWarp").SplatWarp.execute(scene, path, "grey")
        return io.NodeOutput([each.call_args.args[0] for each in (main, card)])


class SmallCard(ComfyExtension):
    async def get_node_list(self):
        return [LoadOnCard, RoomAskedFor]


async def comfy_entrypoint():
    return SmallCard()
