"""DollyLoop moves a camera through a scene. This file is ComfyUI's entry point; the engine is `dollyloop.core`."""

from typing import Any

WEB_DIRECTORY = "web"


async def comfy_entrypoint() -> Any:
    from .nodes import DollyLoop

    return DollyLoop()
