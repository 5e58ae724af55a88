"""Records in tests/node_snapshot.json what saved workflows rely on: node ids, inputs, choices and outputs.

Workflows hold widgets and outputs by position, so after a release these lists may only grow at their ends, and a new
input must be optional. Anything else is refused.
"""

import argparse
import json
import re
import sys
from pathlib import Path

from workflows.schema import declared_inputs, outputs_of

TESTS = Path(__file__).resolve().parents[1] / "tests"
SNAPSHOT = TESTS / "node_snapshot.json"
_FILE_LISTS = {"DollyLoopLoadCameraPath file", "DollyLoopLoadDFoT model_name"}  # their choices are the user's files


def snapshot(object_info):
    """Named lists of text, flat so that a change is one line of a diff."""
    lists = {}
    for name, info in sorted(object_info.items()):
        if name.startswith("DollyLoop"):
            lists.update(_inputs(name, info["input"]))
            lists[f"{name}: outputs"] = [f"{label}: {kind}" for label, kind in outputs_of(info)]
    return lists


def _inputs(owner, declared):
    inputs = list(declared_inputs(declared))
    yield f"{owner}: inputs", [_described(each) for each in inputs]
    for each in inputs:
        choices, name = each.options.get("options", []), f"{owner} {each.name}"
        if choices and name not in _FILE_LISTS:
            yield f"{name}: choices", [choice["key"] if isinstance(choice, dict) else choice for choice in choices]
            for choice in (choice for choice in choices if isinstance(choice, dict)):
                yield from _inputs(f"{name}={choice['key']}", choice["inputs"])
        if template := each.options.get("template"):  # sockets that multiply
            yield f"{name}: sockets", template.get("names") or [template["prefix"]]


def _described(each):
    return f"{each.name}: {each.type}" + " with control" * each.has_control + " (optional)" * each.optional


def breaks(old, new):
    """What would keep a workflow saved with `old` from opening and running with `new`."""
    faults = []
    for name, before in old.items():
        after = new.get(name)
        if after is None:
            faults.append(f"{name} is gone")
        elif name.endswith(": choices"):  # these are saved by name
            faults += [f"{name} lost {choice!r}" for choice in before if choice not in after]
        elif len(after) < len(before) or not all(_still_fits(*pair, name) for pair in zip(before, after)):
            faults.append(f"{name} was {before}, and is now {after}")
        elif name.endswith(": inputs"):
            added = after[len(before) :]
            faults += [f"{name} gained {each!r}, which is required" for each in added if "(optional)" not in each]
    return faults


def _still_fits(before, after, name):
    """An input may come to take more types, which are listed after its old ones."""
    return before == (
        re.sub(r"(,\w+)+(?= \(|$)", "", after) if name.endswith(": inputs") and "," not in before else after
    )


def recorded():
    return json.loads(SNAPSHOT.read_text(encoding="utf-8")) if SNAPSHOT.exists() else {}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--force", action="store_true", help="record changes that break saved workflows")
    force = parser.parse_args().force
    sys.path.insert(0, str(TESTS))
    from support.comfy import running_comfy

    with running_comfy(test_packs=False) as comfy:
        now = snapshot(comfy.object_info)
    if (faults := breaks(recorded(), now)) and not force:
        sys.exit("\n".join([*faults, "Saved workflows would break. Add at the end instead, or give --force."]))
    lines = (f"  {json.dumps(name)}: {json.dumps(values)}" for name, values in now.items())
    SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
