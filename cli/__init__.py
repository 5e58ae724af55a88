"""The `dollyloop` command. Each subcommand imports the engine only when it runs, so that `--help` is instant."""

import argparse
import sys
from collections.abc import Sequence

from . import move, paths, score, stitch, walk


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="dollyloop", description="Move a camera through a scene.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for command in (move, walk, stitch, paths, score):
        command.register(commands)
    options = parser.parse_args(arguments)

    from ..core.errors import DollyLoopError, memory_advice

    try:
        options.run(options)
    except Exception as error:
        if not (advice := memory_advice(error)) and not isinstance(error, DollyLoopError | OSError):
            raise
        print(f"dollyloop: {advice or error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("dollyloop: stopped.", file=sys.stderr)
        return 130
    return 0
