"""A node that saves a tiny random RIFE, whose layers only ComfyUI knows."""

from pathlib import Path

import folder_paths
import safetensors.torch
import torch
from comfy_api.latest import ComfyExtension, io


class SaveTinyInterpolator(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema(node_id="SaveTinyInterpolator", inputs=[io.String.Input("name")], is_output_node=True)

    @classmethod
    def execute(cls, name):
        from comfy_extras.frame_interpolation_models.ifnet import IFNet

        generator, network = torch.Generator().manual_seed(0), IFNet(channels=(4,) * 5)
        weights = {key: 0.01 * torch.randn(x.shape, generator=generator) for key, x in network.state_dict().items()}
        folder = Path(folder_paths.get_folder_paths("frame_interpolation")[0])
        folder.mkdir(parents=True, exist_ok=True)
        safetensors.torch.save_file(weights, folder / name)
        return io.NodeOutput()


class Pack(ComfyExtension):
    async def get_node_list(self):
        return [SaveTinyInterpolator]


async def comfy_entrypoint():
    return Pack()
