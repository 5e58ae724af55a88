"""The `dollyloop` command. Each subcommand imports the engine only when it runs, so that `--help` is instant."""

import argparse
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="dollyloop", description="Move a camera through a scene.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(__path__):
        if register := getattr(import_module(f".{found.name}", __name__), "register", None):
            register(commands)
    options = parser.parse_args(arguments)

    from ..core.errors import DollyLoopError

    try:
        options.run(options)
    except DollyLoopError as error:
        print(f"dollyloop: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("dollyloop: stopped.", file=sys.stderr)
        return 130
    return 0
