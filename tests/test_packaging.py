"""The tree as a package: what it lists, what it imports, and that its wheel works away from the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import packages_distributions

import pytest

from dollyloop.core import read_video
from support.comfy_source import CHECKOUT, comfyui_folder
from support.tiny_hub import save_depth_model

tomllib = pytest.importorskip("tomllib", reason="reading pyproject.toml takes Python 3.11")
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))
SOURCES = [file for part in ("core", "nodes", "cli") for file in sorted((CHECKOUT / part).rglob("*.py"))]
HOST = {"comfy", "comfy_api", "comfy_execution", "folder_paths", "nodes", "server"}

# A part may import those in the rows above it, and itself.
LAYERS = [
    ["core.errors", "core.filters", "core.kernels", "core.lab", "core.seeds"],
    ["core.arrays", "core.bars", "core.devices", "core.disk"],
    ["core.cameras", "core.transport"],
    ["core.depth"],
    ["core.scene"],
    ["core.files", "core.fill"],
    ["core.smallstep", "core.walk"],
    ["core.metrics", "core.models", "core.stitching"],
    ["core.preview"],
    ["core"],
    ["nodes", "cli"],
]


def imports(file):
    """Each module that a file imports, anywhere in it. Ours are named from the root, after a dot."""
    package = file.relative_to(CHECKOUT).parts[:-1]
    for each in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(each, ast.Import):
            yield from (alias.name for alias in each.names)
        elif isinstance(each, ast.ImportFrom):
            base = ["", *package[: len(package) + 1 - each.level]] if each.level else []
            yield from (".".join([*base, *filter(None, [each.module]), alias.name]) for alias in each.names)


def libraries(files):
    names = {name.partition(".")[0] for file in files for name in imports(file)}
    return names - {""} - sys.stdlib_module_names


def required(lines):
    return {re.sub(r"[-_.]", "-", name[0].lower()) for line in lines if (name := re.match(r"\w[\w.-]*", line))}


def lacking(modules, requirements):
    providers = packages_distributions()
    return {name for name in modules if not required(providers.get(name, [])) & required(requirements)}


def test_the_package_list_matches_the_folders():
    folders = {".".join(["dollyloop", *file.parent.relative_to(CHECKOUT).parts]) for file in SOURCES}
    assert set(PROJECT["tool"]["setuptools"]["packages"]) == {"dollyloop", *folders}


def test_only_nodes_import_comfyui_and_our_own_imports_are_relative():
    assert libraries(file for file in SOURCES if file.parent != CHECKOUT / "nodes") & HOST == set()
    assert libraries(SOURCES) & {"dollyloop", "core", "cli", "support"} == set()


def test_imports_run_one_way():
    rows = {part: row for row, parts in enumerate(LAYERS) for part in parts}

    def part_of(module):
        return max((part for part in rows if f"{module}.".startswith(f"{part}.")), key=len)

    edges = {
        (part_of(".".join(file.relative_to(CHECKOUT).with_suffix("").parts)), part_of(name[1:]), file.name)
        for file in SOURCES
        for name in imports(file)
        if name.startswith(".")
    }
    assert [edge for edge in sorted(edges) if edge[0] != edge[1] and rows[edge[0]] <= rows[edge[1]]] == []


def test_every_library_is_required_of_pip_and_of_comfyui():
    used = libraries(SOURCES) - HOST
    assert lacking(used, PROJECT["project"]["dependencies"]) == {"diffusers"}
    theirs, ours = ((each / "requirements.txt").read_text().splitlines() for each in (comfyui_folder(), CHECKOUT))
    assert lacking(used, [*theirs, *ours]) == {"diffusers", "huggingface_hub"}  # transformers brings the latter
    assert required(theirs) & required(ours) == set()


def test_the_wheel_makes_a_video_away_from_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "node_modules", "build", "*.egg-info")
    )
    install = [
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--no-compile",
        "--target",
        site,
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, source], check=True)
    assert {each.name for each in (site / "dollyloop").iterdir() if each.is_dir()} == {"cli", "core", "nodes"}

    # With -S no .pth file is read, so an editable install of the checkout cannot stand in for the wheel.
    search = os.pathsep.join([str(site), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")])
    move = ["move", CHECKOUT / "examples" / "coffee.jpg", "--path", "orbit left 5", "--frames", "3", "--size", "96x64"]
    command = [sys.executable, "-S", "-m", "dollyloop", *move, "--depth-model", save_depth_model(tmp_path / "depth")]
    subprocess.run([*command, "-o", "out.mp4"], cwd=tmp_path, env=os.environ | {"PYTHONPATH": search}, check=True)
    assert [frame.shape for frame in read_video(tmp_path / "out.mp4")] == [(3, 64, 96)] * 3
