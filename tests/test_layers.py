"""Data flows one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "explorer"
LAYERS = [
    {"core"},
    {"workers"},
    {"sources"},
    {"formats"},
    {"loading"},
    {"chat", "analysis"},
    {"reports"},
    {"manager"},
    {"ui"},
    {"cli", "launching"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
#: The only folder that may import each library.
IMPORTERS = {"tokenizers": "core/backend/", "gradio": "ui/", "plotly": "ui/", "starlette": "ui/", "transformers": None}
# `Tokenizer.chat` is a public name, and hands over to the chat layer.
UPWARD = {("core/tokenizer.py", "chat")}
MODULES = [
    file.relative_to(PACKAGE)
    for file in PACKAGE.rglob("*.py")
    if not file.name.startswith("__") or file.parent != PACKAGE
]


def imports(module, *, at_top_only=False):
    tree = ast.parse((PACKAGE / module).read_text(encoding="utf-8"))
    for node in tree.body if at_top_only else ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", sorted(HEIGHT))
def test_a_layer_imports_only_those_below_it(layer):
    modules = [module for module in MODULES if module.parts[0].removesuffix(".py") == layer]
    found = {(module.as_posix(), *name[:2]) for module in modules for name in imports(module)}
    upward = {(module, name[1]) for module, *name in found if name[0] == "explorer" and HEIGHT[name[1]] > HEIGHT[layer]}
    assert modules and upward <= UPWARD


@pytest.mark.parametrize(("library", "folder"), IMPORTERS.items())
def test_a_library_is_imported_in_one_folder(library, folder):
    importers = {module.as_posix() for module in MODULES if any(name[0] == library for name in imports(module))}
    assert [module for module in importers if not (folder and module.startswith(folder))] == []


def test_no_modules_import_each_other_as_they_load():
    names = {
        ".".join(("explorer", *module.with_suffix("").parts)).removesuffix(".__init__"): module for module in MODULES
    }
    graph = {}
    for name, module in names.items():
        imported = (".".join(parts) for parts in imports(module, at_top_only=True))
        graph[name] = {each if each in names else each.rpartition(".")[0] for each in imported} & names.keys() - {name}
    assert set(TopologicalSorter(graph).static_order()) == set(names)


def test_every_module_is_in_a_layer():
    assert {module.parts[0].removesuffix(".py") for module in MODULES} == set(HEIGHT)
