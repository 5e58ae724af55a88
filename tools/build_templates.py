"""Builds example_workflows/ and subgraphs/ from tools/templates/: `python tools/build_templates.py [NAME...]`."""

import argparse
import json
import runpy
import sys
from pathlib import Path

from workflows.blueprint import loop_blueprint
from workflows.formats import api_prompt, ui_workflow
from workflows.graph import Template

CHECKOUT = Path(__file__).resolve().parents[1]
_TEMPLATES = CHECKOUT / "tools" / "templates"
DESCRIPTIONS = {file.stem: file for file in sorted(_TEMPLATES.glob("[!_]*.py"))}
BLUEPRINTS = {  # by the template whose loop it is
    "Photo to video - SVD": "DollyLoop Chunk Loop (SVD)",
    "Photo to video - Wan VACE": "DollyLoop Chunk Loop (Wan VACE)",
}
sys.path.append(str(_TEMPLATES))  # for the parts that descriptions share


def built_files(name, object_info):
    """The content of a template's files, by their paths."""

    def described():
        template = Template(object_info)
        runpy.run_path(str(DESCRIPTIONS[name]))["describe"](template)
        return template

    workflow, folder = ui_workflow(described()), CHECKOUT / "example_workflows"
    files = {folder / f"{name}.json": workflow, folder / "api" / f"{name}.json": api_prompt(workflow, object_info)}
    if title := BLUEPRINTS.get(name):
        description = "One photo and a camera path become a video of any length, in small steps."
        files[CHECKOUT / "subgraphs" / f"{title}.json"] = loop_blueprint(described(), title, description)
    return files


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
