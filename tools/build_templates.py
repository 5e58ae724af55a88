"""Builds example_workflows/ from the descriptions in tools/templates/: `python tools/build_templates.py [NAME...]`."""

import argparse
import json
import runpy
import sys
from pathlib import Path

from workflows.formats import api_prompt, ui_workflow
from workflows.graph import Template

CHECKOUT = Path(__file__).resolve().parents[1]
DESCRIPTIONS = {file.stem: file for file in sorted((CHECKOUT / "tools" / "templates").glob("[!_]*.py"))}


def built_files(name, object_info):
    """The content of a template's files, by their paths."""
    template = Template(object_info)
    runpy.run_path(str(DESCRIPTIONS[name]))["describe"](template)
    workflow = ui_workflow(template)
    folder = CHECKOUT / "example_workflows"
    return {folder / f"{name}.json": workflow, folder / "api" / f"{name}.json": api_prompt(workflow, object_info)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    names = parser.parse_args().names or DESCRIPTIONS
    sys.path.append(str(CHECKOUT / "tests"))
    from support.comfy import running_comfy

    with running_comfy(test_packs=False) as comfy:
        object_info = comfy.object_info
    for name in names:
        for file, content in built_files(name, object_info).items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
            print(file.relative_to(CHECKOUT))


if __name__ == "__main__":
    main()
