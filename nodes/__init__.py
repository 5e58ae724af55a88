"""One thin ComfyUI node per stage: each converts, calls `core` and converts back."""

import pkgutil
from importlib import import_module

from comfy_api.latest import ComfyExtension, io


class DollyLoop(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        modules = [import_module(f".{found.name}", __name__) for found in pkgutil.iter_modules(__path__)]
        return [node for module in modules for node in getattr(module, "NODES", [])]
